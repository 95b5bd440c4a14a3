//! Folding constants, and the identities of integer arithmetic.
//!
//! Constants are folded by the interpreter's own arithmetic. Floats have next to no identities, and
//! a NaN is never folded, since its bits would depend on the machine that compiles.

use super::facts::{negated, stepped};
use super::range::{Range, ones_up_to};
use super::{Outcome, Walk};
use crate::interpret::arithmetic;
use crate::{
    Binary, Checked, Condition, Constant, Conversion, Effect, Inst, Op, TagOp, Type, Unary, Value,
};

impl Walk<'_> {
    /// Simplifies an operation that has one result and touches no memory.
    pub(super) fn compute(&mut self, inst: Inst, op: Op) -> Outcome {
        if op.effect() == Effect::Ordered {
            return Outcome::Stays;
        }
        let result = self.function.results(inst).get(0);
        let ty = self.function.ty(result);
        let range = if ty.is_float() { Range::ANY } else { self.range_of(op, ty) };
        let outcome = self.fold(op, ty).or_else(|| match op {
            _ if ty.is_int() && op.effect() == Effect::None && range.only().is_some() => {
                Some(Outcome::Equals(self.int(ty, range.least)))
            }
            Op::Unary(op, a) => self.unary(op, a),
            Op::Binary(op, a, b) if ty.is_int() => self.integers(op, ty, a, b),
            Op::Binary(op, a, b) => self.floats(op, ty, a, b),
            Op::Checked(op, a, b) => self.checked(op, ty, a, b),
            Op::Divide { op, args, checked } => self.divide(op, ty, args, checked),
            Op::Compare(condition, a, b) => self.compare(condition, a, b),
            Op::Convert(op, _, a) => self.convert(op, a),
            Op::Tag(op, a) => self.tag(op, a),
            Op::Select(condition, a, b) => self.select(condition, a, b),
            Op::Distance(a, b) if a == b => Some(Outcome::Equals(self.int(ty, 0))),
            _ => None,
        });
        let outcome = outcome.unwrap_or_else(|| match op {
            // Its user branches on it directly, unless it has two.
            Op::Compare(..) | Op::Tag(TagOp::IsRef, _) => Outcome::Stays,
            _ => self.number(inst),
        });
        match outcome {
            Outcome::Stays => self.buffers.facts.define(self.function, result, range),
            Outcome::Equals(value) => self.buffers.facts.narrow(self.function, value, range),
            Outcome::Becomes(_) | Outcome::Goes | Outcome::Traps(_) => {}
        }
        outcome
    }

    fn range_of(&self, op: Op, ty: Type) -> Range {
        match op {
            Op::Unary(op, _) => Range::unary(op, ty),
            Op::Binary(op, a, b) => Range::binary(op, ty, self.range(a), self.range(b)),
            Op::Divide { op, args: [a, b], .. } => {
                Range::division(op, ty, self.range(a), self.range(b))
            }
            Op::Convert(op, _, a) => Range::conversion(op, ty, self.range(a)),
            Op::Select(_, a, b) => self.range(a).union(self.range(b)),
            Op::Compare(..) | Op::Tag(TagOp::IsRef, _) => Range::new(0, 1),
            _ => Range::of(ty),
        }
    }

    /// The bits of a number that is known here.
    #[inline]
    fn bits(&self, value: Value) -> Option<u64> {
        match (self.function.ty(value), self.function.constant(value)) {
            (ty @ (Type::I32 | Type::I64), _) => {
                self.range(value).only().map(|it| arithmetic::wrap(ty, it as u64))
            }
            (Type::F32 | Type::F64, Some(Constant::Bits(bits))) => Some(bits),
            _ => None,
        }
    }

    fn fold(&mut self, op: Op, ty: Type) -> Option<Outcome> {
        let bits = match op {
            Op::Unary(op, a) => Ok(arithmetic::unary(op, ty, self.bits(a)?)),
            Op::Binary(op, a, b) => Ok(arithmetic::binary(op, ty, self.bits(a)?, self.bits(b)?)),
            Op::Checked(op, a, b) => arithmetic::checked(op, ty, self.bits(a)?, self.bits(b)?),
            Op::Divide { op, args: [a, b], .. } => {
                arithmetic::divide(op, ty, self.bits(a)?, self.bits(b)?)
            }
            Op::Compare(condition, a, b) => Ok(arithmetic::compare(
                condition,
                self.function.ty(a),
                self.bits(a)?,
                self.bits(b)?,
            )
            .into()),
            Op::Convert(op, _, a) => {
                Ok(arithmetic::convert(op, self.function.ty(a), ty, self.bits(a)?))
            }
            _ => return None,
        };
        match bits {
            Ok(bits) if arithmetic::compare(Condition::Ne, ty, bits, bits) => None,
            Ok(bits) => Some(Outcome::Equals(self.constant(ty, bits))),
            Err(trap) => Some(Outcome::Traps(trap)),
        }
    }

    fn unary(&mut self, op: Unary, a: Value) -> Option<Outcome> {
        let fits = |ty| self.range(a).lies_in(Range::unary(op, ty));
        match (op, self.source(a)) {
            (Unary::Neg | Unary::Not | Unary::ByteSwap, Some(Op::Unary(inner, x)))
                if inner == op =>
            {
                Some(Outcome::Equals(x))
            }
            (Unary::SignExtend8 | Unary::SignExtend16, _) if fits(self.function.ty(a)) => {
                Some(Outcome::Equals(a))
            }
            _ => None,
        }
    }

    fn integers(&mut self, op: Binary, ty: Type, a: Value, b: Value) -> Option<Outcome> {
        use Binary::*;
        if let Some(constant) = self.range(b).only() {
            return self.with_constant(op, ty, a, constant);
        }
        if let Some(constant) = self.range(a).only() {
            return match op {
                _ if op.commutes() => Some(Outcome::Becomes(Op::Binary(op, b, a))),
                Sub if constant == 0 => Some(Outcome::Becomes(Op::Unary(Unary::Neg, b))),
                _ => None,
            };
        }
        Some(match (op, self.source(a), self.source(b)) {
            (And | Or, ..) if a == b => Outcome::Equals(a),
            (Sub | Xor, ..) if a == b => Outcome::Equals(self.int(ty, 0)),
            (Sub, Some(Op::Binary(Add, x, y)), _) if y == b => Outcome::Equals(x),
            (Sub, Some(Op::Binary(Add, x, y)), _) if x == b => Outcome::Equals(y),
            (Add, Some(Op::Binary(Sub, x, y)), _) if y == b => Outcome::Equals(x),
            (Add, _, Some(Op::Unary(Unary::Neg, y))) => Outcome::Becomes(Op::Binary(Sub, a, y)),
            (Sub, _, Some(Op::Unary(Unary::Neg, y))) => Outcome::Becomes(Op::Binary(Add, a, y)),
            // A count is taken modulo the width anyway.
            (_, _, Some(Op::Binary(And, count, mask)))
                if op.is_shift()
                    && self
                        .function
                        .literal(mask)
                        .is_some_and(|it| !it & i64::from(ty.bits() - 1) == 0) =>
            {
                Outcome::Becomes(Op::Binary(op, a, count))
            }
            _ => return None,
        })
    }

    fn with_constant(
        &mut self,
        op: Binary,
        ty: Type,
        a: Value,
        mut constant: i64,
    ) -> Option<Outcome> {
        use Binary::*;
        let (width, range) = (i64::from(ty.bits()), self.range(a));
        if op.is_shift() {
            constant &= width - 1;
        }
        let inner = match self.source(a) {
            Some(Op::Binary(inner, x, y)) if inner == op => {
                self.function.literal(y).map(|it| (x, it))
            }
            _ => None,
        };
        let unsigned = arithmetic::wrap(ty, constant as u64);
        let (op, a, constant) = match (op, constant, inner) {
            (Add | Sub | Or | Xor | Shl | Shr | Sar | Rotl | Rotr, 0, _)
            | (Mul, 1, _)
            | (And, -1, _) => {
                return Some(Outcome::Equals(a));
            }
            (And, ..) if range.is_natural() && ones_up_to(range.most) & !constant == 0 => {
                return Some(Outcome::Equals(a));
            }
            (Mul | MulHigh | UnsignedMulHigh | And, 0, _) | (Or, -1, _) => {
                return Some(Outcome::Equals(self.int(ty, constant)));
            }
            (Mul, -1, _) => return Some(Outcome::Becomes(Op::Unary(Unary::Neg, a))),
            (Xor, -1, _) => return Some(Outcome::Becomes(Op::Unary(Unary::Not, a))),
            (Add | Sub, ..)
                if self.source(a).is_some()
                    && let Some((x, step)) = stepped(self.function, a) =>
            {
                let own = if op == Add { constant } else { constant.wrapping_neg() };
                (Add, x, step.wrapping_add(own))
            }
            (Mul | And | Or | Xor, _, Some((x, first))) => {
                (op, x, arithmetic::binary(op, ty, first as u64, unsigned) as i64)
            }
            (Shl | Shr | Sar, _, Some((x, first))) if (first & (width - 1)) + constant < width => {
                (op, x, (first & (width - 1)) + constant)
            }
            (Mul, ..) if unsigned.is_power_of_two() => (Shl, a, unsigned.ilog2().into()),
            _ => return None,
        };
        Some(Outcome::Becomes(Op::Binary(op, a, self.int(ty, constant))))
    }

    /// Dividing by a power of two rounds just as multiplying by its inverse does, if that is normal.
    fn floats(&mut self, op: Binary, ty: Type, a: Value, b: Value) -> Option<Outcome> {
        let divisor = self.bits(b).filter(|_| op == Binary::FloatDiv)?;
        let (inverse, is_normal, fraction_bits) = if ty == Type::F32 {
            let inverse = f32::from_bits(divisor as u32).recip();
            (inverse.to_bits().into(), inverse.is_normal(), f32::MANTISSA_DIGITS - 1)
        } else {
            let inverse = f64::from_bits(divisor).recip();
            (inverse.to_bits(), inverse.is_normal(), f64::MANTISSA_DIGITS - 1)
        };
        (is_normal && divisor.trailing_zeros() >= fraction_bits)
            .then(|| Outcome::Becomes(Op::Binary(Binary::Mul, a, self.constant(ty, inverse))))
    }

    fn checked(&mut self, op: Checked, ty: Type, a: Value, b: Value) -> Option<Outcome> {
        let (plain, is_signed) = match op {
            Checked::Add | Checked::UnsignedAdd => (Binary::Add, op == Checked::Add),
            Checked::Sub | Checked::UnsignedSub => (Binary::Sub, op == Checked::Sub),
            Checked::Mul | Checked::UnsignedMul => (Binary::Mul, op == Checked::Mul),
        };
        let (x, y) = (self.range(a), self.range(b));
        let result = Range::exactly(plain, ty, x, y)?;
        (is_signed || [x, y, result].iter().all(|range| range.is_natural()))
            .then_some(Outcome::Becomes(Op::Binary(plain, a, b)))
    }

    fn compare(&mut self, condition: Condition, a: Value, b: Value) -> Option<Outcome> {
        if let Some(holds) = self.buffers.facts.decide(self.function, condition, a, b) {
            return Some(Outcome::Equals(self.int(Type::I32, holds.into())));
        }
        if self.function.constant(a).is_some() && self.function.constant(b).is_none() {
            return Some(Outcome::Becomes(Op::Compare(condition.swapped(), b, a)));
        }
        let (Some(Op::Compare(inner, x, y)), Some(constant)) =
            (self.source(a), self.function.literal(b))
        else {
            return None;
        };
        let has_negation =
            !self.function.ty(x).is_float() || matches!(inner, Condition::Eq | Condition::Ne);
        match (condition, constant) {
            (Condition::Ne, 0) | (Condition::Eq, 1) => Some(Outcome::Equals(a)),
            (Condition::Eq, 0) | (Condition::Ne, 1) if has_negation => {
                Some(Outcome::Becomes(Op::Compare(negated(inner), x, y)))
            }
            _ => None,
        }
    }

    fn convert(&mut self, op: Conversion, a: Value) -> Option<Outcome> {
        use Conversion::*;
        let Op::Convert(inner, _, x) = self.source(a)? else { return None };
        let cancels = match (op, inner) {
            (Narrow, SignExtend | ZeroExtend) | (Bitcast, Bitcast) => true,
            (SignExtend, Narrow) => self.range(x).lies_in(Range::of(Type::I32)),
            (ZeroExtend, Narrow) => self.range(x).lies_in(Range::new(0, u32::MAX.into())),
            _ => false,
        };
        cancels.then_some(Outcome::Equals(x))
    }

    fn tag(&mut self, op: TagOp, a: Value) -> Option<Outcome> {
        use TagOp::*;
        let tags = self.tags;
        let (ty, bits) = match (op, self.source(a), self.function.literal(a).map(|it| it as u64)) {
            (UnwrapRef, Some(Op::Tag(WrapRef, x)), _)
            | (UnwrapBits, Some(Op::Tag(WrapBits, x)), _)
            | (WrapRef, Some(Op::Tag(UnwrapRef, x)), _)
            | (WrapBits, Some(Op::Tag(UnwrapBits, x)), _) => return Some(Outcome::Equals(x)),
            (TagOf, Some(Op::Tag(WrapBits, x)), _) => {
                let mask = self.constant(Type::I64, tags.mask);
                return Some(Outcome::Becomes(Op::Binary(Binary::And, x, mask)));
            }
            (IsRef, Some(Op::Tag(inner, _)), _) => (Type::I32, (inner == WrapRef).into()),
            (TagOf, Some(Op::Tag(WrapRef, _)), _) => (Type::I64, tags.ref_tag),
            (IsRef, _, Some(word)) => (Type::I32, tags.is_ref(word).into()),
            (TagOf, _, Some(word)) => (Type::I64, word & tags.mask),
            (UnwrapBits, _, Some(word)) => (Type::I64, word),
            (WrapBits, _, Some(word)) if !tags.is_ref(word) => (Type::Tagged, word),
            _ => return None,
        };
        Some(Outcome::Equals(self.constant(ty, bits)))
    }

    fn select(&mut self, condition: Value, a: Value, b: Value) -> Option<Outcome> {
        let holds = self.buffers.facts.truth(self.function, condition).or((a == b).then_some(true));
        let is_own_value = self.function.ty(a) == Type::I32
            && [a, b].map(|it| self.function.literal(it)) == [Some(1), Some(0)]
            && self.range(condition).lies_in(Range::new(0, 1));
        let value = holds.map(|holds| if holds { a } else { b });
        value.or(is_own_value.then_some(condition)).map(Outcome::Equals)
    }
}
