//! The operations that touch no memory.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{I8, I16, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData};
use rootwise::ir::{
    Binary, Checked, Condition, Conversion, Division, TagOp, Trap, Type, Unary, Value,
};

use super::control::trap_code;
use super::values::{Form, Interior, word_type};
use super::{Translator, Unsupported};

impl Translator<'_, '_> {
    pub(super) fn unary(&mut self, op: Unary, a: Value) -> clif::Value {
        let (ty, a) = (self.source.ty(a), self.word(a));
        let ins = self.b.ins();
        match op {
            Unary::Neg if ty.is_float() => ins.fneg(a),
            Unary::Neg => ins.ineg(a),
            Unary::Not => ins.bnot(a),
            Unary::Clz => ins.clz(a),
            Unary::Ctz => ins.ctz(a),
            Unary::Popcount => ins.popcnt(a),
            Unary::ByteSwap => ins.bswap(a),
            Unary::SignExtend8 | Unary::SignExtend16 => {
                let low = ins.ireduce(if op == Unary::SignExtend8 { I8 } else { I16 }, a);
                self.b.ins().sextend(word_type(ty), low)
            }
            Unary::Abs => ins.fabs(a),
            Unary::Sqrt => ins.sqrt(a),
            Unary::Floor => ins.floor(a),
            Unary::Ceil => ins.ceil(a),
            Unary::Trunc => ins.trunc(a),
            Unary::Nearest => ins.nearest(a),
        }
    }

    pub(super) fn binary(&mut self, op: Binary, a: Value, b: Value) -> clif::Value {
        let (is_float, a, b) = (self.is_float(a), self.word(a), self.word(b));
        let ins = self.b.ins();
        match op {
            Binary::Add if is_float => ins.fadd(a, b),
            Binary::Sub if is_float => ins.fsub(a, b),
            Binary::Mul if is_float => ins.fmul(a, b),
            Binary::Add => ins.iadd(a, b),
            Binary::Sub => ins.isub(a, b),
            Binary::Mul => ins.imul(a, b),
            Binary::MulHigh => ins.smulhi(a, b),
            Binary::UnsignedMulHigh => ins.umulhi(a, b),
            Binary::And => ins.band(a, b),
            Binary::Or => ins.bor(a, b),
            Binary::Xor => ins.bxor(a, b),
            Binary::Shl => ins.ishl(a, b),
            Binary::Shr => ins.ushr(a, b),
            Binary::Sar => ins.sshr(a, b),
            Binary::Rotl => ins.rotl(a, b),
            Binary::Rotr => ins.rotr(a, b),
            Binary::FloatDiv => ins.fdiv(a, b),
            Binary::Min => ins.fmin(a, b),
            Binary::Max => ins.fmax(a, b),
            Binary::CopySign => ins.fcopysign(a, b),
        }
    }

    pub(super) fn checked(&mut self, op: Checked, a: Value, b: Value) -> clif::Value {
        let (a, b, code) = (self.word(a), self.word(b), trap_code(Trap::Overflow));
        let ins = self.b.ins();
        let (result, overflowed) = match op {
            Checked::UnsignedAdd => return ins.uadd_overflow_trap(a, b, code),
            Checked::Add => ins.sadd_overflow(a, b),
            Checked::Sub => ins.ssub_overflow(a, b),
            Checked::Mul => ins.smul_overflow(a, b),
            Checked::UnsignedSub => ins.usub_overflow(a, b),
            Checked::UnsignedMul => ins.umul_overflow(a, b),
        };
        self.b.ins().trapnz(overflowed, code);
        result
    }

    pub(super) fn divide(&mut self, op: Division, args: [Value; 2]) -> clif::Value {
        let [a, b] = args.map(|arg| self.word(arg));
        let ins = self.b.ins();
        match op {
            Division::Div => ins.sdiv(a, b),
            Division::Rem => ins.srem(a, b),
            Division::UnsignedDiv => ins.udiv(a, b),
            Division::UnsignedRem => ins.urem(a, b),
        }
    }

    pub(super) fn compare(&mut self, condition: Condition, a: Value, b: Value) -> clif::Value {
        let (int, float) = match condition {
            Condition::Eq => (IntCC::Equal, Some(FloatCC::Equal)),
            Condition::Ne => (IntCC::NotEqual, Some(FloatCC::NotEqual)),
            Condition::Lt => (IntCC::SignedLessThan, Some(FloatCC::LessThan)),
            Condition::Le => (IntCC::SignedLessThanOrEqual, Some(FloatCC::LessThanOrEqual)),
            Condition::Gt => (IntCC::SignedGreaterThan, Some(FloatCC::GreaterThan)),
            Condition::Ge => (IntCC::SignedGreaterThanOrEqual, Some(FloatCC::GreaterThanOrEqual)),
            Condition::UnsignedLt => (IntCC::UnsignedLessThan, None),
            Condition::UnsignedLe => (IntCC::UnsignedLessThanOrEqual, None),
            Condition::UnsignedGt => (IntCC::UnsignedGreaterThan, None),
            Condition::UnsignedGe => (IntCC::UnsignedGreaterThanOrEqual, None),
        };
        let (is_float, a, b) = (self.is_float(a), self.word(a), self.word(b));
        match float {
            Some(float) if is_float => self.b.ins().fcmp(float, a, b),
            _ => self.b.ins().icmp(int, a, b),
        }
    }

    pub(super) fn convert(&mut self, op: Conversion, to: Type, a: Value) -> Form {
        let (to, a) = (word_type(to), self.word(a));
        let ins = self.b.ins();
        Form::Word(match op {
            Conversion::SignExtend => ins.sextend(to, a),
            Conversion::ZeroExtend => ins.uextend(to, a),
            Conversion::Narrow => ins.ireduce(to, a),
            Conversion::FromSigned => ins.fcvt_from_sint(to, a),
            Conversion::FromUnsigned => ins.fcvt_from_uint(to, a),
            Conversion::ToSigned => ins.fcvt_to_sint_sat(to, a),
            Conversion::ToUnsigned => ins.fcvt_to_uint_sat(to, a),
            Conversion::Promote => ins.fpromote(to, a),
            Conversion::Demote => ins.fdemote(to, a),
            Conversion::Bitcast => ins.bitcast(to, MemFlagsData::new(), a),
            Conversion::ToRaw | Conversion::ToPinned => a,
            Conversion::FromRaw => return Form::Interior(Interior::raw(a)),
        })
    }

    pub(super) fn tag(&mut self, op: TagOp, a: Value) -> Result<clif::Value, Unsupported> {
        let a = self.word(a);
        Ok(match op {
            TagOp::TagOf => {
                let mask = self.b.ins().iconst(I64, self.tags.mask as i64);
                self.b.ins().band(a, mask)
            }
            TagOp::WrapRef | TagOp::UnwrapRef => {
                let tag = self.b.ins().iconst(I64, self.tags.ref_tag as i64);
                self.b.ins().bxor(a, tag)
            }
            TagOp::WrapBits | TagOp::UnwrapBits => a,
            TagOp::IsRef => return Err(Unsupported::Operation(op.name())),
        })
    }

    pub(super) fn select(&mut self, result: Value, condition: Value, a: Value, b: Value) {
        let (condition, a, b) =
            (self.condition(condition), self.parts_of(&[a]), self.parts_of(&[b]));
        let choose = |(a, b)| self.b.ins().select(condition, a, b);
        let chosen: Vec<_> = a.into_iter().zip(b).map(choose).collect();
        self.define_from(result, &mut chosen.into_iter());
    }
}
