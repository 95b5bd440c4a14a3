//! Whole programs in the interpreter: results, traps, faults, limits and externs.

use rootwise_ir::host::TagScheme;
use rootwise_ir::interpret::{Cause, Datum, Externs, Guest, Interpreter, Options, Reply, Stop};
use rootwise_ir::{Convention, Trap, text};

const PRELUDE: &str = r#"
    extern c func write(byref, i64)
    extern c func write_raw(i64, i64)
    extern c func call_back(i64, ref) -> ref
    extern c func wrong() -> i32
    extern c func missing()
    layout Pair { value: i64, next: ref }
    layout Bytes { length: i64, items: [u8; length] }
    layout Words { length: i64, items: [tagged; length] }
    layout Holder { inner: byref }
    global root: ref
    global count: i32 = 7
    data greeting = "hello"
    constant text: Bytes = "world"
    func same(x: i64) -> i64 { return x }
    c func follow(pair: ref) -> ref { return (load.ref [pair + Pair.next]) }
"#;

#[derive(Default)]
struct Library(Vec<u8>);

impl Externs for Library {
    fn call(&mut self, symbol: &str, args: &[Datum], guest: Guest<'_>) -> Result<Reply, Cause> {
        match (symbol, args) {
            ("write" | "write_raw", &[at, Datum::I64(length)]) => {
                self.0.extend(guest.bytes(at, length)?)
            }
            ("call_back", &[Datum::I64(code), pair]) => {
                return Ok(Reply::CallBack { code, convention: Convention::C, args: vec![pair] });
            }
            ("wrong", []) => {}
            _ => return Err(Cause::Extern("not here".into())),
        }
        Ok(Reply::Return(Vec::new()))
    }
}

/// Runs a `main` whose statements are separated by ` | `, and gives its result and its output.
#[track_caller]
fn run_with(options: Options, items: &str, body: &str) -> Result<(i64, String), Stop> {
    let source =
        format!("{PRELUDE}\n{items}\nfunc main() -> i64 {{\n{body}\n}}").replace(" | ", "\n");
    let module = text::parse(&source).unwrap_or_else(|error| panic!("{error}"));
    let mut library = Library::default();
    match Interpreter::new(&module, options)?.run("main", &[], &mut library)?[..] {
        [Datum::I64(result)] => Ok((result, String::from_utf8(library.0).unwrap())),
        ref other => panic!("`main` returned {other:?}"),
    }
}

#[track_caller]
fn result(body: &str) -> i64 {
    run_with(Options::default(), "", body).unwrap().0
}

#[track_caller]
fn stop(items: &str, body: &str) -> Stop {
    run_with(Options::default(), items, &format!("{body} | return 0")).expect_err(body)
}

fn options(change: impl FnOnce(&mut Options)) -> Options {
    let mut options = Options::default();
    change(&mut options);
    options
}

#[test]
fn narrow_memory_is_cut_short_and_extended() {
    let stored = "p = new Pair | store.i16 [p + 2], 0x18081:i64";
    for (storage, expected) in [("i8", -127), ("u8", 0x81), ("i16", -0x7f7f), ("u16", 0x8081)] {
        assert_eq!(result(&format!("{stored} | return (sext (load.{storage} [p + 2]))")), expected);
    }
    assert_eq!(result(&format!("{stored} | return (load.i64 [p])")), 0x8081_0000);
}

#[test]
fn block_arguments_move_in_parallel() {
    let body = "jump head(1, 2, 3) | head(a: i64, b: i64, n: i64): | \
        branch (ne n, 0), head(b, a, (sub n, 1)), done | done: | return (add (mul a, 10), b)";
    assert_eq!(result(body), 21);
}

#[test]
fn a_switch_compares_signed_values() {
    for (selector, expected) in [("-1:i32", 1), ("5", 2), ("0xffffffff", 0)] {
        let cases = "out(0), [-1: out(1), 5: out(2)] | out(n: i64): | return n";
        assert_eq!(result(&format!("switch {selector}, {cases}")), expected);
    }
}

#[test]
fn addresses_work_as_integers() {
    assert_eq!(result("return (zext (load.u8 [(add @greeting, 6) - 5]))"), i64::from(b'e'));
    assert_eq!(result("return (zext (load.i32 [(from_raw @count)]))"), 7);
    assert_eq!(result("return (call (add @same, 0)(9) as func(i64) -> i64)"), 9);
    let region = "p = new Pair | store.i64 [p], 5 | nogc.begin | \
        q = from_raw (add (to_raw p), 16) | nogc.end | return (load.i64 [q - 16])";
    assert_eq!(result(region), 5);
}

#[test]
fn only_the_sum_of_index_and_offset_must_be_in_bounds() {
    assert_eq!(
        result("b = new Bytes, 3 | i = call @same(-100) | return (load.i64 [b + i*8 + 800])"),
        3
    );
}

#[test]
fn traps_have_their_causes() {
    for (trap, body) in [
        (Trap::NullReference, "load.i64 [(load.ref [@root]) + 100000]"),
        (Trap::NullReference, "addr [null:byref + 8]"),
        (Trap::NullReference, "check_null (load.ref [@root])"),
        (Trap::IndexOutOfRange, "check_bounds 3, 3"),
        (Trap::IndexOutOfRange, "check_bounds -1:i32, 3"),
        (Trap::BadLength, "new Bytes, -1"),
        (Trap::BadLength, "new Bytes, 0x80000000"),
        (Trap::Assertion, "trap_if 2, assertion"),
    ] {
        assert_eq!(stop("", body).cause(), &Cause::Trap(trap), "{body}");
    }
}

#[test]
fn what_is_undefined_is_a_fault() {
    let items = "func leak() -> byref { | slot s: Pair | return &s | } | \
        func plant(holder: byref) { | slot s: Pair | store.byref [holder], &s | return | }";
    let dangling = "slot h: Holder | call @plant(&h) | d = load.byref [&h]";
    for (words, body) in [
        ("offset 17 lies outside a `Pair` object", "addr [(new Pair) + 17]"),
        ("offset -1 lies outside", "addr [(addr [(new Pair)]) - 1]"),
        ("offset 12 lies outside a `Bytes`", "addr [(new Bytes, 3) + 12]"),
        ("reach outside a `Bytes` object", "load.u16 [(new Bytes, 3) + 10]"),
        ("reach outside the data", "load.u8 [(add @greeting, 5)]"),
        ("too far from null", "addr.unchecked [null:ref + 4096]"),
        ("through null", "load.i64.unchecked [null:ref + 8]"),
        ("through null", "load.i64 [(addr.unchecked [null:ref + 8])]"),
        ("points to nothing", "load.i64 [(add 0x7fff000000000000, 0)]"),
        ("does not hold i64", "load.i64 [(new Pair) + 8]"),
        ("does not hold i32", "store.i32 [(new Pair) + 6], 0"),
        ("does not hold ref", "load.ref [(new Words, 1) + 8]"),
        ("does not hold i64", "load.i64 [(from_raw @root)]"),
        ("does not hold byref", "store.byref [(addr [(new Pair)])], null"),
        ("length of a `Bytes` object is changed", "store.u8 [(new Bytes, 3) + 7], 1"),
        ("read-only", "store.u8 [(from_raw @greeting)], 0"),
        ("read-only", "store.ref [(from_raw @text)], null"),
        ("before it is written", "slot s: Pair | store.i32 [&s], 1 | load.i64 [&s]"),
        ("before it is written", "slot s: Pair | call @write(&s, 1)"),
        ("is a pointer", "call @write((addr [(new Pair)]), 9)"),
        ("outlived its frame", "call @leak()"),
        ("outlived its frame", &format!("{dangling} | load.ref [d + 8]")),
        ("outlived its frame", &format!("{dangling} | store.byref [&h], d")),
        ("outlived its frame", &format!("{dangling} | eq d, &h")),
        ("two owners", "distance (addr [(new Pair)]), (addr [(new Pair)])"),
        ("two owners", "slot s: Pair | ult &s, (addr [(new Pair)])"),
        ("by zero", "udiv.unchecked 1, 0"),
        ("by -1", "rem.unchecked -0x80000000:i32, -1"),
        ("the immediate 0x2", "unwrap_ref (wrap_bits 2)"),
        ("holds a ref", "unwrap_bits (wrap_ref (new Pair))"),
        ("tag of a ref", "wrap_bits 9"),
        ("tag of a ref", "is_ref 9:tagged"),
        ("other parameters", "call (add @same, 0)(1) as func(i32) -> i64"),
        ("other results", "call (add @same, 0)(1) as func(i64) -> ref"),
        ("another convention", "call (add @same, 0)(1) as c func(i64) -> i64"),
        ("does not collect", "call (add @same, 0)(1) as func(i64) -> i64 nogc"),
        ("not the address of a function", "call (add @same, 1)(1) as func(i64) -> i64"),
        ("other parameters", "call @call_back(@same, null)"),
        ("declared to return (i32), not ()", "call @wrong()"),
    ] {
        let stop = stop(items, body);
        assert!(matches!(stop.cause(), Cause::Fault(why) if why.contains(words)), "{body}: {stop}");
    }
}

#[test]
fn a_stop_names_its_function_and_position() {
    let source = "func inner(x: i64) -> i64 {\n y = add x, 1\n return (div 1, y)\n}\n\
        func main(x: i64) -> i64 { return (call @inner(x)) }";
    let module = text::parse(source).unwrap();
    let mut interpreter = Interpreter::new(&module, Options::default()).unwrap();
    let mut run = |name, args: &[Datum]| interpreter.run(name, args, &mut Library::default());

    let stop = run("main", &[Datum::I64(-1)]).unwrap_err();
    assert_eq!(stop.function().as_str(), "inner");
    assert_eq!(stop.position(), source.find("div").map(|at| at as u32));
    assert_eq!(stop.to_string(), "in `inner`, block `b0`, instruction 2: trap: division_by_zero");

    assert_eq!(run("main", &[Datum::I64(0)]), Ok(vec![Datum::I64(1)]));
    assert_eq!(run("main", &[]).unwrap_err().to_string(), "in `main`: it takes (i64), not ()");
    assert_eq!(run("other", &[]).unwrap_err().to_string(), "in `other`: there is no such function");
}

#[test]
fn what_needs_a_real_host_is_refused() {
    for body in ["load.i64 [context]", "load.i64 [@outside]"] {
        let stop = stop("extern outside", body);
        assert!(matches!(stop.cause(), Cause::Refused(why) if why.contains("real host")), "{stop}");
    }
}

#[test]
fn externs_read_memory_call_back_and_fail() {
    let body = "call @write_raw(@greeting, 5) | call @write((addr [(object @text) + 8]), 5) | \
        p = new Pair | q = new Pair | store.i64 [q], 42 | store.ref [p + 8], q | \
        return (load.i64 [(call @call_back(@follow, p))])";
    assert_eq!(run_with(Options::default(), "", body), Ok((42, "helloworld".into())));
    assert_eq!(stop("", "call @missing()").cause(), &Cause::Extern("not here".into()));
}

#[test]
fn recursion_is_deep_but_limited() {
    let down = "func down(n: i64) -> i64 { | branch (eq n, 0), end, more | end: | return 0 | \
        more: | return (add (call @down((sub n, 1))), 1) | }";
    assert_eq!(
        run_with(Options::default(), down, "return (call @down(200000))").unwrap().0,
        200_000
    );
    let stop = stop(down, "call @down(-1)");
    assert_eq!((stop.cause(), stop.function().as_str()), (&Trap::StackOverflow.into(), "down"));
}

#[test]
fn the_step_budget_is_exact() {
    let run = |steps| run_with(options(|o| o.steps = Some(steps)), "", "return (call @same(1))");
    assert_eq!(run(3).unwrap().0, 1);
    assert_eq!(run(2).unwrap_err().cause(), &Cause::OutOfSteps);
}

#[test]
fn garbage_is_freed_and_every_kind_of_root_is_kept() {
    let items = "func pair(n: i64) -> ref { | p = new Pair | store.i64 [p], n | return p | } | \
        func end(n: i64) -> byref { return (addr [(call @pair(n)) + 16]) } | \
        func word(n: i64) -> tagged { return (wrap_ref (call @pair(n))) } | \
        func plant(s: byref, h: byref, w: ref) { | store.ref [@root], (call @pair(1)) | \
            store.ref [s + 8], (call @pair(20)) | store.byref [h], (call @end(300)) | \
            store.tagged [w + 16], (call @word(4000)) | return | }";
    let body = "slot s: Pair | slot h: Holder | w = new Words, 2 | call @plant(&s, &h, w) | \
        e = call @end(50000) | t = call @word(600000) | n = 10000 | jump churn | \
        churn: | call @pair(0) | n = sub n, 1 | branch (ne n, 0), churn, done | done: | \
        a = add (load.i64 [(load.ref [@root])]), (load.i64 [(load.ref [&s + 8])]) | \
        b = add (load.i64 [(load.byref [&h]) - 16]), (load.i64 [(unwrap_ref (load.tagged [w + 16]))]) | \
        c = add (load.i64 [e - 16]), (load.i64 [(unwrap_ref t)]) | \
        return (add (add a, b), (add c, (load.i64 [(object @text)])))";
    for tags in [TagScheme::LOW_BITS, TagScheme::NAN_BOX] {
        let options = options(|o| (o.heap_bytes, o.tags) = (1000, tags));
        assert_eq!(run_with(options, items, body).unwrap().0, 654_321 + 5);
    }
}

#[test]
fn a_full_heap_names_the_function() {
    let grow = "jump more | more: | p = new Pair | store.ref [p + 8], (load.ref [@root]) | \
        store.ref [@root], p | jump more";
    for body in [grow, "new Words, 0x7fffffff | return 0"] {
        let stop = run_with(options(|o| o.heap_bytes = 1 << 20), "", body).unwrap_err();
        assert_eq!((stop.cause(), stop.function().as_str()), (&Cause::HeapExhausted, "main"));
    }
}

#[test]
fn structs_are_passed_by_value() {
    let items =
        "func bump(p: Pair) -> Pair { | store.i64 [&p], (add (load.i64 [&p]), 1) | return &p }";
    let body = "slot a: Pair | slot b: Pair | store.i64 [&a], 4 | call @bump(&a) into &b \
                | call @bump(&b) into &b | return (add (mul (load.i64 [&a]), 10), (load.i64 [&b]))";
    assert_eq!(run_with(Options::default(), items, body).unwrap().0, 46);
}

#[test]
fn tail_calls_take_no_stack() {
    let items = "func down(n: i64) -> i64 { | slot s: Pair | branch (eq n, 0), done, on | on: \
                 | tail_call @down((sub n, 1)) | done: | tail_call @same(7) }";
    let shallow = options(|options| options.call_depth = 2);
    assert_eq!(run_with(shallow, items, "return (call @down(1000))").unwrap().0, 7);
}

#[test]
fn misused_structs_pins_and_tail_calls_are_faults() {
    let items =
        "layout Padded { a: u8, b: i32 } | layout Ints { a: [i32; 4] } | layout Pin { p: ref }
                 func id(q: byref) -> byref { return q }
                 func leak(q: byref) -> byref { | slot s: Pair | tail_call @id((call @id(&s))) }";
    let pinned = "pinned slot pin: Pin | p = new Pair | store.ref [&pin], p | raw = to_pinned p";
    for (body, cause) in [
        ("clear Ints, (addr [(new Pair)])", "does not have the pointers of `Ints`"),
        ("clear Pair, (addr [(new Ints)])", "does not have the pointers of `Pair`"),
        ("clear Ints, (addr [(new Padded)])", "reach outside"),
        ("clear Padded, (addr [(new Bytes, 1)])", "the length of"),
        ("p = new Ints | copy Padded, (addr [p + 4]), (addr [p])", "onto a part of itself"),
        (
            "p = new Ints | copy Padded, (addr [p + 8]), (addr [p]) | load.u8 [p + 9]",
            "before it is written",
        ),
        (
            "slot s: Ints | p = new Ints | copy Ints, (addr [p]), &s | load.i32 [p]",
            "before it is written",
        ),
        ("to_pinned (new Pair)", "nothing keeps from moving"),
        (
            &format!("{pinned} | store.ref [&pin], null | load.i64 [raw]"),
            "nothing keeps from moving",
        ),
        (&format!("{pinned} | store.ref [raw + Pair.next], p"), "use `from_raw`"),
        ("call @leak(null)", "in the frame that it ends"),
    ] {
        let stop = stop(items, body);
        assert!(stop.to_string().contains(cause), "{body}: {stop}");
    }
    for body in ["clear Pair, null", "slot s: Pair | copy Pair, &s, null"] {
        assert_eq!(stop("", body).cause(), &Cause::Trap(Trap::NullReference));
    }
}
