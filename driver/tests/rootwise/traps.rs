//! Each way in which a run ends early names the function, natively as in the interpreter.

use crate::support::{EVERY_STRESS, NO_STRESS, agreed_output, parse};

/// What a program prints whose `main` gives `argument` to a function `f` with this body.
fn ending(body: &str, argument: i64, stresses: &[Option<rootwise::reference::GcStress>]) -> String {
    let source = format!(
        "layout Link {{ next: ref, padding: [i64; 100] }}
         layout Ints {{ length: i64, items: [i64; length] }}
         layout Large {{ words: [i64; 100000] }}
         func f(n: i64) -> i64 {{\n{body}\n}}
         func main(n: i64) -> i64 {{ return (call @f(n)) }}"
    );
    agreed_output(&parse(&source), &[argument], stresses)
}

#[test]
fn failed_checks() {
    let cases = [
        ("return (load.i64 [(load.ref [(new Link)]) + Link.padding])", 0, "null reference"),
        ("store.i64 [null:byref + n*8], 1\nreturn 0", 1 << 30, "null reference"),
        ("check_bounds n, 3\nreturn 0", 3, "index out of range"),
        ("check_bounds n, 3\nreturn 0", -1, "index out of range"),
        ("return (div 1, n)", 0, "division by zero"),
        ("return (urem n, 0)", 1, "division by zero"),
        ("return (div -0x8000000000000000, n)", -1, "arithmetic overflow"),
        ("return (add.checked n, 1)", i64::MAX, "arithmetic overflow"),
        ("return (umul.checked n, n)", 1 << 32, "arithmetic overflow"),
        ("new Ints, n\nreturn 0", -1, "bad length"),
        ("new Ints, n\nreturn 0", 1 << 61, "bad length"),
        ("trap_if (eq n, 1), assertion\nreturn 0", 1, "assertion failed"),
        ("trap unreachable", 0, "unreachable code reached"),
    ];
    for (body, argument, cause) in cases {
        assert_eq!(
            ending(body, argument, EVERY_STRESS),
            format!("error: {cause} in `f`\n"),
            "{body}"
        );
    }
}

#[test]
fn the_remainder_by_minus_one_is_no_overflow() {
    assert_eq!(ending("return (rem -0x8000000000000000, n)", -1, NO_STRESS), "0\n");
}

#[test]
fn stack_overflow() {
    let small = "return (add (call @f((add n, 1))), 1)";
    let large = "slot s: Large\nstore.i64 [&s], n\nreturn (add (call @f(n)), (load.i64 [&s]))";
    for body in [small, large] {
        assert_eq!(ending(body, 0, NO_STRESS), "error: stack overflow in `f`\n");
    }
}

#[test]
fn heap_exhaustion() {
    let list = "head = null\njump grow\ngrow:\nlink = new Link\nstore.ref [link], head\nhead = link\njump grow";
    for (body, argument) in [(list, 0), ("new Ints, n\nreturn 0", i32::MAX.into())] {
        assert_eq!(ending(body, argument, NO_STRESS), "error: heap exhausted in `f`\n");
    }
}
