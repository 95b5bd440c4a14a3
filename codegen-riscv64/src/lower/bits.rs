//! The operations that are one instruction with Zba or Zbb, and a sequence without.

use rootwise_codegen::Feature;
use rootwise_codegen::ir::{Type, Value};
use rootwise_codegen::machine::Var;

use super::Selector;
use crate::encoding::{Opcode, Size};
use crate::inst::Compute;
use crate::registers::ZERO;

impl Selector<'_, '_> {
    /// Clears all but so many low bits, which must be 32 at most for an `i32`.
    pub(super) fn low_bits(&mut self, a: Value, bits: i64) -> Compute {
        let a = self.low_half(a);
        match bits {
            16 if self.has_zbb() => Compute::unary(Opcode::ZEXT_H, a),
            32 if self.features().has(Feature::Zba) => Compute::unary(Opcode::ADD_UW, a),
            _ => Compute::unary(Opcode::SRL.by(64 - bits), self.keep_by(Opcode::SLL, a, 64 - bits)),
        }
    }

    pub(super) fn sign_extend(&mut self, zbb: Opcode, bits: i64, a: Value) -> Compute {
        let a = self.low_half(a);
        match self.has_zbb() {
            true => Compute::unary(zbb, a),
            false => {
                Compute::unary(Opcode::SRA.by(64 - bits), self.keep_by(Opcode::SLL, a, 64 - bits))
            }
        }
    }

    pub(super) fn rotate(&mut self, left: bool, a: Value, count: Value) -> Compute {
        let size = self.size(a);
        let (forth, back) =
            if left { (Opcode::SLL, Opcode::SRL) } else { (Opcode::SRL, Opcode::SLL) };
        let halves = match (self.literal(count), self.has_zbb()) {
            (Some(count), true) => {
                return self.shift_by(
                    Opcode::ROR,
                    a,
                    if left { count.wrapping_neg() } else { count },
                );
            }
            (None, true) => {
                return self.shift(if left { Opcode::ROL } else { Opcode::ROR }, a, count);
            }
            (Some(count), false) => {
                [self.shift_by(forth, a, count), self.shift_by(back, a, count.wrapping_neg())]
            }
            (None, false) => {
                let (a, count) = (self.low_half(a), self.low_half(count));
                let rest = self.keep_of(Opcode::SUB, ZERO.into(), count);
                [
                    Compute::binary(forth.sized(size), a, count),
                    Compute::binary(back.sized(size), a, rest),
                ]
            }
        };
        let [one, other] = halves.map(|half| self.keep(half));
        Compute::binary(Opcode::OR, one, other)
    }

    /// Without Zbb, spreads the top bit downward and counts the zeros that remain.
    pub(super) fn leading_zeros(&mut self, a: Value) -> Compute {
        let (size, mut a) = (self.size(a), self.low_half(a));
        if self.has_zbb() {
            return Compute::unary(Opcode::CLZ.sized(size), a);
        }
        for step in 0..size.bits().ilog2() {
            let lower = self.keep_by(Opcode::SRL.sized(size), a, 1 << step);
            a = self.keep_of(Opcode::OR, a, lower);
        }
        let zeros = self.keep_by(Opcode::XOR, a, -1);
        self.popcount(size, zeros)
    }

    /// Without Zbb, counts the bits that subtracting one sets.
    pub(super) fn trailing_zeros(&mut self, a: Value) -> Compute {
        let (size, a) = (self.size(a), self.low_half(a));
        if self.has_zbb() {
            return Compute::unary(Opcode::CTZ.sized(size), a);
        }
        let (less, not) = (self.keep_by(Opcode::ADD, a, -1), self.keep_by(Opcode::XOR, a, -1));
        let zeros = self.keep_of(Opcode::AND, less, not);
        self.popcount(size, zeros)
    }

    /// Without Zbb, sums the bits in pairs, nibbles and bytes, and a product sums the bytes. For 32
    /// bits, the upper half of `a` does not count.
    pub(super) fn popcount(&mut self, size: Size, a: Var) -> Compute {
        if self.has_zbb() {
            return Compute::unary(Opcode::CPOP.sized(size), a);
        }
        let srl = Opcode::SRL.sized(size);
        let [odd, pair, nibble, ones] =
            [0x55, 0x33, 0x0f, 0x01].map(|byte| self.pattern(size, u64::MAX / 0xff * byte));

        let upper = self.keep_by(srl, a, 1);
        let upper = self.keep_of(Opcode::AND, upper, odd);
        let pairs = self.keep_of(Opcode::SUB, a, upper);

        let upper = self.keep_by(srl, pairs, 2);
        let [lower, upper] = [pairs, upper].map(|half| self.keep_of(Opcode::AND, half, pair));
        let nibbles = self.keep_of(Opcode::ADD, lower, upper);

        let upper = self.keep_by(Opcode::SRL, nibbles, 4);
        let bytes = self.keep_of(Opcode::ADD, nibbles, upper);
        let bytes = self.keep_of(Opcode::AND, bytes, nibble);
        Compute::unary(srl.by((size.bits() - 8).into()), self.keep_of(Opcode::MUL, bytes, ones))
    }

    /// Without Zbb, exchanges neighbouring bytes, then pairs of them, and last the halves.
    pub(super) fn byte_swap(&mut self, a: Value) -> Compute {
        let (size, mut a) = (self.size(a), self.low_half(a));
        if self.has_zbb() {
            let reversed = Compute::unary(Opcode::REV8, a);
            return match size {
                Size::S32 => Compute::unary(Opcode::SRA.by(32), self.keep(reversed)),
                Size::S64 => reversed,
            };
        }
        let half = i64::from(size.bits() / 2);
        for width in [8, 16].into_iter().filter(|&width| width < half) {
            let mask = self.pattern(size, u64::MAX / ((1 << width) + 1));
            let upper = self.keep_by(Opcode::SRL, a, width);
            let [lower, upper] = [a, upper].map(|part| self.keep_of(Opcode::AND, part, mask));
            let lower = self.keep_by(Opcode::SLL, lower, width);
            a = self.keep_of(Opcode::OR, lower, upper);
        }
        let [one, other] =
            [Opcode::SLL, Opcode::SRL].map(|op| self.keep_by(op.sized(size), a, half));
        Compute::binary(Opcode::OR, one, other)
    }

    /// A repeating mask, cut to `size`.
    fn pattern(&mut self, size: Size, bits: u64) -> Var {
        self.constant(Type::I64, bits & u64::MAX >> (64 - size.bits()))
    }

    pub(super) fn has_zbb(&self) -> bool {
        self.features().has(Feature::Zbb)
    }
}
