//! What each register holds at the scan's position.

use super::Scan;
use crate::moves::Place;
use crate::{Program, Reg, RegSet, Value};

pub(super) struct Registers {
    /// Meaningful for the occupied registers.
    holders: [Value; 64],
    pub(super) occupied: RegSet,
    /// Those whose value must be stored before it is evicted.
    pub(super) dirty: RegSet,
    /// Those with a constant that is kept only until the register is wanted.
    pub(super) cached: RegSet,
    /// Those with a constant that was loaded ahead of the current loop.
    pub(super) hoisted: RegSet,
}

impl Default for Registers {
    fn default() -> Self {
        let none = RegSet::EMPTY;
        let holders = [Value::from_u32(0); 64];
        Self { holders, occupied: none, dirty: none, cached: none, hoisted: none }
    }
}

impl Registers {
    #[inline]
    pub(super) fn holder(&self, reg: Reg) -> Value {
        self.holders[reg.index()]
    }

    /// The registers that can be had only by an eviction.
    #[inline]
    pub(super) fn taken(&self) -> RegSet {
        self.occupied - self.cached
    }
}

impl<P: Program> Scan<'_, P> {
    /// Records that `value`, which had no register, is in the unoccupied `reg`.
    #[inline(always)]
    pub(super) fn seat(&mut self, value: Value, reg: Reg, is_dirty: bool) {
        let (plan, regs) = (&mut self.plan.values[value], &mut self.regs);
        debug_assert!(plan.reg.is_none() && !regs.occupied.contains(reg));
        plan.reg = Some(reg);
        regs.holders[reg.index()] = value;
        regs.occupied = regs.occupied.with(reg);
        if is_dirty {
            regs.dirty = regs.dirty.with(reg);
        } else if plan.info.is_constant {
            let is_hoisted = self.block.as_u32() < plan.hoisted_until;
            *(if is_hoisted { &mut regs.hoisted } else { &mut regs.cached }) |= reg.into();
        }
    }

    /// Forgets whatever these registers hold.
    #[inline(always)]
    pub(super) fn vacate(&mut self, set: RegSet) {
        let regs = &mut self.regs;
        let set = set & regs.occupied;
        if set.is_empty() {
            return;
        }
        for reg in set.iter() {
            self.plan.values[regs.holder(reg)].reg = None;
        }
        regs.occupied -= set;
        regs.dirty -= set;
        regs.cached -= set;
        regs.hoisted -= set;
    }

    /// The best place to read `value` from.
    #[inline]
    pub(super) fn source(&self, value: Value) -> Place {
        let plan = &self.plan.values[value];
        match plan.reg {
            Some(reg) => Place::Reg(reg),
            None if plan.info.is_constant => Place::Constant,
            None => Place::Home,
        }
    }

    /// The allocatable registers that can hold `value`.
    #[inline]
    pub(super) fn bank(&self, value: Value) -> RegSet {
        self.allocatable & self.plan.values[value].info.bank(self.narrow)
    }

    /// The registers that can be had without an eviction.
    #[inline]
    pub(super) fn vacant(&self) -> RegSet {
        self.usable - self.regs.taken()
    }
}
