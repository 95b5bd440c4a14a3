//! Conversions of lanes. SSE has only the signed ones of 32 bits, and they do not saturate.

use rootwise_codegen::ir::{Condition, Lanes, Type, VectorOp};
use rootwise_codegen::machine::Var;

use super::lanes::UPPER_HALF;
use super::{Selector, by_lanes};
use crate::inst::Packed::*;

fn single(exponent: i32) -> u64 {
    2f32.powi(exponent).to_bits().into()
}

impl Selector<'_, '_> {
    /// Where no instruction will do, converts each half of a lane exactly. Only their sum rounds.
    pub(super) fn lanes_to_floats(&mut self, signed: bool, lanes: Lanes, a: Var) -> Var {
        if lanes == Lanes::F32x4 && signed {
            return self.one(Cvtdq2ps, a);
        } else if lanes == Lanes::F32x4 {
            let halves = [self.shift_by(PsrldBy, a, 16), self.with_splat(Pand, a, lanes, 0xffff)];
            let [high, low] = halves.map(|half| self.one(Cvtdq2ps, half));
            let high = self.with_splat(Mulps, high, lanes, single(16));
            return self.two(Addps, high, low);
        }
        // The halves become the fractions of doubles whose last digits are worth 2^32 and 1. A
        // signed upper half is first raised by 2^31.
        let (low_bias, raise) = (2f64.powi(52), u64::from(signed) << 31);
        let high_bias = f64::from_bits(2f64.powi(84).to_bits() | raise);
        let high = self.shift_by(PsrlqBy, a, 32);
        let high = self.with_splat(Pxor, high, lanes, high_bias.to_bits());
        let high = self.with_splat(Subpd, high, lanes, (high_bias + low_bias).to_bits());
        let low = self.with_splat(Pand, a, lanes, u32::MAX.into());
        let low = self.with_splat(Por, low, lanes, low_bias.to_bits());
        self.two(Addpd, high, low)
    }

    /// `cvttps2dq` gives the least integer for all that is out of range.
    pub(super) fn lanes_to_integers(&mut self, signed: bool, lanes: Lanes, a: Var) -> Var {
        if lanes == Lanes::I64x2 {
            let [low, high] = [0, 1].map(|lane| {
                let (float, int) = (self.extract(Lanes::F64x2, a, lane), self.temp(Type::I64));
                let last = self.float_to_integer(signed, Type::I64, int, (Type::F64, float));
                self.push(last);
                int
            });
            let low = self.in_lane_zero(lanes, low);
            return self.insert(lanes, low, 1, high);
        }

        let limit = self.splat_constant(lanes, single(32 - i32::from(signed)));
        let too_large = self.compare_lanes(Condition::Le, Lanes::F32x4, limit, a);
        if signed {
            let is_number = self.compare_lanes(Condition::Eq, Lanes::F32x4, a, a);
            let number = self.two(Pand, is_number, a);
            let int = self.one(Cvttps2dq, number);
            return self.two(Pxor, int, too_large);
        }
        // For a NaN, `maxps` gives its second operand.
        let positive = self.with_splat(Maxps, a, lanes, 0);
        let int = self.one(Cvttps2dq, positive);
        // From 2^31 up that gave just the top bit; the rest is what lies above 2^31.
        let above = self.with_splat(Subps, positive, lanes, single(31));
        let (above, has_top) = (self.one(Cvttps2dq, above), self.shift_by(PsradBy, int, 31));
        let above = self.two(Pand, above, has_top);
        let int = self.two(Por, int, above);
        self.two(Por, int, too_large)
    }

    pub(super) fn widen(&mut self, op: VectorOp, lanes: Lanes, a: Var) -> Var {
        use VectorOp::{SignExtendHigh, SignExtendLow, ZeroExtendHigh};
        let ops = match op {
            SignExtendLow | SignExtendHigh => [Pmovsxbw, Pmovsxwd, Pmovsxdq],
            _ => [Pmovzxbw, Pmovzxwd, Pmovzxdq],
        };
        let half = match op {
            SignExtendHigh | ZeroExtendHigh => self.read_with(Pshufd, a, UPPER_HALF),
            _ => a,
        };
        self.one(by_lanes(&ops, op.source(lanes)), half)
    }
}
