//! Assemblers whose listings also hold the GC map and the facts.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};

pub(crate) use rootwise_gcinfo::Kind::{Interior, Ref, Tagged};
use rootwise_gcinfo::facts::{Convention, Conversion, Fact, Facts, Passing, Pointers, Slot};
use rootwise_gcinfo::{Arch, Base, Change, Encoder, GcMap, Kind, Location};
use rootwise_gcinfo::{Reg, Root, Run, Safepoint};
pub(crate) use rootwise_verify::HoleKind;
use rootwise_verify::{Error, Hole, Verifier};

/// Appends lines to a [`Listing`]. Each is an instruction, or one of the function's own methods.
macro_rules! asm {
    ($f:ident: $($op:ident $($operand:expr),*;)*) => {{ $( $f.$op($($operand),*).unwrap(); )* }};
}

pub(crate) mod portable;
pub(crate) mod risc;
pub(crate) mod x64;

pub(crate) const SCALAR: Option<Kind> = None;
pub(crate) const UNREPORTED: Option<Kind> = None;

/// Whether a test's function is being built with its fault.
#[derive(Clone, Copy)]
pub(crate) struct Fault(pub(crate) bool);

impl Fault {
    pub(crate) fn pick<T>(self, right: T, wrong: T) -> T {
        if self.0 { wrong } else { right }
    }
}

/// Asserts that the function passes, and that with its fault it has exactly one hole, of `kind`.
#[track_caller]
fn one_hole(kind: HoleKind, assemble: impl Fn(Fault) -> Assembled) -> Hole {
    assemble(Fault(false)).passes();
    let mut holes = assemble(Fault(true)).verify().unwrap();
    let kinds: Vec<_> = holes.iter().map(|hole| hole.kind).collect();
    assert_eq!(kinds, [kind], "{}", show(&holes));
    holes.remove(0)
}

fn show(holes: &[Hole]) -> String {
    holes.iter().map(|hole| format!("\n{hole}\n")).collect()
}

#[derive(Clone)]
pub(crate) struct Assembled {
    pub(crate) code: Vec<u8>,
    pub(crate) map: GcMap,
    pub(crate) facts: Facts,
}

impl Assembled {
    pub(crate) fn gc_info(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        Encoder::new().encode(&self.map, &mut bytes).unwrap();
        bytes
    }

    pub(crate) fn verify(&self) -> Result<Vec<Hole>, Error> {
        let name = |at: std::ops::Range<u32>| {
            let is_call = |&(offset, fact): &_| offset == at.start && matches!(fact, Fact::Call(_));
            self.facts.notes.iter().any(is_call).then(|| "callee".to_owned())
        };
        Verifier::new().verify_with_names(&self.code, &self.gc_info(), &self.facts, &name)
    }

    #[track_caller]
    pub(crate) fn passes(&self) {
        let holes = self.verify().unwrap();
        assert!(holes.is_empty(), "{}", show(&holes));
    }
}

/// What a [`Listing`] needs of an instruction set.
pub(crate) trait Assembler {
    type Register;

    fn reg(&self, register: Self::Register) -> Reg;
    /// The platform's convention, for a function that may collect.
    fn signature(&self, params: &[Option<Kind>], result: Option<Kind>) -> Convention;
    /// Where the caller's frame pointer is saved, from the frame pointer.
    fn frame_record(&self) -> i32;
    /// How many instructions there are so far.
    fn here(&self) -> u32;
    fn call_instruction(&mut self);
}

/// A register, or the word at an offset from where the frame pointer is saved.
pub(crate) trait Place<A> {
    fn location(self, assembler: &A) -> Location;
}

impl<A: Assembler> Place<A> for i32 {
    fn location(self, assembler: &A) -> Location {
        Location::Stack { base: Base::FramePointer, offset: self + assembler.frame_record() }
    }
}

impl<A> Place<A> for Location {
    fn location(self, _: &A) -> Location {
        self
    }
}

/// A function being written. Until it is finished, its offsets count instructions.
pub(crate) struct Listing<A> {
    assembler: A,
    pub(crate) map: GcMap,
    pub(crate) facts: Facts,
    reported: HashMap<Location, Root>,
    /// The instructions that each jump table goes to.
    tables: Vec<Vec<u32>>,
}

pub(crate) type Line = Result<(), iced_x86::IcedError>;

impl<A: Assembler> Listing<A> {
    fn new(arch: Arch, assembler: A, context: A::Register) -> Self {
        let mut facts = Facts::default();
        facts.convention = assembler.signature(&[], None);
        facts.reserved = facts.reserved.with(assembler.reg(context));
        let (map, reported, tables) = (GcMap::new(arch), HashMap::new(), Vec::new());
        Self { assembler, map, facts, reported, tables }
    }

    pub(crate) fn takes(&mut self, params: &[Option<Kind>]) -> Line {
        self.facts.convention.params = self.signature(params, None).params;
        Ok(())
    }

    pub(crate) fn returns(&mut self, kind: Kind) -> Line {
        self.facts.convention.results = self.signature(&[], Some(kind)).results;
        Ok(())
    }

    /// Declares a slot of pointers at an offset from where the frame pointer is saved.
    pub(crate) fn slot(&mut self, offset: i32, words: u32, kind: Option<Kind>) -> Line {
        let pointers = kind.map(|kind| Pointers { offset: 0, words, kind }).into_iter().collect();
        self.facts.slots.push(Slot::new(offset - 16, 8 * words, pointers));
        Ok(())
    }

    pub(crate) fn untracked(&mut self, offset: i32, words: u32, kind: Kind) -> Line {
        let (base, offset) = (Base::FramePointer, offset + self.frame_record());
        self.map.untracked.push(Run { base, offset, words, kind, pinned: false });
        Ok(())
    }

    /// From here on the map reports `place` as `kind`, or does not report it.
    pub(crate) fn root(&mut self, place: impl Place<A>, kind: impl Into<Option<Kind>>) -> Line {
        let (offset, location) = (self.here(), place.location(&self.assembler));
        if let Some(root) = self.reported.remove(&location) {
            self.map.changes.push(Change { offset, root, live: false });
        }
        if let Some(kind) = kind.into() {
            let root = Root { location, kind, pinned: false };
            self.reported.insert(location, root);
            self.map.changes.push(Change { offset, root, live: true });
        }
        Ok(())
    }

    /// From here on, every instruction is a stopping place.
    pub(crate) fn allow_stops(&mut self) -> Line {
        self.map.interruptible.push(self.here()..u32::MAX);
        Ok(())
    }

    pub(crate) fn forbid_stops(&mut self) -> Line {
        self.map.interruptible.last_mut().unwrap().end = self.here();
        Ok(())
    }

    /// The next instruction's memory operand holds `kind`.
    pub(crate) fn access(&mut self, kind: impl Into<Option<Kind>>) -> Line {
        self.fact(Fact::Access(kind.into()))
    }

    pub(crate) fn convert(&mut self, register: A::Register, conversion: Conversion) -> Line {
        self.fact(Fact::Convert(self.reg(register), conversion))
    }

    pub(crate) fn fact(&mut self, fact: Fact) -> Line {
        self.facts.notes.push((self.here(), fact));
        Ok(())
    }

    /// A call that takes and returns nothing, and may collect.
    pub(crate) fn poll(&mut self) -> Line {
        self.invoke(self.signature(&[], None))
    }

    /// A call, with a safepoint if it may collect.
    pub(crate) fn invoke(&mut self, callee: Convention) -> Line {
        if callee.collects {
            let results = callee.results.iter().map(|&(reg, _)| reg).collect();
            self.map.safepoints.push(Safepoint { offset: self.here() + 1, results });
        }
        self.fact(Fact::Call(self.facts.callees.len() as u32))?;
        self.facts.callees.push(callee);
        self.call_instruction();
        Ok(())
    }

    /// The next instruction is a jump to a function with this convention.
    pub(crate) fn tail_call(&mut self, callee: Convention) -> Line {
        self.facts.callees.push(callee);
        self.fact(Fact::TailCall(self.facts.callees.len() as u32 - 1))
    }

    /// The next instruction is a `nop` that keeps the pointer in `place` alive.
    pub(crate) fn keep_alive(&mut self, place: impl Place<A>) -> Line {
        self.fact(Fact::Use(place.location(&self.assembler)))
    }

    /// Makes the function take `words` of one kind on the stack, and pop them.
    pub(crate) fn pops(&mut self, words: u32, kind: Option<Kind>) -> Line {
        self.facts.convention = self.popping(words, kind);
        self.map.frame.popped = self.facts.convention.popped;
        Ok(())
    }

    /// The convention of a function that takes `words` of one kind on the stack, and pops them.
    pub(crate) fn popping(&self, words: u32, kind: Option<Kind>) -> Convention {
        let mut convention = self.signature(&[], None);
        convention.params = (0..words).map(|word| (Passing::Stack(8 * word), kind)).collect();
        convention.popped = (8 * words).next_multiple_of(16);
        convention
    }

    /// Turns instruction counts into offsets, given where each instruction starts in `code`.
    fn finish(self, mut code: Vec<u8>, starts: &[u32]) -> Assembled {
        let (mut map, mut facts, len) = (self.map, self.facts, code.len() as u32);
        let bytes = |inst: u32| *starts.get(inst as usize).unwrap_or(&len);

        map.code_len = len;
        map.changes.iter_mut().for_each(|change| change.offset = bytes(change.offset));
        map.safepoints.iter_mut().for_each(|point| point.offset = bytes(point.offset));
        map.unfinished = map.unfinished.map(bytes);
        for fault in &mut map.faults {
            (fault.offset, fault.stub) = (bytes(fault.offset), bytes(fault.stub));
        }
        facts.resumes.iter_mut().for_each(|resume| resume.offset = bytes(resume.offset));
        let protected = map.protected.iter_mut().map(|protected| &mut protected.range);
        for range in map.interruptible.iter_mut().chain(&mut facts.no_gc).chain(protected) {
            *range = bytes(range.start)..bytes(range.end);
        }
        for (offset, fact) in &mut facts.notes {
            *offset = bytes(*offset);
            if let Fact::JumpTable { table, .. } = fact {
                let targets = &self.tables[std::mem::replace(table, code.len() as u32) as usize];
                let distance = |&inst| bytes(inst).wrapping_sub(*table).to_le_bytes();
                code.extend(targets.iter().flat_map(distance));
            }
        }
        Assembled { code, map, facts }
    }
}

impl<A> Deref for Listing<A> {
    type Target = A;

    fn deref(&self) -> &A {
        &self.assembler
    }
}

impl<A> DerefMut for Listing<A> {
    fn deref_mut(&mut self) -> &mut A {
        &mut self.assembler
    }
}
