//! What the GC info claims at each instruction, and the faults that show without running the code.
//!
//! Roots, save words and the return address are all claims on a location. Every base is resolved
//! to the caller's stack pointer first, so two spellings of one word are seen to be one word.

use std::ops::Range;

use rootwise_gcinfo::{Base, Change, Kind, Location, Reg, RegSet, ReturnAddress};

use crate::HoleKind;
use crate::code::Inst;
use crate::code::effect::Owner;
use crate::report::{Findings, a_kind};
use crate::subject::{Place, Subject};
use crate::value::Value;
use crate::words::{Forest, Packed, Words};

/// What a stack walker expects to find in a location.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Claim {
    Nothing,
    Root(Kind),
    /// The caller's value of this register.
    Saved(Reg),
    ReturnAddress,
}

impl Claim {
    /// What a collection leaves of `value`, or `None` if the claim is false of it.
    #[inline]
    pub(crate) fn collect(self, value: Value) -> Option<Value> {
        match (self, value) {
            (Self::Nothing, _) => Some(value.unreported()),
            // The collector may have taken it for a pointer, so it is no integer any more.
            (Self::Root(Kind::Interior), Value::NullBased) => Some(Value::Interior),
            (Self::Root(kind), _) => value.fits(Some(kind)).then_some(value),
            (Self::Saved(reg), _) => (value == Value::Saved(reg)).then_some(value),
            (Self::ReturnAddress, _) => (value == Value::ReturnAddress).then_some(value),
        }
    }
}

const KINDS: [Kind; 3] = [Kind::Ref, Kind::Interior, Kind::Tagged];

impl Packed for Claim {
    fn pack(self) -> u8 {
        match self {
            Self::Nothing => 0,
            Self::Root(kind) => 1 + kind as u8,
            Self::ReturnAddress => 4,
            Self::Saved(reg) => 5 + reg.number(),
        }
    }

    fn unpack(byte: u8) -> Self {
        match byte {
            0 => Self::Nothing,
            1..4 => Self::Root(KINDS[usize::from(byte - 1)]),
            4 => Self::ReturnAddress,
            _ => Self::Saved(Reg::new(byte - 5)),
        }
    }
}

/// The claims on every location.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Claims {
    pub(crate) regs: [Claim; Reg::COUNT],
    pub(crate) words: Words<Claim>,
}

/// What the GC info says about the offset at which an instruction starts.
#[derive(Clone, Copy)]
pub(crate) struct Point {
    /// The position of its claims in [`Points::claims`].
    claims: u32,
    /// The registers that await a call's results, if it is a safepoint.
    pub(crate) safepoint: Option<RegSet>,
    in_range: bool,
    /// Whether all of the instruction is in an interruptible range.
    pub(crate) outside_regions: bool,
}

impl Point {
    /// Whether a running thread may be stopped here.
    pub(crate) fn is_stop(self) -> bool {
        self.in_range || self.safepoint.is_some()
    }
}

/// The GC info, by instruction.
#[derive(Default)]
pub(crate) struct Points {
    points: Vec<Point>,
    claims: Vec<Claims>,
    /// Whether any root is addressed from the stack pointer.
    pub(crate) uses_stack_pointer: bool,
}

impl Points {
    pub(crate) fn at(&self, inst: Inst) -> Point {
        self.points[inst.index()]
    }

    pub(crate) fn claims(&self, point: Point) -> &Claims {
        &self.claims[point.claims as usize]
    }

    pub(crate) fn read(&mut self, subject: &Subject<'_>, forest: &mut Forest, out: &mut Findings) {
        let claims = Claims { regs: [Claim::Nothing; Reg::COUNT], words: Words::BLANK };
        let mut reader =
            Reader { subject, forest, out, claims, inst: Inst(0), uses_stack_pointer: false };
        self.place_stops(subject);
        if let Some(first) = self.points.iter().position(|point| point.is_stop()) {
            reader.inst = Inst(first as u32);
            reader.frame();
            reader.untracked();
            reader.slots();
            reader.safepoints();
            reader.forbidden_stops(&self.points);
        }

        self.claims.clear();
        self.claims.push(reader.claims);
        let mut changes = &subject.map.changes[..];
        for (point, inst) in self.points.iter_mut().zip((0..).map(Inst)) {
            let is_due = |change: &&Change| change.offset <= subject.code.offset(inst);
            let due = changes.iter().take_while(is_due).count();
            if due > 0 {
                reader.inst = inst;
                changes[..due].iter().for_each(|change| reader.change(change));
                self.claims.push(reader.claims);
                changes = &changes[due..];
            }
            point.claims = self.claims.len() as u32 - 1;
        }
        self.uses_stack_pointer = reader.uses_stack_pointer;
    }

    fn place_stops(&mut self, subject: &Subject<'_>) {
        let Subject { code, map, .. } = subject;
        let (mut safepoints, mut ranges) =
            (map.safepoints.iter().peekable(), map.interruptible.iter().peekable());
        self.points.clear();
        self.points.extend((0..=code.end().0).map(Inst).map(|inst| {
            let offset = code.offset(inst);
            while safepoints.next_if(|safepoint| safepoint.offset < offset).is_some() {}
            while ranges.next_if(|range| range.end <= offset).is_some() {}
            let safepoint = safepoints.peek().filter(|safepoint| safepoint.offset == offset);
            let range = ranges.peek().filter(|range| range.start <= offset && inst < code.end());
            Point {
                claims: 0,
                safepoint: safepoint.map(|safepoint| safepoint.results),
                in_range: range.is_some(),
                outside_regions: range.is_some_and(|range| range.end >= code.offset(inst.next())),
            }
        }));
    }
}

struct Reader<'a> {
    subject: &'a Subject<'a>,
    forest: &'a mut Forest,
    out: &'a mut Findings,
    claims: Claims,
    /// The first instruction to which the claims being read apply.
    inst: Inst,
    uses_stack_pointer: bool,
}

impl Reader<'_> {
    fn frame(&mut self) {
        let Subject { map, facts, preserved, .. } = self.subject;
        let frame = &map.frame;
        for reg in RegSet(preserved.0 | frame.saved.regs().0).iter() {
            let home = frame.saved.get(reg).map_or(Place::Reg(reg), |at| Place::Word(at.into()));
            self.claim(home, Claim::Saved(reg));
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
        for slot in &self.subject.facts.slots {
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
            (_, Claim::Saved(_) | Claim::ReturnAddress) => claim.hole_kind(),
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

    fn forbidden_stops(&mut self, points: &[Point]) {
        let Subject { code, facts, .. } = self.subject;
        if !facts.convention.collects {
            let sentence = "the function has a stopping place, but its convention never collects";
            self.out.flat(HoleKind::CollectsInNoGc, self.inst, None, sentence.to_owned());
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

    fn change(&mut self, change: &Change) {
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
