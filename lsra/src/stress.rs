//! Bad choices, made on purpose and repeatable from a seed, so that rare paths become common.

use fastrand::Rng;

use crate::{Reg, RegClass, RegSet};

pub(crate) struct Stress {
    rng: Rng,
    /// One instruction or block in this many evicts values for no reason.
    spill_period: u32,
    /// Whether the heuristics are reversed, rather than left to chance.
    pub(crate) is_contrary: bool,
}

impl Stress {
    pub(crate) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self { spill_period: 1 << rng.u32(0..7), is_contrary: rng.bool(), rng }
    }

    pub(crate) fn number(&mut self) -> u64 {
        self.rng.u64(..)
    }

    pub(crate) fn any_of(&mut self, regs: RegSet) -> Option<Reg> {
        regs.iter().nth(self.rng.u32(0..regs.len().max(1) as u32) as usize)
    }

    /// Up to six registers of each class.
    pub(crate) fn few_of(&mut self, regs: RegSet) -> RegSet {
        let mut few = RegSet::EMPTY;
        for class in [RegClass::Int, RegClass::Float] {
            for _ in 0..self.rng.u32(1..=6) {
                few |= self.any_of((regs & RegSet::class(class)) - few).into_iter().collect();
            }
        }
        few
    }

    /// The registers to evict now: often none.
    pub(crate) fn victims(&mut self, occupied: RegSet) -> RegSet {
        match self.rng.u32(0..self.spill_period) {
            0 => occupied & RegSet::from_bits(self.number()),
            _ => RegSet::EMPTY,
        }
    }
}
