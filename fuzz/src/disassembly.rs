//! Machine code, as an outside decoder reads it. All that the fuzzers know of x64 is here.

use std::collections::HashSet;

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess,
    OpKind, Register,
};
use rootwise::Code;
use rootwise::gcinfo::facts::{Fact, Facts, Passing};
use rootwise::gcinfo::{Base, GcInfo, Location, Reg};

/// The instructions of one function that was compiled with the verifier on.
pub struct Disassembly<'a> {
    code: &'a Code,
    facts: &'a Facts,
    instructions: Vec<Instruction>,
}

/// What an instruction does with the value in some location.
enum Effect {
    Nothing,
    Copies(Location),
    Uses,
    Overwrites,
}

impl<'a> Disassembly<'a> {
    /// The general registers, but for the stack pointer.
    pub(crate) fn registers() -> impl Iterator<Item = Reg> {
        (0..16).filter(|&number| number != 4).map(Reg::new)
    }

    /// The instructions of any function, in order.
    pub fn decode(code: &Code) -> Vec<Instruction> {
        let len = GcInfo::parse(&code.gc_info).expect("the compiler wrote it").code_len();
        Decoder::new(64, &code.bytes[..len as usize], DecoderOptions::NONE).into_iter().collect()
    }

    pub(crate) fn new(code: &'a Code) -> Self {
        let facts = code.facts.as_ref().expect("the verifier was on");
        Self { code, facts, instructions: Self::decode(code) }
    }

    /// The offset of each instruction, and then of the end.
    pub(crate) fn boundaries(&self) -> Vec<u32> {
        let ends = self.instructions.iter().map(|instruction| instruction.next_ip32());
        [0].into_iter().chain(ends).collect()
    }

    /// Whether the function's convention lets it overwrite `reg`.
    pub(crate) fn clobbers(&self, reg: Reg) -> bool {
        self.facts.convention.clobbers.contains(reg)
    }

    /// The return address of each call.
    pub(crate) fn return_addresses(&self) -> Vec<u32> {
        let calls = self.instructions.iter().filter(|call| call.mnemonic() == Mnemonic::Call);
        calls.map(Instruction::next_ip32).collect()
    }

    /// Whether, on every path from `offset`, the value in `location` is at most copied until it is
    /// overwritten, and no copy is `reported` at a later offset.
    pub(crate) fn is_dead(
        &self,
        offset: u32,
        location: Location,
        reported: impl Fn(u32, Location) -> bool,
    ) -> bool {
        let (mut pending, mut seen) = (vec![(offset, location)], HashSet::new());
        while let Some((offset, location)) = pending.pop() {
            let Ok(index) = self.instructions.binary_search_by_key(&offset, Instruction::ip32)
            else {
                continue;
            };
            let instruction = &self.instructions[index];
            let holders = match self.effect(instruction, location) {
                Effect::Uses => return false,
                Effect::Overwrites => continue,
                Effect::Nothing => [location; 2],
                Effect::Copies(copy) => [location, copy],
            };
            for next in self.successors(instruction) {
                for holder in holders.into_iter().filter(|&holder| seen.insert((next, holder))) {
                    if reported(next, holder) {
                        return false;
                    }
                    pending.push((next, holder));
                }
            }
        }
        true
    }

    fn facts_of(&self, instruction: &Instruction) -> impl Iterator<Item = Fact> {
        let offset = instruction.ip32();
        let notes = &self.facts.notes[self.facts.notes.partition_point(|note| note.0 < offset)..];
        notes.iter().take_while(move |note| note.0 == offset).map(|note| note.1)
    }

    fn effect(&self, instruction: &Instruction, location: Location) -> Effect {
        if instruction.mnemonic() == Mnemonic::Mov
            && self.operand(instruction, 1) == Some(location)
            && let Some(copy) = self.operand(instruction, 0)
        {
            return Effect::Copies(copy);
        }
        let mut factory = InstructionInfoFactory::new();
        let info = factory.info(instruction);
        let accesses: Vec<_> = match location {
            Location::Reg(reg) => (info.used_registers().iter())
                .filter(|used| general(used.register().full_register()) == Some(reg))
                .map(|used| used.access())
                .collect(),
            // A word of a declared slot can be reached through any address.
            Location::Stack { .. } if self.is_in_slot(location) => return Effect::Uses,
            Location::Stack { .. } => (0..instruction.op_count())
                .filter(|&n| self.operand(instruction, n) == Some(location))
                .map(|n| info.op_access(n))
                .collect(),
        };
        if accesses.iter().any(|access| !matches!(access, OpAccess::Write | OpAccess::CondWrite)) {
            return Effect::Uses;
        } else if accesses.contains(&OpAccess::Write) {
            return Effect::Overwrites;
        }

        let Location::Reg(reg) = location else { return Effect::Nothing };
        for fact in self.facts_of(instruction) {
            let Fact::Call(index) = fact else { continue };
            let callee = &self.facts.callees[index as usize];
            if callee.params.iter().any(|param| param.0 == Passing::Reg(reg)) {
                return Effect::Uses;
            } else if callee.clobbers.contains(reg) || !callee.returns {
                return Effect::Overwrites;
            }
        }
        let own = &self.facts.convention;
        let is_kept = !own.clobbers.contains(reg) || own.results.iter().any(|(own, _)| *own == reg);
        match instruction.flow_control() {
            FlowControl::Return if is_kept => Effect::Uses,
            _ => Effect::Nothing,
        }
    }

    /// The register or the spill slot that an operand names.
    fn operand(&self, instruction: &Instruction, n: u32) -> Option<Location> {
        match instruction.op_kind(n) {
            OpKind::Register => general(instruction.op_register(n)).map(Location::Reg),
            OpKind::Memory
                if instruction.memory_base() == Register::RBP
                    && instruction.memory_index() == Register::None =>
            {
                let offset = instruction.memory_displacement32() as i32;
                Some(Location::Stack { base: Base::FramePointer, offset })
                    .filter(|&word| !self.is_in_slot(word))
            }
            _ => None,
        }
    }

    fn is_in_slot(&self, location: Location) -> bool {
        let Location::Stack { base: Base::FramePointer, offset } = location else { return true };
        let from_caller = offset - 16;
        let mut slots = self.facts.slots.iter();
        slots.any(|slot| (slot.offset..slot.offset + slot.size as i32).contains(&from_caller))
    }

    fn successors(&self, instruction: &Instruction) -> Vec<u32> {
        let (next, target) = (instruction.next_ip32(), instruction.near_branch_target() as u32);
        match instruction.flow_control() {
            FlowControl::Return | FlowControl::Exception => Vec::new(),
            FlowControl::UnconditionalBranch => vec![target],
            FlowControl::ConditionalBranch => vec![next, target],
            FlowControl::IndirectBranch => {
                self.facts_of(instruction).flat_map(|fact| self.table_targets(fact)).collect()
            }
            _ => {
                let returns = |index: u32| self.facts.callees[index as usize].returns;
                let never_returns = |fact| matches!(fact, Fact::Call(index) if !returns(index));
                if self.facts_of(instruction).any(never_returns) { Vec::new() } else { vec![next] }
            }
        }
    }

    fn table_targets(&self, fact: Fact) -> Vec<u32> {
        let Fact::JumpTable { table, entries } = fact else { return Vec::new() };
        let distances =
            self.code.bytes[table as usize..].as_chunks().0.iter().take(entries as usize);
        distances.map(|&bytes| table.wrapping_add_signed(i32::from_le_bytes(bytes))).collect()
    }
}

fn general(register: Register) -> Option<Reg> {
    register.is_gpr64().then(|| Reg::new(register.number() as u8))
}
