//! Float arithmetic, and conversions. The IR's rules for NaNs and saturation are arm64's own.

use rootwise_codegen::ir::{Binary, Conversion, Op, Storage, Type, Unary, Value};
use rootwise_codegen::machine::Var;

use super::Selector;
use crate::encoding::{Access, Bitwise, FloatBinary, FloatUnary, Opcode, Size};
use crate::inst::{Compute, Inst};
use crate::registers::ZR;

impl Selector<'_, '_> {
    pub(super) fn float_unary(&mut self, op: Unary, a: Value) -> Compute {
        let op = match op {
            Unary::Neg => FloatUnary::Fneg,
            Unary::Abs => FloatUnary::Fabs,
            Unary::Sqrt => FloatUnary::Fsqrt,
            Unary::Nearest => FloatUnary::Frintn,
            Unary::Floor => FloatUnary::Frintm,
            Unary::Ceil => FloatUnary::Frintp,
            Unary::Trunc => FloatUnary::Frintz,
            _ => unreachable!("only integers have `{op}`"),
        };
        self.one(Opcode::float_unary(op, self.size(a)), a)
    }

    pub(super) fn float_binary(&mut self, op: Binary, dst: Var, a: Value, b: Value) -> Inst {
        let op = match op {
            Binary::Add => FloatBinary::Fadd,
            Binary::Sub => FloatBinary::Fsub,
            Binary::Mul => FloatBinary::Fmul,
            Binary::FloatDiv => FloatBinary::Fdiv,
            Binary::Min => FloatBinary::Fmin,
            Binary::Max => FloatBinary::Fmax,
            Binary::CopySign => {
                let ty = self.ty(a);
                let sign = self.constant(ty, 1 << (ty.bits() - 1));
                let compute = Compute::binary(Opcode::BIT, self.var(b), sign);
                return Inst::Insert { compute, dst, src: self.var(a) };
            }
            _ => unreachable!("only integers have `{op}`"),
        };
        self.both(Opcode::float_binary(op, self.size(a)), a, b).to(dst)
    }

    pub(super) fn conversion(&mut self, op: Conversion, to: Type, dst: Var, a: Value) -> Inst {
        let from = self.size(a);
        let op = match (op, self.fold(a)) {
            (Conversion::SignExtend, Some(&Op::Load(storage @ Storage::I32, address))) => {
                return self.load(Access::LOAD_SIGNED_WORD, storage, dst, address);
            }
            (Conversion::SignExtend, _) => Opcode::extract(true, Size::S64, 0, 32),
            (Conversion::ZeroExtend, _) => {
                let mov = Opcode::bitwise(Bitwise::Orr, Size::S32);
                return Compute::binary(mov, ZR.into(), self.var(a)).to(dst);
            }
            (Conversion::FromSigned, _) => Opcode::from_integer(true, from, to.into()),
            (Conversion::FromUnsigned, _) => Opcode::from_integer(false, from, to.into()),
            (Conversion::ToSigned, _) => Opcode::to_integer(true, to.into(), from),
            (Conversion::ToUnsigned, _) => Opcode::to_integer(false, to.into(), from),
            (Conversion::Promote, _) => Opcode::float_unary(FloatUnary::FcvtToDouble, from),
            (Conversion::Demote, _) => Opcode::float_unary(FloatUnary::FcvtToSingle, from),
            (Conversion::Bitcast, _) => Opcode::bitcast(to),
            _ => unreachable!("`{op}` needs no instruction"),
        };
        self.one(op, a).to(dst)
    }
}
