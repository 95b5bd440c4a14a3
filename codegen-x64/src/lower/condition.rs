//! Comparisons, fused with whatever reads them.

use rootwise_codegen::ir::{Binary, Condition, Op, Type, Value, VectorOp};
use rootwise_codegen::machine::Var;

use super::Selector;
use crate::inst::{Cc, Inst, Ri, Rm, Size, Sse, Test, TestOp};

impl Selector<'_, '_> {
    /// The test that holds when the `i32` value is not zero.
    pub(crate) fn condition(&mut self, value: Value) -> Test {
        match self.fold(value) {
            Some(&Op::Compare(condition, a, b)) => self.compare(condition, a, b),
            Some(&Op::Vector { op: op @ (VectorOp::Any | VectorOp::All), lanes, operands }) => {
                self.test_lanes(op, lanes, self.function().list(operands)[0])
            }
            _ => self.test_zero(value, Cc::NotEqual),
        }
    }

    pub(super) fn compare(&mut self, condition: Condition, a: Value, b: Value) -> Test {
        if self.ty(a).is_float() {
            return self.compare_floats(condition, a, b);
        }
        let swaps = match self.imm(b) {
            Some(_) => false,
            None => self.imm(a).is_some() || self.foldable_load(b).is_some(),
        };
        let (condition, a, b) = if swaps { (condition.swapped(), b, a) } else { (condition, a, b) };
        let cc = match condition {
            Condition::Eq => Cc::Equal,
            Condition::Ne => Cc::NotEqual,
            Condition::Lt => Cc::Less,
            Condition::Le => Cc::LessOrEqual,
            Condition::Gt => Cc::Greater,
            Condition::Ge => Cc::GreaterOrEqual,
            Condition::UnsignedLt => Cc::Below,
            Condition::UnsignedLe => Cc::BelowOrEqual,
            Condition::UnsignedGt => Cc::Above,
            Condition::UnsignedGe => Cc::AboveOrEqual,
        };
        match self.imm(b) {
            Some(0) => self.test_zero(a, cc),
            _ => {
                Test { op: TestOp::Compare, size: self.size(a), rm: self.rm(a), ri: self.ri(b), cc }
            }
        }
    }

    /// Compares with zero. `test` leaves the flags just as comparing its conjunction would.
    fn test_zero(&mut self, value: Value, cc: Cc) -> Test {
        let size = self.size(value);
        match self.fold(value) {
            Some(&Op::Compare(condition, a, b)) if cc == Cc::Equal => {
                !self.compare(condition, a, b)
            }
            Some(&Op::Binary(Binary::And, a, b)) => {
                let (a, b) = if self.imm(a).is_some() { (b, a) } else { (a, b) };
                Test { op: TestOp::Bits, size, rm: self.rm(a), ri: self.ri(b), cc }
            }
            _ => Test { op: TestOp::Compare, size, rm: self.rm(value), ri: Ri::Imm(0), cc },
        }
    }

    /// An unordered `ucomisd` sets the flags as if below, so every order is asked as "above".
    fn compare_floats(&mut self, condition: Condition, a: Value, b: Value) -> Test {
        let (cc, a, b) = match condition {
            Condition::Gt => (Cc::Above, a, b),
            Condition::Ge => (Cc::AboveOrEqual, a, b),
            Condition::Lt => (Cc::Above, b, a),
            Condition::Le => (Cc::AboveOrEqual, b, a),
            Condition::Eq => return self.floats_equal(a, b, Cc::NotEqual),
            Condition::Ne => return self.floats_equal(a, b, Cc::Equal),
            Condition::UnsignedLt
            | Condition::UnsignedLe
            | Condition::UnsignedGt
            | Condition::UnsignedGe => unreachable!("floats have no `{condition}`"),
        };
        float_test(self.size(a), self.var(a), cc, self.rm(b))
    }

    /// Equality takes two flags after `ucomisd`, so it is computed as a mask and compared with zero.
    fn floats_equal(&mut self, a: Value, b: Value, cc: Cc) -> Test {
        let (a, b) = self.commute(a, b);
        let (ty, size, lhs, rhs) = (self.ty(a), self.size(a), self.var(a), self.rm(b));
        let src = self.step(ty, |dst| Inst::Sse { op: Sse::Equal, size, dst, lhs, rhs });
        let mask = self.step(Type::I32, |dst| Inst::Transfer { size: Size::S32, dst, src });
        Test { op: TestOp::Compare, size: Size::S32, rm: mask.into(), ri: Ri::Imm(0), cc }
    }

    pub(super) fn select(&mut self, dst: Var, condition: Value, a: Value, b: Value) -> Inst {
        let overwrites_a = self.is_last_use(a) && !self.is_last_use(b);
        let (test, a, b) = (self.condition(condition), self.var(a), self.var(b));
        match overwrites_a {
            true => {
                Inst::Select { test: Test { cc: !test.cc, ..test }, dst, then: b, otherwise: a }
            }
            false => Inst::Select { test, dst, then: a, otherwise: b },
        }
    }
}

pub(super) fn float_test(size: Size, lhs: Var, cc: Cc, rhs: Rm) -> Test {
    Test { op: TestOp::Float, size, rm: rhs, ri: Ri::Reg(lhs), cc }
}
