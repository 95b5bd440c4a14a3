//! What hand-written text means.

use rootwise_ir::text::{self, ParseError};
use rootwise_ir::{Error, limits};

use crate::round_trip::FEATURES;
use crate::structure::structure;
use crate::{in_function, parse, run};

#[test]
fn shorthand_means_the_same_as_longhand() {
    for (short, long) in [
        ("x = add w, 0xffff_ffff", "x = add w, -1:i32"),
        ("x = sub 'é', w", "x = sub 233:i32, w"),
        ("x = mul 2, s", "x = mul 2.0:f32, s"),
        ("x = mul -0, d", "x = mul -0.0, d"),
        ("x = lt 1, 2.5", "x = lt 1.0:f64, 2.5:f64"),
        ("w = add 1, 2", "w = add 1:i32, 2:i32"),
        ("x = 1 ; x: i32 = neg x", "x = neg 1:i32"),
        ("x = eq q, null", "x = eq q, null:byref"),
        // Rounding to an f64 first would land on a tie, and then on 1.
        ("x = neg 1.00000005960464477539062501:f32", "x = neg 1.0000001:f32"),
        ("x = Pair.next ; y = Pair.`next` ; x = add x, y", "x = add 8, 8"),
        ("x = add sizeof(Pair), sizeof(@bytes)", "x = add 16, 4"),
        ("x = load.i64 [p + 8 + n*Ints.items + Ints.items - 4]", "x = load.i64 [p + n*8 + 12]"),
        ("x = sext w", "x = sext.i64 w"),
        ("x = add (neg n), (not n)", "a = neg n ; b = not n ; x = add a, b"),
        ("call @two( ; n, # why ; )", "a, _ = call @two(n) as rootwise func(i64) -> i64, i32"),
        ("add = n ; neg = add ; slot = neg neg", "x = neg n"),
        ("return ; unused: ; x = neg n", ""),
    ] {
        let [a, b] = [short, long].map(|lines| structure(&parse(&in_function(lines)).functions[0]));
        assert_eq!(a, b, "{short}");
    }
}

#[test]
fn items_come_in_any_order() {
    let source = r#"
        func f() -> i64 { return (add (call @g()), (load.i64 [(object @k) + Ints.items + 8])) }
        constant k: Ints = i64 [1, 40,]
        func g() -> i64 { return (load.i64 [@two]) }
        global two: i64 = 2
        layout Ints {
            length: i64
            items: [i64; length],
        }
        data d = i16 [-1, 'a']
        data e = "\x41\u{e9}\n\'#""#;
    let module = parse(source);
    assert_eq!(run(&module, &[]), 42);
    assert_eq!(module.data[0].bytes, [255, 255, 97, 0]);
    assert_eq!(module.data[1].bytes, "Aé\n'#".as_bytes());
}

#[test]
fn files_as_people_save_them() {
    for saved in [
        FEATURES.replace('\n', "\r\n"),
        format!("\u{feff}{FEATURES}"),
        FEATURES.replace("    ", "\t"),
        FEATURES.replace("    ", "\u{a0}\u{3000}"),
        FEATURES.replace('\n', " \t\n\n"),
        FEATURES.replace('\n', " # “注釈” it's (fine {\r\n"),
        FEATURES.trim_end().to_owned(),
        format!("{FEATURES}# the end"),
    ] {
        assert_eq!(parse(&saved).to_string(), FEATURES);
    }
    assert_eq!(parse("").to_string(), "");
    let foreign =
        "func сумма(größe: i64) -> i64 {\n    合計: i64 = neg größe\n    return 合計\n}\n";
    assert_eq!(parse(foreign).to_string(), foreign);
}

#[test]
fn parentheses_nest_up_to_their_limit() {
    let nested =
        |n| format!("func f() -> i64 {{ return {}0{} }}", "(add 1, ".repeat(n), ")".repeat(n));
    assert_eq!(run(&parse(&nested(limits::NESTING)), &[]), limits::NESTING as i64);
    for depth in [limits::NESTING + 1, 100_000] {
        assert!(text::parse(&nested(depth)).unwrap_err().message.contains("nest 32 deep"));
    }
}

#[test]
fn the_reference_shows_a_valid_program() {
    let program = include_str!("../../../docs/ir.md").split("```").nth(1).unwrap();
    let program = program.strip_prefix("rw").unwrap();
    assert!(parse(program).function("main").is_some());
}

#[test]
fn errors_show_their_line() {
    let long_line = format!("data d = i8 [{0}300, {0}]", "1, ".repeat(100_000));
    let long_name = format!("func f() {{ jump {} }}", "x".repeat(100_000));
    let rendered = [
        "\u{feff}func f(größe: i64) {\r\n\t合計 = add größe, grösse\r\n\treturn\r\n}",
        "\u{feff}fn f()",
        "func f(\n",
        "data \u{1b}[2J",
        &long_line,
        &long_name,
    ]
    .map(|source| text::parse(source).unwrap_err().render("saved.rw", source));
    insta::assert_snapshot!(rendered.join("\n\n"));
}

#[test]
fn a_later_error_is_found_in_the_source() {
    let source = "extern other\n\nfunc f() {\n    x = neg (not 1)\n    return\n}\n";
    let function = &parse(source).functions[0];
    let place = |error| ParseError::locate(&error, source).to_string();
    let first = function.insts(function.entry())[0];
    assert_eq!(place(Error::at_inst(function, first, "too odd")), "4:14: too odd");
    assert_eq!(place(Error::in_item(function.name(), "too big")), "3:6: in `f`: too big");
    assert_eq!(place(Error::in_item(&"other".into(), "missing")), "1:8: in `other`: missing");
    assert_eq!(place(Error::in_item(&"main".into(), "missing")), "1:1: in `main`: missing");
}

#[test]
fn damaged_text_is_refused_or_round_trips() {
    let mut random = fastrand::Rng::with_seed(2);
    let scraps: Vec<_> =
        "\n\r\0\t\u{feff}\u{200d}é合(){}[]\"'`\\#:,.=-+*@&_019ex".chars().collect();
    let originals = [FEATURES, include_str!("../../../examples/interior.rw")];
    let (mut accepted, mut refused) = (0, 0);
    for round in 0..20_000 {
        let mut source = originals[round % 2].to_owned();
        for _ in 0..random.usize(1..3) {
            let [cut, copied] = [(); 2].map(|()| {
                let start = source.floor_char_boundary(random.usize(..=source.len()));
                start..source.floor_char_boundary(start + random.usize(..6))
            });
            match random.u8(..8) {
                0 => source.truncate(cut.start),
                1 => source.replace_range(cut, ""),
                2..5 => source.insert(cut.start, *random.choice(&scraps).unwrap()),
                _ => source.replace_range(cut, &source.clone()[copied]),
            }
        }
        match text::parse(&source) {
            Ok(module) if round % 7 == 0 => {
                crate::structure::assert_round_trip(&module);
                accepted += 1;
            }
            Ok(_) => {}
            Err(error) => {
                let place = format!("f.rw:{}:{}\n", error.line, error.column);
                let rendered = error.render("f.rw", &source);
                assert!(rendered.contains(&place), "{error:?}\n{rendered}");
                refused += 1;
            }
        }
    }
    assert!(accepted > 100 && refused > 100);
}
