//! What each vector operation computes, lane by lane.

use super::arithmetic;
use crate::{Conversion, Lanes, Type, VectorOp};

/// A scalar is the low bits of an operand, or the result. Spare operands are ignored.
pub(crate) fn evaluate(op: VectorOp, lanes: Lanes, [a, b, c]: [u128; 3]) -> u128 {
    use VectorOp::*;
    let (from, count) = (op.source(lanes), lanes.count());
    let (bits, spare) = (lanes.bits(), 64 - from.bits());
    let signed = |x: u64| (x << spare) as i64 >> spare;
    let each = |f: &dyn Fn(u64, u64) -> u64| lanes.build(|at| f(from.get(a, at), from.get(b, at)));
    let clamp = |n: i64| n.clamp(-1 << (bits - 1), (lanes.ones() >> 1) as i64) as u64;
    let clamp_unsigned = |n: i64| n.clamp(0, lanes.ones() as i64) as u64;
    let convert = |op, x| arithmetic::convert(op, from.scalar(), lanes.scalar(), x);
    // The lanes of `a`, and then those of `b`.
    let both = |at: u32| from.get(if at < from.count() { a } else { b }, at % from.count());
    let shift = b as u32 % bits;
    let unary = |x| arithmetic::unary(op.unary().expect("it is named so"), lanes.scalar(), x);
    let binary =
        |x, y| arithmetic::binary(op.binary().expect("it is named so"), lanes.scalar(), x, y);
    match op {
        Splat => lanes.splat(a as u64),
        Extract => lanes.get(a, b as u32).into(),
        Insert => lanes.build(|at| if at == b as u32 { c as u64 } else { lanes.get(a, at) }),
        Shuffle => lanes.build(|at| both(lanes.get(c, at) as u32)),

        Abs if !lanes.is_float() => each(&|x, _| signed(x).unsigned_abs()),
        Min if !lanes.is_float() => each(&|x, y| signed(x).min(signed(y)) as u64),
        Max if !lanes.is_float() => each(&|x, y| signed(x).max(signed(y)) as u64),
        Add | Sub | Mul | Min | Max | FloatDiv => each(&binary),
        Neg | Abs | Sqrt | Floor | Ceil | Trunc | Nearest => each(&|x, _| unary(x)),
        UnsignedMin => each(&u64::min),
        UnsignedMax => each(&u64::max),
        AddSaturating => each(&|x, y| clamp(signed(x) + signed(y))),
        SubSaturating => each(&|x, y| clamp(signed(x) - signed(y))),
        UnsignedAddSaturating => each(&|x, y| lanes.ones().min(x + y)),
        UnsignedSubSaturating => each(&u64::saturating_sub),

        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Not => !a,
        Select => a & b | !a & c,
        Shl => each(&|x, _| x << shift),
        Shr => each(&|x, _| x >> shift),
        Sar => each(&|x, _| (signed(x) >> shift) as u64),

        Eq | Ne | Lt | Le | Gt | Ge | UnsignedLt | UnsignedLe | UnsignedGt | UnsignedGe => {
            let condition = op.condition().expect("it is named so");
            // At the top of a word, integer lanes keep both their orders.
            let (ty, up) = if lanes.is_float() { (lanes.scalar(), 0) } else { (Type::I64, spare) };
            let holds = |x, y| arithmetic::compare(condition, ty, x << up, y << up);
            each(&|x, y| if holds(x, y) { u64::MAX } else { 0 })
        }
        Bitmask => (0..count).map(|at| u128::from(signed(lanes.get(a, at)) < 0) << at).sum(),
        Any => (a != 0).into(),
        All => (0..count).all(|at| lanes.get(a, at) != 0).into(),

        FromSigned => each(&|x, _| convert(Conversion::FromSigned, x)),
        FromUnsigned => each(&|x, _| convert(Conversion::FromUnsigned, x)),
        ToSigned => each(&|x, _| convert(Conversion::ToSigned, x)),
        ToUnsigned => each(&|x, _| convert(Conversion::ToUnsigned, x)),
        Promote => each(&|x, _| convert(Conversion::Promote, x)),
        Demote => lanes.build(|at| if at < 2 { convert(Conversion::Demote, both(at)) } else { 0 }),
        SignExtendLow => each(&|x, _| signed(x) as u64),
        SignExtendHigh => lanes.build(|at| signed(both(count + at)) as u64),
        ZeroExtendLow => each(&|x, _| x),
        ZeroExtendHigh => lanes.build(|at| both(count + at)),
        NarrowSaturating => lanes.build(|at| clamp(signed(both(at)))),
        UnsignedNarrowSaturating => lanes.build(|at| clamp_unsigned(signed(both(at)))),
    }
}
