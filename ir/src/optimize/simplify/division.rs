//! Division by a constant, as a multiplication (after Granlund and Montgomery).
//!
//! With `m = ⌊2^k / d⌋ + 1`, the product `x·m / 2^k` exceeds `x / d` by `x·e / (d·2^k)`, where
//! `e = m·d - 2^k`. That is too little to reach the next integer as long as `x·e < 2^k`. So we take the
//! least `k` for which the largest `x` allows it.

use super::range::Range;
use super::{Outcome, Walk};
use crate::interpret::arithmetic;
use crate::{Binary, Condition, Division, Op, Trap, Type, Unary, Value};

/// The multiplier for dividends up to `largest`, and the shift after the high half of the product.
/// The multiplier may have one bit more than `width`. `divisor` is no power of two.
fn reciprocal(divisor: u64, largest: u64, width: u32) -> (u128, u32) {
    let divisor = u128::from(divisor);
    // The quotient and the remainder of 2^k, which itself may not fit.
    let (mut quotient, mut rest) = ((1 << width) / divisor, (1 << width) % divisor);
    let mut shift = 0;
    while ((divisor - rest) * u128::from(largest)) >> width >> shift != 0 {
        (quotient, rest) = (2 * quotient + 2 * rest / divisor, 2 * rest % divisor);
        shift += 1;
    }
    (quotient + 1, shift)
}

impl Walk<'_> {
    pub(super) fn divide(
        &mut self,
        op: Division,
        ty: Type,
        [a, b]: [Value; 2],
        checked: bool,
    ) -> Option<Outcome> {
        let (dividend, divisor) = (self.range(a), self.range(b));
        let is_quotient = matches!(op, Division::Div | Division::UnsignedDiv);
        let is_signed = op.is_signed() && !(dividend.is_natural() && divisor.is_natural());
        let may_overflow =
            is_signed && divisor.contains(-1) && dividend.least == Range::of(ty).least;
        let may_grow = self.open_regions == 0 && !self.function.is_cold(self.block);
        match divisor.only() {
            Some(0) => Some(Outcome::Traps(Trap::DivisionByZero)),
            Some(-1) if is_signed && !is_quotient => Some(Outcome::Equals(self.int(ty, 0))),
            Some(constant) if !may_overflow && may_grow => {
                let unsigned = arithmetic::wrap(ty, constant as u64);
                Some(Outcome::Equals(match (is_quotient, is_signed) {
                    (true, true) => self.signed_quotient(ty, a, constant),
                    (true, false) => self.unsigned_quotient(ty, a, unsigned),
                    (false, false) if unsigned.is_power_of_two() => {
                        self.by(Binary::And, a, constant.wrapping_sub(1))
                    }
                    (false, _) => {
                        let op = if is_signed { Division::Div } else { Division::UnsignedDiv };
                        let quotient =
                            self.emit(Op::Divide { op, args: [a, b], checked: false }, ty);
                        let whole = self.by(Binary::Mul, quotient, constant);
                        self.emit(Op::Binary(Binary::Sub, a, whole), ty)
                    }
                }))
            }
            _ => {
                let zero = self.int(ty, 0);
                let is_safe = !may_overflow
                    && self.buffers.facts.proves(self.function, Condition::Ne, b, zero);
                let simpler = match (is_signed, is_quotient) {
                    (true, _) => op,
                    (false, true) => Division::UnsignedDiv,
                    (false, false) => Division::UnsignedRem,
                };
                let new = Op::Divide { op: simpler, args: [a, b], checked: checked && !is_safe };
                (new != Op::Divide { op, args: [a, b], checked }).then_some(Outcome::Becomes(new))
            }
        }
    }

    fn by(&mut self, op: Binary, a: Value, constant: i64) -> Value {
        let ty = self.function.ty(a);
        let constant = self.int(ty, constant);
        self.emit(Op::Binary(op, a, constant), ty)
    }

    fn unsigned_quotient(&mut self, ty: Type, a: Value, divisor: u64) -> Value {
        if divisor.is_power_of_two() {
            return self.by(Binary::Shr, a, divisor.ilog2().into());
        }
        let range = self.range(a);
        let largest =
            arithmetic::wrap(ty, if range.is_natural() { range.most as u64 } else { u64::MAX });
        let (multiplier, shift) = reciprocal(divisor, largest, ty.bits());
        let high = self.by(Binary::UnsignedMulHigh, a, multiplier as i64);
        if multiplier >> ty.bits() == 0 {
            return self.by(Binary::Shr, high, shift.into());
        }
        // The top bit adds `a` to the high half. Halving the sum as it is made keeps its carry.
        let gap = self.emit(Op::Binary(Binary::Sub, a, high), ty);
        let half_gap = self.by(Binary::Shr, gap, 1);
        let half_sum = self.emit(Op::Binary(Binary::Add, half_gap, high), ty);
        self.by(Binary::Shr, half_sum, (shift - 1).into())
    }

    /// A shift rounds down, so a negative dividend needs a correction to round toward zero.
    fn signed_quotient(&mut self, ty: Type, a: Value, divisor: i64) -> Value {
        let (size, width) = (divisor.unsigned_abs(), ty.bits());
        let sign = self.by(Binary::Sar, a, (width - 1).into());
        let quotient = if size == 1 {
            a
        } else if size.is_power_of_two() {
            let from = if size == 2 { a } else { sign };
            let bias = self.by(Binary::Shr, from, (width - size.ilog2()).into());
            let biased = self.emit(Op::Binary(Binary::Add, a, bias), ty);
            self.by(Binary::Sar, biased, size.ilog2().into())
        } else {
            let (multiplier, shift) = reciprocal(size, 1 << (width - 1), width);
            let mut high = self.by(Binary::MulHigh, a, multiplier as i64);
            // The signed product took the multiplier's top bit for a sign.
            if multiplier >> (width - 1) != 0 {
                high = self.emit(Op::Binary(Binary::Add, high, a), ty);
            }
            let rounded_down = self.by(Binary::Sar, high, shift.into());
            self.emit(Op::Binary(Binary::Sub, rounded_down, sign), ty)
        };
        if divisor < 0 { self.emit(Op::Unary(Unary::Neg, quotient), ty) } else { quotient }
    }
}
