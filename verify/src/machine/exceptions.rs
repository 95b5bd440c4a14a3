//! Exceptional edges.
//!
//! An edge runs from each protected call to each resume of each catch on its handler chain. What it
//! brings is only what the unwinder rebuilds from the frame description, and the untracked roots
//! that the collector has kept current. Those claims are the same at every call, and the collection
//! during each call has just held the frame to them. So all the edges of a part carry one state, and
//! every resume is simply another entry with that state: the work does not grow with the number of
//! edges, and a resume that no edge reaches is checked like the rest.

use std::ops::ControlFlow::Continue;

use rootwise_gcinfo::{RegSet, Run};

use super::{Machine, Read, State, Step};
use crate::HoleKind;
use crate::claims::Claim;
use crate::report::Role;
use crate::subject::{Place, Subject};
use crate::value::Value;
use crate::words::{Words, Zip};

impl Machine<'_> {
    /// What holds where a catch resumes.
    pub(crate) fn resume_state(&mut self) -> State {
        let subject @ Subject { isa, map, reserved, .. } = self.subject;
        let (frame, claims) = (&map.frame, self.points.permanent());
        let mut state = State::BLANK;

        for reg in RegSet(isa.callee_saved.0 | isa.platform.0).iter() {
            state.regs[reg.index()] = match frame.frame_pointer {
                _ if reserved.contains(reg) => subject.reserved_value(reg),
                Some(fp) if fp.reg == reg => Value::frame(-i64::from(fp.to_caller_sp)),
                _ => vouched_for(claims.regs[reg.index()]).unwrap_or(Value::Junk),
            };
        }
        state.regs[isa.stack_pointer.index()] = Value::frame(-i64::from(frame.size));
        state.floats = self.unsaved_floats();

        let junk = self.forest.fill(Words::BLANK, 0..subject.word_count(), Value::Junk);
        state.words = self.forest.zip(Zip::Resume, junk, claims.words, |_, junk, claim| {
            vouched_for(claim).unwrap_or(junk)
        });
        state
    }

    /// The unwinder jumps to what a catch returns, and only a resume has been checked for that.
    pub(super) fn require_resume(&mut self, read: Read) {
        self.require(matches!(read.value, Value::Resume | Value::Excused), read, Role::Resumed);
    }

    /// The call in a prolog hides the untracked roots from the collector, so none may exist yet.
    pub(super) fn require_unfinished(&mut self) -> Step {
        let subject = self.subject;
        self.spend(subject.map.untracked.len())?;
        for &Run { base, offset, words, .. } in &subject.map.untracked {
            let start = subject.base(base).unwrap_or(0) + i64::from(offset);
            let indices = subject.indices(start..start + 8 * i64::from(words)).unwrap_or_default();
            if let Some(index) = self.forest.find_other(self.state.words, indices, Value::Unwritten)
            {
                let place = Place::Word(subject.offset(index));
                let name = subject.name(place);
                let sentence = format!(
                    "the frame is described as unfinished during this call, \
                     but its root {name} has been written"
                );
                return self.give_up(HoleKind::Unfinished, Some(place), sentence);
            }
        }
        Continue(())
    }
}

/// What a location holds, given only that a claim is true of it.
fn vouched_for(claim: Claim) -> Option<Value> {
    match claim {
        Claim::Nothing => None,
        Claim::Root(kind) => Some(Value::of(Some(kind))),
        Claim::Saved(reg) => Some(Value::Saved(reg)),
        Claim::SavedFloat(reg) => Some(Value::SavedFloat(reg)),
        Claim::ReturnAddress => Some(Value::ReturnAddress),
    }
}
