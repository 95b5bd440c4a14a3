//! Float arithmetic, and conversions.

use rootwise_codegen::ir::{Binary, Conversion, Op, Storage, Type, Unary, Value};
use rootwise_codegen::machine::Var;

use super::Selector;
use super::condition::is_set;
use crate::encoding::{Access, Float, Opcode, Rounding, Size};
use crate::inst::{Compute, Inst};
use crate::registers::ZERO;

impl Selector<'_, '_> {
    pub(super) fn float_unary(&mut self, op: Unary, dst: Var, a: Value) -> Inst {
        let size = self.size(a);
        match op {
            Unary::Neg => self.both(Opcode::float(Float::Sgnjn, size), a, a).to(dst),
            Unary::Abs => self.both(Opcode::float(Float::Sgnjx, size), a, a).to(dst),
            Unary::Sqrt => Compute::unary(Opcode::float(Float::Sqrt, size), self.var(a)).to(dst),
            Unary::Nearest => self.round(Rounding::NearestEven, dst, a),
            Unary::Floor => self.round(Rounding::Down, dst, a),
            Unary::Ceil => self.round(Rounding::Up, dst, a),
            Unary::Trunc => self.round(Rounding::TowardZero, dst, a),
            _ => unreachable!("only integers have `{op}`"),
        }
    }

    pub(super) fn float_binary(&mut self, op: Binary, dst: Var, a: Value, b: Value) -> Inst {
        let op = match op {
            Binary::Add => Float::Add,
            Binary::Sub => Float::Sub,
            Binary::Mul => Float::Mul,
            Binary::FloatDiv => Float::Div,
            Binary::CopySign => Float::Sgnj,
            Binary::Min => return self.unless_nan(Float::Min, dst, a, b),
            Binary::Max => return self.unless_nan(Float::Max, dst, a, b),
            _ => unreachable!("only integers have `{op}`"),
        };
        self.both(Opcode::float(op, self.size(a)), a, b).to(dst)
    }

    pub(super) fn conversion(&mut self, op: Conversion, to: Type, dst: Var, a: Value) -> Inst {
        let (from, size) = (self.size(a), to.into());
        let op = match (op, self.fold(a)) {
            (Conversion::ZeroExtend, Some(&Op::Load(Storage::I32, address))) => {
                let mem = self.mem(address, Type::I32);
                return Inst::Load { access: Access::LOAD_UNSIGNED_WORD, dst, mem };
            }
            (Conversion::ZeroExtend, _) => return self.low_bits(a, 32).to(dst),
            (Conversion::Narrow, _) => Opcode::ADD.sized(Size::S32).by(0),
            (Conversion::FromSigned, _) => Opcode::from_integer(true, from, size),
            (Conversion::FromUnsigned, _) => Opcode::from_integer(false, from, size),
            (Conversion::ToSigned, _) => return self.truncate(true, size, a).to(dst),
            (Conversion::ToUnsigned, _) => return self.truncate(false, size, a).to(dst),
            (Conversion::Promote | Conversion::Demote, _) => Opcode::change_precision(size),
            (Conversion::Bitcast, _) => Opcode::bitcast(to),
            _ => unreachable!("`{op}` needs no instruction"),
        };
        Compute::unary(op, self.var(a)).to(dst)
    }

    /// Masks the result to zero for a NaN.
    fn truncate(&mut self, signed: bool, to: Size, a: Value) -> Compute {
        let op = Opcode::to_integer(signed, to, self.size(a), Rounding::TowardZero);
        let convert = Compute::unary(op, self.var(a));
        let (integer, is_number) = (self.keep(convert), self.is_number(a));
        Compute::binary(Opcode::AND, integer, self.keep_of(Opcode::SUB, ZERO.into(), is_number))
    }

    /// Goes by way of an integer, and gives a zero its sign back. A float too large to have a
    /// fraction, or a NaN, is its own result.
    fn round(&mut self, mode: Rounding, dst: Var, a: Value) -> Inst {
        let (ty, size, a) = (self.ty(a), self.size(a), self.var(a));
        let float = |op| Opcode::float(op, size);
        let integer = self.keep(Compute::unary(Opcode::to_integer(true, size, size, mode), a));
        let whole =
            self.keep_float(Compute::unary(Opcode::from_integer(true, size, size), integer));
        let rounded = self.keep_float(Compute::binary(float(Float::Sgnj), whole, a));

        let magnitude = self.keep_float(Compute::binary(float(Float::Sgnjx), a, a));
        let all_whole = match size {
            Size::S32 => f32::EPSILON.recip().to_bits().into(),
            Size::S64 => f64::EPSILON.recip().to_bits(),
        };
        let all_whole = self.constant(ty, all_whole);
        let is_small = self.keep_of(float(Float::Lt), magnitude, all_whole);
        Inst::Select { test: !is_set(is_small), dst, then: a, otherwise: rounded }
    }

    /// `op` of two numbers, and else a NaN.
    fn unless_nan(&mut self, op: Float, dst: Var, a: Value, b: Value) -> Inst {
        let (ty, result) = (self.ty(a), self.both(Opcode::float(op, self.size(a)), a, b));
        let otherwise = self.keep_float(result);
        let [a, b] = [a, b].map(|value| self.is_number(value));
        let are_numbers = is_set(self.keep_of(Opcode::AND, a, b));
        let nan = self.constant(ty, u64::MAX >> (64 - ty.bits()));
        Inst::Select { test: !are_numbers, dst, then: nan, otherwise }
    }

    fn is_number(&mut self, a: Value) -> Var {
        let equals_itself = self.both(Opcode::float(Float::Eq, self.size(a)), a, a);
        self.keep(equals_itself)
    }

    fn keep_float(&mut self, compute: Compute) -> Var {
        self.step(Type::F64, |dst| compute.to(dst))
    }
}
