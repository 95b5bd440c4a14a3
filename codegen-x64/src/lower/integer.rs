//! Integer arithmetic.

use rootwise_codegen::ir::{Binary, Checked, Division, Op, Scale, Storage, Unary, Value};
use rootwise_codegen::machine::Var;

use super::Selector;
use crate::inst::{Alu, Cc, Half, InPlace, Inst, Mem, Read, Ri, Shift, Size, Then};

impl Selector<'_, '_> {
    pub(super) fn unary(&mut self, op: Unary, dst: Var, a: Value) -> Inst {
        let size = self.size(a);
        let in_place = |cx: &mut Self, op| Inst::InPlace { op, size, dst, src: cx.var(a) };
        let read = |cx: &mut Self, op| Inst::Read { op, size, dst, src: cx.rm(a) };
        match op {
            Unary::Neg => in_place(self, InPlace::Neg),
            Unary::Not => in_place(self, InPlace::Not),
            Unary::ByteSwap => in_place(self, InPlace::ByteSwap),
            Unary::Popcount => read(self, Read::Popcount),
            Unary::SignExtend8 => read(self, Read::Move(Storage::I8)),
            Unary::SignExtend16 => read(self, Read::Move(Storage::I16)),
            Unary::Clz | Unary::Ctz => {
                let leading = op == Unary::Clz;
                Inst::CountZeros { leading, size, dst, src: self.var(a), temp: Var::TEMP }
            }
            _ => unreachable!("only floats have `{op}`"),
        }
    }

    pub(super) fn binary(&mut self, op: Binary, dst: Var, a: Value, b: Value) -> Inst {
        match op {
            Binary::Add => self.add(dst, a, b),
            Binary::Sub => match self.imm(b).and_then(i32::checked_neg) {
                Some(negated) => self.add_constant(dst, a, negated),
                None => self.alu(Alu::Sub, dst, (a, b), Then::Nothing),
            },
            Binary::Mul => self.multiply(dst, a, b),
            Binary::MulHigh => self.wide_multiply(true, Half::Rdx, dst, a, b, Then::Nothing),
            Binary::UnsignedMulHigh => {
                self.wide_multiply(false, Half::Rdx, dst, a, b, Then::Nothing)
            }
            Binary::And => self.and(dst, self.commute(a, b)),
            Binary::Or => self.alu(Alu::Or, dst, self.commute(a, b), Then::Nothing),
            Binary::Xor => self.alu(Alu::Xor, dst, self.commute(a, b), Then::Nothing),
            Binary::Shl => self.shift(Shift::Shl, dst, a, b),
            Binary::Shr => self.shift(Shift::Shr, dst, a, b),
            Binary::Sar => self.shift(Shift::Sar, dst, a, b),
            Binary::Rotl => self.shift(Shift::Rol, dst, a, b),
            Binary::Rotr => self.shift(Shift::Ror, dst, a, b),
            _ => unreachable!("only floats have `{op}`"),
        }
    }

    pub(super) fn checked(&mut self, op: Checked, dst: Var, a: Value, b: Value) -> Inst {
        let (overflow, carry) = (Then::TrapIf(Cc::Overflow), Then::TrapIf(Cc::Below));
        match op {
            Checked::Add => self.alu(Alu::Add, dst, self.commute(a, b), overflow),
            Checked::Sub => self.alu(Alu::Sub, dst, (a, b), overflow),
            Checked::Mul => self.imul(dst, self.commute(a, b), overflow),
            Checked::UnsignedAdd => self.alu(Alu::Add, dst, self.commute(a, b), carry),
            Checked::UnsignedSub => self.alu(Alu::Sub, dst, (a, b), carry),
            Checked::UnsignedMul => self.wide_multiply(false, Half::Rax, dst, a, b, overflow),
        }
    }

    pub(super) fn divide(&mut self, op: Division, dst: Var, a: Value, b: Value) -> Inst {
        let half = match op {
            Division::Div | Division::UnsignedDiv => Half::Rax,
            Division::Rem | Division::UnsignedRem => Half::Rdx,
        };
        let (signed, size) = (op.is_signed(), self.size(a));
        Inst::Divide { signed, size, half, dst, lhs: self.var(a), rhs: self.rm(b) }
    }

    fn alu(&mut self, op: Alu, dst: Var, (a, b): (Value, Value), then: Then) -> Inst {
        Inst::Alu { op, size: self.size(a), dst, lhs: self.var(a), rhs: self.rmi(b), then }
    }

    /// Arithmetic on `a` by address mode, which need not overwrite it.
    fn lea(&mut self, dst: Var, a: Value, mem: impl FnOnce(Var) -> Mem) -> Inst {
        Inst::Lea { size: self.size(a), dst, mem: mem(self.var(a)), then: Then::Nothing }
    }

    /// A mask of a whole byte, half or word is a move, which need not overwrite its source.
    fn and(&mut self, dst: Var, (a, b): (Value, Value)) -> Inst {
        let storage = match self.literal(b) {
            Some(0xff) => Storage::U8,
            Some(0xffff) => Storage::U16,
            Some(0xffff_ffff) => Storage::I32,
            _ => return self.alu(Alu::And, dst, (a, b), Then::Nothing),
        };
        Inst::Read { op: Read::Move(storage), size: Size::S32, dst, src: self.var(a).into() }
    }

    fn add(&mut self, dst: Var, a: Value, b: Value) -> Inst {
        let (a, b) = self.commute(a, b);
        match self.imm(b) {
            Some(constant) => self.add_constant(dst, a, constant),
            None if self.foldable_load(b).is_some() => {
                self.alu(Alu::Add, dst, (a, b), Then::Nothing)
            }
            None => self.sum(dst, a, b, 0),
        }
    }

    fn add_constant(&mut self, dst: Var, a: Value, constant: i32) -> Inst {
        let is_plain = |term| self.literal(term).is_none() && self.foldable_load(term).is_none();
        match self.fold(a) {
            Some(&Op::Binary(Binary::Add, a, b)) if is_plain(a) && is_plain(b) => {
                self.sum(dst, a, b, constant)
            }
            _ => self.lea(dst, a, |a| Mem::at(a, constant)),
        }
    }

    fn sum(&mut self, dst: Var, a: Value, b: Value, constant: i32) -> Inst {
        let (base, (index, scale)) = match (self.scaled(a), self.scaled(b)) {
            (_, Some(scaled)) => (a, scaled),
            (Some(scaled), None) => (b, scaled),
            (None, None) => (a, (b, Scale::One)),
        };
        let index = self.var(index);
        self.lea(dst, base, |base| Mem::at(base, constant).indexed(index, scale))
    }

    /// `value` as a foldable multiple that an address mode can form.
    fn scaled(&self, value: Value) -> Option<(Value, Scale)> {
        let (index, factor) = match *self.fold(value)? {
            Op::Binary(Binary::Mul, a, b) => (a, self.imm(b)?.try_into().ok()?),
            Op::Binary(Binary::Shl, a, b) => (a, 1u32.checked_shl(self.imm(b)?.try_into().ok()?)?),
            _ => return None,
        };
        Some((index, Scale::from_factor(factor)?))
    }

    fn multiply(&mut self, dst: Var, a: Value, b: Value) -> Inst {
        let (a, b) = self.commute(a, b);
        let factor = self.imm(b).and_then(|factor| u32::try_from(factor).ok()).unwrap_or(0);
        if let Some(scale) = Scale::from_factor(factor.wrapping_sub(1)) {
            self.lea(dst, a, |a| Mem::at(a, 0).indexed(a, scale))
        } else if factor.is_power_of_two() && factor > 1 {
            let count = Ri::Imm(factor.ilog2() as i32);
            Inst::Shift { op: Shift::Shl, size: self.size(a), dst, src: self.var(a), count }
        } else {
            self.imul(dst, (a, b), Then::Nothing)
        }
    }

    fn imul(&mut self, dst: Var, (a, b): (Value, Value), then: Then) -> Inst {
        let size = self.size(a);
        match self.imm(b) {
            Some(rhs) => Inst::MulImm { size, dst, lhs: self.rm(a), rhs, then },
            None => Inst::Mul { size, dst, lhs: self.var(a), rhs: self.rm(b), then },
        }
    }

    fn wide_multiply(
        &mut self,
        signed: bool,
        half: Half,
        dst: Var,
        a: Value,
        b: Value,
        then: Then,
    ) -> Inst {
        // A constant is cheapest in rax, which has to be loaded anyway.
        let (a, b) =
            if self.function().constant(b).is_some() { (b, a) } else { self.commute(a, b) };
        Inst::WideMul {
            signed,
            size: self.size(a),
            half,
            dst,
            lhs: self.var(a),
            rhs: self.rm(b),
            then,
        }
    }

    fn shift(&mut self, op: Shift, dst: Var, a: Value, count: Value) -> Inst {
        let size = self.size(a);
        let count = match self.function().literal(count) {
            Some(count) => Ri::Imm(count as i32 & i32::from(size.bits() - 1)),
            None => Ri::Reg(self.var(count)),
        };
        Inst::Shift { op, size, dst, src: self.var(a), count }
    }
}
