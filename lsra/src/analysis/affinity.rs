//! Which register each value would like, and which it should keep out of.
//!
//! Values that ought to share a register form a *web*: a block parameter with its arguments, and a
//! tied definition with its dying source. A web has one [`Wish`]. Nothing here binds the scan, so
//! webs need no interference test: where two members overlap, the second finds the register taken.
//!
//! A web avoids the registers that hot instructions *claim*, by a clobber or a fixed operand, while
//! one of its members is live. That alone steers values that cross calls to callee-saved registers.

use super::Liveness;
use crate::support::{Table, members};
use crate::{Block, Reg, RegClass, RegSet, RegisterFile, Value};

/// How many claims are matched exactly against a value's range, before all the rest are assumed.
const EXACT_CLAIMS: usize = 4;

#[derive(Clone, Copy, Default)]
pub(crate) struct Wish {
    pub(crate) hint: Option<Reg>,
    pub(crate) avoid: RegSet,
}

#[derive(Clone, Copy)]
struct Member {
    /// The union-find link.
    parent: Value,
    /// The web's wish, if this is its root.
    hint: Option<Reg>,
    avoid: RegSet,
}

/// An instruction that claims registers, ahead in the current block.
struct Claim {
    at: u32,
    regs: RegSet,
    /// With those of all later claims.
    onward: RegSet,
}

#[derive(Default)]
pub(crate) struct Affinity {
    members: Table<Value, Member>,
    /// The nearest is last.
    claims: Vec<Claim>,
    /// For each block, how many before it have lesser claims, and how many have calls.
    claims_before: Vec<[u32; 2]>,
    num_blocks: u32,
    volatile: RegSet,
}

impl Affinity {
    pub(super) fn reset(&mut self, values: usize, registers: &RegisterFile<'_>) {
        self.members.reset_with(values, |parent| Member {
            parent,
            hint: None,
            avoid: RegSet::EMPTY,
        });
        self.num_blocks = 0;
        self.volatile =
            (registers.allocatable - registers.callee_saved) & RegSet::class(RegClass::Int);
    }

    #[inline]
    fn find(&mut self, mut value: Value) -> Value {
        loop {
            let parent = self.members[value].parent;
            if parent == value {
                return value;
            }
            let grandparent = self.members[parent].parent;
            self.members[value].parent = grandparent;
            value = grandparent;
        }
    }

    /// Joins the web of `source` to that of the value it flows into.
    #[inline]
    pub(super) fn unite(&mut self, source: Value, result: Value) {
        let (source, result) = (self.find(source), self.find(result));
        let Member { hint, avoid, .. } = self.members[source];
        self.members[source].parent = result;
        let root = &mut self.members[result];
        root.hint = root.hint.or(hint);
        root.avoid |= avoid;
    }

    #[inline]
    pub(super) fn claim(&mut self, at: u32, regs: RegSet) {
        let onward = self.claims.last().map_or(regs, |next| next.onward | regs);
        self.claims.push(Claim { at, regs, onward });
    }

    /// `value` is live from the walk's position up to the instruction `end` of this block.
    #[inline]
    pub(super) fn lives_until(&mut self, value: Value, end: u32) {
        let mut crossed = RegSet::EMPTY;
        for (rank, claim) in self.claims.iter().rev().take_while(|claim| claim.at < end).enumerate()
        {
            if rank == EXACT_CLAIMS {
                crossed |= claim.onward;
                break;
            }
            crossed |= claim.regs;
        }
        self.avoid(value, crossed);
    }

    #[inline]
    pub(super) fn has_claims(&self) -> bool {
        !self.claims.is_empty()
    }

    /// Ends a block, and returns its claims.
    #[inline]
    pub(super) fn finish_block(&mut self) -> RegSet {
        let claimed = self.claims.last().map_or(RegSet::EMPTY, |first| first.onward);
        self.claims.clear();
        self.num_blocks += 1;
        claimed
    }

    /// Makes globals avoid the claims of the blocks that they live right through.
    ///
    /// To take a run of blocks in one step, all lesser claims in the function count as one, and so
    /// do all calls. The two are kept apart, lest crossing a division be taken for crossing a call.
    pub(super) fn cross_blocks(&mut self, liveness: &Liveness, claimed: impl Fn(Block) -> RegSet) {
        let (mut regs, mut counts) = ([RegSet::EMPTY; 2], [0; 2]);
        self.claims_before.clear();
        self.claims_before.push(counts);
        for claimed in (0..self.num_blocks).map(Block::from_u32).map(claimed) {
            if !claimed.is_empty() {
                let is_call = (self.volatile - claimed).len() * 4 <= self.volatile.len();
                regs[usize::from(is_call)] |= claimed;
                counts[usize::from(is_call)] += 1;
            }
            self.claims_before.push(counts);
        }

        for sort in (0..2).filter(|&sort| counts[sort] > 0) {
            for chunk in 0..liveness.sets.num_chunks() {
                let (mut crossing, mut seen) = (0, 0);
                for change in liveness.sets.changes_of(chunk) {
                    let before = self.claims_before[change.block as usize][sort];
                    let after = self.claims_before[change.block as usize + 1][sort];
                    if before > seen {
                        crossing |= change.live_in;
                    } else if after > before {
                        crossing |= change.live_in & change.live_out;
                    }
                    seen = after;
                }
                for global in members(chunk, crossing) {
                    self.avoid(liveness.global_value(global), regs[sort]);
                }
            }
        }
    }

    #[inline]
    fn avoid(&mut self, value: Value, regs: RegSet) {
        if !regs.is_empty() {
            let web = self.find(value);
            self.members[web].avoid |= regs;
        }
    }

    /// Links every member straight to its root, after the last block.
    pub(super) fn finish(&mut self) {
        for value in (0..self.members.len() as u32).map(Value::from_u32) {
            let parent = self.members[value].parent;
            if parent != value {
                self.members[value].parent = self.find(parent);
            }
        }
    }

    /// The value that stands for the web of `value`.
    #[inline]
    pub(crate) fn web(&self, value: Value) -> Value {
        self.members[value].parent
    }

    #[inline]
    pub(crate) fn wish(&self, value: Value) -> Wish {
        let Member { hint, avoid, .. } = self.members[self.web(value)];
        Wish { hint, avoid }
    }

    #[inline]
    pub(crate) fn set_hint(&mut self, value: Value, reg: Reg) {
        let web = self.find(value);
        self.members[web].hint = Some(reg);
    }

    /// Hints at `reg`, unless the web has a hint already.
    #[inline]
    pub(crate) fn suggest(&mut self, value: Value, reg: Reg) {
        let web = self.web(value);
        self.members[web].hint.get_or_insert(reg);
    }
}
