//! The frames of the running program. They are data, so the interpreter does not recurse.

use cranelift_entity::EntityRef;
use hashbrown::HashMap;

use super::exceptions::Note;
use super::load::Body;
use super::memory::{Memory, region_of};
use super::{Cause, Datum};
use crate::{Block, Function, Inst, Trap, Type, Value};

/// The most bytes in the values and slots of all frames.
const STACK_BYTES: usize = 1 << 29;

/// The handlers of a stack overflow get one part in so many more.
const RESERVE: usize = 16;

#[derive(Clone, Copy, Debug)]
pub(super) struct Frame<'m> {
    pub(super) function: &'m Function,
    /// The function's index in the program.
    pub(super) body: usize,
    pub(super) block: Block,
    /// What is left of the current block. While the frame waits, this starts with the call.
    pub(super) rest: &'m [Inst],
    /// Where its values start in [`Stack::registers`].
    pub(super) base: usize,
    /// Whether its values also have their places in [`Stack::uppers`].
    pub(super) has_vectors: bool,
    /// Where its slots start in [`Stack::slots`].
    first_slot: usize,
    /// The bytes of this frame and of those below it.
    depth: usize,
    /// Where its scopes start in [`Stack::notes`].
    pub(super) first_note: usize,
    /// Whether it runs a filter, with the values, slots and notes of an older frame.
    is_filter: bool,
}

impl Frame<'_> {
    #[inline]
    pub(super) fn go_to(&mut self, block: Block) {
        (self.block, self.rest) = (block, self.function.insts(block));
    }
}

/// One thread.
#[derive(Debug, Default)]
pub(super) struct Stack<'m> {
    pub(super) frames: Vec<Frame<'m>>,
    /// The bits of each value of each frame.
    pub(super) registers: Vec<u64>,
    /// The upper halves of the same, for the frames that have vectors.
    pub(super) uppers: Vec<u64>,
    /// The address of each slot of each frame.
    slots: Vec<u64>,
    /// Arguments or results on their way to a block, a callee or a caller.
    pub(super) transit: Vec<u64>,
    /// The upper halves of the same, if their sender has vectors.
    upper_transit: Vec<u64>,
    /// How many no-GC regions are open.
    pub(super) no_gc: usize,
    /// Why each scope of each frame last ran.
    pub(super) notes: Vec<Option<Note>>,
    /// How many frames there were when the stack overflowed, until that is caught.
    pub(super) overflowed: Option<usize>,
    /// Its thread's number.
    pub(super) thread: usize,
    /// The addresses of that thread's variables, by the region of the first thread's.
    pub(super) locals: HashMap<usize, u64>,
}

impl<'m> Stack<'m> {
    /// Makes a frame, with the arguments that are in transit.
    #[inline]
    pub(super) fn push(
        &mut self,
        body: &Body<'m>,
        most_frames: usize,
        memory: &mut Memory<'m>,
    ) -> Result<(), Cause> {
        let slot_bytes: usize =
            body.slots.iter().map(|&(_, slot)| body.function[slot].padded_size() as usize).sum();
        let below = self.frames.last().map_or(0, |frame| frame.depth);
        let depth =
            below + size_of_val(&body.uppers[..]) + size_of_val(&body.registers[..]) + slot_bytes;
        let room =
            |limit: usize| limit.saturating_add(self.overflowed.map_or(0, |_| limit / RESERVE));
        if depth > room(STACK_BYTES) || self.frames.len() >= room(most_frames) {
            return Err(Trap::StackOverflow.into());
        }

        let (function, base) = (body.function, self.registers.len());
        let has_vectors = !body.uppers.is_empty();
        self.frames.push(Frame {
            function,
            body: body.index,
            block: function.entry(),
            rest: function.insts(function.entry()),
            base,
            has_vectors,
            first_slot: self.slots.len(),
            depth,
            first_note: self.notes.len(),
            is_filter: false,
        });
        if function.has_handlers() {
            self.notes.resize(self.notes.len() + body.scopes.iter().len(), None);
        }
        self.registers.extend_from_slice(&body.registers);
        if has_vectors {
            self.uppers.resize(base, 0);
            self.uppers.extend_from_slice(&body.uppers);
        }
        self.receive(base, has_vectors, || function.params(function.entry()).iter().copied());
        for &(value, slot) in &body.slots {
            let address = memory.add_slot(&function[slot], function.is_pinned(slot))?;
            self.registers[base + value.index()] = address;
            self.slots.push(address);
        }
        Ok(())
    }

    /// Makes a frame in which a filter of `owner` can run.
    pub(super) fn push_filter(&mut self, owner: Frame<'m>) {
        let depth = self.frames.last().map_or(0, |frame| frame.depth);
        self.frames.push(Frame { depth, is_filter: true, ..owner });
    }

    /// Says that the newest frame has dealt with an exception, which may have been an overflow.
    pub(super) fn recover(&mut self) {
        self.overflowed.take_if(|depth| self.frames.len() <= *depth);
    }

    /// Ends the newest frame, if there is one.
    #[inline]
    pub(super) fn pop(&mut self, memory: &mut Memory<'m>) -> bool {
        let Some(frame) = self.frames.pop() else { return false };
        if !frame.is_filter {
            self.registers.truncate(frame.base);
            self.notes.truncate(frame.first_note);
            self.slots.drain(frame.first_slot..).for_each(|address| memory.end_slot(address));
        }
        true
    }

    /// Whether `address` lies in a slot of `frame`, which is the newest.
    pub(super) fn is_in(&self, frame: &Frame<'m>, address: u64) -> bool {
        self.slots[frame.first_slot..].iter().any(|&slot| region_of(slot) == region_of(address))
    }

    /// Puts values in transit. All are read before any is received, so they may be permuted.
    #[inline]
    pub(super) fn send(&mut self, frame: &Frame<'m>, values: &[Value]) {
        let gather = |transit: &mut Vec<u64>, table: &[u64]| {
            transit.clear();
            transit.extend(values.iter().map(|value| table[frame.base + value.index()]));
        };
        gather(&mut self.transit, &self.registers);
        if frame.has_vectors {
            gather(&mut self.upper_transit, &self.uppers);
        }
    }

    /// Gives what is in transit to values of the frame at `base`. The upper half of a scalar means
    /// nothing.
    #[inline]
    pub(super) fn receive<I: Iterator<Item = Value>>(
        &mut self,
        base: usize,
        has_vectors: bool,
        values: impl Fn() -> I,
    ) {
        let scatter = |table: &mut [u64], transit: &[u64]| {
            values().zip(transit).for_each(|(value, &bits)| table[base + value.index()] = bits);
        };
        scatter(&mut self.registers, &self.transit);
        if has_vectors {
            scatter(&mut self.uppers, &self.upper_transit);
        }
    }

    /// Puts the host's values in transit.
    pub(super) fn send_data(&mut self, data: &[Datum]) {
        self.transit = data.iter().map(|datum| datum.bits()).collect();
        self.upper_transit = data.iter().map(|datum| datum.upper_bits()).collect();
    }

    /// What is in transit, for the host.
    pub(super) fn data(&self, types: impl Iterator<Item = Type>) -> Vec<Datum> {
        let datum = |(at, ty)| Datum::new(ty, self.transit[at], || self.upper_transit[at]);
        types.enumerate().map(datum).collect()
    }

    /// Every value of every frame, the exceptions that they handle, and the thread's variables.
    pub(super) fn values(&self) -> impl Iterator<Item = (Type, u64)> {
        let owners = self.frames.iter().filter(|frame| !frame.is_filter);
        let types = owners.flat_map(|frame| frame.function.types.values());
        let thrown = self.notes.iter().flatten().filter_map(|note| Some(note.thrown()?.object));
        let pointers = thrown.chain(self.locals.values().copied()).map(|bits| (Type::Byref, bits));
        types.copied().zip(self.registers.iter().copied()).chain(pointers)
    }
}
