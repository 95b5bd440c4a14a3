//! Comparisons: fused with a branch, or into a register.

use rootwise_codegen::ir::{Condition, Op, Type, Value};
use rootwise_codegen::machine::Var;

use super::Selector;
use crate::encoding::{Cond, Float, Opcode};
use crate::inst::{Compute, Inst, Test};
use crate::registers::ZERO;

/// The comparison that the machine has, and its operands in the order it takes them.
#[inline]
fn canonical(condition: Condition, a: Value, b: Value) -> (Cond, Value, Value) {
    match condition {
        Condition::Eq => (Cond::Eq, a, b),
        Condition::Ne => (Cond::Ne, a, b),
        Condition::Lt => (Cond::Lt, a, b),
        Condition::Ge => (Cond::Ge, a, b),
        Condition::Gt => (Cond::Lt, b, a),
        Condition::Le => (Cond::Ge, b, a),
        Condition::UnsignedLt => (Cond::Ltu, a, b),
        Condition::UnsignedGe => (Cond::Geu, a, b),
        Condition::UnsignedGt => (Cond::Ltu, b, a),
        Condition::UnsignedLe => (Cond::Geu, b, a),
    }
}

pub(super) fn is_set(flag: Var) -> Test {
    Test { cond: Cond::Ne, a: flag, b: ZERO.into() }
}

impl Selector<'_, '_> {
    /// The test that holds when the `i32` value is not zero.
    #[inline]
    pub(crate) fn test(&mut self, value: Value) -> Test {
        match self.fold(value) {
            Some(&Op::Compare(condition, a, b)) if self.ty(a).is_float() => {
                let compare = self.compare_floats(condition, a, b);
                let holds = is_set(self.keep(compare));
                if condition == Condition::Ne { !holds } else { holds }
            }
            Some(&Op::Compare(condition, a, b)) => self.compare(condition, a, b),
            _ => is_set(self.var(value)),
        }
    }

    #[inline]
    fn compare(&mut self, condition: Condition, a: Value, b: Value) -> Test {
        let (cond, a, b) = canonical(condition, a, b);
        if let Some((value, bits, holds_if_zero)) = self.high_bits(cond, a, b) {
            let value = self.var(value);
            let test =
                is_set(if bits == 0 { value } else { self.keep_by(Opcode::SRL, value, bits) });
            return if holds_if_zero { !test } else { test };
        }
        let (a, b) =
            if matches!(cond, Cond::Eq | Cond::Ne) { self.constant_last(a, b) } else { (a, b) };
        Test { cond, a: self.var_or_zero(a), b: self.var_or_zero(b) }
    }

    /// An unsigned comparison with a power of two, as a test of a value without so many low bits.
    /// That is shorter if there are none to drop, or if the constant takes two instructions.
    fn high_bits(&self, cond: Cond, a: Value, b: Value) -> Option<(Value, i64, bool)> {
        let (value, bound, holds_if_zero) = match (cond, self.literal(a), self.literal(b)) {
            (Cond::Ltu | Cond::Geu, None, Some(1)) => (a, 1, cond == Cond::Ltu),
            (Cond::Ltu | Cond::Geu, Some(most @ (0 | 0x800..)), None) => {
                (b, most.checked_add(1)?, cond == Cond::Geu)
            }
            _ => return None,
        };
        let suits = bound.count_ones() == 1 && self.ty(value).is_int();
        suits.then(|| (value, bound.ilog2().into(), holds_if_zero))
    }

    /// Gives the opposite for `ne`.
    fn compare_floats(&mut self, condition: Condition, a: Value, b: Value) -> Compute {
        let (op, a, b) = match canonical(condition, a, b) {
            (Cond::Eq | Cond::Ne, a, b) => (Float::Eq, a, b),
            (Cond::Lt, a, b) => (Float::Lt, a, b),
            (Cond::Ge, a, b) => (Float::Le, b, a),
            (Cond::Ltu | Cond::Geu, ..) => unreachable!("floats have no `{condition}`"),
        };
        self.both(Opcode::float(op, self.size(a)), a, b)
    }

    pub(super) fn set_if(&mut self, dst: Var, condition: Condition, a: Value, b: Value) -> Inst {
        let (compute, is_opposite) = match canonical(condition, a, b) {
            _ if self.ty(a).is_float() => {
                (self.compare_floats(condition, a, b), condition == Condition::Ne)
            }
            (cond @ (Cond::Eq | Cond::Ne), a, b) => return self.set_if_equal(dst, cond, a, b),
            (cond, a, b) => {
                let op =
                    if matches!(cond, Cond::Lt | Cond::Ge) { Opcode::SLT } else { Opcode::SLTU };
                let a = self.var_or_zero(a);
                let less = match self.immediate(b) {
                    Some(immediate) => Compute::unary(op.by(immediate), a),
                    None => Compute::binary(op, a, self.var(b)),
                };
                (less, matches!(cond, Cond::Ge | Cond::Geu))
            }
        };
        match is_opposite {
            true => Compute::unary(Opcode::XOR.by(1), self.keep(compute)).to(dst),
            false => compute.to(dst),
        }
    }

    fn set_if_equal(&mut self, dst: Var, cond: Cond, a: Value, b: Value) -> Inst {
        let (a, b) = self.constant_last(a, b);
        let (is_pointer, literal, a) = (self.ty(a).is_pointer(), self.literal(b), self.var(a));
        let difference = match literal {
            Some(0) => a,
            // The difference of two pointers would depend on where their objects are.
            _ if is_pointer => {
                let test = Test { cond: !cond, a, b: self.var(b) };
                return Inst::Select {
                    test,
                    dst,
                    then: ZERO.into(),
                    otherwise: self.constant(Type::I32, 1),
                };
            }
            Some(constant) => self.keep_by(Opcode::XOR, a, constant),
            None => {
                let b = self.var(b);
                self.keep_of(Opcode::XOR, a, b)
            }
        };
        match cond {
            Cond::Eq => Compute::unary(Opcode::SLTU.by(1), difference).to(dst),
            _ => Compute::binary(Opcode::SLTU, ZERO.into(), difference).to(dst),
        }
    }

    pub(super) fn select(&mut self, dst: Var, condition: Value, a: Value, b: Value) -> Inst {
        if let Some(op) = self.min_or_max(condition, a, b) {
            return self.both(op, a, b).to(dst);
        }
        let overwrites_a = self.is_last_use(a) && !self.is_last_use(b);
        let test = self.test(condition);
        let (test, then, otherwise) = if overwrites_a { (!test, b, a) } else { (test, a, b) };
        let then = if self.ty(a).is_float() { self.var(then) } else { self.var_or_zero(then) };
        Inst::Select { test, dst, then, otherwise: self.var(otherwise) }
    }

    /// Zbb's instruction for a select between the two integers that its condition compares.
    fn min_or_max(&self, condition: Value, a: Value, b: Value) -> Option<Opcode> {
        let &Op::Compare(condition, x, y) = self.fold(condition)? else { return None };
        let (cond, x, y) = canonical(condition, x, y);
        let cond = if (x, y) == (a, b) { cond } else { ((y, x) == (a, b)).then_some(!cond)? };
        match cond {
            _ if !self.has_zbb() || !self.ty(a).is_int() => None,
            Cond::Lt => Some(Opcode::MIN),
            Cond::Ge => Some(Opcode::MAX),
            Cond::Ltu => Some(Opcode::MINU),
            Cond::Geu => Some(Opcode::MAXU),
            Cond::Eq | Cond::Ne => None,
        }
    }
}
