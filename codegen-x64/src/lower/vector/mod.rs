//! Vectors, with nothing past SSE4.1. Each rule gives the register that holds its result.

mod arithmetic;
mod conversions;
mod lanes;

use rootwise_codegen::ir::{Lanes, Type, Value, VectorOp};
use rootwise_codegen::machine::Var;

use super::Selector;
use crate::inst::Packed::{self, *};
use crate::inst::{Inst, Vector};

/// The one of `ops` for these lanes. They are listed from the narrowest, integers before floats.
fn by_lanes(ops: &[Packed], lanes: Lanes) -> Packed {
    ops[lanes as usize]
}

/// The one of two instructions for singles and for doubles.
fn by_precision([single, double]: [Packed; 2], lanes: Lanes) -> Packed {
    if lanes == Lanes::F32x4 { single } else { double }
}

const ADD: &[Packed] = &[Paddb, Paddw, Paddd, Paddq, Addps, Addpd];
const SUB: &[Packed] = &[Psubb, Psubw, Psubd, Psubq, Subps, Subpd];

impl Selector<'_, '_> {
    pub(super) fn vector(&mut self, op: VectorOp, lanes: Lanes, dst: Var, operands: &[Value]) {
        use VectorOp::*;
        let result = match (op, operands) {
            (Splat, &[scalar]) => self.splat(lanes, scalar),
            (Extract, &[a, lane]) => {
                let (a, lane) = (self.var(a), self.lane(lane));
                self.extract(lanes, a, lane)
            }
            (Insert, &[a, lane, scalar]) => {
                let (a, lane, scalar) = (self.var(a), self.lane(lane), self.var(scalar));
                self.insert(lanes, a, lane, scalar)
            }
            (Shuffle, &[a, b, pattern]) => {
                let shuffle = self.shuffle([a, b], pattern);
                self.permute(shuffle)
            }
            (Shl | Shr | Sar, &[a, count]) => self.shift_lanes(op, lanes, a, count),
            (Any | All, &[a]) => {
                let test = self.test_lanes(op, lanes, a);
                return self.push(Inst::SetIf { test, dst });
            }
            (Select, &[mask, a, b]) => {
                let [mask, a, b] = [mask, a, b].map(|value| self.var(value));
                self.blend(mask, a, b)
            }
            (_, &[a]) => {
                let a = self.var(a);
                self.vector_unary(op, lanes, a)
            }
            (_, &[a, b]) => {
                let commutes = matches!(op, Add | Mul | And | Or | Xor | Eq | Ne);
                let swaps = commutes && !self.is_last_use(a) && self.is_last_use(b);
                let [a, b] = if swaps { [b, a] } else { [a, b] }.map(|value| self.var(value));
                self.vector_binary(op, lanes, a, b)
            }
            _ => unreachable!("the validator counts the operands of `{op}`"),
        };
        self.copy(dst, result);
    }

    fn vector_unary(&mut self, op: VectorOp, lanes: Lanes, a: Var) -> Var {
        use VectorOp::*;
        let sign = 1 << (lanes.bits() - 1);
        // Bit 3 of a rounding control keeps the inexact exception quiet.
        let round = |this: &mut Self, mode: u8| {
            this.read_with(by_precision([Roundps, Roundpd], lanes), a, 8 | mode)
        };
        match op {
            Neg if lanes.is_float() => self.with_splat(Pxor, a, lanes, sign),
            Neg => {
                let zero = self.vector_constant(0);
                self.two(by_lanes(SUB, lanes), zero, a)
            }
            Abs if lanes.is_float() => self.with_splat(Pand, a, lanes, sign - 1),
            Abs if lanes == Lanes::I64x2 => {
                let signs = self.signs_of_words(a);
                self.flip_and_subtract(lanes, a, signs)
            }
            Abs => self.one(by_lanes(&[Pabsb, Pabsw, Pabsd], lanes), a),
            Sqrt => self.one(by_precision([Sqrtps, Sqrtpd], lanes), a),
            Nearest => round(self, 0),
            Floor => round(self, 1),
            Ceil => round(self, 2),
            Trunc => round(self, 3),
            Not => self.not(a),
            Bitmask => self.bitmask(lanes, a),
            FromSigned | FromUnsigned => self.lanes_to_floats(op == FromSigned, lanes, a),
            ToSigned | ToUnsigned => self.lanes_to_integers(op == ToSigned, lanes, a),
            Promote => self.one(Cvtps2pd, a),
            Demote => self.one(Cvtpd2ps, a),
            SignExtendLow | SignExtendHigh | ZeroExtendLow | ZeroExtendHigh => {
                self.widen(op, lanes, a)
            }
            _ => unreachable!("`{op}` does not take one vector"),
        }
    }

    fn vector_binary(&mut self, op: VectorOp, lanes: Lanes, a: Var, b: Var) -> Var {
        use VectorOp::*;
        let packed = match op {
            Add => by_lanes(ADD, lanes),
            Sub => by_lanes(SUB, lanes),
            Mul => return self.multiply_lanes(lanes, a, b),
            FloatDiv => by_precision([Divps, Divpd], lanes),
            Min | Max | UnsignedMin | UnsignedMax => return self.extreme(op, lanes, a, b),
            AddSaturating => by_lanes(&[Paddsb, Paddsw], lanes),
            SubSaturating => by_lanes(&[Psubsb, Psubsw], lanes),
            UnsignedAddSaturating => by_lanes(&[Paddusb, Paddusw], lanes),
            UnsignedSubSaturating => by_lanes(&[Psubusb, Psubusw], lanes),
            NarrowSaturating => by_lanes(&[Packsswb, Packssdw], lanes),
            UnsignedNarrowSaturating => by_lanes(&[Packuswb, Packusdw], lanes),
            And => Pand,
            Or => Por,
            Xor => Pxor,
            _ => {
                let condition = op.condition().expect("the rest are comparisons");
                return self.compare_lanes(condition, lanes, a, b);
            }
        };
        self.two(packed, a, b)
    }
}

/// The shapes of instructions.
impl Selector<'_, '_> {
    fn packed(&mut self, ty: Type, op: Packed, sources: [Option<Var>; 2], imm: Option<u8>) -> Var {
        let [lhs, rhs] = sources;
        self.step(ty, |dst| Inst::Vector(Vector { op, dst, lhs, rhs, immediate: imm }))
    }

    /// An instruction that only writes its destination.
    fn one(&mut self, op: Packed, a: Var) -> Var {
        self.packed(Type::V128, op, [None, Some(a)], None)
    }

    fn read_with(&mut self, op: Packed, a: Var, immediate: u8) -> Var {
        self.packed(Type::V128, op, [None, Some(a)], Some(immediate))
    }

    /// An instruction that overwrites its first source.
    fn two(&mut self, op: Packed, a: Var, b: Var) -> Var {
        self.packed(Type::V128, op, [Some(a), Some(b)], None)
    }

    fn two_with(&mut self, op: Packed, a: Var, b: Var, immediate: u8) -> Var {
        self.packed(Type::V128, op, [Some(a), Some(b)], Some(immediate))
    }

    fn shift_by(&mut self, op: Packed, a: Var, count: u8) -> Var {
        self.packed(Type::V128, op, [Some(a), None], Some(count))
    }

    fn with_splat(&mut self, op: Packed, a: Var, lanes: Lanes, bits: u64) -> Var {
        let constant = self.splat_constant(lanes, bits);
        self.two(op, a, constant)
    }

    fn not(&mut self, a: Var) -> Var {
        self.with_splat(Pxor, a, Lanes::I64x2, u64::MAX)
    }

    /// The bits of `a` where `mask` has ones, and else those of `b`. The blends of SSE4.1 look at
    /// only one bit of each lane.
    fn blend(&mut self, mask: Var, a: Var, b: Var) -> Var {
        let chosen = self.two(Pand, a, mask);
        let others = self.two(Pandn, mask, b);
        self.two(Por, others, chosen)
    }
}
