//! `rootwise asm --html`, and the library's page.

mod browser;
mod chromium;
mod findings;

use std::collections::HashMap;
use std::fs;

use rootwise::Compiler;
use rootwise::html::Page;
use rootwise::ir::generate::Generator;
use rootwise::ir::host::TagScheme;
use rootwise::reference::ReferenceHost;
use serde_json::Value as Json;

use crate::cli::rootwise;
use crate::listings::HOSTILE;
use crate::support::{example, modes_of_every_target, read, runtime};

fn page_of(source: &str, flags: &[&str]) -> (i32, String, String) {
    rootwise(&[&["asm", "-", "--html", "-"], flags].concat(), source.as_bytes())
}

/// The list of functions, and then each.
fn data(page: &str) -> Vec<Json> {
    let json = page.lines().filter_map(|line| {
        line.strip_prefix("<script type=\"application/json\">")?.strip_suffix("</script>")
    });
    json.map(|json| serde_json::from_str(json).unwrap()).collect()
}

fn items(list: &Json) -> &[Json] {
    list.as_array().unwrap()
}

/// So many refs live across as many calls and branches.
fn crowded(name: &str, size: usize) -> String {
    let each = |line: fn(usize) -> String| (0..size).map(line).collect::<String>();
    let made = each(|n| {
        format!("r{n} = call @make()\nbranch c, a{n}, b{n}\na{n}:\npoll\njump b{n}\nb{n}:\n")
    });
    format!("func {name}(c: i32) {{\n{made}{}return\n}}\n", each(|n| format!("keep_alive r{n}\n")))
}

#[test]
fn the_page_changes_no_byte_and_has_each_pointer_where_a_root_is() {
    let generated = |seed| Generator::new(TagScheme::LOW_BITS).seeded(seed);
    for (seed, options) in (0..).zip(modes_of_every_target()) {
        let name = ["exceptions", "vectors", "threads", "structs"][seed as usize % 4];
        let module = if seed % 3 == 1 { generated(seed) } else { read(&example(name)) };
        let host = ReferenceHost::new(&module, &runtime(None)).unwrap();
        let (mut compiler, mut page) = (Compiler::new(options), Page::new(""));
        for function in &module.functions {
            let mut shown = page.add(&mut compiler, function, &host).unwrap();
            shown.listing = None;
            assert!(shown == compiler.compile(function, &host).unwrap(), "{options:?}");
        }
        data(&page.to_string())[1..].iter().for_each(|function| _ = roots_without_values(function));
    }
}

#[test]
fn values_are_followed_across_hundreds_of_blocks() {
    let page = page_of(&format!("extern func make() -> ref\n{}", crowded("f", 100)), &[]).1;
    assert_eq!(roots_without_values(&data(&page)[1]), 0);
}

/// Checks that each named value is a root of its own kind, or none. Counts the roots that are left.
fn roots_without_values(function: &Json) -> usize {
    let last = items(&function["passes"]).iter().rfind(|pass| !pass[1].is_null()).unwrap();
    let definitions = items(&last[1]).iter().flat_map(items).filter(|token| token[0] == "d");
    let types: HashMap<_, _> = definitions.map(|token| (&token[2], &token[3])).collect();
    let span = |bar: &Json| bar[0].as_u64().unwrap()..bar[1].as_u64().unwrap();
    let mut roots = HashMap::new();
    for lane in items(&function["roots"]) {
        for bar in items(&lane[1]) {
            roots.extend(span(bar).map(|at| ((&lane[0], at), &bar[2][0])));
        }
    }
    let mut left = roots.clone();
    for lane in items(&function["values"]) {
        for bar in items(&lane[1]).iter().filter(|bar| bar[2].is_u64()) {
            let is_pointer = |ty: &&Json| ["ref", "byref", "tagged"].iter().any(|it| *ty == it);
            let kind = Some(types[&bar[2]]).filter(is_pointer);
            assert!(
                span(bar).all(|at| roots.get(&(&lane[0], at)).copied() == kind),
                "{bar} in {lane}"
            );
            span(bar).for_each(|at| _ = left.remove(&(&lane[0], at)));
        }
    }
    left.len()
}

#[test]
fn a_spilled_value_is_named_in_its_store_and_its_reload() {
    let source = "extern func g()\nfunc f(x: f64) -> f64 { call @g()\nreturn x }";
    for (target, register) in [("x64", "xmm0"), ("arm64", "d0"), ("riscv64", "fa0")] {
        let function = &data(&page_of(source, &["--target", target]).1)[1];
        let x = &items(&function["passes"][0][1][0]).iter().find(|it| it[1] == "x").unwrap()[2];
        let operands =
            items(&function["assembly"]).iter().flat_map(items).filter(|it| it[0] == "r");
        let [(away, written), (from, read), (back, written_again), (saved, read_again)] = operands
            .map(|it| (it[1].as_str().unwrap(), [&it[2] == x, &it[3] == x]))
            .collect::<Vec<_>>()[..]
        else {
            panic!("{target}: {}", function["assembly"])
        };
        assert_eq!((from, back, away), (register, register, saved));
        assert_eq!(
            [written, read, written_again, read_again],
            [[true, false], [false, true]].repeat(2)[..]
        );
    }
}

#[test]
fn ten_times_the_program_makes_ten_times_the_page() {
    let size = |source: String| {
        let (status, page, err) = page_of(&format!("extern func make() -> ref\n{source}"), &[]);
        assert_eq!(status, 0, "{err}");
        data(&page).iter().map(|json| json.to_string().len()).sum::<usize>()
    };
    let many = |count| (0..count).map(|n| crowded(&format!("f{n}"), 2)).collect();
    assert!(size(many(100)) < 11 * size(many(10)));
    assert!(size(crowded("f", 500)) < 13 * size(crowded("f", 50)));
}

#[test]
fn no_name_reaches_the_markup() {
    let markup = |source| {
        let page = page_of(source, &[]).1;
        assert!(!page.contains("http:") && !page.contains("https:"));
        page.matches('<').count()
    };
    assert_eq!(markup(HOSTILE), markup("func f() { return }\nfunc g() { return }"));
}

#[test]
fn a_refusal_leaves_the_files_as_they_were() {
    let folder = tempfile::tempdir().unwrap();
    let source = "func f() { return }\nfunc g() -> tagged { return 9 }";
    let [input, output, astray] = ["in.rw", "out.html", "missing/out.html"]
        .map(|name| folder.path().join(name).into_os_string().into_string().unwrap());
    fs::write(&input, source).unwrap();
    fs::write(&output, "old").unwrap();
    for (from, to, cause) in [
        (&*input, &output, "in.rw:2:"),
        (&input, &input, "it is the input"),
        ("-", &astray, "cannot write"),
    ] {
        let (status, _, err) = rootwise(&["asm", from, "--html", to], b"func f() { return }");
        assert!(status == 2 && err.contains(cause), "{err}");
    }
    assert_eq!([&input, &output].map(|path| fs::read_to_string(path).unwrap()), [source, "old"]);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
}
