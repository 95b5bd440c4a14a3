//! An assembler whose listings also hold the GC map and the facts.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};

pub(crate) use iced_x86::code_asm::*;
use iced_x86::{BlockEncoderOptions, Register};
pub(crate) use rootwise_gcinfo::Kind::{Interior, Ref, Tagged};
use rootwise_gcinfo::facts::{Convention, Conversion, Fact, Facts, Passing, Pointers, Slot};
use rootwise_gcinfo::{Arch, Base, Change, Encoder, FramePointer, GcMap, Kind, Location};
use rootwise_gcinfo::{Reg, RegSet, Root, Run, Safepoint};
pub(crate) use rootwise_verify::HoleKind;
use rootwise_verify::{Error, Hole, Verifier};

/// Appends lines to a [`Function`]. Each is an instruction, or one of the function's own methods.
macro_rules! asm {
    ($f:ident: $($op:ident $($operand:expr),*;)*) => {{ $( $f.$op($($operand),*).unwrap(); )* }};
}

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
pub(crate) fn catches(kind: HoleKind, build: impl Fn(&mut Function, Fault)) -> Hole {
    passes(|f| build(f, Fault(false)));
    let mut holes = assemble(|f| build(f, Fault(true))).verify().unwrap();
    let kinds: Vec<_> = holes.iter().map(|hole| hole.kind).collect();
    assert_eq!(kinds, [kind], "{}", show(&holes));
    holes.remove(0)
}

#[track_caller]
pub(crate) fn passes(build: impl FnOnce(&mut Function)) {
    let holes = assemble(build).verify().unwrap();
    assert!(holes.is_empty(), "{}", show(&holes));
}

fn show(holes: &[Hole]) -> String {
    holes.iter().map(|hole| format!("\n{hole}\n")).collect()
}

pub(crate) fn assemble(build: impl FnOnce(&mut Function)) -> Assembled {
    let mut function = Function::new();
    build(&mut function);
    function.finish()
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
            (self.code[at.start as usize] == CALL[0]).then(|| "callee".to_owned())
        };
        Verifier::new().verify_with_names(&self.code, &self.gc_info(), &self.facts, &name)
    }
}

const CALL: [u8; 5] = [0xe8, 0, 0, 0, 0];
const ARGUMENTS: [AsmRegister64; 6] = [rdi, rsi, rdx, rcx, r8, r9];

pub(crate) fn reg(register: AsmRegister64) -> Reg {
    Reg::new(Register::from(register).number() as u8)
}

/// The System V convention, for a function that may collect.
pub(crate) fn signature(params: &[Option<Kind>], result: Option<Kind>) -> Convention {
    let place = |n: usize| match ARGUMENTS.get(n) {
        Some(&register) => Passing::Reg(reg(register)),
        None => Passing::Stack(8 * (n - ARGUMENTS.len()) as u32),
    };
    let mut convention = Convention::default();
    convention.params = params.iter().enumerate().map(|(n, &kind)| (place(n), kind)).collect();
    convention.results = result.iter().map(|&kind| (reg(rax), Some(kind))).collect();
    convention.clobbers = ARGUMENTS.into_iter().chain([rax, r10, r11]).map(reg).collect();
    (convention.collects, convention.returns) = (true, true);
    convention
}

/// A register, or the word at an offset from rbp.
pub(crate) trait Place {
    fn location(self) -> Location;
}

impl Place for AsmRegister64 {
    fn location(self) -> Location {
        Location::Reg(reg(self))
    }
}

impl Place for i32 {
    fn location(self) -> Location {
        Location::Stack { base: Base::FramePointer, offset: self }
    }
}

impl Place for Location {
    fn location(self) -> Location {
        self
    }
}

/// A function being written. Until it is finished, its offsets count instructions.
pub(crate) struct Function {
    assembler: CodeAssembler,
    pub(crate) map: GcMap,
    pub(crate) facts: Facts,
    reported: HashMap<Location, Root>,
    saved: Vec<AsmRegister64>,
    locals: i32,
    labels: HashMap<CodeLabel, u32>,
    tables: Vec<Vec<CodeLabel>>,
}

type Line = Result<(), IcedError>;

impl Function {
    fn new() -> Self {
        let mut facts = Facts::default();
        facts.convention = signature(&[], None);
        facts.reserved = RegSet::EMPTY.with(reg(r15));
        Self {
            assembler: CodeAssembler::new(64).unwrap(),
            map: GcMap::new(Arch::X64),
            facts,
            reported: HashMap::new(),
            saved: Vec::new(),
            locals: 0,
            labels: HashMap::new(),
            tables: Vec::new(),
        }
    }

    fn here(&self) -> u32 {
        self.assembler.instructions().len() as u32
    }

    pub(crate) fn labels<const N: usize>(&mut self) -> [CodeLabel; N] {
        [(); N].map(|()| self.create_label())
    }

    pub(crate) fn label(&mut self, mut label: CodeLabel) -> Line {
        self.labels.insert(label, self.here());
        self.set_label(&mut label)
    }

    pub(crate) fn takes(&mut self, params: &[Option<Kind>]) -> Line {
        self.facts.convention.params = signature(params, None).params;
        Ok(())
    }

    pub(crate) fn returns(&mut self, kind: Kind) -> Line {
        self.facts.convention.results = signature(&[], Some(kind)).results;
        Ok(())
    }

    /// Makes and describes a frame with these registers saved below rbp, and then `locals` bytes.
    pub(crate) fn prolog(&mut self, saved: &[AsmRegister64], locals: i32) -> Line {
        self.describe_frame(saved, locals)?;
        self.push(rbp)?;
        self.mov(rbp, rsp)?;
        saved.iter().try_for_each(|&register| self.push(register))?;
        if locals > 0 { self.sub(rsp, locals) } else { Ok(()) }
    }

    pub(crate) fn describe_frame(&mut self, saved: &[AsmRegister64], locals: i32) -> Line {
        (self.saved, self.locals) = (saved.to_vec(), locals);
        let frame = &mut self.map.frame;
        frame.size = 16 + 8 * saved.len() as u32 + locals as u32;
        frame.frame_pointer = Some(FramePointer { reg: reg(rbp), to_caller_sp: 16 });
        frame.saved = [rbp].iter().chain(saved).zip(2..).map(|(&r, n)| (reg(r), -8 * n)).collect();
        Ok(())
    }

    pub(crate) fn epilog(&mut self) -> Line {
        if self.locals > 0 {
            self.assembler.add(rsp, self.locals)?;
        }
        self.saved.iter().rev().try_for_each(|&register| self.assembler.pop(register))?;
        self.pop(rbp)?;
        self.ret()
    }

    /// Declares a slot of pointers at an offset from rbp.
    pub(crate) fn slot(&mut self, offset: i32, words: u32, kind: Option<Kind>) -> Line {
        let pointers = kind.map(|kind| Pointers { offset: 0, words, kind }).into_iter().collect();
        self.facts.slots.push(Slot { offset: offset - 16, size: 8 * words, pointers });
        Ok(())
    }

    pub(crate) fn untracked(&mut self, offset: i32, words: u32, kind: Kind) -> Line {
        let base = Base::FramePointer;
        self.map.untracked.push(Run { base, offset, words, kind, pinned: false });
        Ok(())
    }

    /// From here on the map reports `place` as `kind`, or does not report it.
    pub(crate) fn root(&mut self, place: impl Place, kind: impl Into<Option<Kind>>) -> Line {
        let (offset, location) = (self.here(), place.location());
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

    pub(crate) fn convert(&mut self, register: AsmRegister64, conversion: Conversion) -> Line {
        self.fact(Fact::Convert(reg(register), conversion))
    }

    pub(crate) fn fact(&mut self, fact: Fact) -> Line {
        self.facts.notes.push((self.here(), fact));
        Ok(())
    }

    /// A call that takes and returns nothing, and may collect.
    pub(crate) fn poll(&mut self) -> Line {
        self.invoke(signature(&[], None))
    }

    /// A call, with a safepoint if it may collect.
    pub(crate) fn invoke(&mut self, callee: Convention) -> Line {
        if callee.collects {
            let results = callee.results.iter().map(|&(reg, _)| reg).collect();
            self.map.safepoints.push(Safepoint { offset: self.here() + 1, results });
        }
        self.fact(Fact::Call(self.facts.callees.len() as u32))?;
        self.facts.callees.push(callee);
        self.db(&CALL)
    }

    /// Jumps to one of `targets`, by an address that the code is trusted to have left in `to`.
    pub(crate) fn switch(&mut self, to: AsmRegister64, targets: &[CodeLabel]) -> Line {
        let (table, entries) = (self.tables.len() as u32, targets.len() as u32);
        self.tables.push(targets.to_vec());
        self.fact(Fact::JumpTable { table, entries })?;
        self.jmp(to)
    }

    fn finish(mut self) -> Assembled {
        let options = BlockEncoderOptions::RETURN_NEW_INSTRUCTION_OFFSETS;
        let encoded = self.assembler.assemble_options(0, options).unwrap().inner;
        let (mut code, mut map, mut facts) = (encoded.code_buffer, self.map, self.facts);
        let len = code.len() as u32;
        let bytes = |inst: u32| *encoded.new_instruction_offsets.get(inst as usize).unwrap_or(&len);

        map.code_len = len;
        map.changes.iter_mut().for_each(|change| change.offset = bytes(change.offset));
        map.safepoints.iter_mut().for_each(|point| point.offset = bytes(point.offset));
        for range in map.interruptible.iter_mut().chain(&mut facts.no_gc) {
            *range = bytes(range.start)..bytes(range.end);
        }
        for (offset, fact) in &mut facts.notes {
            *offset = bytes(*offset);
            if let Fact::JumpTable { table, .. } = fact {
                let targets = &self.tables[std::mem::replace(table, code.len() as u32) as usize];
                let distance = |label| bytes(self.labels[label]).wrapping_sub(*table).to_le_bytes();
                code.extend(targets.iter().flat_map(distance));
            }
        }
        Assembled { code, map, facts }
    }
}

impl Deref for Function {
    type Target = CodeAssembler;

    fn deref(&self) -> &CodeAssembler {
        &self.assembler
    }
}

impl DerefMut for Function {
    fn deref_mut(&mut self) -> &mut CodeAssembler {
        &mut self.assembler
    }
}
