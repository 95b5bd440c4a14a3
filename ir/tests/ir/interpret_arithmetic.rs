//! The result of each pure operation, at the edges where targets differ.

use rootwise_ir::interpret::{Cause, Datum, Interpreter, NoExterns, Options};
use rootwise_ir::text;

/// Each line is `operation => result`. The result is a typed literal, or a trap.
const CASES: &str = "
    neg -0x80000000:i32 => -0x80000000:i32
    not 0:i32 => -1:i32
    clz 0:i32 => 32:i32
    clz 1 => 63:i64
    ctz 0:i32 => 32:i32
    ctz 0 => 64:i64
    popcount -1:i32 => 32:i32
    bswap 0x01020304:i32 => 0x04030201:i32
    bswap 1 => 0x0100000000000000:i64
    sext8 0x180:i32 => -128:i32
    sext16 0x18000 => -32768:i64
    neg 0.0 => -0.0:f64
    abs -2.0:f32 => 2.0:f32
    sqrt 2.0:f32 => 1.4142135:f32
    sqrt -1.0 => nan:f64
    floor -0.5 => -1.0:f64
    ceil -0.5 => -0.0:f64
    trunc -1.5:f32 => -1.0:f32
    nearest 2.5 => 2.0:f64
    nearest -3.5:f32 => -4.0:f32

    add 0x7fffffff:i32, 1 => -0x80000000:i32
    sub 0:i32, 1 => -1:i32
    mul 0x10001:i32, 0x10000 => 0x10000:i32
    mulhi -1:i32, 1 => -1:i32
    mulhi -0x8000000000000000, -2 => 1:i64
    umulhi -1:i32, -1 => -2:i32
    umulhi -1, 2 => 1:i64
    and 12, 10 => 8:i64
    or 12, 10 => 14:i64
    xor 12, 10 => 6:i64
    shl 1:i32, 33 => 2:i32
    shl 1, -1:i32 => -0x8000000000000000:i64
    shr -1:i32, 31:i64 => 1:i32
    sar -8:i32, 34 => -2:i32
    rotl 0x80000001:i32, 1 => 3:i32
    rotl 5:i32, 32 => 5:i32
    rotr 3, 65 => 0x8000000000000001:i64
    add 16777216.0:f32, 1.0 => 16777216.0:f32
    sub inf, inf => nan:f64
    mul -0.0, 3.0 => -0.0:f64
    fdiv 1.0:f32, -0.0 => -inf:f32
    min 0.0, -0.0 => -0.0:f64
    max -0.0:f32, 0.0 => 0.0:f32
    min 1.0, nan => nan:f64
    max (neg nan), 1.0 => nan:f64
    copysign 2.0:f32, -0.0 => -2.0:f32

    add.checked 0x7fffffff:i32, 1 => overflow
    add.checked -1:i32, 1 => 0:i32
    sub.checked 0, -0x8000000000000000 => overflow
    mul.checked -0x10000:i32, 0x8000 => -0x80000000:i32
    mul.checked 0x10000:i32, 0x8000 => overflow
    uadd.checked -1:i32, 1 => overflow
    uadd.checked 0x7fffffff:i32, 1 => -0x80000000:i32
    usub.checked 0:i32, 1 => overflow
    umul.checked 0x10000:i32, 0x10000 => overflow
    umul.checked -1, 1 => -1:i64
    div -7:i32, 2 => -3:i32
    rem -7, 2 => -1:i64
    udiv -1:i32, 2 => 0x7fffffff:i32
    urem -1, 10 => 5:i64
    div -0x80000000:i32, -1 => overflow
    div -0x80000000, -1 => 0x80000000:i64
    rem -0x8000000000000000, -1 => 0:i64
    urem 1, 0 => division_by_zero

    lt -1:i32, 0 => 1:i32
    ult -1:i32, 0 => 0:i32
    ule 1, 1 => 1:i32
    ugt -1, 1 => 1:i32
    uge 0, 1 => 0:i32
    gt 0x80000000, 0 => 1:i32
    eq 0.0, -0.0 => 1:i32
    eq nan, nan => 0:i32
    ne nan, nan => 1:i32
    le nan:f32, 1.0 => 0:i32
    ge nan, 1.0 => 0:i32

    sext -1:i32 => -1:i64
    zext -1:i32 => 0xffffffff:i64
    narrow 0x100000002 => 2:i32
    from_int.f64 -1:i32 => -1.0:f64
    from_uint.f64 -1 => 18446744073709551616.0:f64
    bitcast (from_int.f32 0x1000001000000001) => 0x5d800001:i32
    to_int.i32 1e10 => 0x7fffffff:i32
    to_int.i64 -inf:f32 => -0x8000000000000000:i64
    to_int.i32 nan => 0:i32
    to_uint.i32 -1.5 => 0:i32
    to_uint.i32 4294967296.0 => -1:i32
    to_uint.i64 1e19 => 10000000000000000000:i64
    promote 0.5:f32 => 0.5:f64
    demote 1e300 => inf:f32
    bitcast -0.0:f32 => -0x80000000:i32

    tag_of (wrap_bits 0x16) => 6:i64
    is_ref (wrap_ref null) => 1:i32
    unwrap_bits (wrap_bits -2) => -2:i64
";

/// What `operand` gives, spelled so that zeros differ and NaNs do not.
fn evaluate(operand: &str, ty: &str) -> String {
    let source = format!("func f() -> {ty} {{\n x = {operand}\n return x\n}}");
    let module = text::parse(&source).unwrap_or_else(|error| panic!("{error}"));
    let outcome: Result<Vec<Datum>, _> =
        Interpreter::new(&module, Options::default()).unwrap().run("f", &[], &mut NoExterns);
    match outcome.as_ref().map_err(|stop| stop.cause()) {
        Err(Cause::Trap(trap)) => trap.to_string(),
        other => format!("{other:?}"),
    }
}

#[test]
fn operations_give_their_documented_results() {
    for (operation, result) in CASES.lines().filter_map(|line| line.trim().split_once(" => ")) {
        let (ty, expected) = match result.split_once(':') {
            Some((_, ty)) => (ty, evaluate(result, ty)),
            None => (if operation.contains(":i32") { "i32" } else { "i64" }, result.to_owned()),
        };
        assert_eq!(evaluate(operation, ty), expected, "{operation}");
    }
}
