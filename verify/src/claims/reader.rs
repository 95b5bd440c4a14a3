//! Gathering claims, and the faults that show without running the code: GC info that contradicts
//! itself, the facts or the places of the calls.

use std::ops::Range;

use rootwise_gcinfo::{Base, Change, Kind, Location, Reg, RegSet, ReturnAddress};

use super::points::Point;
use super::{Claim, Claims};
use crate::HoleKind;
use crate::code::Inst;
use crate::code::effect::Owner;
use crate::report::{Findings, a_kind};
use crate::subject::{Place, Subject};
use crate::words::{Forest, Words};

pub(super) struct Reader<'a> {
    subject: &'a Subject<'a>,
    forest: &'a mut Forest,
    out: &'a mut Findings,
    pub(super) claims: Claims,
    /// The first instruction to which the claims being read apply.
    inst: Inst,
    pub(super) uses_stack_pointer: bool,
}

impl<'a> Reader<'a> {
    pub(super) fn new(
        subject: &'a Subject<'a>,
        forest: &'a mut Forest,
        out: &'a mut Findings,
    ) -> Self {
        let claims = Claims { regs: [Claim::Nothing; Reg::COUNT], words: Words::BLANK };
        Self { subject, forest, out, claims, inst: Inst(0), uses_stack_pointer: false }
    }

    /// Reads what holds at every stopping place and resume, and gives what the frame description
    /// alone claims. If there are none, no walker ever asks.
    pub(super) fn whole_function(&mut self, points: &[Point]) -> Claims {
        self.safepoints();
        self.thread_locals();
        let first = points.iter().position(|point| point.is_stop());
        if first.is_none() && self.subject.facts.resumes.is_empty() {
            return self.claims;
        }
        self.inst = Inst(first.unwrap_or(0) as u32);
        self.frame();
        let described = self.claims;
        self.untracked();
        self.slots();
        self.pinned_slots();
        if first.is_some() {
            self.forbidden_stops(points);
        }
        described
    }

    fn frame(&mut self) {
        let Subject { map, facts, preserved, .. } = self.subject;
        let frame = &map.frame;
        for reg in RegSet(preserved.0 | frame.saved.regs().0).iter() {
            let home = frame.saved.get(reg).map_or(Place::Reg(reg), |at| Place::Word(at.into()));
            self.claim(home, Claim::Saved(reg));
        }
        for (reg, at) in frame.saved_floats.iter() {
            self.claim(Place::Word(at.into()), Claim::SavedFloat(reg));
        }
        match frame.return_address {
            ReturnAddress::Reg(reg) => self.claim(Place::Reg(reg), Claim::ReturnAddress),
            ReturnAddress::Stack(at) => self.claim(Place::Word(at.into()), Claim::ReturnAddress),
        }
        if frame.popped != facts.convention.popped {
            let (described, real) = (frame.popped, facts.convention.popped);
            let sentence = format!(
                "the frame description says that the function pops {described} bytes, \
                 but its convention says {real}"
            );
            self.out.flat(HoleKind::StackPointer, self.inst, None, sentence);
        }
    }

    fn untracked(&mut self) {
        for run in &self.subject.map.untracked {
            if let Some(start) = self.resolve(run.base, run.offset) {
                self.claim_words(start..start + 8 * i64::from(run.words), Claim::Root(run.kind));
            }
        }
    }

    /// The program may write a slot through any pointer, so its layout must be claimed everywhere.
    fn slots(&mut self) {
        for slot in self.subject.slots {
            let start = i64::from(slot.offset);
            let mut checked = start;
            for run in &slot.pointers {
                let first = start + i64::from(run.offset);
                self.slot_words(checked..first, None);
                checked = first + 8 * i64::from(run.words);
                self.slot_words(first..checked, Some(run.kind));
            }
            self.slot_words(checked..start + i64::from(slot.size), None);
        }
    }

    fn pinned_slots(&mut self) {
        let subject @ Subject { map, slots, .. } = self.subject;
        let words = |start: i64, count: u32| {
            subject.indices(start..start + 8 * i64::from(count)).unwrap_or_default()
        };
        // What is not reported at all is a finding already.
        let mut movable = Words::BLANK;
        let mut slots = slots.iter().filter(|slot| slot.pinned).peekable();
        for run in map.untracked.iter().filter(|run| !run.pinned && slots.peek().is_some()) {
            if let Some(base) = subject.base(run.base) {
                let indices = words(base + i64::from(run.offset), run.words);
                movable = self.forest.fill(movable, indices, true);
            }
        }
        for (slot, run) in slots.flat_map(|slot| slot.pointers.iter().map(move |run| (slot, run))) {
            let indices = words(i64::from(slot.offset) + i64::from(run.offset), run.words);
            if let Some(index) = self.forest.find_other(movable, indices, false) {
                let place = Place::Word(subject.offset(index));
                let name = subject.name(place);
                let sentence = format!("{name} is in a pinned slot, but its root is not pinned");
                self.out.flat(HoleKind::Unpinned, self.inst, Some(place), sentence);
            }
        }
    }

    fn slot_words(&mut self, bytes: Range<i64>, declared: Option<Kind>) {
        let Some(indices) = self.subject.indices(bytes) else {
            let sentence = "a slot lies outside the frame that is described".to_owned();
            return self.out.flat(HoleKind::StackPointer, self.inst, None, sentence);
        };
        let (words, wanted) = (self.claims.words, declared.map_or(Claim::Nothing, Claim::Root));
        if let Some(index) = self.forest.find_other(words, indices, wanted) {
            self.against_layout(
                self.subject.offset(index),
                declared,
                self.forest.get(words, index),
            );
        }
    }

    fn against_layout(&mut self, offset: i64, declared: Option<Kind>, claim: Claim) {
        let kind = match (declared, claim) {
            (_, Claim::Nothing) => HoleKind::Unreported,
            (None, Claim::Root(_)) => HoleKind::ScalarReported,
            (Some(Kind::Interior), Claim::Root(Kind::Ref)) => HoleKind::InteriorAsRef,
            (Some(_), Claim::Root(_)) => HoleKind::WrongKindReported,
            (_, Claim::Saved(_) | Claim::SavedFloat(_) | Claim::ReturnAddress) => claim.hole_kind(),
        };
        let but = match claim {
            Claim::Nothing => "no untracked root covers it".to_owned(),
            _ => format!("the GC info lists it as {}", claim.describe(self.subject)),
        };
        let place = Place::Word(offset);
        let (name, declared) = (self.subject.name(place), a_kind(declared));
        let sentence = format!("a slot declares {name} to be {declared}, but {but}");
        self.out.flat(kind, self.inst, Some(place), sentence);
    }

    fn safepoints(&mut self) {
        let code = self.subject.code;
        for safepoint in &self.subject.map.safepoints {
            let (offset, before) = (safepoint.offset, safepoint.offset.saturating_sub(1));
            let inst = code.inst_around(before);
            if !code.is_call(inst) || code.offset(inst.next()) != offset {
                let sentence = format!("the safepoint at {offset:#x} is not a return address");
                self.out.flat(HoleKind::StraySafepoint, code.inst_around(offset), None, sentence);
            }
        }
    }

    /// A thread may stop before a thread-local sequence or after it, but no map could describe
    /// the inside of every form.
    fn thread_locals(&mut self) {
        let Subject { isa, code, map, .. } = self.subject;
        let mut ranges = map.interruptible.iter().filter(|range| !range.is_empty()).peekable();
        for &inst in &code.thread_locals {
            let (start, end) = (code.offset(inst), code.offset(inst.next()));
            let inside = start + isa.thread_local.first_len;
            while ranges.next_if(|range| range.end <= inside).is_some() {}
            if ranges.peek().is_some_and(|range| range.start < end) {
                let sentence =
                    format!("a stopping place lies inside the thread-local sequence at {start:#x}");
                self.out.flat(HoleKind::CollectsInNoGc, inst, None, sentence);
            }
        }
    }

    fn forbidden_stops(&mut self, points: &[Point]) {
        let Subject { code, facts, .. } = self.subject;
        if !facts.convention.collects {
            let sentence = "the function has a stopping place, but its convention never collects";
            self.out.flat(HoleKind::CollectsInNoGc, self.inst, None, sentence.to_owned());
        }
        // A stop loses the reservation, so a thread that always stops there never gets on.
        let reserved = code.reservations.iter().flat_map(|insts| insts.start.0..insts.end.0);
        for inst in reserved.map(Inst).filter(|inst| points[inst.index()].is_stop()) {
            let offset = code.offset(inst);
            let sentence =
                format!("{offset:#x} is a stopping place between an exclusive load and its store");
            self.out.flat(HoleKind::CollectsInNoGc, inst, None, sentence);
        }
        let insts = points.iter().zip((0..).map(Inst));
        let mut regions = facts.no_gc.iter().peekable();
        for (_, inst) in insts.filter(|(point, _)| point.is_stop()) {
            let offset = code.offset(inst);
            while regions.next_if(|region| region.end <= offset).is_some() {}
            if regions.next_if(|region| region.start <= offset).is_some() {
                let sentence = format!("{offset:#x} is a stopping place inside a no-GC region");
                self.out.flat(HoleKind::CollectsInNoGc, inst, None, sentence);
            }
        }
    }

    /// Applies a change that first shows at `inst`.
    pub(super) fn change(&mut self, inst: Inst, change: &Change) {
        self.inst = inst;
        let place = match change.root.location {
            Location::Reg(reg) => Place::Reg(reg),
            Location::Stack { base, offset } => match self.resolve(base, offset) {
                Some(offset) => Place::Word(offset),
                None => return,
            },
        };
        match place {
            Place::Word(at) if change.live && self.subject.owner(at) == Owner::Program(None) => {
                self.against_layout(at, None, Claim::Root(change.root.kind));
            }
            _ if change.live => self.claim(place, Claim::Root(change.root.kind)),
            Place::Reg(reg) => self.claims.regs[reg.index()] = Claim::Nothing,
            Place::Word(offset) => {
                let indices = self.subject.indices(offset..offset + 8).unwrap_or_default();
                self.claims.words = self.forest.fill(self.claims.words, indices, Claim::Nothing);
            }
        }
    }

    fn resolve(&mut self, base: Base, offset: i32) -> Option<i64> {
        self.uses_stack_pointer |= base == Base::StackPointer;
        let base = self.subject.base(base);
        if base.is_none() {
            let sentence = "a root counts from a frame pointer, but none is described".to_owned();
            self.out.flat(HoleKind::StackPointer, self.inst, None, sentence);
        }
        Some(base? + i64::from(offset))
    }

    fn claim(&mut self, place: Place, claim: Claim) {
        let isa = self.subject.isa;
        match place {
            Place::Word(offset) => self.claim_words(offset..offset + 8, claim),
            Place::Reg(reg) if reg == isa.stack_pointer || !isa.registers().contains(reg) => {
                self.out_of_reach(place, claim);
            }
            Place::Reg(reg) => match std::mem::replace(&mut self.claims.regs[reg.index()], claim) {
                Claim::Nothing => {}
                earlier => self.clash(place, earlier, claim),
            },
        }
    }

    fn claim_words(&mut self, bytes: Range<i64>, claim: Claim) {
        let (subject, words) = (self.subject, self.claims.words);
        let Some(indices) = subject.indices(bytes.clone()) else {
            let is_low = bytes.start < subject.extent.start;
            let outside = if is_low { bytes.start } else { bytes.end - 8 };
            return self.out_of_reach(Place::Word(outside), claim);
        };
        if let Some(index) = self.forest.find_other(words, indices.clone(), Claim::Nothing) {
            self.clash(Place::Word(subject.offset(index)), self.forest.get(words, index), claim);
        }
        self.claims.words = self.forest.fill(words, indices, claim);
    }

    fn out_of_reach(&mut self, place: Place, claim: Claim) {
        let (name, what) = (self.subject.name(place), claim.describe(self.subject));
        let sentence = format!("the GC info looks for {what} in {name}, which is not in the frame");
        self.out.flat(claim.hole_kind(), self.inst, Some(place), sentence);
    }

    fn clash(&mut self, place: Place, earlier: Claim, later: Claim) {
        let kind = match (earlier, later) {
            (Claim::Root(_), Claim::Root(_)) => HoleKind::ReportedTwice,
            _ => later.hole_kind(),
        };
        let name = self.subject.name(place);
        let [earlier, later] = [earlier, later].map(|claim| claim.describe(self.subject));
        let sentence = format!("the GC info lists {name} twice: as {earlier} and as {later}");
        self.out.flat(kind, self.inst, Some(place), sentence);
    }
}
