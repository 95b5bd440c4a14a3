//! Evictions, and how they are moved out of loops in hindsight.
//!
//! Suppose that a loop runs out of registers and evicts a value it never uses. The header still has
//! that value in a register, so each iteration would store and reload it. Predicting the pressure
//! at the header would take another pass, and be a guess.
//!
//! Instead, the eviction is backdated. Nothing scanned since the header has touched the value, so
//! striking it from the recorded states of those blocks leaves their code valid. Edges are resolved
//! after the scan, and then put the store before the loop and the reload after it. The work is
//! repaid by the blocks through which the value held its register.

use super::{Birth, OpenLoop, Scan};
use crate::moves::Place;
use crate::{Program, Reg, Value};

impl<P: Program> Scan<'_, P> {
    /// Frees `reg` before the current instruction, saving its value if it has one.
    #[inline]
    pub(super) fn evict(&mut self, reg: Reg) {
        if self.regs.taken().contains(reg) {
            let value = self.regs.holder(reg);
            if self.send_home(value) && self.regs.dirty.contains(reg) {
                self.moves.emit(value, Place::Reg(reg), Place::Home);
            }
        }
        self.vacate(reg.into());
    }

    /// Notes that `value` loses its register while it is live. Returns whether that takes effect
    /// only now, so that the caller must store it if it is dirty.
    pub(super) fn send_home(&mut self, value: Value) -> bool {
        self.require_home(value);
        let idle_since = self.idle_loops(value).last().copied();
        self.plan.values[value].touched = self.turn;
        let Some(open) = idle_since else { return true };
        for seat in &mut self.plan.seats[open.first_seat..] {
            seat.is_revoked |= seat.value == value;
        }
        for &block in &self.analysis.cfg.scan_order[open.turn as usize..=self.turn as usize] {
            self.plan.blocks[block].agrees_with = None;
        }
        false
    }

    /// The enclosing loops, from the inside out, that are better entered without `value` in a
    /// register if it is evicted here: those that do not use it, or whose header evicts it first.
    #[inline]
    fn idle_loops(&self, value: Value) -> impl Iterator<Item = &OpenLoop> {
        let plan = self.plan.values[value];
        let is_hot = !self.analysis.cfg.blocks[self.block].is_cold();
        self.plan.loops.iter().rev().take_while(move |open| {
            is_hot && plan.touched < open.turn && (plan.next >= open.end || open.turn == self.turn)
        })
    }

    /// Whether the innermost loop has no use for `value`.
    #[inline]
    pub(super) fn is_idle(&self, value: Value) -> bool {
        self.idle_loops(value).next().is_some_and(|open| self.plan.values[value].next >= open.end)
    }

    #[inline]
    pub(super) fn require_home(&mut self, value: Value) {
        let plan = &mut self.plan.values[value];
        if !plan.is_spilled && !plan.info.is_constant && !matches!(plan.birth, Birth::Incoming(_)) {
            plan.is_spilled = true;
            self.plan.spilled.push(value);
        }
    }
}
