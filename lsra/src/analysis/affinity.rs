//! Which register each value would like, and which it should keep out of.
//!
//! Values that ought to share a register form a *web*: a block parameter with its arguments, and a
//! tied definition with its dying source. A web has one [`Wish`]. Nothing here binds the scan, so
//! webs need no interference test: where two members overlap, the second finds the register taken.
//!
//! A web avoids the registers that hot instructions *claim*, by a clobber or a fixed operand, while
//! one of its members is live. That alone steers values that cross calls to callee-saved registers.

use crate::support::{Table, Word, refill};
use crate::{Reg, RegClass, RegSet, RegisterFile, Value};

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

/// The globals of one chunk that live through blocks with claims, and those claims.
#[derive(Clone, Copy, Default)]
struct Crossing {
    globals: u64,
    regs: RegSet,
}

#[derive(Default)]
pub(crate) struct Affinity {
    members: Table<Value, Member>,
    /// The nearest is last.
    claims: Vec<Claim>,
    /// By chunk, so that a block costs a step per word and not per value. Calls are kept apart from
    /// lesser claims, lest a value that crosses a division be taken to cross a call.
    crossings: Vec<[Crossing; 2]>,
    volatile: RegSet,
}

impl Affinity {
    pub(super) fn reset(&mut self, values: usize, globals: usize, registers: &RegisterFile<'_>) {
        self.members.reset_with(values, |parent| Member {
            parent,
            hint: None,
            avoid: RegSet::EMPTY,
        });
        refill(&mut self.crossings, globals.div_ceil(64), Default::default());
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

    /// Ends a block that the globals in `through` outlive, and returns its claims.
    #[inline]
    pub(super) fn finish_block(&mut self, through: impl Iterator<Item = Word>) -> RegSet {
        let Some(&Claim { onward: claimed, .. }) = self.claims.last() else { return RegSet::EMPTY };
        self.claims.clear();
        let is_call = (self.volatile - claimed).len() * 4 <= self.volatile.len();
        for word in through.filter(|word| word.bits != 0) {
            let crossing = &mut self.crossings[word.chunk as usize][usize::from(is_call)];
            crossing.globals |= word.bits;
            crossing.regs |= claimed;
        }
        claimed
    }

    /// At a global's definition, when the walk has seen every block that it lives through.
    #[inline]
    pub(super) fn gather_crossings(&mut self, value: Value, global: u32) {
        let word = Word::of(global);
        for crossing in self.crossings[word.chunk as usize] {
            if crossing.globals & word.bits != 0 {
                self.avoid(value, crossing.regs);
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

    /// Links every member straight to its root, once the webs are complete.
    pub(super) fn flatten(&mut self) {
        for value in (0..self.members.len() as u32).map(Value::from_u32) {
            self.members[value].parent = self.find(value);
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
