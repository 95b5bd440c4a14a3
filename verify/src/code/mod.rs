//! The bytes and the facts about them, as effects in blocks. Nothing outside this module knows an
//! instruction set.

mod arm64;
mod blocks;
mod builder;
pub(crate) mod effect;
mod risc;
mod riscv64;
mod x64;

use std::ops::Range;

use rootwise_gcinfo::{Arch, Reg, RegSet};

pub(crate) use self::blocks::{Block, Blocks};
use self::builder::Builder;
use self::effect::Effect;
use crate::Error;
use crate::part::Part;

/// All that is particular to one instruction set.
pub(crate) struct Isa {
    /// The general registers' names, by number.
    pub(crate) names: &'static [&'static str],
    /// What comes before a float register's number in its name.
    pub(crate) float_prefix: &'static str,
    pub(crate) stack_pointer: Reg,
    /// C's first argument and result.
    pub(crate) argument: Reg,
    pub(crate) result: Reg,
    /// The registers that a C function preserves, which are all that an unwinder can restore.
    pub(crate) callee_saved: RegSet,
    /// The float registers whose low 8 bytes every function preserves.
    pub(crate) callee_saved_floats: RegSet,
    /// What the stack pointer is always a multiple of.
    pub(crate) stack_alignment: i32,
    /// The registers that belong to the platform, which no function may write.
    pub(crate) platform: RegSet,
    /// The registers that are lost on the way to any callee: the link register, and those that a
    /// linker's veneer may use.
    pub(crate) linkage: RegSet,
    /// The register through which code reaches the words that are too far for an immediate.
    pub(crate) scratch: Option<Reg>,
    /// The bytes that a tail call may push below its stack arguments, to move them along with those.
    pub(crate) tail_room: i64,
    pub(crate) thread_local: ThreadLocal,
    /// Decodes all of the instructions.
    translate: fn(&[u8], &mut Builder<'_>) -> Result<(), Error>,
    /// Disassembles the instruction at an offset, given the symbol that it refers to.
    pub(crate) print: fn(&[u8], u32, Option<&str>) -> String,
}

/// What holds for every form of the ELF sequence that finds a thread-local variable.
///
/// The sequence counts as one instruction, so no jump can enter it and no fact can lie inside.
pub(crate) struct ThreadLocal {
    len: u32,
    /// The least distance from its start to its second instruction.
    pub(crate) first_len: u32,
    pub(crate) result: Reg,
    /// The registers that some form may write.
    pub(crate) clobbers: RegSet,
}

impl Isa {
    pub(crate) fn of(arch: Arch) -> Result<&'static Self, Error> {
        match arch {
            Arch::X64 => Ok(&x64::ISA),
            Arch::Arm64 => Ok(&arm64::ISA),
            Arch::Riscv64 => Ok(&riscv64::ISA),
            _ => Err(Error::UnsupportedArch(arch)),
        }
    }

    pub(crate) fn registers(&self) -> RegSet {
        RegSet(u32::MAX >> (Reg::COUNT - self.names.len()))
    }
}

/// An instruction, by its position in the code. The position after the last stands for the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Inst(pub(crate) u32);

impl Inst {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }

    pub(crate) fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// Where an instruction starts in the bytes, the effects and the targets.
#[derive(Clone, Copy)]
struct Start {
    offset: u32,
    effect: u32,
    target: u32,
}

/// The instructions that run straight into a tail call, and its jump. None of them calls or has an
/// access of the program's, so the slots are dead.
struct Teardown {
    insts: Range<Inst>,
    callee: u32,
}

/// An access that is its own null check. Its first effect is the branch to its stub.
pub(crate) struct NullCheck {
    pub(crate) inst: Inst,
    /// The first handler that the facts give it.
    pub(crate) handler: Option<u32>,
    /// The offset of the stub that the fault table gives it.
    pub(crate) stub: Option<u32>,
}

/// One part of a function, translated.
#[derive(Default)]
pub(crate) struct Code {
    /// One for each instruction, and one for the end.
    starts: Vec<Start>,
    effects: Vec<Effect>,
    /// The code offset of each branch target.
    targets: Vec<i64>,
    /// The instructions whose effects depend on those before, so that no jump may land on them.
    sealed: Vec<Range<Inst>>,
    teardowns: Vec<Teardown>,
    /// The thread-local sequences.
    pub(crate) thread_locals: Vec<Inst>,
    /// The instructions after an exclusive load, up to and including its store.
    pub(crate) reservations: Vec<Range<Inst>>,
    /// The calls that can collect, and so throw, each with the first handler that the facts give it.
    pub(crate) collecting_calls: Vec<(Inst, Option<u32>)>,
    pub(crate) null_checks: Vec<NullCheck>,
}

impl Code {
    /// Replaces this with the instructions of `part`.
    pub(crate) fn translate(&mut self, isa: &Isa, part: &Part<'_>) -> Result<(), Error> {
        let (bytes, len) = (part.bytes, part.map.code_len);
        let text = bytes.get(..len as usize).filter(|text| !text.is_empty());
        let text = text.ok_or(Error::Truncated { offset: bytes.len().min(len as usize) as u32 })?;
        let mut builder = Builder::new(self, isa, part);
        (isa.translate)(text, &mut builder)?;
        builder.finish()
    }

    /// The position after the last instruction.
    pub(crate) fn end(&self) -> Inst {
        Inst(self.starts.len() as u32 - 1)
    }

    pub(crate) fn offset(&self, inst: Inst) -> u32 {
        self.starts[inst.index()].offset
    }

    /// The instruction that contains `offset`.
    pub(crate) fn inst_around(&self, offset: u32) -> Inst {
        Inst(self.starts.partition_point(|start| start.offset <= offset) as u32 - 1)
    }

    pub(crate) fn effects(&self, inst: Inst) -> &[Effect] {
        let [start, end] =
            [inst, inst.next()].map(|inst| self.starts[inst.index()].effect as usize);
        &self.effects[start..end]
    }

    pub(crate) fn is_call(&self, inst: Inst) -> bool {
        self.effects(inst).iter().any(|effect| matches!(effect, Effect::Call(_)))
    }

    /// Whether `inst` is a call that can throw, and never returns.
    pub(crate) fn always_throws(&self, inst: Inst) -> bool {
        self.collecting_calls.binary_search_by_key(&inst, |&(call, _)| call).is_ok()
            && self.effects(inst).iter().any(Effect::ends_the_path)
    }

    /// The jump of the first tail call.
    pub(crate) fn first_tail_call(&self) -> Option<Inst> {
        self.teardowns.first().map(|teardown| Inst(teardown.insts.end.0 - 1))
    }

    /// The index of the convention of the tail call that `inst` is in the [`Teardown`] of, if any.
    pub(crate) fn tail_callee(&self, inst: Inst) -> Option<u32> {
        let next = self.teardowns.partition_point(|teardown| teardown.insts.end <= inst);
        let teardown = self.teardowns.get(next)?;
        teardown.insts.contains(&inst).then_some(teardown.callee)
    }

    /// The positions in [`Self::targets`] of the branches among some instructions.
    fn targets_of(&self, insts: Range<Inst>) -> Range<u32> {
        self.starts[insts.start.index()].target..self.starts[insts.end.index()].target
    }
}
