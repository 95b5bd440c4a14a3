//! Each rule of the validator, broken once.

use rootwise_ir::limits;

use crate::{in_function, parse, refused, refused_in_function};

#[test]
fn types() {
    refused_in_function(&[
        ("^not d", "`not` takes an integer, but is given a value of type f64"),
        ("^sqrt n", "`sqrt` takes a float"),
        ("^add n, w", "`add` takes two values of one type, not i64 and i32"),
        ("^shl n, d", "`shl` takes an integer"),
        ("^div d, d", "type f64; use `fdiv`"),
        ("^mul.checked d, d", "takes an integer"),
        ("^ult d, d", "takes an integer or a byref"),
        ("^select n, p, p", "takes an i32 as its condition"),
        ("^select w, p, q", "not ref and byref"),
        ("^bitcast.f32 n", "`bitcast` does not convert i64 to f32"),
        ("^load.i64 [d]", "a ref, byref or i64 as its base"),
        ("^load.i64 [p + w]", "an i64 as its index"),
        ("^store.f32 [p], d", "`store.f32` is given a value of type f64"),
        ("^check_null n", "takes a ref or a byref"),
        ("^check_bounds w, n", "not i32 and i64"),
        ("^trap_if n, overflow", "as its condition"),
        ("^new Ints", "`new` needs a length"),
        ("^new Pair, 1", "`new` takes no length"),
        ("^new Ints, w", "`new` takes an i64"),
        ("slot ^ints: Ints", "a slot needs a fixed size"),
    ]);
}

#[test]
fn pointers_stay_visible() {
    refused_in_function(&[
        ("^add p, p", "use `addr` or `distance`"),
        ("^and t, t", "given a value of type tagged"),
        ("^lt p, p", "takes an integer or a float"),
        ("^ult p, p", "takes an integer or a byref"),
        ("^bitcast.i64 p", "does not convert ref to i64"),
        ("^from_raw.ref n", "does not convert i64 to ref"),
        ("^wrap_ref q", "takes a ref"),
        ("^unwrap_ref n", "takes a tagged word"),
        ("^distance p, p", "takes a byref"),
        ("^addr [n]", "takes a ref or a byref"),
        ("^addr [p - 8]", "before the object's start"),
        ("^load.i64 [n + p]", "an i64 as its index"),
        ("^store.i64 [p], p", "given a value of type ref"),
        ("^store.ref [p], n", "given a value of type i64"),
        ("^store.byref [p], q", "only a stack slot can hold a byref"),
        ("^load.byref [n]", "only a stack slot can hold a byref"),
        ("^new Span", "can be a slot but not an object"),
        ("^load.i64 [&pair + Pair.next]", "does not hold i64"),
        ("^load.i32 [&pair + 6]", "does not hold i32"),
        ("^store.ref [&pair], p", "does not hold ref"),
        ("^load.u8 [&pair + 16]", "reaches outside `Pair`"),
        ("^addr [&pair + 17]", "reaches outside `Pair`"),
        ("q = &pair ; jump a ; a: ; ^load.i64 [q + 8]", "does not hold i64"),
    ]);
    parse(&in_function("addr [&pair + 16] ; addr [q - 8]"));
}

#[test]
fn regions() {
    refused_in_function(&[
        ("^nogc.end", "no no-GC region is open"),
        ("^to_raw p", "needs a no-GC region"),
        ("nogc.begin ; ^jump a ; a: ; nogc.end", "must end before its block does"),
        ("nogc.begin ; ^new Pair ; nogc.end", "`new` may collect"),
        ("nogc.begin ; ^call @collects() ; nogc.end", "`call` may collect"),
        ("nogc.begin ; ^call_if w, @collects() ; nogc.end", "`call_if` may collect"),
        ("nogc.begin ; nogc.begin ; nogc.end ; ^poll ; nogc.end", "`poll` may collect"),
        ("nogc.begin ; x = to_raw p ; nogc.end ; ^neg x", "`x` comes from an object's raw address"),
        ("nogc.begin ; x = add (to_raw p), 1 ; ^store.i64 [n], x ; nogc.end", "is stored"),
        ("nogc.begin ; x = to_raw p ; ^store.ref [x + 8], p ; nogc.end", "without its barrier"),
        ("nogc.begin ; x = to_raw p ; ^load.tagged [n + x] ; nogc.end", "without its barrier"),
        ("nogc.begin ; x = to_raw p ; ^addr [q + x] ; nogc.end", "is added to a pointer"),
        ("nogc.begin ; x = to_raw p ; nogc.end ; nogc.begin ; ^neg x ; nogc.end", "outside its"),
        ("nogc.begin ; n = to_raw p ; nogc.end ; jump a ; a: ; ^neg n", "outside its"),
        (
            "branch w, a, b ; a: ; nogc.begin ; n = to_raw p ; nogc.end ; ^jump b ; b: ; neg n",
            "outside",
        ),
    ]);
    parse(&in_function(
        "nogc.begin ; x = to_raw p ; call @leaf(x) ; q = from_raw x ; nogc.end ; addr [q]",
    ));

    let full = format!("nogc.begin ; {}", "neg n ; ".repeat(limits::NO_GC_INSTS));
    parse(&in_function(&format!("{full}nogc.end")));
    refused_in_function(&[(&format!("{full}^neg n ; nogc.end"), "1024 instructions at most")]);
}

#[test]
fn calls() {
    let bump = |rest| format!("^bump 8, [cursor: 0, limit: 8, header: 0{rest}");
    refused_in_function(&[
        ("^call @two(w)", "the callee takes (i64), but is given (i32)"),
        ("^call @two()", "is given ()"),
        ("^call p() as func()", "an i64 as its callee"),
        ("^call n() as c func() -> i64, i64, i64", "the C convention allows 2"),
        ("^call @stop()", "must be followed by a trap"),
        ("^call_if w, @two(1)", "a routine with no results"),
        ("^call_if w, @stop()", "a routine that returns"),
        (&bump("], @refill(n)"), "a number or a symbol as its header"),
        (&bump(", length: 0], @refill(1)"), "its refill routine takes (i64, i64)"),
        (&bump(", length: 0xffffffff], @refill(1, 1)"), "past the largest layout"),
        (&bump("], @leaf(1)"), "returns one ref"),
    ]);
}

#[test]
fn control_flow() {
    refused_in_function(&[
        ("^branch n, a, a ; a:", "as its condition"),
        ("^jump a(w) ; a(x: i64):", "block `a` takes (i64), but is given (i32)"),
        ("^jump a ; a(x: i64):", "is given ()"),
        ("start: ; ^jump start ; a:", "nothing may jump to the entry block"),
        ("^switch d, a, [] ; a:", "takes an integer"),
        ("^switch n, a, [1: a, 2: a, 1: a] ; a:", "two cases for 1"),
        ("^switch w, a, [0x80000000: a] ; a:", "does not fit a signed i32"),
        ("^return 1 ; a:", "`return` takes (), but is given (i64)"),
        ("x: i64 = neg ^x", "`x` may be read here before it is assigned"),
        ("branch w, a, b ; a: ; x = 1 ; jump b ; b: ; neg ^x", "before it is assigned"),
        ("jump a ; a: ; x: i64 = neg ^x ; jump a ; b:", "before it is assigned"),
    ]);
    refused("func f() noreturn { ^return }", "declared never to return");
}

#[test]
fn signatures_and_frames() {
    let types = |count| vec!["i64"; count].join(", ");
    refused(&format!("extern func ^f({})", types(limits::PARAMS + 1)), "the limit is 4096");
    refused(&format!("extern func ^f() -> {}", types(limits::RESULTS + 1)), "allows 8");
    parse(&format!("extern func f({}) -> {}", types(limits::PARAMS), types(limits::RESULTS)));
    refused("extern func ^f() -> i64 noreturn", "never returns has no results");
    refused("extern func ^f(f64 in hidden0)", "f64 cannot be in hidden0");
    refused("func ^f() nogc { return }", "can promise not to collect");
    refused("func ^f() clobbers() { return }", "which registers it overwrites");
    let slots = "layout L { a: [u8; 0x10000000] }\nfunc ^f() {\nslot a: L\nslot b: L\nreturn\n}";
    refused(slots, "its slots take 536870912 bytes");
}

#[test]
fn declarations() {
    refused("global ^g: byref", "only a stack slot can hold a byref");
    refused("global ^g: tagged = 8", "starts as zero");
    refused("layout L { a: byref }\nconstant ^k: L", "only a stack slot can hold a byref");
    refused("layout L {}\nconstant ^k: L = \"x\"", "has no tail");
    refused("layout L { n: i64, a: [i16; n] }\nconstant ^k: L = \"x\"", "not a whole number");
    refused("layout L { n: i64, a: [ref; n] }\nconstant ^k: L = i64 [8]", "start as zero");
    refused_in_function(&[
        ("^call @collects() as c func()", "a signature other than its own"),
        ("^call @counter() as func()", "`counter` is not a function"),
        ("^object @counter", "`counter` is not a heap constant"),
        ("^load.i64 [@two]", "is a function, not data"),
        ("^load.ref [@counter]", "holds one i64"),
        ("^load.i64 [@counter + 8]", "holds one i64"),
        ("^load.i64 [@empty]", "holds one ref"),
        ("^store.ref [@empty], p", "is read-only"),
        ("^store.u8 [@bytes], 1", "is read-only"),
        ("^load.ref [@bytes + n]", "holds no pointers"),
        ("^load.i32 [@bytes + 1]", "has 4 bytes"),
    ]);
}

#[test]
fn atomics() {
    refused_in_function(&[
        ("^atomic_add.ref [p], p", "`atomic_add` works on an i32 or an i64, not on ref"),
        ("^exchange.u8 [p], w", "not on u8"),
        ("^atomic_load.f64 [p]", "not on f64"),
        ("^exchange.byref [q], q", "not on byref"),
        ("^exchange.ref [p], n", "`exchange.ref` takes (ref), but is given (i64)"),
        ("^atomic_load.i64 [p], release", "`atomic_load` cannot be `release`"),
        ("^atomic_store.i64 [p], n, acq_rel", "`atomic_store` cannot be `acq_rel`"),
        ("^atomic_or.i64 [p + 4], n", "at offset 4 is not aligned"),
        ("^fence relaxed", "would order nothing"),
        ("fence ^strong", "an order"),
        ("nogc.begin\nr = to_raw p\n^exchange.i64 [n], r\nnogc.end", "is stored"),
    ]);
}
