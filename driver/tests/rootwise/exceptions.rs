//! Exceptions, natively and in the interpreter. The programs are in `tests/exceptions`.

use std::path::{Path, PathBuf};

use rootwise::reference::GcStress;

use crate::cli::rootwise;
use crate::support::{EVERY_STRESS, agreed_output, parse};

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/exceptions/{name}.rw"))
}

/// Checks that a program prints what its `#>` lines say.
fn check(name: &str, args: &[i64], stresses: &[Option<GcStress>]) {
    let source = std::fs::read_to_string(path(name)).unwrap();
    let expected: Vec<_> = source.lines().filter_map(|line| line.strip_prefix("#> ")).collect();
    let output = agreed_output(&parse(&source), args, stresses);
    assert_eq!(output.lines().map(str::trim_end).collect::<Vec<_>>(), expected);
}

#[test]
fn handlers_run_in_order() {
    check("order", &[], EVERY_STRESS);
}

#[test]
fn frames_keep_what_they_hold() {
    check("roots", &[], EVERY_STRESS);
}

#[test]
fn every_failed_check_is_caught() {
    check("checks", &[], EVERY_STRESS);
}

#[test]
fn exceptions_cross_native_frames() {
    check("native", &[], EVERY_STRESS);
}

#[test]
fn threads_throw_while_others_collect() {
    check("threads", &[], EVERY_STRESS);
}

#[test]
fn a_stack_overflow_is_caught_again_and_again() {
    check("overflow", &[0], EVERY_STRESS);
    // A collection at every call of a deep recursion would take quadratic time.
    for way in [1, 2] {
        check("overflow", &[way], &[None, Some(GcStress::Alloc)]);
    }
}

#[test]
fn an_overflow_in_the_handler_of_an_overflow_ends_the_run() {
    let module = parse(
        "layout Room { words: [i64; 200] }
         func f(n: i64) -> i64 {
             slot s: Room
             store.i64 [&s + n*8], n
             return (add (call @f(n)), (load.i64 [&s + n*8]))
         }
         func main() -> i64 {
             try outer, catch never
         outer:
             try body, catch again
         body:
             leave rest((call @f(0)))
         again:
             leave rest((call @f(1)))
         rest(n: i64):
             leave done(n)
         never:
             leave done(0)
         done(result: i64):
             return result
         }",
    );
    assert_eq!(agreed_output(&module, &[], &[None]), "error: stack overflow in `f`\n");
}

/// The standard output and error of `uncaught.rw`, which are the same however it is run.
fn uncaught(way: &str) -> (String, String) {
    let source = std::fs::read(path("uncaught")).unwrap();
    let run = |flags: &[&str]| rootwise(&[&["run", "-", way], flags].concat(), &source);
    let expected = run(&["--interpret"]);
    assert_eq!(run(&["--verify"]), expected);
    assert_eq!(run(&["--opt", "min", "--gc-stress", "safepoint"]), expected);
    assert_eq!(expected.0, 1);
    (expected.1, expected.2)
}

#[test]
fn an_uncaught_exception_prints_where_it_was_first_thrown() {
    const SEVEN: &str = "uncaught exception of class 7 in `raise`";
    let endings = [
        ("0", "1", SEVEN, "raise 12:5, watch 25:5, main 74:5"),
        ("1", "1", "uncaught exception in `raise`", "raise 12:5, watch 25:5, main 77:5"),
        ("2", "1", "null reference in `read`", "read 16:13, watch 25:5, main 80:5"),
        ("3", "1", SEVEN, "raise 12:5, pass_on 44:17, watch 25:5, main 83:5"),
        ("4", "1", SEVEN, "raise 12:5, replace 56:17, watch 25:5, main 86:5"),
        ("5", "", SEVEN, "raise 12:5, pass_on 44:17"),
    ];
    for (way, output, message, frames) in endings {
        let line = |frame: &str| format!("  at {})\n", frame.replace(' ', " (<stdin>:"));
        let trace: String = frames.split(", ").map(line).collect();
        assert_eq!(uncaught(way), (output.into(), format!("error: {message}\n{trace}")));
    }
}

#[test]
fn a_long_trace_keeps_both_ends() {
    let (_, error) = uncaught("100");
    let lines: Vec<_> = error.lines().collect();
    assert_eq!(lines.len(), 66);
    assert_eq!(lines[..2], ["error: division by zero in `deep`", "  at deep (<stdin>:66:42)"]);
    assert_eq!([lines[33], lines[65]], ["  ... 38 more", "  at main (<stdin>:92:5)"]);
}
