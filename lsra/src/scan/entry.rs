//! The state in which a block starts.
//!
//! Any state would be correct, since every edge is resolved afterwards, so nothing here emits a
//! move. The aim is that the block's most important edge needs none.

use super::{Birth, Scan};
use crate::analysis::NEVER;
use crate::{Block, Program, Reg, RegSet, Value};

impl<P: Program> Scan<'_, P> {
    /// Sets up the current block. The registers are as `previous` left them.
    pub(super) fn enter(&mut self, previous: Block) {
        let block = self.block;
        self.leave_loops();
        if self.program.is_landing(block) {
            // Not even a constant is still in its register.
            return self.vacate(self.regs.occupied);
        }
        let Some((from, index)) = self.best_edge() else { return };

        let parameters = self.program.parameters(block);
        let is_join = self.analysis.cfg.in_edges(block).len() > 1;
        if from != previous {
            self.restore(from);
        }
        let mut dead = self.dead_on_entry(from, is_join);
        if is_join {
            self.merge_dirt(from);
        }
        if !is_join && dead.is_empty() && parameters.is_empty() && self.may_share_exit(from) {
            self.plan.blocks[block].entry = self.plan.blocks[from].exit.clone();
            self.plan.blocks[block].agrees_with = Some(from);
            return;
        }
        let mut carried = RegSet::EMPTY;
        for (&parameter, &argument) in parameters.iter().zip(self.program.arguments(from, index)) {
            self.plan.values[parameter].touched = self.turn;
            let handed_over = self.plan.values[argument].reg.filter(|&reg| dead.contains(reg));
            if let Some(reg) = handed_over.filter(|_| self.is_live(parameter)) {
                self.vacate(reg.into());
                self.seat(parameter, reg, true);
                (dead, carried) = (dead.without(reg), carried.with(reg));
            }
        }
        self.vacate(dead);
        // Another edge from the same block could pass other arguments.
        let is_inherited = carried.len() == parameters.len()
            && (parameters.is_empty() || self.program.successors(from).len() == 1);

        let heads_loop = is_join && self.enter_loop(carried);
        if !heads_loop {
            parameters.iter().for_each(|&parameter| self.seat_parameter(parameter));
        }
        if let Some(stress) = &mut self.stress {
            stress.victims(self.regs.occupied).iter().for_each(|reg| self.drop_on_entry(reg));
        } else if !heads_loop && is_inherited {
            self.plan.blocks[block].agrees_with = Some(from);
        }

        let carried = self.define_parameters(parameters);
        if let Some(open) = self.plan.loops.last_mut().filter(|_| heads_loop) {
            open.carried = carried;
        }
        self.plan.blocks[block].entry = self.record_seats(self.regs.occupied - carried);
    }

    /// Whether the seats at the end of `from` can stand for the current block's too. An eviction in
    /// hindsight must strike both or neither.
    #[inline]
    fn may_share_exit(&self, from: Block) -> bool {
        let first = self.plan.blocks[from].exit.start as usize;
        self.stress.is_none() && self.plan.loops.last().is_none_or(|open| open.first_seat <= first)
    }

    /// The scanned edge to inherit from: the heaviest, and then one whose moves would need a block.
    #[inline]
    fn best_edge(&mut self) -> Option<(Block, usize)> {
        let cfg = &self.analysis.cfg;
        let mut edges = cfg.in_edges(self.block);
        if edges.len() == 1 {
            return edges.next();
        }
        let scanned = edges.filter(|&(from, _)| self.plan.blocks[from].is_scanned);
        scanned.max_by_key(|&(from, _)| match &mut self.stress {
            Some(stress) => (stress.number(), false),
            None => (cfg.edge_weight(from, self.block), self.program.successors(from).len() > 1),
        })
    }

    fn restore(&mut self, from: Block) {
        self.vacate(self.regs.occupied);
        for index in self.plan.blocks[from].exit.clone() {
            let seat = self.plan.seats[index as usize];
            if !seat.is_revoked {
                self.seat(seat.value, seat.reg, seat.is_dirty);
            }
        }
    }

    /// The registers whose values this block does not need. At a join that includes the cached
    /// constants, which every other edge would have to produce.
    #[inline]
    fn dead_on_entry(&mut self, from: Block, is_join: bool) -> RegSet {
        for reg in self.regs.hoisted.iter() {
            if self.plan.values[self.regs.holder(reg)].hoisted_until <= self.block.as_u32() {
                self.regs.hoisted = self.regs.hoisted.without(reg);
                self.regs.cached = self.regs.cached.with(reg);
            }
        }
        let liveness = &self.analysis.liveness;
        let mut suspects = self.regs.taken() - self.regs.hoisted;
        if self.program.successors(from).len() == 1 {
            // Whatever outlives `from` is then live here, or an argument.
            let arguments = self.program.arguments(from, 0).iter();
            suspects &= arguments.filter_map(|&argument| self.plan.values[argument].reg).collect();
        }
        let variables = suspects.iter();
        let dead = variables.filter(|&reg| !liveness.is_live_in(self.block, self.regs.holder(reg)));
        dead.collect::<RegSet>() | if is_join { self.regs.cached } else { RegSet::EMPTY }
    }

    /// A value is clean only if no other hot edge would have to store it to make it so.
    fn merge_dirt(&mut self, inherited: Block) {
        if (self.regs.taken() - self.regs.hoisted - self.regs.dirty).is_empty() {
            return;
        }
        let cfg = &self.analysis.cfg;
        for (from, _) in cfg.in_edges(self.block) {
            if from != inherited && !cfg.blocks[from].is_cold() {
                let dirty = self.plan.exit(from).filter(|seat| seat.is_dirty);
                self.regs.dirty |=
                    dirty.filter_map(|seat| self.plan.values[seat.value].reg).collect();
            }
        }
    }

    #[inline]
    pub(super) fn is_live(&self, parameter: Value) -> bool {
        self.plan.values[parameter].next != NEVER
    }

    /// Seats a parameter that did not inherit a register, if one is vacant.
    pub(super) fn seat_parameter(&mut self, parameter: Value) {
        if self.plan.values[parameter].reg.is_none() && self.is_live(parameter) {
            let vacant = self.vacant() & self.bank(parameter);
            if let Some(reg) = self.pick(self.affinity.wish(parameter), vacant, RegSet::EMPTY) {
                self.vacate(reg.into());
                self.seat(parameter, reg, true);
            }
        }
    }

    /// Starts the block without the value in `reg`. The edges will store it.
    pub(super) fn drop_on_entry(&mut self, reg: Reg) {
        if self.regs.taken().contains(reg) {
            self.send_home(self.regs.holder(reg));
        }
        self.vacate(reg.into());
    }

    /// Records where the parameters ended up, and returns their registers.
    #[inline]
    fn define_parameters(&mut self, parameters: &[Value]) -> RegSet {
        let mut regs = RegSet::EMPTY;
        for &parameter in parameters {
            if let Some(reg) = self.plan.values[parameter].reg {
                self.plan.values[parameter].birth = Birth::Reg { reg, before: self.at };
                self.affinity.set_hint(parameter, reg);
                regs = regs.with(reg);
            } else if self.is_live(parameter) {
                self.plan.values[parameter].birth = Birth::Slot;
                self.require_home(parameter);
            }
        }
        self.moves.written |= regs;
        regs
    }
}
