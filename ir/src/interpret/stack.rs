//! The frames of the running program. They are data, so the interpreter does not recurse.

use cranelift_entity::EntityRef;

use super::Cause;
use super::load::Body;
use super::memory::Memory;
use crate::{Function, Inst, Trap, Type};

/// The most bytes in the values and slots of all frames.
const STACK_BYTES: usize = 1 << 29;

#[derive(Clone, Copy, Debug)]
pub(super) struct Frame<'m> {
    pub(super) function: &'m Function,
    /// What is left of the current block. While the frame waits, this starts with the call.
    pub(super) rest: &'m [Inst],
    /// Where its values start in [`Stack::registers`].
    pub(super) base: usize,
    /// Where its slots start in [`Stack::slots`].
    first_slot: usize,
    /// The bytes of this frame and of those below it.
    depth: usize,
}

#[derive(Debug, Default)]
pub(super) struct Stack<'m> {
    pub(super) frames: Vec<Frame<'m>>,
    /// The bits of each value of each frame.
    pub(super) registers: Vec<u64>,
    /// The address of each slot of each frame.
    slots: Vec<u64>,
    /// Arguments or results on their way to a block, a callee or a caller.
    pub(super) transit: Vec<u64>,
    /// How many no-GC regions are open.
    pub(super) no_gc: usize,
}

impl<'m> Stack<'m> {
    /// Makes a frame, with the arguments that are in transit.
    #[inline]
    pub(super) fn push(&mut self, body: &Body<'m>, memory: &mut Memory<'m>) -> Result<(), Cause> {
        let slot_bytes: usize = body.slots.iter().map(|(_, layout)| layout.size() as usize).sum();
        let below = self.frames.last().map_or(0, |frame| frame.depth);
        let depth = below + size_of_val(&body.registers[..]) + slot_bytes;
        if depth > STACK_BYTES {
            return Err(Trap::StackOverflow.into());
        }

        let (function, base) = (body.function, self.registers.len());
        let rest = function.insts(function.entry());
        self.frames.push(Frame { function, rest, base, first_slot: self.slots.len(), depth });
        self.registers.extend_from_slice(&body.registers);
        for (param, &bits) in function.params(function.entry()).iter().zip(&self.transit) {
            self.registers[base + param.index()] = bits;
        }
        for &(value, layout) in &body.slots {
            let address = memory.add_slot(layout)?;
            self.registers[base + value.index()] = address;
            self.slots.push(address);
        }
        Ok(())
    }

    /// Ends the newest frame, if there is one.
    #[inline]
    pub(super) fn pop(&mut self, memory: &mut Memory<'m>) -> bool {
        let Some(frame) = self.frames.pop() else { return false };
        self.registers.truncate(frame.base);
        self.slots.drain(frame.first_slot..).for_each(|address| memory.end_slot(address));
        true
    }

    /// Every value of every frame.
    pub(super) fn values(&self) -> impl Iterator<Item = (Type, u64)> {
        let types = self.frames.iter().flat_map(|frame| frame.function.types.values());
        types.copied().zip(self.registers.iter().copied())
    }
}
