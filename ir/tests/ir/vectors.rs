//! Vectors: their text, their rules, what they compute, and their expansion into scalars.

use rootwise_ir::interpret::{Datum, Interpreter, NoExterns, Options};
use rootwise_ir::{
    Builder, Lanes, Module, Scalarize, Signature, Type, VectorOp, VectorOperand, validate,
};

use crate::structure::assert_round_trip;
use crate::{parse, refused, refused_in_function, run};

fn results(module: &Module, args: &[Datum]) -> Vec<Datum> {
    let mut interpreter = Interpreter::new(module, Options::default()).unwrap();
    interpreter.run("f", args, &mut NoExterns).unwrap()
}

fn scalarized(module: &Module) -> Module {
    let mut module = module.clone();
    for function in &mut module.functions {
        Scalarize::default().run(function).unwrap();
        validate(function).unwrap();
        assert!(!function.has_vectors());
    }
    assert_round_trip(&module);
    module
}

/// Each line is an operation and its result, worked out from the reference. `B` stands for bytes.
const KNOWN: &str = "
    splat.i16x8 0x18001 => i16x8(0x8001, 0x8001, 0x8001, 0x8001, 0x8001, 0x8001, 0x8001, 0x8001)
    extract.i8x16 B, 1 => 255:i32
    extract.f64x2 f64x2(1, -2.5), 1 => -2.5
    insert.f32x4 f32x4(1, 2, 3, 4), 2, -0.0 => f32x4(1, 2, -0.0, 4)
    shuffle.i8x16 B, i64x2(0x2a, 0), i64x2(0x0102, 0x10) => i64x2(0x010101010101ff7f, 0x010101010101012a)
    add.i32x4 i32x4(-1, 0x7fffffff, 2, 3), i32x4(1, 1, 2, 3) => i32x4(0, 0x80000000, 4, 6)
    sub.f64x2 f64x2(1, 0), f64x2(0.25, inf) => f64x2(0.75, -inf)
    mul.i8x16 B, B => i64x2(0x00010101, 0x0400000000000000)
    neg.i8x16 B => i64x2(0x808101ff, 0xfe00000000000000)
    abs.i8x16 B => i64x2(0x807f0101, 0x0200000000000000)
    min.i32x4 i32x4(-1, 1, 5, 0), i32x4(1, -1, 6, 0) => i32x4(-1, -1, 5, 0)
    min.f64x2 f64x2(0, 1), f64x2(-0.0, 2) => f64x2(-0.0, 1)
    max.i64x2 i64x2(-1, 7), i64x2(1, 3) => i64x2(1, 7)
    umin.i64x2 i64x2(-1, 7), i64x2(1, 3) => i64x2(1, 3)
    umax.i64x2 i64x2(-1, 7), i64x2(1, 3) => i64x2(-1, 7)
    add_sat.i8x16 B, B => i64x2(0x807ffe02, 0x0400000000000000)
    uadd_sat.i8x16 B, B => i64x2(0xfffeff02, 0x0400000000000000)
    sub_sat.i8x16 i64x2(0, 0), B => i64x2(0x7f8101ff, 0xfe00000000000000)
    usub_sat.i8x16 B, i64x2(0x02020202, 0) => i64x2(0x7e7dfd00, 0x0200000000000000)
    fdiv.f32x4 f32x4(1, -1, 3, 0), f32x4(4, 0, 2, 5) => f32x4(0.25, -inf, 1.5, 0)
    sqrt.f64x2 f64x2(9, -0.0) => f64x2(3, -0.0)
    floor.f64x2 f64x2(1.5, -0.5) => f64x2(1, -1)
    ceil.f64x2 f64x2(1.5, -0.5) => f64x2(2, -0.0)
    trunc.f64x2 f64x2(1.5, -1.5) => f64x2(1, -1)
    nearest.f32x4 f32x4(0.5, 1.5, 2.5, -0.5) => f32x4(0, 2, 2, -0.0)
    and.i64x2 i64x2(12, -1), i64x2(10, 3) => i64x2(8, 3)
    or.i64x2 i64x2(12, -1), i64x2(10, 3) => i64x2(14, -1)
    xor.i64x2 i64x2(12, -1), i64x2(10, 3) => i64x2(6, -4)
    not.i64x2 i64x2(12, -1) => i64x2(-13, 0)
    select.i64x2 i64x2(0xf0, -1), i64x2(0x12, 5), i64x2(0x34, 6) => i64x2(0x14, 5)
    shl.i8x16 B, 9 => i64x2(0x00fefe02, 0x0400000000000000)
    shr.i8x16 B, -1 => i64x2(0x01000100, 0)
    sar.i32x4 i32x4(-8, 8, -1, 1), 34 => i32x4(-2, 2, -1, 0)
    eq.f32x4 f32x4(nan, 0, 1, 1), f32x4(nan, -0.0, 1, 2) => i32x4(0, -1, -1, 0)
    ne.f32x4 f32x4(nan, 0, 1, 1), f32x4(nan, -0.0, 1, 2) => i32x4(-1, 0, 0, -1)
    lt.i8x16 B, i64x2(0, 0) => i64x2(0xff00ff00, 0)
    le.f64x2 f64x2(nan, 1), f64x2(1, 1) => i64x2(0, -1)
    gt.i64x2 i64x2(-1, 2), i64x2(1, 1) => i64x2(0, -1)
    ge.i64x2 i64x2(-1, 1), i64x2(1, 1) => i64x2(0, -1)
    ult.i64x2 i64x2(-1, 0), i64x2(1, 1) => i64x2(0, -1)
    ule.i64x2 i64x2(-1, 1), i64x2(1, 1) => i64x2(0, -1)
    ugt.i64x2 i64x2(-1, 1), i64x2(1, 1) => i64x2(-1, 0)
    uge.i64x2 i64x2(-1, 0), i64x2(1, 1) => i64x2(-1, 0)
    bitmask.f32x4 f32x4(-0.0, 1, 2, -inf) => 9:i32
    any.i8x16 B => 1:i32
    all.i32x4 B => 0:i32
    all.i64x2 B => 1:i32
    from_int.f64x2 i64x2(-1, 3) => f64x2(-1, 3)
    from_uint.f32x4 i32x4(-1, 0, 16777217, 3) => f32x4(4294967296, 0, 16777216, 3)
    to_int.i32x4 f32x4(nan, 3e9, -inf, -1.9) => i32x4(0, 0x7fffffff, 0x80000000, -1)
    to_uint.i64x2 f64x2(-1, 1e30) => i64x2(0, -1)
    promote.f64x2 f32x4(1, 2, 3, 4) => f64x2(1, 2)
    demote.f32x4 f64x2(0.5, 1e300) => f32x4(0.5, inf, 0, 0)
    sext_low.i16x8 B => i16x8(1, -1, 127, -128, 0, 0, 0, 0)
    zext_low.i16x8 B => i16x8(1, 255, 127, 128, 0, 0, 0, 0)
    sext_high.i64x2 i32x4(1, 2, -3, 4) => i64x2(-3, 4)
    zext_high.i64x2 i32x4(1, 2, -1, 4) => i64x2(0xffffffff, 4)
    narrow_sat.i16x8 i32x4(1, -1, 40000, -40000), i32x4(5, 6, 7, 8) => i16x8(1, -1, 32767, -32768, 5, 6, 7, 8)
    unarrow_sat.i16x8 i32x4(1, -1, 40000, 70000), i32x4(5, 6, 7, 8) => i16x8(1, 0, 40000, 65535, 5, 6, 7, 8)";

#[test]
fn each_operation_gives_its_known_result_and_is_documented() {
    let bytes = "i8x16(1, -1, 127, -128, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2)";
    for line in KNOWN.replace('B', bytes).lines().skip(1) {
        let (operation, expected) = line.split_once(" => ").unwrap();
        let ty = match expected {
            _ if expected.ends_with(')') => "v128",
            _ if expected.ends_with("i32") => "i32",
            _ => "f64",
        };
        let module =
            parse(&format!("func f() -> {ty}, {ty} {{ return ({operation}), {expected} }}"));
        assert_round_trip(&module);
        let results = results(&module, &[]);
        assert_eq!(results[0], results[1], "{line}");
    }
    let reference = include_str!("../../../docs/vectors.md");
    for op in VectorOp::ALL {
        assert!(KNOWN.contains(&format!(" {op}.")), "no known result for `{op}`");
        let is_documented = [" ", "`"].iter().any(|end| reference.contains(&format!("`{op}{end}")));
        assert!(is_documented, "docs/vectors.md lacks `{op}`");
    }
}

#[test]
fn mistakes_are_refused_in_place() {
    refused_in_function(&[
        ("x = ^i32x4(1, 2, 3)", "`i32x4` has 4 lanes, not 3"),
        ("x = i64x2(1, ^0.5)", "expected i64, but found a float"),
        ("x = i8x16(^256)", "256 does not fit i8"),
        ("x: v128 = ^0", "expected a v128, such as"),
        ("x = ^splat w", "the type is one of"),
        ("x = ^splat.i32x4 n", "`splat.i32x4` takes (i32), but is given (i64)"),
        ("x = ^sqrt.i32x4 i64x2(0, 0)", "works on f32x4, f64x2, not on i32x4"),
        ("x = ^clz.i32x4 i64x2(0, 0)", "takes no suffix"),
        ("x = ^add i64x2(0, 0), i64x2(0, 0)", "name its lanes"),
        ("x = ^eq i64x2(0, 0), i64x2(0, 0)", "name its lanes"),
        ("x = ^extract.i32x4 i64x2(0, 0), 4", "a literal lane, from 0 to 3"),
        ("x = ^extract.i32x4 i64x2(0, 0), w", "a literal lane"),
        ("z = i64x2(0, 32) ; x = ^shuffle.i8x16 z, z, i64x2(0, 32)", "bytes from 0 to 31"),
        ("z = splat.i32x4 w ; x = ^shuffle.i8x16 z, z, z", "a constant pattern"),
        ("x = ^atomic_load.v128 [p]", "not on v128"),
        ("x = ^load.v128 [&pair]", "does not hold v128"),
        ("x = ^load.v128 [@bytes]", "has 4 bytes"),
    ]);
    refused("global ^g: v128", "a global cannot hold a v128");
    refused("extern func ^f(v128 in hidden0)", "v128 cannot be in hidden0");
}

#[test]
fn an_access_may_not_cover_a_pointer() {
    let module = parse(
        "layout L { a: i64, p: ref, b: i64 }
         func f() -> v128 { return (load.v128 [(new L) + 4]) }",
    );
    let mut interpreter = Interpreter::new(&module, Options::default()).unwrap();
    let stop = interpreter.run("f", &[], &mut NoExterns).unwrap_err();
    assert!(stop.to_string().contains("does not hold"), "{stop}");
}

#[test]
fn vectors_pass_whole_through_frames_that_have_none() {
    let module = parse(
        "func f(a: v128, n: i64) -> v128, i64 { m = call @scalar(n)
             return a, m }
         func scalar(n: i64) -> i64 { return (call @upper(n)) }
         func upper(n: i64) -> i64 { return (extract.i64x2 (call @twice((splat.i64x2 n))), 1) }
         func twice(a: v128) -> v128 { return (add.i64x2 a, a) }",
    );
    let vector = Datum::V128(7 << 100 | 5);
    assert_eq!(results(&module, &[vector, Datum::I64(21)]), [vector, Datum::I64(42)]);
    let error = Scalarize::default().run(&mut module.functions[2].clone()).unwrap_err();
    assert!(error.to_string().contains("this target has none for vectors"), "{error}");
}

#[test]
fn expansion_splits_parameters_selections_and_accesses() {
    let module = parse(
        "layout Bytes { items: [u8; 24] }
         func f(n: i64) -> i64 {
             slot s: Bytes
             a: v128 = i64x2(1, 2)
             b: v128 = i64x2(30, 40)
             jump test
         done:
             store.v128 [&s + 3], a
             far = -0x7ffffffc
             return (extract.i64x2 (load.v128 [&s + far*1 + 0x7fffffff]), 1)
         test:
             branch (gt n, 0), again, done
         again:
             sum = add.i64x2 a, b
             a = select (eq n, 2), b, sum
             b = sum
             n = sub n, 1
             jump test
         }",
    );
    for module in [&module, &scalarized(&module)] {
        assert_eq!([0, 1, 2, 3].map(|n| run(module, &[n])), [2, 42, 82, 126]);
    }
}

/// A function of six words that applies `op` to vectors made of them.
fn applying(op: VectorOp, lanes: Lanes, random: &mut fastrand::Rng) -> Module {
    let mut b = Builder::new("f", Signature::new([Type::I64; 6], [Type::I64; 2]));
    let [zero, one] = [0, 1].map(|lane| b.i32(lane));
    let operands = op.operands().iter().enumerate().map(|(at, operand)| {
        let [lower, upper] = [2 * at, 2 * at + 1].map(|index| b.param(index));
        let vector = b.vector(VectorOp::Splat, Lanes::I64x2, &[lower]);
        let vector = b.vector(VectorOp::Insert, Lanes::I64x2, &[vector, one, upper]);
        match operand {
            VectorOperand::Vector => vector,
            VectorOperand::Scalar => b.vector(VectorOp::Extract, lanes, &[vector, one]),
            VectorOperand::Count => b.vector(VectorOp::Extract, Lanes::I32x4, &[vector, zero]),
            VectorOperand::Lane => b.i32(random.u32(..lanes.count()) as i32),
            VectorOperand::Pattern => b.v128(Lanes::I8x16.build(|_| random.u64(..32))),
            _ => panic!("{op} needs a new kind of operand"),
        }
    });
    let operands: Vec<_> = operands.collect();
    let mut result = b.vector(op, lanes, &operands);
    if op.result(lanes) != Type::V128 {
        let lanes = if op == VectorOp::Extract { lanes } else { Lanes::I32x4 };
        result = b.vector(VectorOp::Splat, lanes, &[result]);
    }
    let halves = [zero, one].map(|lane| b.vector(VectorOp::Extract, Lanes::I64x2, &[result, lane]));
    b.ret(&halves);
    let mut module = Module::default();
    module.functions.push(b.finish().unwrap());
    module
}

#[test]
fn expansion_keeps_the_result_of_every_operation() {
    let mut random = fastrand::Rng::with_seed(1);
    for &op in VectorOp::ALL {
        for &lanes in op.lanes() {
            let module = applying(op, lanes, &mut random);
            assert_round_trip(&module);
            let expanded = scalarized(&module);
            for _ in 0..40 {
                // Runs of ones reach the edges of every width.
                let args = [(); 6].map(|()| {
                    let run = (u64::MAX >> random.u32(..64)) << random.u32(..64);
                    Datum::I64([run, !run, random.u64(..)][random.usize(..3)] as i64)
                });
                assert_eq!(results(&expanded, &args), results(&module, &args), "{op}.{lanes}");
            }
        }
    }
}
