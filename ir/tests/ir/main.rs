//! The whole crate, through its public interface.

mod builder;
mod examples;
mod generate;
mod generate_coverage;
mod generate_exceptions;
mod generate_signatures;
mod handlers;
mod inline;
mod interpret;
mod interpret_arithmetic;
mod morph;
mod optimize;
mod parse_errors;
mod round_trip;
mod size;
mod spelling;
mod ssa;
mod stored;
mod structs;
mod structure;
mod syntax;
mod validate;
mod vectors;

use rootwise_ir::interpret::{Datum, Interpreter, NoExterns, Options};
use rootwise_ir::{Module, text};

/// Parses text that should be valid.
#[track_caller]
fn parse(source: &str) -> Module {
    match text::parse(source) {
        Ok(module) => module,
        Err(error) => panic!("{}", error.render("test.rw", source)),
    }
}

/// Checks that text is refused at its `^`, with a message that holds `cause`.
#[track_caller]
fn refused(marked: &str, cause: &str) {
    let (before, after) = marked.split_once('^').expect("a ^ marks the place");
    let source = format!("{before}{after}");
    let Err(error) = text::parse(&source) else { panic!("accepted: {marked}") };
    let last_line = before.rsplit('\n').next().unwrap();
    let place = (before.split('\n').count(), last_line.chars().count() + 1);
    let rendered = error.render("test.rw", &source);
    assert!(error.message.contains(cause), "wanted {cause:?} for {marked:?}:\n{rendered}");
    assert_eq!((error.line, error.column), place, "{marked:?}:\n{rendered}");
    assert!(rendered.contains(&format!("test.rw:{}:{}\n", place.0, place.1)), "{rendered}");
}

/// A function with a value of each type and something of each kind to refer to. In `lines`, ` ; `
/// separates lines.
fn in_function(lines: &str) -> String {
    let lines = lines.replace(" ; ", "\n");
    format!(
        r#"
        layout Pair {{ count: i64, next: ref }}
        layout Ints {{ length: i64, items: [i64; length] }}
        layout Span {{ start: byref }}
        extern func two(i64) -> i64, i32
        extern func collects()
        extern func leaf(i64) nogc
        extern func stop() noreturn
        extern func refill(i64) -> ref
        extern opaque
        global counter: i64
        data bytes = "abcd"
        constant empty: Ints
        func test(w: i32, n: i64, s: f32, d: f64, p: ref, q: byref, t: tagged) {{
            slot pair: Pair
            {lines}
            return
        }}"#
    )
}

#[track_caller]
fn refused_in_function(cases: &[(&str, &str)]) {
    for (lines, cause) in cases {
        refused(&in_function(lines), cause);
    }
}

/// Interprets the function `f`, which takes integers and returns one.
#[track_caller]
fn run(module: &Module, args: &[i64]) -> i64 {
    let args: Vec<_> = args.iter().copied().map(Datum::I64).collect();
    let mut interpreter = Interpreter::new(module, Options::default()).unwrap();
    match interpreter.run("f", &args, &mut NoExterns).unwrap()[..] {
        [Datum::I64(result)] => result,
        ref results => panic!("`f` returned {results:?}"),
    }
}
