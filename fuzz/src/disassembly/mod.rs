//! Machine code, as outside decoders read it, and a search of it for the uses of a value.
//!
//! Each architecture's file reduces an instruction to where it goes and what it reads, writes and
//! copies. That owes nothing to the verifier's own tables.

mod arm64;
mod liveness;
mod riscv64;
mod x64;

use std::ops::Range;

use rootwise::Code;
use rootwise::gcinfo::facts::{Convention, Fact, Facts};
use rootwise::gcinfo::{Arch, GcMap, Reg};

use crate::maps::parts;

/// One instruction.
pub struct Instruction {
    /// Its code offsets.
    pub offsets: Range<u32>,
    /// The decoder's name for its opcode, without spaces.
    pub form: String,
    flow: Flow,
    /// The 64-bit values that it only moves: from where, and to where.
    copies: Vec<(Operand, Operand)>,
    reads: Vec<Operand>,
    writes: Vec<Operand>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    Next,
    Call,
    Branch(u32),
    Jump(u32),
    Table,
    Return,
    /// A tail call, by the convention with this index in the facts. It looks like any other jump.
    TailCall(u32),
    Halt,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operand {
    Reg(Reg),
    /// An index register leaves the offset unknown.
    Memory {
        base: Reg,
        offset: Option<i32>,
    },
}

impl Operand {
    /// The word after this one, which a vector covers too.
    fn next_word(self) -> Option<Self> {
        let Self::Memory { base, offset } = self else { return None };
        Some(Self::Memory { base, offset: offset.map(|offset| offset + 8) })
    }
}

impl Instruction {
    fn new(offsets: Range<u32>, form: String, flow: Flow) -> Self {
        Self { offsets, form, flow, copies: Vec::new(), reads: Vec::new(), writes: Vec::new() }
    }

    fn sources(&self) -> impl Iterator<Item = Operand> {
        self.reads.iter().copied().chain(self.copies.iter().map(|copy| copy.0))
    }

    fn destinations(&self) -> impl Iterator<Item = Operand> {
        self.writes.iter().copied().chain(self.copies.iter().map(|copy| copy.1))
    }
}

/// The instructions of any function, and then of its funclets.
pub fn decode(code: &Code) -> Vec<Instruction> {
    let map = GcMap::decode(&code.gc_info).expect("the compiler wrote it");
    let decoded = parts(&map).flat_map(|(_, start, map)| {
        let own = decode_part(&code.bytes[start as usize..], map).into_iter();
        own.map(move |it| Instruction {
            offsets: start + it.offsets.start..start + it.offsets.end,
            ..it
        })
    });
    decoded.collect()
}

fn decode_part(bytes: &[u8], map: &GcMap) -> Vec<Instruction> {
    let bytes = &bytes[..map.code_len as usize];
    match map.arch {
        Arch::X64 => x64::decode(bytes, frame_pointer(map)),
        Arch::Arm64 => arm64::decode(bytes),
        Arch::Riscv64 => riscv64::decode(bytes),
        arch => unimplemented!("there is no decoder for {arch:?}"),
    }
}

/// The main part or a funclet of a function that was compiled with the verifier on. Offsets count
/// from its own start.
pub(crate) struct Disassembly<'a> {
    bytes: &'a [u8],
    facts: &'a Facts,
    /// The compiler's map, which says where the frame is.
    map: GcMap,
    instructions: Vec<Instruction>,
}

impl<'a> Disassembly<'a> {
    pub(crate) fn new(code: &'a Code, whole: &GcMap, funclet: Option<u32>) -> Self {
        let facts = code.facts.as_ref().expect("the verifier was on");
        let facts = funclet.map_or(facts, |index| &facts.funclets[index as usize]);
        let (_, start, map) = parts(whole).find(|it| it.0 == funclet).expect("it has that part");
        let bytes = &code.bytes[start as usize..];
        let mut instructions = decode_part(bytes, map);
        for &(offset, fact) in &facts.notes {
            if let Fact::TailCall(callee) = fact {
                let index = instructions.partition_point(|it| it.offsets.start < offset);
                instructions[index].flow = Flow::TailCall(callee);
            }
        }
        Self { bytes, facts, map: map.clone(), instructions }
    }

    /// The general registers, but for the stack pointer.
    pub(crate) fn registers(arch: Arch) -> impl Iterator<Item = Reg> {
        let count = if arch == Arch::X64 { 16 } else { 32 };
        (0..count).map(Reg::new).filter(move |&reg| reg != stack_pointer(arch))
    }

    /// The offset of each instruction, and then of the end.
    pub(crate) fn boundaries(&self) -> Vec<u32> {
        [0].into_iter().chain(self.instructions.iter().map(|it| it.offsets.end)).collect()
    }

    /// Whether the function's convention lets it overwrite `reg`.
    pub(crate) fn clobbers(&self, reg: Reg) -> bool {
        self.facts.convention.clobbers.contains(reg)
    }

    /// The return address of each call.
    pub(crate) fn return_addresses(&self) -> Vec<u32> {
        let calls = self.instructions.iter().filter(|it| it.flow == Flow::Call);
        calls.map(|call| call.offsets.end).collect()
    }

    /// The return address of each call that may collect, and so throw, and whether it may return.
    pub(crate) fn collecting_calls(&self) -> impl Iterator<Item = (u32, bool)> {
        self.instructions.iter().filter_map(|it| {
            let callee = self.callee(it).filter(|callee| callee.collects)?;
            Some((it.offsets.end, callee.returns))
        })
    }

    fn callee(&self, instruction: &Instruction) -> Option<&Convention> {
        self.facts_of(instruction).find_map(|fact| match fact {
            Fact::Call(index) => Some(&self.facts.callees[index as usize]),
            _ => None,
        })
    }

    fn facts_of(&self, instruction: &Instruction) -> impl Iterator<Item = Fact> {
        let offset = instruction.offsets.start;
        let notes = &self.facts.notes[self.facts.notes.partition_point(|note| note.0 < offset)..];
        notes.iter().take_while(move |note| note.0 == offset).map(|note| note.1)
    }

    fn successors(&self, instruction: &Instruction) -> Vec<u32> {
        let next = instruction.offsets.end;
        match instruction.flow {
            Flow::Return | Flow::TailCall(_) | Flow::Halt => Vec::new(),
            Flow::Jump(target) => vec![target],
            Flow::Branch(target) => vec![next, target],
            Flow::Table => {
                self.facts_of(instruction).flat_map(|fact| self.table_targets(fact)).collect()
            }
            Flow::Next => vec![next],
            Flow::Call => {
                let returns = self.callee(instruction).is_none_or(|callee| callee.returns);
                let is_protected =
                    self.facts_of(instruction).any(|it| matches!(it, Fact::Throws(_)));
                let resumes = self.facts.resumes.iter().filter(|_| is_protected);
                resumes.map(|resume| resume.offset).chain(returns.then_some(next)).collect()
            }
        }
    }

    /// Where control goes if the instruction at `offset` faults, with nothing done.
    fn stub(&self, offset: u32) -> Option<u32> {
        self.map.faults.iter().find(|fault| fault.offset == offset).map(|fault| fault.stub)
    }

    fn table_targets(&self, fact: Fact) -> Vec<u32> {
        let Fact::JumpTable { table, entries } = fact else { return Vec::new() };
        let distances = self.bytes[table as usize..].as_chunks().0.iter().take(entries as usize);
        distances.map(|&bytes| table.wrapping_add_signed(i32::from_le_bytes(bytes))).collect()
    }
}

/// The base of a part's own frame. In a funclet, the platform's register leads to the main part's.
fn frame_pointer(map: &GcMap) -> Reg {
    map.frame.frame_pointer.map_or(map.arch.frame_pointer(), |pointer| pointer.reg)
}

fn stack_pointer(arch: Arch) -> Reg {
    Reg::new(match arch {
        Arch::X64 => 4,
        Arch::Arm64 => 31,
        Arch::Riscv64 => 2,
        _ => unimplemented!("there is no decoder for {arch:?}"),
    })
}
