//! Operations on vectors.
//!
//! Any lanes may be read from a vector of [`KIND`], so all its bits are defined. A computed NaN's
//! are not. It goes only to operations on the same floats, and is replaced before it goes further.

use super::Body;
use crate::generate::kinds::Kind;
use crate::{Lanes, Type, Value, VectorOp, VectorOperand};

const KIND: Kind = Kind::Scalar(Type::V128);

impl Body<'_, '_, '_> {
    pub(super) fn calculate_vector(&mut self) {
        let value = self.fresh(KIND);
        self.keep(KIND, value);
    }

    /// The result of an operation on vectors. A scalar float may be any NaN.
    pub(super) fn lanewise(&mut self, ty: Type) -> Value {
        let (op, lanes) = self.operation(|op, lanes| op.result(lanes) == ty);
        let result = self.apply(op, lanes);
        if ty != Type::V128 || !gives_floats(op, lanes) {
            return result;
        }
        let stand_in = self.builder.v128(lanes.splat(0x4e61_4e21));
        let is_nan = self.emit().vector(VectorOp::Ne, lanes, &[result, result]);
        self.emit().vector(VectorOp::Select, lanes, &[is_nan, stand_in, result])
    }

    fn operation(&mut self, wanted: impl Fn(VectorOp, Lanes) -> bool) -> (VectorOp, Lanes) {
        let all = VectorOp::ALL.iter().flat_map(|&op| op.lanes().iter().map(move |&it| (op, it)));
        self.choices.among(all.filter(|&(op, lanes)| wanted(op, lanes))).expect("there is one")
    }

    fn apply(&mut self, op: VectorOp, lanes: Lanes) -> Value {
        let mut operands = Vec::new();
        for &operand in op.operands() {
            operands.push(match (operand, &operands[..]) {
                (VectorOperand::Vector, &[first]) if self.choices.one_in(12) => first,
                (VectorOperand::Vector, _) => self.lanes(op.source(lanes), sees_bits(op)),
                (VectorOperand::Scalar | VectorOperand::Count, _) => self.scalar(operand.ty(lanes)),
                (VectorOperand::Lane, _) => {
                    self.builder.i32(self.choices.below(lanes.count() as usize) as i32)
                }
                (VectorOperand::Pattern, _) => self.builder.v128(self.choices.pattern()),
            });
        }
        self.emit().vector(op, lanes, &operands)
    }

    /// An operand, whose NaNs may have any bits unless they must be `exact`.
    fn lanes(&mut self, lanes: Lanes, exact: bool) -> Value {
        match self.choices.below(4) {
            1 => self.builder.v128(self.choices.vector(lanes)),
            2 if lanes.is_float() && !exact => self.operand(
                |body| body.value(KIND),
                |body| {
                    let (op, _) = body.operation(|op, of| {
                        of == lanes && op.result(of) == Type::V128 && gives_floats(op, of)
                    });
                    body.apply(op, lanes)
                },
            ),
            _ => self.value(KIND),
        }
    }

    pub(super) fn observe_vector(&mut self, vector: Value) {
        for lane in [0, 1].map(|lane| self.builder.i32(lane)) {
            let half = self.emit().vector(VectorOp::Extract, Lanes::I64x2, &[vector, lane]);
            self.observe(Kind::Scalar(Type::I64), half);
        }
    }
}

/// Whether it treats even floats as bits.
fn sees_bits(op: VectorOp) -> bool {
    use VectorOp::*;
    matches!(op, And | Or | Xor | Not | Select | Bitmask)
}

fn gives_floats(op: VectorOp, lanes: Lanes) -> bool {
    lanes.is_float() && !sees_bits(op) && op.condition().is_none()
}
