//! Tail calls: a call and a return at once.
//!
//! The callee must find what our caller would have left it, had it made the call itself: the
//! arguments, the return address and the registers to preserve. Our caller must then get back what
//! our own convention promises.
//!
//! The code that moves the arguments into place is run like any other. Save words and incoming
//! arguments are the compiler's to overwrite anyway, and a stopping place that still needs them
//! finds its claims false. Only two liberties are added, and only in the straight run to the jump:
//! the moves may land on slots, and the stack pointer may dip below the frame.

use std::ops::ControlFlow::{Break, Continue};

use rootwise_gcinfo::facts::{Convention, Passing};
use rootwise_gcinfo::{Frame, RegSet, ReturnAddress};

use super::{End, Machine, Step};
use crate::HoleKind;
use crate::report::{Role, a_kind};
use crate::subject::{Place, Subject};
use crate::value::Value;

impl Machine<'_> {
    pub(super) fn tail_call(&mut self, callee: &Convention) -> Step {
        let Subject { isa, map, facts, .. } = self.subject;
        self.spend(callee.params.len() + callee.results.len() * facts.convention.results.len())?;
        self.keeps_our_promises(callee)?;

        let entry = Frame::leaf(map.arch);
        let caller_sp = self.stack_pointer()? + i64::from(entry.size);
        self.require_aligned(caller_sp)?;
        self.require_popped(caller_sp + i64::from(callee.popped))?;
        let word = |machine: &mut Self, offset: i64| {
            let bytes = machine.frame_bytes(Value::frame(caller_sp + offset), 8)?;
            machine.load_own(bytes)
        };
        let address = match entry.return_address {
            ReturnAddress::Reg(link) => self.reg(link),
            ReturnAddress::Stack(offset) => word(self, offset.into())?,
        };
        self.require_restored(address);

        self.clobber(isa.linkage)?;
        for &(passing, kind) in &callee.params {
            let read = match passing {
                Passing::Reg(reg) => self.reg(reg),
                Passing::Stack(offset) => word(self, offset.into())?,
            };
            self.require(!read.value.may_be_in_frame(), read, Role::PassedBeyondFrame);
            self.require_argument(read, kind, callee);
        }
        Break(End::Here)
    }

    /// Checks that our caller could not tell the callee's convention from ours.
    fn keeps_our_promises(&mut self, callee: &Convention) -> Step {
        let subject @ Subject { isa, facts, preserved, reserved, .. } = self.subject;
        let ours = &facts.convention;
        if callee.collects && !ours.collects {
            let sentence = "the tail callee can collect, but the function's convention never does";
            return self.give_up(HoleKind::CollectsInNoGc, None, sentence.to_owned());
        }
        let lost = RegSet(callee.clobbers.0 & (preserved.0 | reserved.0) & !isa.platform.0);
        if let Some(place) = lost.iter().next().map(Place::Reg) {
            let name = subject.name(place);
            let sentence = format!("the tail callee may overwrite {name}, which must be preserved");
            return self.give_up(HoleKind::SavedRegister, Some(place), sentence);
        }
        if !callee.returns {
            return Continue(());
        }
        if !ours.returns {
            let sentence = "the tail callee returns, but the function's convention never does";
            return self.give_up(HoleKind::ReturnAddress, None, sentence.to_owned());
        }
        for &(reg, kind) in &ours.results {
            let theirs = callee.results.iter().rfind(|result| result.0 == reg);
            let (hole, left) = match theirs {
                Some(&(_, left)) if Value::of(left).fits(kind) => continue,
                Some(&(_, left)) => (HoleKind::WrongKindUsed, a_kind(left)),
                None => (HoleKind::JunkUsed, "no result"),
            };
            let (name, kind) = (subject.name(Place::Reg(reg)), a_kind(kind));
            let sentence =
                format!("the function returns {kind} in {name}, where its tail callee has {left}");
            return self.give_up(hole, Some(Place::Reg(reg)), sentence);
        }
        Continue(())
    }

    /// Takes over the word of a slot at `offset`, if a tail call is about to need it.
    pub(super) fn reclaim(&mut self, offset: i64) -> bool {
        let subject @ Subject { isa, code, facts, .. } = self.subject;
        let is_needed = code.tail_callee(self.inst).is_some_and(|callee| {
            let [ours, theirs] = [&facts.convention, &facts.callees[callee as usize]]
                .map(|convention| i64::from(convention.popped));
            offset >= ours - theirs - isa.tail_room
        });
        if is_needed {
            self.reclaimed = self.forest.set(self.reclaimed, subject.index(offset), true);
        }
        is_needed
    }

    /// The lowest offset that the running instruction may move the stack pointer to.
    pub(super) fn lowest_stack_pointer(&self) -> i64 {
        let Subject { code, extent, floor, .. } = self.subject;
        if code.tail_callee(self.inst).is_some() { *floor } else { extent.start }
    }
}
