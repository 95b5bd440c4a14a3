//! The vocabulary that expansions are written in: scalar instructions, and lanes within words.

use cranelift_entity::EntityRef;

use super::{Expander, Halves};
use crate::interpret::arithmetic;
use crate::{Binary, Condition, Constant, Conversion, Definition, Lanes, Op, Type, Value};

impl Expander<'_> {
    pub(super) fn emit(&mut self, op: Op, ty: Type) -> Value {
        let result = Value::new(self.function.value_bound());
        self.buffers.schedule.push(self.function.add_inst(op, &[ty], self.position));
        result
    }

    fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.function.add_value(ty, Definition::Constant(Constant::Bits(bits)))
    }

    pub(super) fn word(&mut self, bits: u64) -> Value {
        self.constant(Type::I64, bits)
    }

    pub(super) fn known(&self, value: Value) -> Option<u64> {
        let Constant::Bits(bits) = self.function.constant(value)? else { return None };
        Some(bits)
    }

    /// Expansions are written for any lane and any count, so this drops the steps that do nothing.
    pub(super) fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let ty = self.function.ty(a);
        match (op, self.known(a), self.known(b)) {
            (_, Some(a), Some(b)) => self.constant(ty, arithmetic::binary(op, ty, a, b)),
            (Binary::Shl | Binary::Shr | Binary::Sar | Binary::Or | Binary::Xor, _, Some(0))
            | (Binary::And, _, Some(u64::MAX)) => a,
            (Binary::Mul, _, Some(1)) if ty.is_int() => a,
            (Binary::Or, Some(0), _) => b,
            _ => self.emit(Op::Binary(op, a, b), ty),
        }
    }

    pub(super) fn with(&mut self, op: Binary, a: Value, bits: u64) -> Value {
        let b = self.word(bits);
        self.binary(op, a, b)
    }

    pub(super) fn compare(&mut self, condition: Condition, a: Value, b: Value) -> Value {
        self.emit(Op::Compare(condition, a, b), Type::I32)
    }

    pub(super) fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.emit(Op::Select(condition, a, b), Type::I64)
    }

    /// `a` if it stands so to `b`, else `b`.
    pub(super) fn pick(&mut self, condition: Condition, a: Value, b: Value) -> Value {
        let holds = self.compare(condition, a, b);
        self.select(holds, a, b)
    }

    /// A float that passes from one operation to the next is never moved to a word and back.
    pub(super) fn convert(&mut self, op: Conversion, to: Type, a: Value) -> Value {
        if let Some(bits) = self.known(a) {
            return self.constant(to, arithmetic::convert(op, self.function.ty(a), to, bits));
        }
        if let Definition::Result(inst) = self.function.definition(a)
            && let Op::Convert(Conversion::Bitcast, _, original) = *self.function.op(inst)
            && op == Conversion::Bitcast
        {
            return original;
        }
        self.emit(Op::Convert(op, to, a), to)
    }

    /// The bits of any number, zero-extended to a word.
    pub(super) fn bits_of(&mut self, value: Value) -> Value {
        match self.function.ty(value) {
            Type::I32 => self.convert(Conversion::ZeroExtend, Type::I64, value),
            Type::F32 => {
                let bits = self.convert(Conversion::Bitcast, Type::I32, value);
                self.bits_of(bits)
            }
            Type::F64 => self.convert(Conversion::Bitcast, Type::I64, value),
            _ => value,
        }
    }

    /// One lane: a float, or an integer extended to a word.
    pub(super) fn lane(&mut self, vector: Halves, lanes: Lanes, at: u32, signed: bool) -> Value {
        let (bits, start) = (u64::from(lanes.bits()), u64::from(at * lanes.bits()));
        let (word, below) = (vector[start as usize / 64], start % 64);
        if signed && !lanes.is_float() {
            let at_top = self.with(Binary::Shl, word, 64 - bits - below);
            return self.with(Binary::Sar, at_top, 64 - bits);
        }
        let low = self.with(Binary::Shr, word, below);
        match lanes {
            Lanes::F32x4 => {
                let int = self.convert(Conversion::Narrow, Type::I32, low);
                self.convert(Conversion::Bitcast, Type::F32, int)
            }
            Lanes::F64x2 => self.convert(Conversion::Bitcast, Type::F64, low),
            _ if below + bits == 64 => low,
            _ => self.with(Binary::And, low, lanes.ones()),
        }
    }

    /// The low bits of `value` where lane `at` has them in its word, with zeros around.
    pub(super) fn placed(&mut self, value: Value, lanes: Lanes, at: u32) -> Value {
        let below = at * lanes.bits() % 64;
        let is_clean = self.function.ty(value).bits() == lanes.bits() || below + lanes.bits() == 64;
        let bits = self.bits_of(value);
        let bits = if is_clean { bits } else { self.with(Binary::And, bits, lanes.ones()) };
        self.with(Binary::Shl, bits, below.into())
    }

    /// The vector in which each lane has the low bits of `lane(index)`.
    pub(super) fn build(
        &mut self,
        lanes: Lanes,
        mut lane: impl FnMut(&mut Self, u32) -> Value,
    ) -> Halves {
        let per_word = lanes.count() / 2;
        [0, per_word].map(|first| {
            (first..first + per_word).fold(self.word(0), |word, at| {
                let value = lane(self, at);
                let placed = self.placed(value, lanes, at);
                self.binary(Binary::Or, word, placed)
            })
        })
    }

    /// A word with the low bits of `value` in each of its lanes.
    pub(super) fn repeated(&mut self, value: Value, lanes: Lanes) -> Value {
        let first = self.placed(value, lanes, 0);
        self.with(Binary::Mul, first, lanes.splat(1) as u64)
    }
}
