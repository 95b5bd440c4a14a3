//! Layouts within layouts, and the rules for copying and passing structs.

use rootwise_ir::{Layout, Pointers, Storage, limits};

use crate::structure::assert_round_trip;
use crate::{parse, refused, refused_in_function, run};

fn layout(declarations: &str) -> Layout {
    let module = parse(&format!("{declarations}\nconstant k: L"));
    assert_round_trip(&module);
    module.heap_constants[0].layout.clone()
}

#[test]
fn sizes_and_alignments_are_those_of_c() {
    for (fields, size, alignment) in [
        ("a: u8, b: u8, c: u8", 3, 1),
        ("a: i32, b: u8", 8, 4),
        ("a: u8, b: [Odd; 2]", 14, 2),
        ("a: f32, b: v128", 32, 16),
        ("a: f64, b: [u8; 9] at 0", 16, 8),
        ("b: i32 at 8, a: u8 at 0, c: u8", 16, 4),
        ("a: u8, b: i64 at 1", 9, 1),
        ("a: u8, b: i16 at 1, c: ref at 8, d: u8", 24, 8),
    ] {
        let layout = layout(&format!("layout L {{ {fields} }}\nlayout Odd {{ a: [i16; 3] }}"));
        assert_eq!((layout.size(), layout.alignment()), (size, alignment), "{fields}");
    }
}

#[test]
fn pointers_are_found_at_any_depth() {
    let layout = layout(
        "layout L { n: i64, first: ref, all: [Refs; 2], some: [Mixed; 2], rest: [Mixed; n] }
         layout Refs { a: ref, b: ref }
         layout Mixed { n: i32, word: tagged }",
    );
    let run = |offset, words, storage| Pointers { offset, words, storage };
    let expected =
        [run(8, 5, Storage::Ref), run(56, 1, Storage::Tagged), run(72, 1, Storage::Tagged)];
    assert_eq!(layout.pointers(), expected);
    assert!(layout.admits(80 + 16 * 1000 + 8, Storage::Tagged) && layout.admits(96, Storage::I64));
    assert!(!layout.admits(96, Storage::Tagged) && !layout.admits(98, Storage::I64));
    // Neither end of this access is in a pointer, but its middle is.
    assert!(!layout.admits(52, Storage::V128));
}

#[test]
fn nothing_overlaps_or_misaligns_a_pointer() {
    const HOLDER: &str = "\nlayout Holder { n: i64, p: ref }";
    for (fields, cause) in [
        ("a: ref, ^b: u8 at 7", "overlaps `a`, but a field that holds a pointer"),
        ("a: [i64; 9], b: u8 at 1, ^c: tagged at 16", "overlaps `a`"),
        ("a: ref, ^b: ref at 0", "overlaps `a`"),
        ("^a: ref at 8, b: v128 at 0", "overlaps `b`"),
        ("a: Holder, ^b: i64 at 8", "overlaps `a`"),
        ("n: i64, ^b: u8 at 7, c: [u8; n]", "a tail's length may overlap nothing"),
        ("^a: ref at 4", "must be aligned to 8"),
        ("^a: Holder at 12", "must be aligned to 8"),
        ("^a: [Holder; 65537]", "65536 runs of pointers"),
        ("a: ^L", "`L` holds itself"),
    ] {
        refused(&format!("layout L {{ {fields} }}{HOLDER}"), cause);
    }
    assert_eq!(
        layout("layout L { a: [P; 70000] }\nlayout P { a: ref, b: ref }").pointers().len(),
        1
    );
    refused("layout L { ^a: E }\nlayout E {}", "`E` has no fields");
    refused("layout L { ^a: T }\nlayout T { n: i64, t: [u8; n] }", "`T` has a tail");
}

/// Each level has two of the next, so there are 2³¹ ways down.
#[test]
fn deep_unions_cost_little_and_deeper_ones_are_refused() {
    let levels = |count: usize| -> String {
        let level = |n| format!("layout U{n} {{ a: U{0}, b: U{0} at 0 }}\n", n + 1);
        (1..count).map(level).collect::<String>() + &format!("layout U{count} {{ n: i64 }}\n")
    };
    let f = "func f() -> i64 { slot a: U1\nslot b: U1\nclear U1, &a\ncopy U1, &b, &a\nreturn (load.i64 [&b]) }";
    assert_eq!(run(&parse(&(levels(limits::NESTING) + f)), &[]), 0);
    let error = rootwise_ir::text::parse(&levels(10_000)).unwrap_err();
    assert!(error.message.contains("32 deep"), "{error}");
}

#[test]
fn a_struct_is_held_to_the_memory_that_it_lies_in() {
    refused_in_function(&[
        ("^copy Pair, p, q", "takes a byref to each struct"),
        ("^clear Ints, q", "`Ints` has a tail"),
        ("^clear Span, (addr [p])", "only a stack slot can hold a byref"),
        ("^clear Span, (addr [&pair + 8])", "offset 8 of `Pair` does not hold a `Span`"),
        ("^copy Pair, q, (addr [(addr [&pair + 4]) + 4])", "offset 8 of `Pair` does not hold"),
        ("^keep_alive n", "takes a pointer"),
        ("call @collects() ^into q", "does not return a struct"),
        ("call n() as func() -> Pair^", "as in `into &s`"),
        ("^call n(p) as func(Pair)", "takes a byref to each struct"),
        ("^call_if w, @opaque(q) as func(Pair)", "no structs or vectors"),
    ]);
}

#[test]
fn signatures_with_structs() {
    for (signature, cause) in [
        ("() -> P, i64", "a struct must be the only result"),
        ("(P in hidden0)", "cannot have a fixed register"),
        ("() -> i64 in stack", "only a parameter can be on the stack"),
        ("(i64 in float0)", "i64 cannot be in float0"),
        ("(Huge)", "the limit is 4096"),
        ("() -> v128, v128, v128, v128, i64", "9 results"),
    ] {
        let layouts = "layout P { a: ref }\nlayout Huge { a: [u8; 32768] }";
        refused(&format!("extern func ^f{signature}\n{layouts}"), cause);
    }
    refused("extern func f(^Piar)\nlayout Pair { a: ref }", "did you mean `Pair`?");
}

#[test]
fn a_tail_call_leaves_nothing_behind() {
    let caller = |signature: &str, lines: &str| {
        format!(
            "layout P {{ a: ref }}\nfunc f{signature} {{\nslot s: P\n{}\n}}",
            lines.replace(" ; ", "\n")
        )
    };
    for (signature, lines, cause) in [
        ("()", "^tail_call 1() as c func()", "this function's convention"),
        ("() -> i32", "^tail_call 1() as func() -> i64", "this function's results"),
        ("() noreturn", "^tail_call 1() as func()", "never to return"),
        ("(q: byref)", "^tail_call @f((addr [&s + 8]))", "an address in the frame"),
        ("(q: byref)", "^tail_call @f((select 1, q, &s))", "an address in the frame"),
        (
            "(q: byref)",
            "branch 1, a, b ; a: ; q = &s ; jump b ; b: ; ^tail_call @f((addr [q]))",
            "an address in the frame",
        ),
    ] {
        refused(&caller(signature, lines), cause);
    }
    parse(&caller("(p: P)", "tail_call @f(&s)"));
}

#[test]
fn a_thread_local_has_no_one_address() {
    let function =
        |line| format!("thread_local t: ref\nglobal g: ref\nfunc f() {{\n{line}\nreturn\n}}");
    refused(&function("x = ^load.ref [@t]"), "`thread_address @t`");
    refused(&function("x = ^thread_address @g"), "`g` is not thread-local");
    refused(&function("x = ^load.i64 [(thread_address @t)]"), "holds one ref");
}

#[test]
fn everything_prints_and_parses() {
    assert_round_trip(&parse(
        "extern c func outside(`i64`, f32 in float3, ref in stack, byref in buffer) -> Outer in argument1
         thread_local t: tagged
         thread_local n: i32 = 5
         func f(first: Outer, n: i64, `second one`: `i64`) -> Outer {
             pinned slot pin: Inner
             copy `i64`, &`second one`, (from_raw (thread_address @t))
             clear Inner, &pin
             keep_alive (from_raw (to_pinned &pin))
             call @outside(&`second one`, 1, null, null) into &first
             call n() as func() -> Inner into (addr [&first + Outer.inner])
             branch 1, a, b
         a:
             return &first
         b:
             tail_call n(&pin) as func(Inner) -> Outer
         }
         layout Outer { flag: u8, inner: [Inner; 2] }
         layout Inner { p: ref }
         layout `i64` { a: i16 at 3, b: f32 at 0 }",
    ));
}
