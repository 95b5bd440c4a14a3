//! Text that looks the same, but is other characters or bytes.

use rootwise_ir::text;

use crate::{parse, refused, run};

#[test]
fn composed_and_decomposed_names_are_one() {
    let module = parse(
        "layout Caf\u{e9} { a: i64, cl\u{e9}: i64 }
         func `\u{d55c} \u{e9}`() -> i64 { return 100 }
         func f() -> i64 {
             \u{e9} = 1
             e\u{301} = call @`\u{1112}\u{1161}\u{11ab} e\u{301}`()
             return (add \u{e9}, Cafe\u{301}.cle\u{301})
         }",
    );
    assert_eq!(run(&module, &[]), 108);
}

#[test]
fn a_character_is_composed_only_if_it_must_be() {
    let value = |c| run(&parse(&format!("func f() -> i64 {{ return '{c}' }}")), &[]);
    assert_eq!(["e\u{301}", "\u{e9}", "\u{2126}"].map(value), [0xe9, 0xe9, 0x2126]);
}

#[test]
fn strings_and_escapes_are_exact() {
    let module = parse("data d = \"e\u{301}\"\nextern `e\\u{301}`\nextern `\\u{1112}\\u{1161}`");
    for module in [&module, &parse(&module.to_string())] {
        assert_eq!(module.data[0].bytes, "e\u{301}".as_bytes());
        let names: Vec<_> = module.externs.iter().map(|it| it.symbol.as_str()).collect();
        assert_eq!(names, ["e\u{301}", "\u{1112}\u{1161}"]);
    }
}

#[test]
fn no_token_is_blamed_for_the_encoding_or_the_line_ends() {
    refused("f^\0u\0n\0c\0", "not UTF-16");
    refused("func f() {\r\njump a\r\na:^\rreturn }", "not a lone CR");
    assert!(text::parse("extern a\r\n# b\r\n").is_ok());
}
