//! Numbers at the edges where encodings and operations change.

use super::choices::Choices;
use crate::interpret::arithmetic::wrap;
use crate::{Lanes, Type};

/// The widths of shift counts, immediates and integers, on any target.
const BOUNDARIES: &[u32] = &[5, 6, 7, 8, 11, 12, 15, 16, 20, 24, 31, 32, 47, 63];

/// Ties, the ends of each format, and what is no number.
const SPECIAL_FLOATS: &[f64] = &[
    0.0,
    0.5,
    1.0,
    1.5,
    2.5,
    0.1,
    0.5_f64.next_down(),
    f32::MIN_POSITIVE as f64,
    f32::from_bits(1) as f64,
    f32::MAX as f64,
    f64::from_bits(1),
    f64::MAX,
    f64::INFINITY,
    f64::NAN,
];

/// Where floats run out of fraction bits, and where conversions to integers saturate.
const FLOAT_BOUNDARIES: &[u32] = &[23, 24, 31, 32, 52, 53, 63, 64];

impl Choices<'_, '_> {
    /// The bits of a number of type `ty`.
    pub(super) fn number(&mut self, ty: Type) -> u64 {
        wrap(ty, if ty.is_float() { self.float(ty) } else { self.integer(ty) })
    }

    /// A vector whose lanes are all one number, or each their own.
    pub(super) fn vector(&mut self, lanes: Lanes) -> u128 {
        let first = self.lane(lanes);
        if self.one_in(3) { lanes.splat(first) } else { lanes.build(|_| self.lane(lanes)) }
    }

    fn lane(&mut self, lanes: Lanes) -> u64 {
        // The sign bit of a narrow lane is not that of its scalar.
        let sign = u64::from(self.one_in(4)) << (lanes.bits() - 1);
        self.number(lanes.scalar()) ^ sign
    }

    /// The bytes that a shuffle takes: often whole lanes, and often those of one vector.
    pub(super) fn pattern(&mut self) -> u128 {
        let (width, span) = (self.pick(&[1, 2, 4, 8]), self.pick(&[32, 32, 16]));
        let (skipped, first) = (self.pick(&[0, 32 - span]), self.below(span / width));
        let step = self.pick(&[None, None, Some(0), Some(1), Some(2), Some(span / width - 1)]);
        let lanes: Vec<_> = (0..16 / width)
            .map(|at| step.map_or_else(|| self.below(span), |step| first + at * step))
            .collect();
        let byte = |at: usize| skipped + (lanes[at / width] * width + at % width) % span;
        Lanes::I8x16.build(|at| byte(at as usize) as u64)
    }

    fn integer(&mut self, ty: Type) -> u64 {
        let magnitude = match self.below(8) {
            0 | 1 => self.below(3) as u64,
            2 => self.below(70) as u64,
            3..=5 => (1 << (self.pick(BOUNDARIES) % ty.bits())) - 1 + self.below(3) as u64,
            6 => 1 << self.below(ty.bits() as usize),
            _ => self.bits(),
        };
        if self.one_in(3) { magnitude.wrapping_neg() } else { magnitude }
    }

    fn float(&mut self, ty: Type) -> u64 {
        let bits = |x: f64| if ty == Type::F32 { (x as f32).to_bits().into() } else { x.to_bits() };
        let magnitude = match self.below(6) {
            0 | 1 => bits(self.below(64) as f64 / 4.0),
            2 | 3 => bits(self.pick(SPECIAL_FLOATS)),
            4 => bits((1u128 << self.pick(FLOAT_BOUNDARIES)) as f64) - 1 + self.below(3) as u64,
            _ => self.bits(),
        };
        magnitude ^ (u64::from(self.one_in(3)) << (ty.bits() - 1))
    }
}
