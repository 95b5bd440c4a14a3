//! What targets share in lowering vectors.

use rootwise_ir::{self as ir, Lanes, Type};

use super::Lowering;
use crate::Target;
use crate::machine::{Inst, Var};

/// A `shuffle`, less any source that it does not read.
#[derive(Clone, Copy, Debug)]
pub struct Shuffle {
    /// The source of byte 0.
    pub first: Var,
    /// The other source, or the same again.
    pub second: Var,
    is_single: bool,
    /// Below 16 for the bytes of `first`.
    pattern: [u8; 16],
}

impl Shuffle {
    /// Whether it has only one source.
    pub fn is_single(&self) -> bool {
        self.is_single
    }

    /// The lane that has the first byte of the result's lane `at`, counting on through `second`.
    pub fn source(&self, lanes: Lanes, at: u32) -> u32 {
        let bytes = lanes.bits() / 8;
        u32::from(self.pattern[(at * bytes) as usize]) / bytes
    }

    /// Whether each lane `at` of the result is the whole lane `source(at)`.
    pub fn is(&self, lanes: Lanes, source: impl Fn(u32) -> u32) -> bool {
        let (bytes, limit) = (lanes.bits() / 8, if self.is_single { 16 } else { 32 });
        let wanted = |at: u32| (source(at / bytes) * bytes + at % bytes) % limit;
        (0..).zip(self.pattern).all(|(at, byte)| wanted(at) == byte.into())
    }

    /// The byte at which it starts, if it is 16 bytes in a row.
    pub fn window(&self) -> Option<u8> {
        self.is(Lanes::I8x16, |at| at + u32::from(self.pattern[0])).then_some(self.pattern[0])
    }

    /// Whether it takes lanes of both sources in turn, from their lower or their upper halves.
    pub fn interleaves(&self, lanes: Lanes, upper: bool) -> bool {
        let start = if upper { lanes.count() / 2 } else { 0 };
        self.is(lanes, |at| start + at / 2 + at % 2 * lanes.count())
    }

    /// For each source, the bytes to look up in it. Those of the other have their top bit set.
    pub fn tables(&self) -> [u128; 2] {
        let table =
            |source| self.pattern.map(|byte| if byte / 16 == source { byte % 16 } else { 0x80 });
        [0, 1].map(|source| u128::from_le_bytes(table(source)))
    }
}

impl<T: Target> Lowering<'_, T> {
    /// A virtual register that holds this vector wherever it is read.
    pub fn vector_constant(&mut self, bits: u128) -> Var {
        self.machine.vectors.push(bits);
        self.constant(Type::V128, self.machine.vectors.len() as u64 - 1)
    }

    /// The same, with `bits` in every lane.
    pub fn splat_constant(&mut self, lanes: Lanes, bits: u64) -> Var {
        self.vector_constant(lanes.splat(bits))
    }

    /// Defines `dst` as `src`. That costs nothing unless `src` is read again.
    pub fn copy(&mut self, dst: Var, src: Var) {
        self.machine.insts.push(Inst::Copy { dst, src });
    }

    /// The lane that an `extract` or an `insert` names.
    pub fn lane(&self, lane: ir::Value) -> u8 {
        self.literal(lane).expect("a lane is a literal") as u8
    }

    /// The operands of a `shuffle`.
    pub fn shuffle(&mut self, mut sources: [ir::Value; 2], pattern: ir::Value) -> Shuffle {
        let pattern = self.function.vector_literal(pattern).expect("a pattern is a constant");
        let mut pattern = pattern.to_le_bytes();
        if pattern[0] >= 16 {
            sources.reverse();
            pattern = pattern.map(|byte| byte ^ 16);
        }
        let is_single = sources[0] == sources[1] || pattern.iter().all(|&byte| byte < 16);
        if is_single {
            (sources[1], pattern) = (sources[0], pattern.map(|byte| byte % 16));
        }
        let [first, second] = sources.map(|source| self.var(source));
        Shuffle { first, second, is_single, pattern }
    }
}
