//! What the analysis notes down as it goes.
//!
//! The fixed point only needs to know *whether* anything is wrong. If so, every block is run once
//! more from its final state, this time with a journal, from which each finding's history is read.

use rootwise_gcinfo::Kind;
use rootwise_gcinfo::facts::Conversion;

use crate::HoleKind;
use crate::claims::{Claim, Claims};
use crate::code::{Block, Inst};
use crate::machine::State;
use crate::subject::Place;
use crate::value::Value;

/// Several findings may share a cause, so more are kept than are reported.
const KEPT: usize = 4 * crate::MAX_HOLES;

/// A stopping place: just before an instruction, or inside the call that it makes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Stop {
    pub(crate) inst: Inst,
    pub(crate) during_call: bool,
}

/// What a value is needed for. A kind of `None` is a scalar.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Operand,
    Address,
    Compared,
    /// Moved to a vector register, jumped to, or used as a tag.
    Bits,
    Stored(Option<Kind>),
    Passed(Option<Kind>),
    /// Passed to a function that runs once the frame is gone.
    PassedBeyondFrame,
    KeptAlive,
    Returned(Option<Kind>),
    /// Returned by a catch, for the unwinder to jump to.
    Resumed,
    Converted(Conversion),
    /// Handed back to the caller as its own.
    Restored(Claim),
    Claimed(Claim, Stop),
}

/// A value that is unfit for its role.
#[derive(Clone, Copy)]
pub(super) struct BadValue {
    pub(super) inst: Inst,
    pub(super) place: Option<Place>,
    pub(super) value: Value,
    pub(super) role: Role,
    /// How long the journal was at the time.
    pub(super) time: usize,
}

/// A finding that needs no history.
pub(super) struct Flat {
    pub(super) kind: HoleKind,
    pub(super) inst: Inst,
    pub(super) place: Option<Place>,
    pub(super) sentence: String,
}

pub(super) enum Finding {
    BadValue(BadValue),
    Flat(Flat),
}

/// An entry of the journal.
pub(crate) enum Event {
    /// The state that every resume starts with.
    Resumes(Box<State>),
    Enter(Block),
    /// An instruction wrote a place, perhaps with a copy of another.
    Write {
        inst: Inst,
        place: Place,
        from: Option<Place>,
    },
    Collect(Stop, Box<Claims>),
    Leave(Block, Box<State>),
}

#[derive(Default)]
pub(crate) struct Findings {
    pub(super) list: Vec<Finding>,
    pub(super) journal: Option<Vec<Event>>,
}

impl Findings {
    /// No findings yet, and a journal.
    pub(crate) fn with_journal() -> Self {
        Self { list: Vec::new(), journal: Some(Vec::new()) }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    #[inline(always)]
    pub(crate) fn record(&mut self, event: impl FnOnce() -> Event) {
        if let Some(journal) = &mut self.journal {
            journal.push(event());
        }
    }

    #[cold]
    pub(crate) fn flat(
        &mut self,
        kind: HoleKind,
        inst: Inst,
        place: Option<Place>,
        sentence: String,
    ) {
        let is_known =
            |old: &Finding| matches!(old, Finding::Flat(old) if old.sentence == sentence);
        if self.list.len() < KEPT && !self.list.iter().any(is_known) {
            self.list.push(Finding::Flat(Flat { kind, inst, place, sentence }));
        }
    }

    #[cold]
    pub(crate) fn bad_value(&mut self, inst: Inst, place: Option<Place>, value: Value, role: Role) {
        let time = self.journal.as_ref().map_or(0, Vec::len);
        let new = BadValue { inst, place, value, role, time };
        let is_known = |old: &Finding| matches!(old, Finding::BadValue(old) if new.repeats(old));
        if self.list.len() < KEPT && !self.list.iter().any(is_known) {
            self.list.push(Finding::BadValue(new));
        }
    }
}

impl BadValue {
    /// A false claim tends to stay false at the next stopping place, and for the rest of its run.
    fn repeats(&self, earlier: &Self) -> bool {
        let (Role::Claimed(claim, _), Role::Claimed(other, _)) = (self.role, earlier.role) else {
            return false;
        };
        let is_unwritten_run = self.value == Value::Unwritten && earlier.value == Value::Unwritten;
        claim == other && (self.place == earlier.place || is_unwritten_run)
    }
}
