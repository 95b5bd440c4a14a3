//! Moving lanes: into a vector, out of one, and between two.

use rootwise_codegen::ir::{Lanes, Type, Value, VectorOp};
use rootwise_codegen::lower::Shuffle;
use rootwise_codegen::machine::Var;

use super::arithmetic::EQUAL;
use super::{Selector, by_lanes};
use crate::inst::Packed::*;
use crate::inst::{Cc, Inst, Ri, Size, Test, TestOp};

/// The immediate of `pshufd` that repeats the lower half, and the upper.
const LOWER_HALF: u8 = 0b01_00_01_00;
pub(super) const UPPER_HALF: u8 = 0b11_10_11_10;

impl Selector<'_, '_> {
    pub(super) fn splat(&mut self, lanes: Lanes, scalar: Value) -> Var {
        if let Some(bits) = self.literal(scalar) {
            return self.splat_constant(lanes, bits as u64);
        }
        let scalar = self.var(scalar);
        let first = if lanes.is_float() { scalar } else { self.in_lane_zero(lanes, scalar) };
        self.spread(lanes, first)
    }

    pub(super) fn in_lane_zero(&mut self, lanes: Lanes, src: Var) -> Var {
        self.step(Type::V128, |dst| Inst::Transfer { size: lanes.scalar().into(), dst, src })
    }

    /// Lane 0 in every lane.
    pub(super) fn spread(&mut self, lanes: Lanes, a: Var) -> Var {
        match lanes {
            Lanes::I8x16 => self.with_splat(Pshufb, a, lanes, 0),
            Lanes::I16x8 => {
                let half = self.read_with(Pshuflw, a, 0);
                self.read_with(Pshufd, half, 0)
            }
            Lanes::I32x4 | Lanes::F32x4 => self.read_with(Pshufd, a, 0),
            Lanes::I64x2 | Lanes::F64x2 => self.read_with(Pshufd, a, LOWER_HALF),
        }
    }

    /// A scalar float may have anything above it in its register.
    pub(super) fn extract(&mut self, lanes: Lanes, src: Var, lane: u8) -> Var {
        let ty = lanes.scalar();
        let (op, immediate) = match lanes {
            Lanes::I32x4 | Lanes::I64x2 if lane == 0 => {
                return self.step(ty, |dst| Inst::Transfer { size: ty.into(), dst, src });
            }
            Lanes::F32x4 => (Pshufd, lane),
            Lanes::F64x2 => (Pshufd, if lane == 0 { LOWER_HALF } else { UPPER_HALF }),
            _ => (by_lanes(&[Pextrb, Pextrw, Pextrd, Pextrq], lanes), lane),
        };
        self.packed(ty, op, [None, Some(src)], Some(immediate))
    }

    pub(super) fn insert(&mut self, lanes: Lanes, a: Var, lane: u8, scalar: Var) -> Var {
        match lanes {
            Lanes::F32x4 => self.two_with(Insertps, a, scalar, lane << 4),
            Lanes::F64x2 => self.two(if lane == 0 { Movsd } else { Punpcklqdq }, a, scalar),
            _ => self.two_with(by_lanes(&[Pinsrb, Pinsrw, Pinsrd, Pinsrq], lanes), a, scalar, lane),
        }
    }

    /// One instruction if one will do, and else a lookup in each source.
    pub(super) fn permute(&mut self, shuffle: Shuffle) -> Var {
        let Shuffle { first, second, .. } = shuffle;
        if shuffle.window() == Some(0) {
            return first;
        }
        let source = |at| shuffle.source(Lanes::I32x4, at);
        if shuffle.is(Lanes::I32x4, source) {
            let order = (0..4).map(|at| (source(at) as u8 % 4) << (2 * at)).sum();
            if shuffle.is_single() {
                return self.read_with(Pshufd, first, order);
            } else if (0..4).all(|at| source(at) / 4 == at / 2) {
                return self.two_with(Shufps, first, second, order);
            }
        }
        if let Some(start) = shuffle.window() {
            return self.two_with(Palignr, second, first, start);
        }
        let unpacks =
            [(false, [Punpcklbw, Punpcklwd, Punpckldq]), (true, [Punpckhbw, Punpckhwd, Punpckhdq])];
        for (upper, ops) in unpacks {
            for (&lanes, op) in Lanes::ALL.iter().zip(ops) {
                if shuffle.interleaves(lanes, upper) {
                    return self.two(op, first, second);
                }
            }
        }

        let mut look_up = |source, table| {
            let table = self.vector_constant(table);
            self.two(Pshufb, source, table)
        };
        let [first_table, second_table] = shuffle.tables();
        let from_first = look_up(first, first_table);
        if shuffle.is_single() {
            return from_first;
        }
        let from_second = look_up(second, second_table);
        self.two(Por, from_first, from_second)
    }

    pub(super) fn bitmask(&mut self, lanes: Lanes, a: Var) -> Var {
        let (op, a) = match lanes {
            Lanes::I8x16 => (Pmovmskb, a),
            Lanes::I16x8 => (Pmovmskb, self.with_splat(Packsswb, a, lanes, 0)),
            Lanes::I32x4 | Lanes::F32x4 => (Movmskps, a),
            Lanes::I64x2 | Lanes::F64x2 => (Movmskpd, a),
        };
        self.packed(Type::I32, op, [None, Some(a)], None)
    }

    /// The test that holds when an `any` or an `all` does.
    pub(in crate::lower) fn test_lanes(&mut self, op: VectorOp, lanes: Lanes, a: Value) -> Test {
        let a = self.var(a);
        let zeros = self.with_splat(by_lanes(EQUAL, lanes), a, lanes, 0);
        let rm = self.bitmask(Lanes::I8x16, zeros).into();
        let (cc, mask) = if op == VectorOp::Any { (Cc::NotEqual, 0xffff) } else { (Cc::Equal, 0) };
        Test { op: TestOp::Compare, size: Size::S32, rm, ri: Ri::Imm(mask), cc }
    }
}
