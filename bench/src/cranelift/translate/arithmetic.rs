//! The operations that touch no memory.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{I8, I16};
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData};
use rootwise::Target;
use rootwise::ir::{Binary, Checked, Condition, Conversion, Division, Trap, Type, Unary, Value};

use super::Translator;
use super::control::trap_code;
use super::values::word_type;

pub(super) fn condition_codes(condition: Condition) -> (IntCC, Option<FloatCC>) {
    match condition {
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
    }
}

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
            _ => unimplemented!("`{op}` has no translation"),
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
            _ => unimplemented!("`{op}` has no translation"),
        }
    }

    pub(super) fn checked(&mut self, op: Checked, a: Value, b: Value) -> clif::Value {
        let (a, b, code) = (self.word(a), self.word(b), trap_code(Trap::Overflow));
        let ins = self.b.ins();
        let (result, overflowed) = match op {
            Checked::UnsignedAdd => return ins.uadd_overflow_trap(a, b, code),
            Checked::Add | Checked::Sub if self.target == Target::Riscv64 => {
                self.overflow_by_comparing(op, a, b)
            }
            Checked::Add => ins.sadd_overflow(a, b),
            Checked::Sub => ins.ssub_overflow(a, b),
            Checked::Mul => ins.smul_overflow(a, b),
            Checked::UnsignedSub => ins.usub_overflow(a, b),
            Checked::UnsignedMul => ins.umul_overflow(a, b),
        };
        self.b.ins().trapnz(overflowed, code);
        result
    }

    /// Cranelift cannot lower a signed overflow for riscv64. A result has wrapped if it has moved
    /// the wrong way.
    fn overflow_by_comparing(
        &mut self,
        op: Checked,
        a: clif::Value,
        b: clif::Value,
    ) -> (clif::Value, clif::Value) {
        let (result, if_negative) = match op {
            Checked::Add => (self.b.ins().iadd(a, b), IntCC::SignedLessThan),
            _ => (self.b.ins().isub(a, b), IntCC::SignedGreaterThan),
        };
        let ty = self.b.func.dfg.value_type(b);
        let zero = self.b.ins().iconst(ty, 0);
        let is_negative = self.b.ins().icmp(IntCC::SignedLessThan, b, zero);
        let acts_negative = self.b.ins().icmp(if_negative, result, a);
        (result, self.b.ins().icmp(IntCC::NotEqual, is_negative, acts_negative))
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
        let (int, float) = condition_codes(condition);
        let (is_float, a, b) = (self.is_float(a), self.word(a), self.word(b));
        match float {
            Some(float) if is_float => self.b.ins().fcmp(float, a, b),
            _ => self.b.ins().icmp(int, a, b),
        }
    }

    pub(super) fn convert(&mut self, op: Conversion, to: Type, a: Value) -> clif::Value {
        let (to, a) = (word_type(to), self.word(a));
        let ins = self.b.ins();
        match op {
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
            Conversion::ToRaw | Conversion::ToPinned | Conversion::FromRaw => a,
            _ => unimplemented!("`{op}` has no translation"),
        }
    }

    pub(super) fn select(&mut self, condition: Value, a: Value, b: Value) -> clif::Value {
        let (condition, a, b) = (self.condition(condition), self.word(a), self.word(b));
        self.b.ins().select(condition, a, b)
    }
}
