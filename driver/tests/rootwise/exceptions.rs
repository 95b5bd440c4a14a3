//! Exceptions, natively and in the interpreter. The programs are in `tests/exceptions`.

use std::path::{Path, PathBuf};

use rootwise::ir::Module;
use rootwise::reference::GcStress;

use crate::cli::rootwise;
use crate::support::{
    EVERY_STRESS, NO_STRESS, agreed_output, checked_options, compile_modes, parse, run,
};

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/exceptions/{name}.rw"))
}

/// A program, and what its `#>` lines say that it prints.
fn program(name: &str) -> (Module, String) {
    let source = std::fs::read_to_string(path(name)).unwrap();
    let expected: Vec<_> = source.lines().filter_map(|line| line.strip_prefix("#> ")).collect();
    (parse(&source), expected.join(" \n"))
}

fn check(name: &str, args: &[i64], stresses: &[Option<GcStress>]) {
    let (module, expected) = program(name);
    assert_eq!(agreed_output(&module, args, stresses).trim_end(), expected);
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
fn a_wild_access_is_not_taken_for_a_null_check() {
    let run = |address| run(&program("wild").0, &[address], checked_options(), None).0;
    assert_eq!(run(0), "-1\n");
    // For the second, x64 reports address 0.
    for address in [4096, -0x2153 << 48] {
        assert!(run(address).starts_with("error: invalid memory access"), "{address:#x}");
    }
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
    check("overflow", &[2], NO_STRESS);
    // The interpreter is slow to fill its stack with slots, and so is a collection at every call.
    let (module, expected) = program("overflow");
    let allocating = &[Some(GcStress::Alloc)][..];
    for (way, stresses) in [(0, EVERY_STRESS), (1, allocating), (2, allocating), (3, NO_STRESS)] {
        for options in compile_modes() {
            for &stress in stresses {
                let (output, _) = run(&module, &[way], options, stress);
                assert_eq!(output.trim_end(), expected, "way {way}, {options:?}, {stress:?}");
            }
        }
    }
}

#[test]
fn a_finally_runs_however_near_the_limit() {
    let (module, expected) = program("near-the-limit");
    for options in compile_modes() {
        assert_eq!(run(&module, &[], options, None).0.trim_end(), expected, "{options:?}");
    }
}

#[test]
fn an_overflow_in_the_handler_of_an_overflow_ends_the_run() {
    let module = parse(
        "func f(n: i64) -> i64 { return (add (call @f(n)), 1) }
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
    assert_eq!(agreed_output(&module, &[], NO_STRESS), "error: stack overflow in `f`\n");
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
