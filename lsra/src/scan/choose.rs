//! The two heuristics: which vacant register to take, and which value to evict.

use super::Scan;
use crate::analysis::Wish;
use crate::{Program, Reg, RegSet, Value};

/// How many enclosing loops an eviction looks at.
const LOOPS_WEIGHED: usize = 3;
/// What leaving a loop adds to a distance: more than any number of instructions.
const LOOP_EXIT: u64 = 1 << 36;

/// The target's order of preference, cut into ascending runs so that each is one mask.
#[derive(Default)]
pub(super) struct Ranking {
    runs: Vec<RegSet>,
}

impl Ranking {
    pub(super) fn reset(&mut self, preference: &[Reg]) {
        self.runs.clear();
        self.runs.extend(preference.chunk_by(|a, b| a < b).map(RegSet::of));
    }

    #[inline]
    fn best(&self, regs: RegSet) -> Option<Reg> {
        self.runs.iter().find_map(|&run| (run & regs).first()).or(regs.first())
    }
}

/// `regs` without `unwanted`, unless that leaves none.
#[inline]
fn shun(regs: RegSet, unwanted: RegSet) -> RegSet {
    if (regs - unwanted).is_empty() { regs } else { regs - unwanted }
}

impl<P: Program> Scan<'_, P> {
    /// The best of some vacant registers. Those in `freed` held the instruction's dying operands,
    /// and reusing one often allows a shorter encoding.
    #[inline(always)]
    pub(super) fn pick(&mut self, wish: Wish, vacant: RegSet, freed: RegSet) -> Option<Reg> {
        if let Some(stress) = &mut self.stress {
            let worst = shun(shun(vacant, vacant - wish.avoid), wish.hint.into_iter().collect());
            return stress.any_of(if stress.is_contrary { worst } else { vacant });
        }
        let mut regs = shun(vacant, wish.avoid);
        if let Some(hint) = wish.hint.filter(|&hint| regs.contains(hint)) {
            return Some(hint);
        }
        regs = shun(regs, self.moves.unopened());
        if let Some(innermost) = self.plan.loops.last() {
            regs = shun(regs, innermost.carried);
        }
        regs = shun(regs, self.callee_saved);
        regs = shun(regs, self.regs.cached);
        self.plan.ranking.best(shun(regs, regs - freed))
    }

    /// The best of `allowed`: one that is `vacant`, or else the one to evict.
    #[inline]
    pub(super) fn pick_or_victim(
        &mut self,
        wish: Wish,
        allowed: RegSet,
        vacant: RegSet,
    ) -> Option<Reg> {
        self.pick(wish, allowed & vacant, RegSet::EMPTY).or_else(|| self.victim(allowed))
    }

    /// The register of `allowed` whose value will be missed least.
    pub(super) fn victim(&mut self, allowed: RegSet) -> Option<Reg> {
        if let Some(stress) = &mut self.stress {
            let allowed = shun(allowed, allowed - self.usable);
            let (any, is_contrary) = (stress.any_of(allowed), stress.is_contrary);
            let occupied = (allowed & self.regs.occupied).iter().filter(|_| is_contrary);
            return occupied.min_by_key(|&reg| self.dispensability(reg)).or(any);
        }
        let occupied = (allowed & self.regs.occupied).iter();
        occupied.max_by_key(|&reg| self.dispensability(reg)).or(allowed.first())
    }

    /// Belady's rule, scaled by how cheaply the value leaves and returns.
    #[inline]
    pub(super) fn dispensability(&self, reg: Reg) -> u64 {
        let value = self.regs.holder(reg);
        let cheapness = match self.plan.values[value].info.is_constant {
            true => 4,
            false if self.regs.dirty.contains(reg) => 1,
            false => 2,
        };
        self.distance(value) * cheapness
    }

    /// How far off the next use of `value` is, if each enclosing loop goes round again.
    #[inline]
    fn distance(&self, value: Value) -> u64 {
        let plan = &self.plan.values[value];
        let mut exits = 0;
        for open in self.plan.loops.iter().rev().take(LOOPS_WEIGHED) {
            if plan.next < open.end {
                break;
            }
            let is_invariant =
                self.analysis.liveness.values[value].block() < Some(open.extent.header);
            if is_invariant && plan.touched >= open.turn {
                // Its use is somewhere in the part of the loop that the scan has passed.
                return exits + u64::from(open.end - self.at + (self.at - open.start) / 2);
            }
            exits += LOOP_EXIT;
        }
        exits + u64::from(plan.next.wrapping_sub(self.at))
    }
}
