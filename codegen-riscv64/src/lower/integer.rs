//! Integer arithmetic.

use rootwise_codegen::Feature;
use rootwise_codegen::ir::{Binary, Checked, Division, Op, Trap, Unary, Value};
use rootwise_codegen::machine::Var;

use super::Selector;
use crate::encoding::{Cond, Opcode, Size, is_immediate};
use crate::inst::{Compute, Test};
use crate::registers::ZERO;

impl Selector<'_, '_> {
    pub(super) fn unary(&mut self, op: Unary, a: Value) -> Compute {
        let size = self.size(a);
        match op {
            Unary::Neg => Compute::binary(Opcode::SUB.sized(size), ZERO.into(), self.low_half(a)),
            Unary::Not => Compute::unary(Opcode::XOR.by(-1), self.var(a)),
            Unary::Clz => self.leading_zeros(a),
            Unary::Ctz => self.trailing_zeros(a),
            Unary::Popcount => {
                let a = self.low_half(a);
                self.popcount(size, a)
            }
            Unary::ByteSwap => self.byte_swap(a),
            Unary::SignExtend8 => self.sign_extend(Opcode::SEXT_B, 8, a),
            Unary::SignExtend16 => self.sign_extend(Opcode::SEXT_H, 16, a),
            _ => unreachable!("only floats have `{op}`"),
        }
    }

    pub(super) fn binary(&mut self, op: Binary, a: Value, b: Value) -> Compute {
        match op {
            Binary::Add => self.add(a, b),
            Binary::Sub => self.subtract(a, b),
            Binary::Mul => self.multiply(a, b),
            Binary::MulHigh | Binary::UnsignedMulHigh => {
                let signed = op == Binary::MulHigh;
                let product = self.wide_product(signed, a, b);
                match self.size(a) {
                    Size::S32 => Compute::unary(Opcode::SRA.by(32), self.keep(product)),
                    Size::S64 => product,
                }
            }
            Binary::And => self.bitwise(Opcode::AND, a, b),
            Binary::Or => self.bitwise(Opcode::OR, a, b),
            Binary::Xor => self.bitwise(Opcode::XOR, a, b),
            Binary::Shl => self.shift(Opcode::SLL, a, b),
            Binary::Shr => self.shift(Opcode::SRL, a, b),
            Binary::Sar => self.shift(Opcode::SRA, a, b),
            Binary::Rotl | Binary::Rotr => self.rotate(op == Binary::Rotl, a, b),
            _ => unreachable!("only floats have `{op}`"),
        }
    }

    /// There are no flags, so the wrapped result is made first and then compared with something.
    pub(super) fn checked(&mut self, op: Checked, dst: Var, a: Value, b: Value) {
        let (wrapping, whole) = match op {
            Checked::Add | Checked::UnsignedAdd => (Binary::Add, Opcode::ADD),
            Checked::Sub | Checked::UnsignedSub => (Binary::Sub, Opcode::SUB),
            Checked::Mul | Checked::UnsignedMul => (Binary::Mul, Opcode::MUL),
        };
        let (a, b) = if wrapping == Binary::Sub { (a, b) } else { self.constant_last(a, b) };
        let (size, x, zero) = (self.size(a), self.var(a), ZERO.into());
        let result = match self.literal(b) {
            Some(_) => self.binary(wrapping, a, b),
            None => self.both(whole.sized(size), a, b),
        };
        self.push(result.to(dst));

        let (cond, a, b) = match (op, size, self.literal(b)) {
            (Checked::UnsignedAdd, ..) => (Cond::Ltu, dst, x),
            (Checked::UnsignedSub, ..) => (Cond::Ltu, x, dst),
            (Checked::UnsignedMul, ..) => {
                let high = self.binary(Binary::UnsignedMulHigh, a, b);
                (Cond::Ne, self.keep(high), zero)
            }
            (Checked::Add, _, Some(0..)) | (Checked::Sub, _, Some(..0)) => (Cond::Lt, dst, x),
            (Checked::Add | Checked::Sub, _, Some(_)) => (Cond::Lt, x, dst),
            (Checked::Add | Checked::Sub | Checked::Mul, Size::S32, _) => {
                let exact = self.both(whole, a, b);
                (Cond::Ne, self.keep(exact), dst)
            }
            (Checked::Add | Checked::Sub, Size::S64, None) => {
                let (y, went_down) = (self.var(b), self.keep_of(Opcode::SLT, dst, x));
                let (low, high) = if op == Checked::Add { (y, zero) } else { (zero, y) };
                (Cond::Ne, went_down, self.keep_of(Opcode::SLT, low, high))
            }
            (Checked::Mul, Size::S64, _) => {
                let high = self.wide_product(true, a, b);
                (Cond::Ne, self.keep(high), self.keep_by(Opcode::SRA, dst, 63))
            }
        };
        self.trap_if(Test { cond, a, b }, Trap::Overflow);
    }

    pub(super) fn divide(&mut self, op: Division, a: Value, b: Value) -> Compute {
        let op = match op {
            Division::Div => Opcode::DIV,
            Division::Rem => Opcode::REM,
            Division::UnsignedDiv => Opcode::DIVU,
            Division::UnsignedRem => Opcode::REMU,
        };
        self.sized(op, a, b)
    }

    #[inline]
    pub(super) fn constant_last(&self, a: Value, b: Value) -> (Value, Value) {
        if self.literal(a).is_some() { (b, a) } else { (a, b) }
    }

    #[inline]
    pub(super) fn immediate(&self, value: Value) -> Option<i64> {
        self.literal(value).filter(|&literal| is_immediate(literal))
    }

    /// An instruction that has a `w` form, of two registers.
    #[inline]
    fn sized(&mut self, op: Opcode, a: Value, b: Value) -> Compute {
        Compute::binary(op.sized(self.size(a)), self.low_half(a), self.low_half(b))
    }

    #[inline]
    fn add(&mut self, a: Value, b: Value) -> Compute {
        let (a, b) = self.constant_last(a, b);
        if let Some(immediate) = self.immediate(b) {
            return Compute::unary(Opcode::ADD.sized(self.size(a)).by(immediate), self.low_half(a));
        }
        match (self.scaled(a), self.scaled(b)) {
            (Some((a, amount)), _) => self.both(Opcode::shift_add(amount), a, b),
            (_, Some((b, amount))) => self.both(Opcode::shift_add(amount), b, a),
            (None, None) => self.sized(Opcode::ADD, a, b),
        }
    }

    /// `value` as a foldable shift that Zba can add.
    #[inline]
    fn scaled(&self, value: Value) -> Option<(Value, u8)> {
        if !self.features().has(Feature::Zba) || self.size(value) == Size::S32 {
            return None;
        }
        let &Op::Binary(op, a, b) = self.fold(value)? else { return None };
        match (op, self.literal(b)?) {
            (Binary::Shl, amount @ 1..=3) => Some((a, amount as u8)),
            (Binary::Mul, factor @ (2 | 4 | 8)) => Some((a, factor.ilog2() as u8)),
            _ => None,
        }
    }

    fn subtract(&mut self, a: Value, b: Value) -> Compute {
        match self.literal(b).map(i64::wrapping_neg).filter(|&negated| is_immediate(negated)) {
            Some(negated) => {
                Compute::unary(Opcode::ADD.sized(self.size(a)).by(negated), self.low_half(a))
            }
            None => self.sized(Opcode::SUB, a, b),
        }
    }

    fn multiply(&mut self, a: Value, b: Value) -> Compute {
        let (a, b) = self.constant_last(a, b);
        match (self.literal(b), self.size(a)) {
            (Some(factor @ 1..), _) if factor.count_ones() == 1 => {
                self.shift_by(Opcode::SLL, a, factor.ilog2().into())
            }
            (Some(factor @ (3 | 5 | 9)), Size::S64) if self.features().has(Feature::Zba) => {
                self.both(Opcode::shift_add(factor.ilog2() as u8), a, a)
            }
            _ => self.sized(Opcode::MUL, a, b),
        }
    }

    /// The high half of a product of `i64`s, or the whole of one of `i32`s.
    fn wide_product(&mut self, signed: bool, a: Value, b: Value) -> Compute {
        match (self.size(a), signed) {
            (Size::S64, true) => self.both(Opcode::MULH, a, b),
            (Size::S64, false) => self.both(Opcode::MULHU, a, b),
            (Size::S32, true) => self.both(Opcode::MUL, a, b),
            (Size::S32, false) => {
                let [a, b] = [a, b].map(|value| self.var(value));
                let [a, b] = [a, b].map(|factor| self.keep_by(Opcode::SLL, factor, 32));
                Compute::binary(Opcode::MULHU, a, b)
            }
        }
    }

    fn bitwise(&mut self, op: Opcode, a: Value, b: Value) -> Compute {
        let (a, b) = self.constant_last(a, b);
        if let Some(immediate) = self.immediate(b) {
            return Compute::unary(op.by(immediate), self.var(a));
        }
        if let (Opcode::AND, Some(mask @ 1..)) = (op, self.literal(b))
            && mask.count_ones() == mask.trailing_ones()
        {
            return self.low_bits(a, mask.count_ones().into());
        }
        let complement = |value| match self.fold(value) {
            Some(&Op::Unary(Unary::Not, inner)) if self.features().has(Feature::Zbb) => Some(inner),
            _ => None,
        };
        match (complement(a), complement(b)) {
            (_, Some(b)) => self.both(op.inverted(), a, b),
            (Some(a), None) => self.both(op.inverted(), b, a),
            (None, None) => self.both(op, a, b),
        }
    }

    pub(super) fn shift(&mut self, op: Opcode, a: Value, count: Value) -> Compute {
        match self.literal(count) {
            Some(count) => self.shift_by(op, a, count),
            None => self.sized(op, a, count),
        }
    }

    pub(super) fn shift_by(&mut self, op: Opcode, a: Value, count: i64) -> Compute {
        let size = self.size(a);
        Compute::unary(op.sized(size).by(count.rem_euclid(size.bits().into())), self.low_half(a))
    }
}
