//! The arithmetic for which SSE lacks some width, sign or rule.

use rootwise_codegen::ir::{Condition, Lanes, Type, Value, VectorOp};
use rootwise_codegen::machine::Var;

use super::{SUB, Selector, by_lanes, by_precision};
use crate::inst::Packed::{self, *};
use crate::inst::{Alu, Inst, Rmi, Size, Then};

pub(super) const EQUAL: &[Packed] = &[Pcmpeqb, Pcmpeqw, Pcmpeqd, Pcmpeqq];

/// How far to shift: less than the width of a lane.
#[derive(Clone, Copy)]
enum Count {
    Known(u8),
    In(Var),
}

impl Selector<'_, '_> {
    pub(super) fn multiply_lanes(&mut self, lanes: Lanes, a: Var, b: Var) -> Var {
        match lanes {
            // The even bytes and the odd bytes, each as pairs.
            Lanes::I8x16 => {
                let odd_a = self.shift_by(PsrlwBy, a, 8);
                let odd_b = self.with_splat(Pand, b, Lanes::I16x8, 0xff00);
                let odd = self.two(Pmullw, odd_a, odd_b);
                let even = self.two(Pmullw, a, b);
                let even = self.with_splat(Pand, even, Lanes::I16x8, 0xff);
                self.two(Por, even, odd)
            }
            Lanes::I16x8 => self.two(Pmullw, a, b),
            Lanes::I32x4 => self.two(Pmulld, a, b),
            // Three products of halves.
            Lanes::I64x2 => {
                let [first, second] = [(a, b), (b, a)].map(|(high, low)| {
                    let high = self.shift_by(PsrlqBy, high, 32);
                    self.two(Pmuludq, high, low)
                });
                let crossed = self.two(Paddq, first, second);
                let crossed = self.shift_by(PsllqBy, crossed, 32);
                let low = self.two(Pmuludq, a, b);
                self.two(Paddq, low, crossed)
            }
            Lanes::F32x4 => self.two(Mulps, a, b),
            Lanes::F64x2 => self.two(Mulpd, a, b),
        }
    }

    /// `min`, `max`, `umin` or `umax`.
    pub(super) fn extreme(&mut self, op: VectorOp, lanes: Lanes, a: Var, b: Var) -> Var {
        let (ops, condition) = match op {
            VectorOp::Min => ([Pminsb, Pminsw, Pminsd], Condition::Lt),
            VectorOp::Max => ([Pmaxsb, Pmaxsw, Pmaxsd], Condition::Gt),
            VectorOp::UnsignedMin => ([Pminub, Pminuw, Pminud], Condition::UnsignedLt),
            _ => ([Pmaxub, Pmaxuw, Pmaxud], Condition::UnsignedGt),
        };
        match lanes {
            Lanes::I8x16 | Lanes::I16x8 | Lanes::I32x4 => self.two(by_lanes(&ops, lanes), a, b),
            Lanes::I64x2 => {
                let takes_a = self.compare_lanes(condition, lanes, a, b);
                self.blend(takes_a, a, b)
            }
            // As for scalars: taken both ways, any NaN survives, and so does the sign of -0.
            Lanes::F32x4 | Lanes::F64x2 if op == VectorOp::Min => {
                let min = by_precision([Minps, Minpd], lanes);
                let [first, second] = [(a, b), (b, a)].map(|(x, y)| self.two(min, x, y));
                self.two(Por, first, second)
            }
            Lanes::F32x4 | Lanes::F64x2 => {
                let [a, b] = [a, b].map(|x| self.vector_unary(VectorOp::Neg, lanes, x));
                let least = self.extreme(VectorOp::Min, lanes, a, b);
                self.vector_unary(VectorOp::Neg, lanes, least)
            }
        }
    }

    pub(super) fn compare_lanes(&mut self, is: Condition, lanes: Lanes, a: Var, b: Var) -> Var {
        use Condition::*;
        if lanes.is_float() {
            let predicate = match is {
                Eq => 0,
                Lt => 1,
                Le => 2,
                Ne => 4,
                _ => return self.compare_lanes(is.swapped(), lanes, b, a),
            };
            return self.two_with(by_precision([Cmpps, Cmppd], lanes), a, b, predicate);
        }
        let unless = |this: &mut Self, opposite| {
            let fails = this.compare_lanes(opposite, lanes, a, b);
            this.not(fails)
        };
        match (is, lanes) {
            (Eq, _) => self.two(by_lanes(EQUAL, lanes), a, b),
            (Ne, _) => unless(self, Eq),
            (Le, Lanes::I64x2) => unless(self, Gt),
            (UnsignedLe, Lanes::I64x2) => unless(self, UnsignedGt),
            (Le | UnsignedLe, _) => {
                let min = if is == Le { VectorOp::Min } else { VectorOp::UnsignedMin };
                let least = self.extreme(min, lanes, b, a);
                self.compare_lanes(Eq, lanes, least, a)
            }
            // `pcmpgtq` came later. This is the sign of `b - a`, corrected where that overflows.
            (Gt, Lanes::I64x2) => {
                let (difference, differ) = (self.two(Psubq, b, a), self.two(Pxor, a, b));
                let changed = self.two(Pxor, b, difference);
                let overflow = self.two(Pand, differ, changed);
                let sign = self.two(Pxor, difference, overflow);
                self.signs_of_words(sign)
            }
            (Gt, _) => self.two(by_lanes(&[Pcmpgtb, Pcmpgtw, Pcmpgtd], lanes), a, b),
            (UnsignedGt, _) => {
                let sign = self.splat_constant(lanes, 1 << (lanes.bits() - 1));
                let [a, b] = [a, b].map(|x| self.two(Pxor, x, sign));
                self.compare_lanes(Gt, lanes, a, b)
            }
            (Lt | Ge | UnsignedLt | UnsignedGe, _) => self.compare_lanes(is.swapped(), lanes, b, a),
        }
    }

    /// Each 64-bit lane filled with its top bit.
    pub(super) fn signs_of_words(&mut self, a: Var) -> Var {
        let uppers = self.read_with(Pshufd, a, 0b11_11_01_01);
        self.shift_by(PsradBy, uppers, 31)
    }

    /// `(a ^ bits) - bits`
    pub(super) fn flip_and_subtract(&mut self, lanes: Lanes, a: Var, bits: Var) -> Var {
        let flipped = self.two(Pxor, a, bits);
        self.two(by_lanes(SUB, lanes), flipped, bits)
    }

    pub(super) fn shift_lanes(&mut self, op: VectorOp, lanes: Lanes, a: Value, by: Value) -> Var {
        let (a, mask) = (self.var(a), lanes.bits() as u8 - 1);
        let count = match self.literal(by).map(|count| count as u8 & mask) {
            Some(0) => return a,
            Some(count) => Count::Known(count),
            None => {
                let (size, lhs, rhs) = (Size::S32, self.var(by), Rmi::Imm(mask.into()));
                let and =
                    |dst| Inst::Alu { op: Alu::And, size, dst, lhs, rhs, then: Then::Nothing };
                let src = self.step(Type::I32, and);
                Count::In(self.step(Type::F64, |dst| Inst::Transfer { size, dst, src }))
            }
        };
        self.shifted(op, lanes, a, count)
    }

    fn shifted(&mut self, op: VectorOp, lanes: Lanes, a: Var, count: Count) -> Var {
        use VectorOp::{Sar, Shl, Shr};
        let (by_register, by_immediate) = match (op, lanes) {
            // Shifts in zeros, and then extends the sign from where it has got to.
            (Sar, Lanes::I8x16 | Lanes::I64x2) => {
                let sign = self.shifted_splat(Shr, lanes, 1 << (lanes.bits() - 1), count);
                let shifted = self.shifted(Shr, lanes, a, count);
                return self.flip_and_subtract(lanes, shifted, sign);
            }
            // Shifts pairs, and clears the bits that crossed.
            (_, Lanes::I8x16) => {
                let kept = self.shifted_splat(op, lanes, 0xff, count);
                let shifted = self.shifted(op, Lanes::I16x8, a, count);
                return self.two(Pand, shifted, kept);
            }
            (Shl, Lanes::I16x8) => (Psllw, PsllwBy),
            (Shl, Lanes::I32x4) => (Pslld, PslldBy),
            (Shl, _) => (Psllq, PsllqBy),
            (Shr, Lanes::I16x8) => (Psrlw, PsrlwBy),
            (Shr, Lanes::I32x4) => (Psrld, PsrldBy),
            (Shr, _) => (Psrlq, PsrlqBy),
            (_, Lanes::I16x8) => (Psraw, PsrawBy),
            _ => (Psrad, PsradBy),
        };
        match count {
            Count::Known(count) => self.shift_by(by_immediate, a, count),
            Count::In(count) => self.two(by_register, a, count),
        }
    }

    /// Every lane with `bits`, after a shift that fills with zeros.
    fn shifted_splat(&mut self, op: VectorOp, lanes: Lanes, bits: u64, count: Count) -> Var {
        match count {
            Count::Known(n) if op == VectorOp::Shl => self.splat_constant(lanes, bits << n),
            Count::Known(n) => self.splat_constant(lanes, bits >> n),
            Count::In(_) => {
                let words = self.splat_constant(Lanes::I64x2, bits);
                let words = self.shifted(op, Lanes::I64x2, words, count);
                if lanes == Lanes::I64x2 { words } else { self.spread(lanes, words) }
            }
        }
    }
}
