//! Integer arithmetic. A constant, a shift or a product is folded into the instruction that uses it.

use rootwise_codegen::Target;
use rootwise_codegen::ir::{Binary, Checked, Conversion, Division, Op, Trap, Type, Unary, Value};
use rootwise_codegen::machine::Var;

use super::Selector;
use crate::Arm64;
use crate::encoding::{Bitwise, Cond, Extend, Opcode, Shift, Size, Sum, Wide};
use crate::inst::{Compute, Flags, Inst, Test};
use crate::registers::ZR;

impl Selector<'_, '_> {
    pub(super) fn unary(&mut self, op: Unary, a: Value) -> Compute {
        let (ty, size) = (self.ty(a), self.size(a));
        match op {
            Unary::Neg => self.with_shifted(Opcode::sum(Sum::Sub, size), ZR.into(), a),
            Unary::Not => {
                self.with_shifted(Opcode::bitwise(Bitwise::Orr, size).inverted(), ZR.into(), a)
            }
            Unary::Clz => self.one(Opcode::clz(size), a),
            Unary::Ctz => {
                let reversed = self.one(Opcode::rbit(size), a);
                Compute::unary(Opcode::clz(size), self.keep(ty, reversed))
            }
            Unary::Popcount => {
                let float = if size == Size::S32 { Type::F32 } else { Type::F64 };
                let steps = [Opcode::bitcast(float), Opcode::CNT, Opcode::ADDV].into_iter();
                let sum =
                    steps.fold(self.var(a), |v, op| self.keep(Type::F64, Compute::unary(op, v)));
                Compute::unary(Opcode::bitcast(Type::I32), sum)
            }
            Unary::ByteSwap => self.one(Opcode::rev(size), a),
            Unary::SignExtend8 => self.one(Opcode::extract(true, size, 0, 8), a),
            Unary::SignExtend16 => self.one(Opcode::extract(true, size, 0, 16), a),
            _ => unreachable!("only floats have `{op}`"),
        }
    }

    pub(super) fn binary(&mut self, op: Binary, a: Value, b: Value) -> Compute {
        match op {
            Binary::Add => {
                let (a, b) = self.commute(a, b);
                (self.multiply_add(false, a, b))
                    .or_else(|| self.multiply_add(false, b, a))
                    .unwrap_or_else(|| self.sum(Sum::Add, a, b))
            }
            Binary::Sub if self.literal(a) == Some(0) => self.unary(Unary::Neg, b),
            Binary::Sub => {
                self.multiply_add(true, a, b).unwrap_or_else(|| self.sum(Sum::Sub, a, b))
            }
            Binary::Mul => self.multiply(a, b),
            Binary::MulHigh => self.high_half(Wide::Smull, Wide::Smulh, a, b),
            Binary::UnsignedMulHigh => self.high_half(Wide::Umull, Wide::Umulh, a, b),
            Binary::And => self.bit_field(a, b).unwrap_or_else(|| self.bitwise(Bitwise::And, a, b)),
            Binary::Or => self.bitwise(Bitwise::Orr, a, b),
            Binary::Xor => self.bitwise(Bitwise::Eor, a, b),
            Binary::Shl => self.shift(Shift::Lsl, a, b),
            Binary::Shr => self.shift(Shift::Lsr, a, b),
            Binary::Sar => self.shift(Shift::Asr, a, b),
            Binary::Rotr => self.shift(Shift::Ror, a, b),
            Binary::Rotl => match self.literal(b) {
                Some(count) => self.shift_by(Shift::Ror, a, count.wrapping_neg()),
                None => {
                    let negated = self.unary(Unary::Neg, b);
                    let (op, count) =
                        (Opcode::shift(Shift::Ror, self.size(a)), self.keep(self.ty(b), negated));
                    Compute::binary(op, self.var(a), count)
                }
            },
            _ => unreachable!("only floats have `{op}`"),
        }
    }

    pub(super) fn checked(&mut self, op: Checked, dst: Var, a: Value, b: Value) {
        let (op, (a, b), overflow) = match op {
            Checked::Add => (Sum::Adds, self.commute(a, b), Cond::Vs),
            Checked::Sub => (Sum::Subs, (a, b), Cond::Vs),
            Checked::UnsignedAdd => (Sum::Adds, self.commute(a, b), Cond::Hs),
            Checked::UnsignedSub => (Sum::Subs, (a, b), Cond::Lo),
            Checked::Mul => return self.checked_multiply(true, dst, a, b),
            Checked::UnsignedMul => return self.checked_multiply(false, dst, a, b),
        };
        let compute = self.sum(op, a, b);
        self.push(Inst::Checked { compute, dst, overflow });
    }

    /// Traps unless the whole product is its own low half, extended.
    fn checked_multiply(&mut self, signed: bool, dst: Var, a: Value, b: Value) {
        let size = self.size(a);
        let op = match (size, signed) {
            (Size::S32, true) => Wide::Smull,
            (Size::S32, false) => Wide::Umull,
            (Size::S64, true) => Wide::Smulh,
            (Size::S64, false) => Wide::Umulh,
        };
        let product = self.both(Opcode::multiply_wide(op), a, b);
        let wide = self.keep(Type::I64, product);
        let low = match size {
            Size::S32 => Compute::binary(Opcode::bitwise(Bitwise::Orr, size), ZR.into(), wide),
            Size::S64 => self.both(Opcode::mul(size), a, b),
        };
        self.push(low.to(dst));

        let differs = |op: Opcode, n, m| {
            Test::Flags(Flags { compare: Compute::binary(op.d(ZR), n, m), cond: Cond::Ne })
        };
        let compare = Opcode::sum(Sum::Subs, Size::S64);
        let test = match op {
            Wide::Smull => differs(Opcode::sum_extended(Sum::Subs, Extend::Sxtw, 0), wide, wide),
            Wide::Umull => differs(compare.shifted(Shift::Lsr, 32), ZR.into(), wide),
            Wide::Smulh => differs(compare.shifted(Shift::Asr, 63), wide, dst),
            Wide::Umulh => Test::Word { value: wide, size, zero: false },
        };
        self.trap_if(test, Trap::Overflow);
    }

    pub(super) fn divide(&mut self, op: Division, a: Value, b: Value) -> Compute {
        let size = self.size(a);
        let quotient = self.both(Opcode::divide(op.is_signed(), size), a, b);
        match op {
            Division::Div | Division::UnsignedDiv => quotient,
            Division::Rem | Division::UnsignedRem => {
                let (op, quotient) =
                    (Opcode::multiply_add(true, size), self.keep(self.ty(a), quotient));
                Compute::ternary(op, quotient, self.var(b), self.var(a))
            }
        }
    }

    /// The operands of a commutative instruction, with the one that it may fold last.
    #[inline]
    pub(super) fn commute(&self, a: Value, b: Value) -> (Value, Value) {
        if self.prefers_swap(a, b) { (b, a) } else { (a, b) }
    }

    #[inline]
    pub(super) fn prefers_swap(&self, a: Value, b: Value) -> bool {
        let folds = |value| self.literal(value).is_some() || self.shifted(value).is_some();
        self.literal(b).is_none() && folds(a)
    }

    #[inline]
    pub(super) fn sum(&mut self, op: Sum, a: Value, b: Value) -> Compute {
        let (size, a) = (self.size(a), self.var(a));
        if let Some(op) = self.literal(b).and_then(|b| Opcode::sum_immediate(op, size, b)) {
            return Compute::unary(op, a);
        }
        match self.extended(b) {
            Some((narrow, extend)) => {
                Compute::binary(Opcode::sum_extended(op, extend, 0), a, self.var(narrow))
            }
            None => self.with_shifted(Opcode::sum(op, size), a, b),
        }
    }

    /// `value` as a foldable extension that would otherwise take an instruction.
    #[inline]
    pub(super) fn extended(&self, value: Value) -> Option<(Value, Extend)> {
        let &Op::Convert(op, _, narrow) = self.fold(value)? else { return None };
        match op {
            Conversion::SignExtend => Some((narrow, Extend::Sxtw)),
            Conversion::ZeroExtend if !Arm64::is_free(self.function(), op, narrow) => {
                Some((narrow, Extend::Uxtw))
            }
            _ => None,
        }
    }

    pub(super) fn bitwise(&mut self, op: Bitwise, a: Value, b: Value) -> Compute {
        let complement = |value| match self.fold(value) {
            Some(&Op::Unary(Unary::Not, inner)) => Some(inner),
            _ => None,
        };
        let (a, b) = if complement(a).is_some() { (b, a) } else { self.commute(a, b) };
        let (size, complement) = (self.size(a), complement(b));
        let immediate = self.literal(b).and_then(|b| Opcode::bitwise_immediate(op, size, b as u64));
        let a = self.var(a);
        match (immediate, complement) {
            (Some(op), _) => Compute::unary(op, a),
            (None, Some(b)) => self.with_shifted(Opcode::bitwise(op, size).inverted(), a, b),
            (None, None) => self.with_shifted(Opcode::bitwise(op, size), a, b),
        }
    }

    #[inline]
    fn with_shifted(&mut self, op: Opcode, a: Var, b: Value) -> Compute {
        let (b, shift, amount) = self.shifted(b).unwrap_or((b, Shift::Lsl, 0));
        Compute::binary(op.shifted(shift, amount), a, self.var(b))
    }

    /// `value` as a foldable shift by a constant.
    #[inline]
    fn shifted(&self, value: Value) -> Option<(Value, Shift, u8)> {
        let &Op::Binary(op, a, b) = self.fold(value)? else { return None };
        let (shift, amount) = match (op, self.literal(b)?) {
            (Binary::Shl, count) => (Shift::Lsl, count as u8),
            (Binary::Shr, count) => (Shift::Lsr, count as u8),
            (Binary::Sar, count) => (Shift::Asr, count as u8),
            (Binary::Mul, factor) => (Shift::Lsl, exact_log2(factor)?),
            _ => return None,
        };
        Some((a, shift, amount % self.size(a).bits()))
    }

    /// `a` plus or minus `product`, if that is a foldable product and no shift would do.
    #[inline]
    fn multiply_add(&mut self, subtracts: bool, a: Value, product: Value) -> Option<Compute> {
        let &Op::Binary(Binary::Mul, n, m) = self.fold(product)? else { return None };
        if self.shifted(product).is_some() {
            return None;
        }
        let op = Opcode::multiply_add(subtracts, self.size(a));
        Some(Compute::ternary(op, self.var(n), self.var(m), self.var(a)))
    }

    fn multiply(&mut self, a: Value, b: Value) -> Compute {
        let (a, b) = if self.literal(a).is_some() { (b, a) } else { (a, b) };
        let (size, factor) = (self.size(a), self.literal(b).unwrap_or(0));
        if let Some(amount) = exact_log2(factor) {
            self.shift_by(Shift::Lsl, a, amount.into())
        } else if let Some(amount) = exact_log2(factor.saturating_sub(1)) {
            self.both(Opcode::sum(Sum::Add, size).shifted(Shift::Lsl, amount), a, a)
        } else {
            self.both(Opcode::mul(size), a, b)
        }
    }

    fn high_half(&mut self, narrow: Wide, wide: Wide, a: Value, b: Value) -> Compute {
        if self.size(a) == Size::S64 {
            return self.both(Opcode::multiply_wide(wide), a, b);
        }
        let product = self.both(Opcode::multiply_wide(narrow), a, b);
        Compute::unary(
            Opcode::shift_immediate(Shift::Lsr, Size::S64, 32),
            self.keep(Type::I64, product),
        )
    }

    /// A shift right and a mask of low bits, as one `ubfx`.
    fn bit_field(&mut self, a: Value, mask: Value) -> Option<Compute> {
        let (size, width) = (self.size(a), exact_log2(self.literal(mask)?.checked_add(1)?)?);
        let (a, shift, low_bit) = self.shifted(a)?;
        (shift != Shift::Lsl && width > 0 && low_bit + width <= size.bits())
            .then(|| self.one(Opcode::extract(false, size, low_bit, width), a))
    }

    fn shift(&mut self, shift: Shift, a: Value, count: Value) -> Compute {
        match self.literal(count) {
            Some(count) => self.shift_by(shift, a, count),
            None => self.both(Opcode::shift(shift, self.size(a)), a, count),
        }
    }

    fn shift_by(&mut self, shift: Shift, a: Value, count: i64) -> Compute {
        let size = self.size(a);
        let op = Opcode::shift_immediate(shift, size, count as u8 % size.bits());
        if shift == Shift::Ror { self.both(op, a, a) } else { self.one(op, a) }
    }
}

pub(super) fn exact_log2(value: i64) -> Option<u8> {
    (value > 0 && value.count_ones() == 1).then(|| value.trailing_zeros() as u8)
}
