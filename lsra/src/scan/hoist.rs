//! The state in which a loop starts: the one that it is likely to end with.
//!
//! Whatever the header's state lacks is made up on every iteration, and whatever it adds is paid for
//! once. So values leave the registers that the loop claims, and those that the loop reads are
//! loaded ahead of it. Values that it does not read give way as needed, here or in hindsight.

use super::{OpenLoop, Scan};
use crate::analysis::{Loop, Wish};
use crate::{Block, Inst, Program, RegSet, Value};

/// How many registers of a class are left for the loop's own values when loading ahead of it.
const HEADROOM: usize = 2;

impl<P: Program> Scan<'_, P> {
    /// Closes the loops that the current block is not in.
    #[inline]
    pub(super) fn leave_loops(&mut self) {
        let is_left =
            |open: &mut OpenLoop| !(open.extent.header..=open.extent.last).contains(&self.block);
        while self.plan.loops.pop_if(is_left).is_some() {}
    }

    /// If the current block heads a loop, opens it and seats the parameters. Those in `inherited`
    /// have their arguments' registers.
    pub(super) fn enter_loop(&mut self, inherited: RegSet) -> bool {
        let Some((extent, next_header)) = self.analysis.loops.headed_by(self.block) else {
            return false;
        };
        let end = self.analysis.cfg.blocks[extent.last].end;
        let (turn, first_seat, carried) = (self.turn, self.plan.seats.len(), RegSet::EMPTY);
        self.plan.loops.push(OpenLoop { extent, start: self.at, end, turn, first_seat, carried });

        // A parameter in memory costs a load and a store each time round, an invariant only a load.
        let mut invariants = self.regs.occupied - inherited;
        for &parameter in self.program.parameters(self.block) {
            if self.is_live(parameter) {
                let claimed = extent.claimed & self.affinity.wish(parameter).avoid;
                invariants -= self.settle(parameter, claimed, invariants);
                self.seat_parameter(parameter);
            }
        }
        for reg in (invariants & extent.claimed).iter() {
            if !self.is_idle(self.regs.holder(reg)) {
                self.settle(self.regs.holder(reg), extent.claimed, self.idle_registers());
            }
        }
        self.load_ahead(extent, next_header);
        for reg in (self.idle_registers() & extent.claimed).iter() {
            self.settle(self.regs.holder(reg), extent.claimed, RegSet::EMPTY);
        }

        // Next values of parameters, and reloads, should land where the header expects them.
        for reg in self.regs.occupied.iter() {
            self.affinity.set_hint(self.regs.holder(reg), reg);
        }
        true
    }

    /// Puts `value` in a register that is not `claimed`, if one is vacant or among `victims`.
    /// Returns the register that it moved to, if any.
    fn settle(&mut self, value: Value, claimed: RegSet, victims: RegSet) -> RegSet {
        let current = self.plan.values[value].reg;
        if current.is_some_and(|reg| !claimed.contains(reg)) {
            return RegSet::EMPTY;
        }
        let allowed = (self.bank(value) - claimed) & (self.vacant() | victims);
        let Some(reg) = self.pick_or_victim(self.affinity.wish(value), allowed, self.vacant())
        else {
            return RegSet::EMPTY;
        };
        let is_parameter = self.analysis.liveness.values[value].block() == Some(self.block);
        let is_dirty = is_parameter || current.is_some_and(|reg| self.regs.dirty.contains(reg));
        self.vacate(current.map_or(RegSet::EMPTY, RegSet::from));
        self.drop_on_entry(reg);
        self.seat(value, reg, is_dirty);
        self.moves.written = self.moves.written.with(reg);
        reg.into()
    }

    fn idle_registers(&self) -> RegSet {
        self.regs.taken().iter().filter(|&reg| self.is_idle(self.regs.holder(reg))).collect()
    }

    /// Seats what the loop reads, in order of first use. It looks no further than the next header,
    /// so that no instruction is looked at twice.
    fn load_ahead(&mut self, extent: Loop, next_header: Option<Block>) {
        let after = extent.last.as_u32() + 1;
        let stop = next_header.map_or(after, |next| next.as_u32().min(after));
        for block in (self.block.as_u32()..stop).map(Block::from_u32) {
            let info = self.analysis.cfg.blocks[block];
            if !info.is_cold() {
                info.insts().for_each(|inst| self.load_operands_ahead(extent, inst));
            }
        }
    }

    #[inline]
    fn load_operands_ahead(&mut self, extent: Loop, inst: Inst) {
        let liveness = &self.analysis.liveness;
        for &operand in self.program.operands(inst) {
            let Some(value) = operand.used() else { continue };
            let facts = liveness.values[value];
            if facts.block() >= Some(extent.header) || self.plan.values[value].reg.is_some() {
                continue;
            }
            if !facts.info.is_constant {
                self.load_invariant_ahead(extent, value);
            } else if operand.is_unconstrained() {
                self.load_constant_ahead(extent, value);
            }
        }
    }

    fn load_invariant_ahead(&mut self, extent: Loop, value: Value) {
        let liveness = &self.analysis.liveness;
        let idle = self.idle_registers();
        let available = (self.vacant() | idle) & self.bank(value);
        if available.len() > HEADROOM && liveness.is_live_in(self.block, value) {
            self.settle(value, extent.claimed, idle);
            self.plan.values[value].touched = self.turn - 1;
        }
    }

    /// A constant is worth neither an eviction nor another callee-saved register.
    fn load_constant_ahead(&mut self, extent: Loop, value: Value) {
        let vacant = self.vacant() & self.bank(value);
        let spare = vacant - extent.claimed - self.moves.unopened();
        if vacant.len() > HEADROOM
            && let Some(reg) = self.pick(Wish::default(), spare, RegSet::EMPTY)
        {
            let plan = &mut self.plan.values[value];
            plan.hoisted_until = plan.hoisted_until.max(extent.last.as_u32() + 1);
            plan.touched = self.turn - 1;
            self.seat(value, reg, false);
        }
    }
}
