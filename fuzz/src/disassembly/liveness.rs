//! Whether any path uses a value. When in doubt, it does.
//!
//! A value is followed through registers and the compiler's own words of the frame, which are named
//! from the frame pointer, as the maps name them.

use std::collections::HashSet;

use rootwise::gcinfo::facts::{Convention, Fact, Passing};
use rootwise::gcinfo::{Base, Location, RegSet};

use super::{Disassembly, Flow, Instruction, Operand, frame_pointer, stack_pointer};
use crate::maps::is_stop;

/// What an operand names.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    At(Location),
    /// Some word of the frame, which is too far away to be addressed directly.
    InFrame,
    /// The program's own memory, or where a register is saved.
    Elsewhere,
}

impl Disassembly<'_> {
    /// Whether, on every path from `offset`, the value in `location` is at most copied until it is
    /// overwritten, and no copy is `reported` at a later offset.
    pub(crate) fn is_dead(
        &self,
        offset: u32,
        location: Location,
        reported: impl Fn(u32, Location) -> bool,
    ) -> bool {
        // A word of a declared slot can be reached through any address.
        if self.is_in_slot(location) {
            return false;
        }
        let (mut pending, mut seen) = (vec![(offset, location)], HashSet::new());
        while let Some((offset, location)) = pending.pop() {
            let Ok(index) = self.instructions.binary_search_by_key(&offset, |it| it.offsets.start)
            else {
                continue;
            };
            let Some(holders) = self.holders_after(index, location) else { return false };
            let successors = self.successors(&self.instructions[index]).into_iter();
            let onward = successors.flat_map(|next| holders.iter().map(move |&it| (next, it)));
            let faulted = self.stub(offset).map(|stub| (stub, location));
            for (next, holder) in onward.chain(faulted).filter(|&it| seen.insert(it)) {
                if reported(next, holder) {
                    return false;
                }
                pending.push((next, holder));
            }
        }
        true
    }

    /// Where control may go next, if a branch that writes nothing is at `offset`.
    pub(crate) fn ways_on(&self, offset: u32) -> Option<[u32; 2]> {
        let index = self.instructions.binary_search_by_key(&offset, |it| it.offsets.start).ok()?;
        let branch = &self.instructions[index];
        let Flow::Branch(target) = branch.flow else { return None };
        branch.destinations().next().is_none().then_some([target, branch.offsets.end])
    }

    /// Where the value in `location` is after an instruction, unless that uses it.
    fn holders_after(&self, index: usize, location: Location) -> Option<Vec<Location>> {
        let (instruction, own) = (&self.instructions[index], Place::At(location));
        let place = |operand| self.place(index, operand);
        let is_word = matches!(location, Location::Stack { .. });
        if instruction.reads.iter().any(|&operand| place(operand) == own)
            || is_word && instruction.sources().any(|operand| place(operand) == Place::InFrame)
        {
            return None;
        }
        let mut holders = Vec::new();
        for &(_, to) in instruction.copies.iter().filter(|copy| place(copy.0) == own) {
            let Place::At(copy) = place(to) else { return None };
            holders.push(copy);
        }
        if instruction.destinations().all(|operand| place(operand) != own)
            && self.outlasts(instruction, location)?
        {
            holders.push(location);
        }
        Some(holders)
    }

    /// Whether a value is still there after a call, a return or a keep-alive, unless that uses it.
    fn outlasts(&self, instruction: &Instruction, location: Location) -> Option<bool> {
        let is_clobbered =
            |set: RegSet| matches!(location, Location::Reg(reg) if set.contains(reg));
        for fact in self.facts_of(instruction) {
            match fact {
                Fact::Call(index) => {
                    let callee = &self.facts.callees[index as usize];
                    return (!self.is_argument(callee, 0, location))
                        .then(|| !is_clobbered(callee.clobbers));
                }
                Fact::Use(kept) if self.as_in_maps(kept) == location => return None,
                _ => {}
            }
        }
        let own = &self.facts.convention;
        let is_handed_on = match (instruction.flow, location) {
            (Flow::Return, Location::Reg(reg)) => own.results.iter().any(|result| result.0 == reg),
            (Flow::TailCall(index), _) => {
                // Stack arguments are moved up from the outgoing area, by copies that may be unseen.
                let callee = &self.facts.callees[index as usize];
                let moved = (self.map.frame.size + own.popped) as i32 - callee.popped as i32;
                [0, moved].into_iter().any(|shift| self.is_argument(callee, shift, location))
            }
            _ => return Some(true),
        };
        let is_callers = matches!(location, Location::Reg(_)) && !is_clobbered(own.clobbers);
        (!is_handed_on && !is_callers).then_some(false)
    }

    /// Whether `callee` takes `location`, if its stack arguments lie `shift` above the stack pointer.
    fn is_argument(&self, callee: &Convention, shift: i32, location: Location) -> bool {
        let passed = |passing| match passing {
            Passing::Reg(reg) => Place::At(Location::Reg(reg)),
            Passing::Stack(offset) => self.above_sp(offset as i32 + shift),
        };
        callee.params.iter().any(|it| passed(it.0) == Place::At(location))
    }

    /// Facts name a word from the caller's stack pointer.
    fn as_in_maps(&self, location: Location) -> Location {
        match (location, self.map.frame.frame_pointer) {
            (Location::Stack { base: Base::CallerSp, offset }, Some(pointer)) => {
                Location::Stack { base: Base::FramePointer, offset: offset + pointer.to_caller_sp }
            }
            _ => location,
        }
    }

    fn place(&self, index: usize, operand: Operand) -> Place {
        let (base, offset) = match operand {
            Operand::Reg(reg) => return Place::At(Location::Reg(reg)),
            Operand::Memory { base, offset } => (base, offset),
        };
        let is_declared = |fact| matches!(fact, Fact::Access(_));
        match offset {
            _ if self.facts_of(&self.instructions[index]).any(is_declared) => Place::Elsewhere,
            Some(offset) if base == frame_pointer(&self.map) => self.word(offset),
            _ if self.saves(index) || self.restores(index) => Place::Elsewhere,
            Some(offset) if base == stack_pointer(self.map.arch) => self.above_sp(offset),
            _ => Place::InFrame,
        }
    }

    /// Between the prolog and an epilog, the stack pointer is at the bottom of the frame.
    fn above_sp(&self, offset: i32) -> Place {
        let Some(pointer) = self.map.frame.frame_pointer else { return Place::Elsewhere };
        self.word(offset + pointer.to_caller_sp - self.map.frame.size as i32)
    }

    fn word(&self, offset: i32) -> Place {
        let word = Location::Stack { base: Base::FramePointer, offset: offset & !7 };
        if self.is_in_slot(word) { Place::Elsewhere } else { Place::At(word) }
    }

    /// Whether an instruction may be part of the prolog, where the stack pointer is still moving.
    fn saves(&self, index: usize) -> bool {
        let instruction = &self.instructions[index];
        instruction.copies.iter().any(|copy| self.is_framing(copy.0))
            && self.instructions[..=index].iter().all(|it| !is_stop(&self.map, it.offsets.start))
    }

    /// Whether an instruction is part of an epilog, where it is moving again.
    fn restores(&self, index: usize) -> bool {
        let arch = self.map.arch;
        let is_base = |reg| reg == stack_pointer(arch) || reg == frame_pointer(&self.map);
        let only_restores = |it: &&Instruction| {
            it.flow == Flow::Next
                && it.destinations().all(|to| self.is_framing(to))
                && it.sources().all(|from| !matches!(from, Operand::Reg(reg) if !is_base(reg)))
        };
        let mut rest = self.instructions[index..].iter().skip_while(only_restores);
        rest.next().is_some_and(|it| matches!(it.flow, Flow::Return | Flow::TailCall(_)))
    }

    /// Whether an operand is a register that a prolog saves or an epilog sets.
    fn is_framing(&self, operand: Operand) -> bool {
        let (arch, Operand::Reg(reg)) = (self.map.arch, operand) else { return false };
        self.map.frame.saved.get(reg).is_some()
            || [stack_pointer(arch), frame_pointer(&self.map)].contains(&reg)
            || arch.link_register() == Some(reg)
    }

    fn is_in_slot(&self, location: Location) -> bool {
        let from_caller = match (location, self.map.frame.frame_pointer) {
            (Location::Reg(_), _) => return false,
            (Location::Stack { base: Base::FramePointer, offset }, Some(pointer)) => {
                offset - pointer.to_caller_sp
            }
            (Location::Stack { .. }, _) => return true,
        };
        let mut slots = self.facts.slots.iter();
        slots.any(|slot| (slot.offset..slot.offset + slot.size as i32).contains(&from_caller))
    }
}
