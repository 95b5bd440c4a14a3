//! Each vector operation as scalar ones: on whole words where no lane disturbs the next, and
//! otherwise a lane at a time.

use super::{Expander, Halves, Standin};
use crate::{Binary, Condition, Conversion, Lanes, Op, Type, Value, VectorOp};

/// A word with the top bit of each lane set.
fn signs(lanes: Lanes) -> u64 {
    lanes.splat(1 << (lanes.bits() - 1)) as u64
}

impl Expander<'_> {
    /// The last of the `operands` is repeated if there are fewer than three.
    pub(super) fn vector(&mut self, op: VectorOp, lanes: Lanes, operands: [Value; 3]) -> Standin {
        use VectorOp::*;
        let [first, second, third] = operands;
        if op == Splat {
            return Standin::Vector([self.repeated(first, lanes); 2]);
        }
        let a = self.halves(first);
        let literal = self.known(second).map(|lane| lane as u32);
        let lane = || literal.expect("a lane is a literal");
        Standin::Vector(match op {
            Extract => return Standin::Scalar(self.extract(a, lanes, lane())),
            Bitmask => return Standin::Scalar(self.bitmask(a, lanes.as_int())),
            Any | All => return Standin::Scalar(self.test(op, a, lanes)),
            Insert => self.insert(a, lanes, lane(), third),
            Shuffle => self.shuffle([a, self.halves(second)], self.halves(third)),
            Shl | Shr | Sar => self.shift(op, a, lanes, second),
            Select => {
                let (then, otherwise) = (self.halves(second), self.halves(third));
                [0, 1].map(|half| {
                    let differing = self.binary(Binary::Xor, then[half], otherwise[half]);
                    let chosen = self.binary(Binary::And, differing, a[half]);
                    self.binary(Binary::Xor, chosen, otherwise[half])
                })
            }
            _ => {
                let b = self.halves(second);
                match [0, 1].map(|half| self.on_words(op, lanes, a[half], b[half])) {
                    [Some(lower), Some(upper)] => [lower, upper],
                    _ => self.build(lanes, |this, at| this.on_lane(op, lanes, [a, b], at)),
                }
            }
        })
    }

    fn extract(&mut self, a: Halves, lanes: Lanes, at: u32) -> Value {
        let lane = self.lane(a, lanes, at, false);
        match lanes.scalar() {
            Type::I32 => self.convert(Conversion::Narrow, Type::I32, lane),
            _ => lane,
        }
    }

    fn insert(&mut self, mut a: Halves, lanes: Lanes, at: u32, value: Value) -> Halves {
        let (start, new) = (at * lanes.bits(), self.placed(value, lanes, at));
        let word = &mut a[start as usize / 64];
        *word = match !(lanes.ones() << (start % 64)) {
            0 => new,
            others => {
                let kept = self.with(Binary::And, *word, others);
                self.binary(Binary::Or, kept, new)
            }
        };
        a
    }

    /// Moves the widest lanes that the pattern keeps whole.
    fn shuffle(&mut self, sources: [Halves; 2], pattern: Halves) -> Halves {
        let pattern = pattern.map(|half| self.known(half).expect("it is constant").to_le_bytes());
        let pattern = pattern.as_flattened();
        let is_lane = |bytes: &[u8]| {
            usize::from(bytes[0]) % bytes.len() == 0 && bytes.windows(2).all(|w| w[1] == w[0] + 1)
        };
        let keeps = |lanes: &Lanes| pattern.chunks(lanes.bits() as usize / 8).all(is_lane);
        let lanes = [Lanes::I64x2, Lanes::I32x4, Lanes::I16x8].into_iter().find(keeps);
        let lanes = lanes.unwrap_or(Lanes::I8x16);
        let bytes = lanes.bits() / 8;
        self.build(lanes, |this, at| {
            let from = u32::from(pattern[(at * bytes) as usize]);
            this.lane(sources[from as usize / 16], lanes, from % 16 / bytes, false)
        })
    }

    fn shift(&mut self, op: VectorOp, a: Halves, lanes: Lanes, count: Value) -> Halves {
        let op = op.binary().expect("it is named so");
        if lanes == Lanes::I64x2 {
            return a.map(|word| self.binary(op, word, count));
        }
        let count = self.bits_of(count);
        let count = self.with(Binary::And, count, u64::from(lanes.bits() - 1));
        if op == Binary::Sar {
            return self.build(lanes, |this, at| {
                let lane = this.lane(a, lanes, at, true);
                this.binary(op, lane, count)
            });
        }
        let ones = self.word(lanes.ones());
        let kept = self.binary(op, ones, count);
        let kept = self.repeated(kept, lanes);
        a.map(|word| {
            let shifted = self.binary(op, word, count);
            self.binary(Binary::And, shifted, kept)
        })
    }

    /// A product gathers the top bits of a word's lanes at its own top.
    fn bitmask(&mut self, a: Halves, lanes: Lanes) -> Value {
        let per_word = lanes.count() / 2;
        let gather = (0..per_word).map(|at| 1 << (at * (lanes.bits() - 1))).sum();
        let [lower, upper] = a.map(|word| {
            let tops = self.with(Binary::And, word, signs(lanes));
            let gathered = self.with(Binary::Mul, tops, gather);
            self.with(Binary::Shr, gathered, u64::from(64 - per_word))
        });
        let upper = self.with(Binary::Shl, upper, per_word.into());
        let mask = self.binary(Binary::Or, lower, upper);
        self.convert(Conversion::Narrow, Type::I32, mask)
    }

    fn test(&mut self, op: VectorOp, a: Halves, lanes: Lanes) -> Value {
        // Taking one from each lane turns a top bit on only if some lane is zero.
        let mut zeros = |word| {
            let less = self.with(Binary::Sub, word, lanes.splat(1) as u64);
            let clear = self.with(Binary::Xor, word, u64::MAX);
            let turned_on = self.binary(Binary::And, less, clear);
            self.with(Binary::And, turned_on, signs(lanes))
        };
        let (condition, [lower, upper]) = if op == VectorOp::Any {
            (Condition::Ne, a)
        } else {
            (Condition::Eq, a.map(&mut zeros))
        };
        let (either, zero) = (self.binary(Binary::Or, lower, upper), self.word(0));
        self.compare(condition, either, zero)
    }

    /// One half of the result, if `op` can work on all its lanes at once.
    fn on_words(&mut self, op: VectorOp, lanes: Lanes, a: Value, b: Value) -> Option<Value> {
        use VectorOp::*;
        Some(match op {
            And | Or | Xor => self.binary(op.binary()?, a, b),
            Not => self.with(Binary::Xor, a, u64::MAX),
            Neg if lanes.is_float() => self.with(Binary::Xor, a, signs(lanes)),
            Abs if lanes.is_float() => self.with(Binary::And, a, !signs(lanes)),
            Neg => {
                let zero = self.word(0);
                self.on_words(Sub, lanes, zero, a)?
            }
            Add | Sub if lanes == Lanes::I64x2 => self.binary(op.binary()?, a, b),
            // The top bits are set aside, so that no carry or borrow leaves its lane.
            Add | Sub if !lanes.is_float() => {
                let (top, lent) = (signs(lanes), if op == Sub { signs(lanes) } else { 0 });
                let [x, y] = [a, b].map(|word| self.with(Binary::And, word, !top));
                let x = self.with(Binary::Or, x, lent);
                let rest = self.binary(op.binary()?, x, y);
                let tops = self.binary(Binary::Xor, a, b);
                let tops = self.with(Binary::And, tops, top);
                let tops = self.with(Binary::Xor, tops, lent);
                self.binary(Binary::Xor, rest, tops)
            }
            _ => return None,
        })
    }

    /// One lane of the result.
    fn on_lane(&mut self, op: VectorOp, lanes: Lanes, sources: [Halves; 2], at: u32) -> Value {
        use VectorOp::*;
        let (from, ty) = (op.source(lanes), lanes.scalar());
        let is_narrowing = matches!(op, NarrowSaturating | UnsignedNarrowSaturating);
        let signed = is_narrowing
            || matches!(op, Abs | Min | Max | AddSaturating | SubSaturating | Lt | Le | Gt | Ge)
            || matches!(op, FromSigned | SignExtendLow | SignExtendHigh);
        let (source, at) = match op {
            SignExtendHigh | ZeroExtendHigh => (0, at + lanes.count()),
            Demote if at >= from.count() => return self.word(0),
            _ => (at / from.count(), at % from.count()),
        };
        let x = self.lane(sources[source as usize], from, at, signed);
        let is_binary = op.operands().len() == 2 && !is_narrowing;
        let y = if is_binary { self.lane(sources[1], from, at, signed) } else { x };
        let greatest = lanes.ones() >> 1;
        match op {
            Min if !lanes.is_float() => self.pick(Condition::Lt, x, y),
            Max if !lanes.is_float() => self.pick(Condition::Gt, x, y),
            UnsignedMin => self.pick(Condition::UnsignedLt, x, y),
            UnsignedMax => self.pick(Condition::UnsignedGt, x, y),
            Add | Sub | Mul | Min | Max | FloatDiv => {
                self.binary(op.binary().expect("it is named so"), x, y)
            }
            Abs => {
                let sign = self.with(Binary::Sar, x, 63);
                let flipped = self.binary(Binary::Xor, x, sign);
                self.binary(Binary::Sub, flipped, sign)
            }
            Sqrt | Floor | Ceil | Trunc | Nearest => {
                self.emit(Op::Unary(op.unary().expect("it is named so"), x), ty)
            }
            AddSaturating | SubSaturating => {
                let exact =
                    self.binary(if op == AddSaturating { Binary::Add } else { Binary::Sub }, x, y);
                self.clamp(exact, !greatest, greatest)
            }
            UnsignedAddSaturating => {
                let (exact, limit) = (self.binary(Binary::Add, x, y), self.word(lanes.ones()));
                self.pick(Condition::Lt, exact, limit)
            }
            UnsignedSubSaturating => {
                let (exact, zero) = (self.binary(Binary::Sub, x, y), self.word(0));
                self.pick(Condition::Gt, exact, zero)
            }
            NarrowSaturating => self.clamp(x, !greatest, greatest),
            UnsignedNarrowSaturating => self.clamp(x, 0, lanes.ones()),
            Eq | Ne | Lt | Le | Gt | Ge | UnsignedLt | UnsignedLe | UnsignedGt | UnsignedGe => {
                let holds = self.compare(op.condition().expect("it is named so"), x, y);
                let (zero, holds) = (self.word(0), self.bits_of(holds));
                self.binary(Binary::Sub, zero, holds)
            }
            FromSigned => self.convert(Conversion::FromSigned, ty, x),
            FromUnsigned => self.convert(Conversion::FromUnsigned, ty, x),
            ToSigned => self.convert(Conversion::ToSigned, ty, x),
            ToUnsigned => self.convert(Conversion::ToUnsigned, ty, x),
            Promote => self.convert(Conversion::Promote, ty, x),
            Demote => self.convert(Conversion::Demote, ty, x),
            SignExtendLow | SignExtendHigh | ZeroExtendLow | ZeroExtendHigh => x,
            Splat | Extract | Insert | Shuffle | Neg | And | Or | Xor | Not | Select | Shl
            | Shr | Sar | Bitmask | Any | All => unreachable!("`{op}` is not done by lanes"),
        }
    }

    fn clamp(&mut self, value: Value, least: u64, greatest: u64) -> Value {
        let [least, greatest] = [least, greatest].map(|bound| self.word(bound));
        let raised = self.pick(Condition::Gt, value, least);
        self.pick(Condition::Lt, raised, greatest)
    }
}
