//! Comparisons, fused with whatever reads them.

use rootwise_codegen::ir::{Binary, Condition, Op, Type, Value, VectorOp};
use rootwise_codegen::machine::Var;

use super::Selector;
use crate::encoding::{Bitwise, Cond, Opcode, Sum};
use crate::inst::{Compute, Flags, Inst, Test};
use crate::registers::ZR;

impl Selector<'_, '_> {
    /// The test that holds when the `i32` value is not zero. It uses the flags only if it must.
    pub(crate) fn test(&mut self, value: Value) -> Test {
        let (condition, a) = match self.fold(value) {
            Some(&Op::Compare(condition, a, b))
                if self.literal(b) == Some(0) && !self.ty(a).is_float() =>
            {
                (condition, a)
            }
            Some(Op::Compare(..) | Op::Vector { op: VectorOp::Any | VectorOp::All, .. }) => {
                return Test::Flags(self.flags(value));
            }
            _ => (Condition::Ne, value),
        };
        let size = self.size(a);
        match (condition, self.fold(a)) {
            (Condition::Eq | Condition::Ne, Some(&Op::Binary(Binary::And, word, mask))) => {
                let mask = self.literal(mask).map_or(0, |mask| mask << (64 - size.bits()));
                if mask.count_ones() != 1 {
                    return Test::Flags(self.flags(value));
                }
                let bit = mask.trailing_zeros() as u8 - (64 - size.bits());
                Test::Bit { value: self.var(word), bit, zero: condition == Condition::Eq }
            }
            (Condition::Eq | Condition::Ne, _) => {
                Test::Word { value: self.var(a), size, zero: condition == Condition::Eq }
            }
            (Condition::Lt | Condition::Ge, _) => {
                let bit = size.bits() - 1;
                Test::Bit { value: self.var(a), bit, zero: condition == Condition::Ge }
            }
            _ => Test::Flags(self.flags(value)),
        }
    }

    pub(super) fn set_if(&mut self, dst: Var, condition: Condition, a: Value, b: Value) -> Inst {
        let Flags { compare, cond } = self.compare(condition, a, b);
        let compute = Compute { op: Opcode::cset(cond), sources: [None; 3] };
        Inst::Conditional { compare, compute, dst }
    }

    pub(super) fn select(&mut self, dst: Var, condition: Value, a: Value, b: Value) -> Inst {
        let (flags @ Flags { compare, cond }, size) = (self.flags(condition), self.size(a));
        if self.ty(a) == Type::V128 {
            return self.select_vector(dst, flags, a, b);
        }
        let compute = match self.ty(a).is_float() {
            true => self.both(Opcode::fcsel(size, cond), a, b),
            false => {
                Compute::binary(Opcode::csel(size, cond), self.var_or_zero(a), self.var_or_zero(b))
            }
        };
        Inst::Conditional { compare, compute, dst }
    }

    /// The flags that hold when the `i32` value is not zero.
    fn flags(&mut self, value: Value) -> Flags {
        match self.fold(value) {
            Some(&Op::Compare(condition, a, b)) => self.compare(condition, a, b),
            Some(&Op::Vector { op: op @ (VectorOp::Any | VectorOp::All), lanes, operands }) => {
                self.test_lanes(op, lanes, self.function().list(operands)[0])
            }
            _ => self.compare_with_zero(value, Cond::Ne),
        }
    }

    fn compare(&mut self, condition: Condition, a: Value, b: Value) -> Flags {
        let swaps = self.prefers_swap(a, b);
        let (condition, a, b) = if swaps { (condition.swapped(), b, a) } else { (condition, a, b) };
        let (size, is_float) = (self.size(a), self.ty(a).is_float());
        // An unordered `fcmp` sets C and V, which `lt` and `le` would take for less.
        let cond = match condition {
            Condition::Eq => Cond::Eq,
            Condition::Ne => Cond::Ne,
            Condition::Lt if is_float => Cond::Mi,
            Condition::Le if is_float => Cond::Ls,
            Condition::Lt => Cond::Lt,
            Condition::Le => Cond::Le,
            Condition::Gt => Cond::Gt,
            Condition::Ge => Cond::Ge,
            Condition::UnsignedLt => Cond::Lo,
            Condition::UnsignedLe => Cond::Ls,
            Condition::UnsignedGt => Cond::Hi,
            Condition::UnsignedGe => Cond::Hs,
        };
        match (is_float, self.literal(b), cond) {
            (true, Some(0), _) => Flags { compare: self.one(Opcode::fcmp_zero(size), a), cond },
            (true, ..) => Flags { compare: self.both(Opcode::fcmp(size), a, b), cond },
            (false, Some(0), Cond::Eq | Cond::Ne) => self.compare_with_zero(a, cond),
            (false, ..) => flags_of(self.sum(Sum::Subs, a, b), cond),
        }
    }

    /// For `eq` and `ne` only, since `tst` and `cmp` differ in the carry.
    fn compare_with_zero(&mut self, value: Value, cond: Cond) -> Flags {
        let compute = match self.fold(value) {
            Some(&Op::Binary(Binary::And, a, b)) => self.bitwise(Bitwise::Ands, a, b),
            _ => {
                let op = Opcode::sum_immediate(Sum::Subs, self.size(value), 0);
                self.one(op.expect("zero fits"), value)
            }
        };
        flags_of(compute, cond)
    }
}

/// Discards the result of an instruction that sets the flags.
fn flags_of(compute: Compute, cond: Cond) -> Flags {
    Flags { compare: Compute { op: compute.op.d(ZR), ..compute }, cond }
}
