//! Protected regions: where they may stand, and what they mean.

use rootwise_ir::interpret::{Cause, Datum, Interpreter, NoExterns, Options, Stop};
use rootwise_ir::{Trap, limits};

use crate::structure::assert_round_trip;
use crate::{parse, refused, refused_in_function};

#[test]
fn misplaced_operations_are_refused() {
    refused_in_function(&[
        ("^try a ; a:", "`try` needs a handler"),
        ("^try a, catch b, fault c ; a: ; b: ; c:", "needs a `try` of its own"),
        ("try a, ^except b ; a: ; b:", "a handler"),
        ("^try a, catch b ; a: ; leave c ; b(e: ref): ; leave c ; c:", "read `exception` in it"),
        ("^try a, catch 1 b, catch b ; a: ; leave c ; b: ; leave c ; c:", "a block of their own"),
        ("^leave a ; a:", "`leave` ends the body of a `try`"),
        ("^end_finally ; a:", "`end_finally` ends a `finally` or `fault`"),
        ("^end_filter 1 ; a:", "`end_filter` ends a filter"),
        ("^rethrow ; a:", "`rethrow` stands in a handler that catches"),
        ("e = ^exception", "stands in the first block of a filter"),
        ("^throw n ; a:", "`throw` takes a ref"),
        ("try a, catch b ; a: ; ^return ; b: ; leave c ; c:", "cannot end inside a `try`"),
        ("try a, fault b ; a: ; leave c ; b: ; ^leave c ; c:", "`leave` ends the body"),
        ("try a, fault b ; a: ; leave c ; b: ; ^rethrow ; c:", "stands in a handler that catches"),
        ("try a, catch b ; a: ; leave c ; b: ; exception ; ^exception ; leave c ; c:", "once"),
        ("try a, catch b ; a: ; leave c ; b: ; ^jump b ; c:", "a handler's first block"),
        ("try a, catch b ; a: ; ^jump c ; b: ; leave c ; c:", "would be in two regions"),
        (
            "try a, catch b ; a: ; x = 1 ; leave c ; b: ; n = ^x ; leave c ; c:",
            "before it is assigned",
        ),
    ]);
}

#[test]
fn nesting_is_limited() {
    let open = |n| {
        format!("{}try b{n}, catch h{n}\nh{n}: \nrethrow\nb{n}:\n", ["", "^"][n / limits::SCOPES])
    };
    let source: String = (0..=limits::SCOPES).map(open).collect();
    refused(&format!("func f() {{\n{source}trap unreachable\n}}"), "nest 256 deep at most");
}

/// Each `note` appends a digit to the result.
const PRELUDE: &str = "
    layout Error { class: i64 }
    global log: i64
    func note(digit: i64) {
        store.i64 [@log], (add (mul (load.i64 [@log]), 10), digit)
        return
    }
    func fail(class: i64) {
        error = new Error
        store.i64 [error], class
        throw error
    }
    func guarded(class: i64) {
        try body, finally last
    body:
        call @fail(class)
        leave done
    last:
        call @note(9)
        end_finally
    done:
        return
    }
    func forever() { call @forever() ; return }";

/// In `body`, ` ; ` separates lines. It ends by going to `done`.
fn outcome(body: &str) -> Result<i64, Stop> {
    let source =
        format!("{PRELUDE}\nfunc f() -> i64 {{\n{body}\ndone:\nreturn (load.i64 [@log])\n}}");
    let module = parse(&source.replace(" ; ", "\n"));
    assert_round_trip(&module);
    let mut options = Options::default();
    options.call_depth = 100;
    match Interpreter::new(&module, options)?.run("f", &[], &mut NoExterns)?[..] {
        [Datum::I64(log)] => Ok(log),
        ref other => panic!("`f` returned {other:?}"),
    }
}

#[test]
fn handlers_run_in_two_passes() {
    for (log, body) in [
        // Filters run before the `finally` of a deeper frame, and in order.
        (1293, "try a, filter no h, filter yes k ; a: ; call @guarded(5) ; leave done
             no: ; call @note(1) ; end_filter 0 ; h: ; call @note(8) ; leave done
             yes: ; call @note(2) ; end_filter 1 ; k: ; call @note(3) ; leave done"),
        // The first catch of the class takes it.
        (92, "try a, catch 4 h, catch 5 k, catch l ; a: ; call @guarded(5) ; leave done
             h: ; call @note(1) ; leave done ; k: ; call @note(2) ; leave done
             l: ; call @note(3) ; leave done"),
        // What escapes a catch passes its siblings by.
        (13, "try a, catch out ; a: ; try b, catch 5 h, catch k ; b: ; call @fail(5) ; leave c
             h: ; call @note(1) ; rethrow ; k: ; call @note(2) ; leave c
             c: ; leave done ; out: ; call @note(3) ; leave done"),
        // What escapes a filter is dropped, once its own handlers have run.
        (92, "try a, filter t h, catch 5 k ; a: ; call @fail(5) ; leave done
             t: ; call @guarded(6) ; end_filter 1 ; h: ; call @note(1) ; leave done
             k: ; call @note(2) ; leave done"),
        // What escapes a `fault` takes the place of the first exception.
        (2, "try a, catch 5 h, catch 6 k ; a: ; try b, fault x ; b: ; call @fail(5) ; leave c
             x: ; call @fail(6) ; end_finally ; c: ; leave done
             h: ; call @note(1) ; leave done ; k: ; call @note(2) ; leave done"),
        // With no exception, a `finally` runs and a `fault` does not.
        (13, "try a, finally x ; a: ; try b, fault y ; b: ; call @note(1) ; leave c
             y: ; call @note(2) ; end_finally ; c: ; leave done ; x: ; call @note(3) ; end_finally"),
        // A stack overflow can be caught again and again.
        (321, "n = 3 ; jump again ; again: ; try a, catch -6 h ; a: ; call @forever() ; leave next
             h: ; call @note(n) ; leave next ; next: ; n = sub n, 1 ; branch (gt n, 0), again, done"),
    ] {
        assert_eq!(outcome(body), Ok(log), "{body}");
    }
}

#[test]
fn a_handler_sees_the_latest_assignment() {
    for (log, body) in [
        (
            2,
            "x = 1 ; try a, catch h ; a: ; x = 2 ; call @fail(0) ; x = 3 ; leave done
             h: ; call @note(x) ; leave done",
        ),
        (
            4,
            "x = 1 ; try a, finally h ; a: ; x = 2 ; leave b ; h: ; x = mul x, 2 ; end_finally
             b: ; call @note(x) ; jump done",
        ),
        // The filter runs before the `fault`, which lies within its region.
        (
            23,
            "x = 1 ; try a, filter t h ; a: ; try b, fault y ; b: ; call @fail(0) ; leave c
             y: ; call @note(x) ; x = 3 ; end_finally ; c: ; leave done
             t: ; x = 2 ; end_filter 1 ; h: ; call @note(x) ; leave done",
        ),
    ] {
        assert_eq!(outcome(body), Ok(log), "{body}");
    }
}

#[test]
fn an_uncaught_exception_keeps_its_first_trace() {
    let body = "try a, catch h ; a: ; call @guarded(7) ; leave done ; h: ; rethrow";
    let stop = outcome(body).unwrap_err();
    let functions: Vec<_> = stop.trace().frames.iter().map(|frame| frame.0.as_str()).collect();
    assert_eq!(
        (stop.cause(), &functions[..]),
        (&Cause::Uncaught(Some(7)), &["fail", "guarded", "f"][..])
    );

    let stop = outcome("call @forever() ; jump done").unwrap_err();
    assert_eq!(stop.cause(), &Cause::Trap(Trap::StackOverflow));
    assert_eq!((stop.trace().frames.len(), stop.trace().omitted), (64, 36));
}
