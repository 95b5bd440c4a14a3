//! Stopping places: the walker must find the frame, and a collection happens.

use std::ops::ControlFlow::Continue;

use rootwise_gcinfo::RegSet;

use super::{Machine, Step};
use crate::HoleKind;
use crate::claims::{Claim, Claims};
use crate::code::Inst;
use crate::report::{Event, Role, Stop};
use crate::subject::{Place, Subject};
use crate::value::Value;
use crate::words::Zip;

impl Machine<'_> {
    #[inline]
    pub(super) fn stop_before_instruction(&mut self) -> Step {
        let point = self.points.at(self.inst);
        self.unsettled.0 |= point.changed.0;
        if point.is_stop() {
            let stop = Stop { inst: self.inst, during_call: false };
            self.find_frame(stop)?;
            let regs = std::mem::take(&mut self.unsettled);
            self.collect(stop, self.points.claims(point), regs);
        }
        Continue(())
    }

    /// The callee collects, and the walker looks this frame up by the return address.
    pub(super) fn stop_during_call(&mut self) -> Step {
        let Subject { code, map, .. } = self.subject;
        let (call, after) = (self.inst, Inst::next(self.inst));
        let point = self.points.at(after);
        let Some(results) = point.safepoint else {
            let (call, after) = (code.offset(call), code.offset(after));
            let sentence = format!(
                "the call at {call:#x} can collect, but its return address {after:#x} has no map"
            );
            self.findings.flat(HoleKind::MissingSafepoint, self.inst, None, sentence);
            return Continue(());
        };
        if point.is_unfinished() {
            self.require_unfinished()?;
        } else if !map.interruptible.is_empty() && !self.points.at(call).outside_regions {
            let offset = code.offset(call);
            let sentence = format!("the call at {offset:#x} can collect, inside a no-GC region");
            self.findings.flat(HoleKind::CollectsInNoGc, call, None, sentence);
        }

        let stop = Stop { inst: call, during_call: true };
        self.find_frame(stop)?;
        // Any call that collects may throw.
        self.require_floats(self.unsaved_floats(), "but the frame description does not save it");
        // These claims are the call's alone, so every register is looked at now and next time.
        self.unsettled = self.subject.isa.registers();
        self.collect(stop, &without_roots(*self.points.claims(point), results), self.unsettled);
        Continue(())
    }

    /// Checks that the walker would find the caller's stack pointer.
    #[inline]
    fn find_frame(&mut self, stop: Stop) -> Step {
        let frame = &self.subject.map.frame;
        if let Some(fp) = frame.frame_pointer
            && Some(self.reg(fp.reg).value) != fp.to_caller_sp.checked_neg().map(Value::Frame)
        {
            let place = Place::Reg(fp.reg);
            let sentence = format!(
                "the frame description puts {} {} bytes below the caller's stack pointer, \
                 but at this stopping place it is not there",
                self.subject.name(place),
                fp.to_caller_sp,
            );
            return self.give_up(HoleKind::StackPointer, Some(place), sentence);
        }

        let depth = -self.stack_pointer()?;
        if depth != i64::from(frame.size) {
            let is_unused = match stop.during_call {
                true => self.points.at(stop.inst.next()).is_unfinished(),
                // A callee may have just popped its arguments.
                false => !self.points.uses_stack_pointer,
            };
            if !is_unused || frame.frame_pointer.is_none() {
                let size = frame.size;
                return self.bad_stack_pointer(format!(
                    "is {depth} bytes deep at this stopping place, \
                     in a frame described as {size} bytes"
                ));
            }
            self.clear_below(-depth);
        }
        Continue(())
    }

    /// Holds `regs` and the frame to their claims, and lets the collector move every object.
    #[inline]
    fn collect(&mut self, stop: Stop, claims: &Claims, regs: RegSet) {
        let decides_zeros = self.decides_zeros;
        let Self { subject, forest, findings, state, .. } = self;
        let mut collect = |place, value, claim: Claim| {
            let value = if decides_zeros { claim.decide(value) } else { value };
            claim.collect(value).unwrap_or_else(|| {
                findings.bad_value(stop.inst, Some(place), value, Role::Claimed(claim, stop));
                value
            })
        };
        for reg in regs.iter() {
            let (value, claim) = (&mut state.regs[reg.index()], claims.regs[reg.index()]);
            // At a call, most registers have just been clobbered.
            if !matches!((*value, claim), (Value::Junk, Claim::Nothing)) {
                *value = collect(Place::Reg(reg), *value, claim);
            }
        }
        if (state.words, claims.words) != self.collected {
            let zip = Zip::Collect { decides_zeros };
            state.words = forest.zip(zip, state.words, claims.words, |index, value, claim| {
                collect(Place::Word(subject.offset(index)), value, claim)
            });
            self.collected = (state.words, claims.words);
        }
        findings.record(|| Event::Collect(stop, Box::new(*claims)));
    }
}

fn without_roots(mut claims: Claims, regs: RegSet) -> Claims {
    for reg in regs.iter() {
        if let Claim::Root(_) = claims.regs[reg.index()] {
            claims.regs[reg.index()] = Claim::Nothing;
        }
    }
    claims
}
