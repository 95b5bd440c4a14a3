//! Each mistake in text, with its place.

use rootwise_ir::{limits, text};

use crate::{refused, refused_in_function};

#[test]
fn tokens() {
    refused("data d = ^\"abc\nextern x", "not closed on its line");
    refused("data d = ^\"abc\\\"", "not closed on its line");
    refused("data d = ^“abc”", r"the character \u{201c}");
    refused("# an old Mac^\rextern x\r", "not a lone CR");
    refused("#^\0 \0x\0", "not UTF-16");
    refused("extern ^`\\xff`", "not UTF-8");
    for escape in [r"\q", r"\x4", r"\x+4", r"\xé0", r"\u41", r"\u{}", r"\u{d800}", r"\u{41"] {
        refused(&format!("data d = \"é\\n^{escape}\""), "unknown escape");
    }
}

#[test]
fn text_past_the_limit_is_refused() {
    let error = text::parse(&"\0".repeat(limits::SOURCE_BYTES + 1)).unwrap_err();
    assert!(error.message.contains("longer than the limit"));
}

#[test]
fn literals() {
    refused_in_function(&[
        ("x = ^12ab", "`12ab` is not a number"),
        ("x = ^0x", "`0x` is not a number"),
        ("x = ^1.2.3", "is not a number"),
        ("x = -^n", "expected a number"),
        ("x = ^'ab'", "exactly one character"),
        ("x = ^18446744073709551616", "does not fit 64 bits"),
        ("x = ^-9223372036854775809", "does not fit i64"),
        ("x = add w, ^4294967296", "4294967296 does not fit i32"),
        ("x = add w, ^-2147483649", "does not fit i32"),
        ("x = add s, ^1e39", "does not fit f32"),
        ("x = add s, ^16777217", "does not fit f32"),
        ("x = ^1e309", "does not fit f64"),
        ("x = ^nan(0)", "does not fit f64"),
        ("x = ^nan(0x800000):f32", "does not fit f32"),
        ("x = nan(^n)", "fraction bits"),
        ("x = add n, ^1.5", "expected i64, but found a float"),
        ("x = add n, ^null", "expected i64, but found `null`"),
        ("x = eq p, ^0", "the only literal ref is `null`"),
        ("x = 1:^u8", "expected a type (i32, i64,"),
    ]);
    refused("data d = u8 [255, ^256]", "256 does not fit u8");
}

#[test]
fn items() {
    refused("^fn f() {}", "expected func, extern, layout, global, thread_local, data or constant");
    refused("extern a ^b", "expected the end of the line, but found `b`");
    refused("extern a\nglobal ^a: i64", "symbol `a` is declared twice");
    refused("global g ^= 1", "expected `:`");
    refused("data d = ^5", "expected a string, or a list");
    refused("constant k: ^Missing", "unknown layout `Missing`");
    refused("extern func f(i64 ^i64)", "expected `,` or `)`");
    refused("extern func f(i64 in ^rax)", "expected a register");
    refused("extern func f() clobbers(^hidden256)", "expected a register");
    refused("extern func f() -> ^", "but found the end of the file");
    refused("func ^f(i64) { return }", "each parameter needs a name");
    refused("func f(a: i64, ^a: i64) { return }", "parameter `a` is declared twice");
    refused("func f()^\n{ return }", "expected `{`");
    refused("func f() ^{\nreturn\n", "`{` is never closed");
    refused("func f() ^{\nreturn\nc func g() { return }", "`{` is never closed");
}

#[test]
fn layouts() {
    refused("layout L {}\nlayout ^L {}", "layout `L` is declared twice");
    refused("layout L { a: i64 ^b: i64 }", "expected `,` or `}`");
    refused("layout L { a: ^int }", "unknown layout `int` (the types are i8, u8,");
    refused("layout L { a: i64, ^a: i64 }", "`a` is declared twice");
    refused("layout L { ^a: [i64; 0] }", "has no elements");
    refused("layout L { a: [i64; ^-1] }", "-1 does not fit a count");
    refused("layout L { ^a: [i64; 0xffffffff] }", "past the limit");
    refused("layout L { n: i32, ^a: [u8; n] }", "needs an i64 field `n`");
    refused("layout L { n: i64, a: [u8; n], ^b: i64 }", "nothing can follow");
}

#[test]
fn unknown_names() {
    refused_in_function(&[
        ("total = 0 ; x = neg ^totla", "unknown variable `totla`; did you mean `total`?"),
        ("x = neg ^counter", "`counter` is a symbol; write `@counter`"),
        ("x = addr [^pair]", "`pair` is a slot; its address is `&pair`"),
        ("x = &^pairs", "unknown slot `pairs`; did you mean `pair`?"),
        ("call @^colects()", "unknown symbol `colects`; did you mean `collects`?"),
        ("x = new ^PAIR", "unknown layout `PAIR`; did you mean `Pair`?"),
        ("x = Pair.^nest", "unknown field `nest`; did you mean `next`?"),
        ("x = sizeof(^bytes)", "write `@bytes`"),
        ("x = sizeof(@^counter)", "is not data"),
        ("jump ^don ; done:", "unknown label `don`; did you mean `done`?"),
        ("x = ^sqr d", "unknown operation `sqr`; did you mean"),
        ("trap ^oops ; next:", "expected a trap (null_reference,"),
        ("slot other: ^Missing", "unknown layout"),
    ]);
    let error = text::parse("func f(a: i64) { b = z }").unwrap_err();
    assert_eq!(error.message, "unknown variable `z`");
}

#[test]
fn statements() {
    refused("func f() {\n^}", "the last block must end");
    refused_in_function(&[
        ("^5", "expected an operation, an assignment or a label"),
        ("poll ; ^next:", "the block before `next` must end"),
        ("return ; ^poll", "needs a label"),
        ("jump a ; a: ^poll", "a label needs a line of its own"),
        ("jump a ; a: ; jump a ; ^a:", "label `a` is declared twice"),
        ("jump a ; a(x: i64, ^x: i64):", "parameter `x` is declared twice"),
        ("start(^x: i64):", "the entry block's parameters come from the signature"),
        ("slot ^pair: Pair", "slot `pair` is declared twice"),
        ("^null = 1", "`null` is reserved"),
        ("x: ^int = 1", "expected a type"),
        ("x: i32 = 1 ; ^x: i64 = 2", "`x` has type i32 elsewhere, not i64"),
        ("^n = p", "`n` has type i64, but is assigned a value of type ref"),
        ("x = neg ^y ; y = 1", "`y` is read above its first assignment"),
        ("x = ^call @two(1)", "gives 2 results, not 1"),
        ("x, y = ^neg n", "gives 1 result, not 2"),
        ("x = neg ^(call @two(1))", "needs 1 result, not 2"),
        ("x = n ^+ 1", "expected the end of the line"),
        ("x = add n ^n", "expected `,`"),
        ("x = add n,^", "expected an operand, but found the end of the line"),
        ("x = neg ^(neg n ; poll", "this `(` is never closed"),
        ("call n(1)^", "expected the callee's signature"),
        ("call @opaque()^", "expected the callee's signature"),
        ("call @collects^", "expected `(`"),
        ("switch n, a, [^1.5: a] ; a:", "a case must be an integer"),
        ("x = bump 8, [^limit: 0], @refill(1)", "expected `cursor`"),
    ]);
}

#[test]
fn mnemonics_and_addresses() {
    refused_in_function(&[
        ("x = ^add.i64 n, n", "`add` takes no suffix `.i64`"),
        ("x = ^add.unchecked n, n", "`add` takes no suffix `.unchecked`"),
        ("x = ^load [p]", "write `load.TYPE`, where the type is one of i8, u8,"),
        ("x = ^load.u64 [p]", "write `load.TYPE`"),
        ("x = ^from_int n", "write `from_int.TYPE`, where the type is one of f32, f64"),
        ("x = ^sext n", "`sext` does not convert from i64"),
        ("x = load.i64 ^p", "expected `[`"),
        ("x = load.i64 [p ^* 8]", "expected `+`, `-` or `]`"),
        ("x = load.i64 [p - ^n]", "expected a constant offset"),
        ("x = load.i64 [p + n + ^n]", "one index at most"),
        ("x = load.i64 [p + n*^3]", "a scale is 1, 2, 4 or 8"),
        ("x = load.i64 ^[p + 0x7fffffff + 1]", "does not fit a signed i32"),
    ]);
}
