//! The sequences that are the same on every load-store machine: inline allocation, the stack check,
//! the end of a tail call, and the parts of a prolog that a large frame needs.
//!
//! They use two scratch registers. The first is never allocated, and any of the target's steps may
//! overwrite it to reach a far offset. The second is allocated, but destroyed by every call and
//! free in a prolog.

use rootwise_ir::host::ContextField;
use rootwise_lsra::Reg;

use super::{Emitter, Frame, Handover, Label};
use crate::machine::{Bump, BumpSize};
use crate::{Target, UnwindStep};

/// A target whose arithmetic works only on registers. Each step may overwrite
/// [`SCRATCH`](Self::SCRATCH), and all work on whole words.
pub trait LoadStore: Target {
    /// The stack pointer.
    const STACK_POINTER: Reg;

    /// The register that is never allocated.
    const SCRATCH: Reg;

    /// A longer run of pointer words is zeroed by a loop.
    const UNROLLED_WORDS: u32;

    /// Loads a scalar of the program's from `base + offset`.
    fn load_scalar(e: &mut Emitter<'_, Self>, dst: Reg, base: Reg, offset: i32);

    /// Stores a scalar of the program's at `base + offset`.
    fn store_scalar(e: &mut Emitter<'_, Self>, src: Reg, base: Reg, offset: i32);

    /// Loads, or else stores, the word of the compiler's own at this offset from the stack pointer.
    fn move_word(e: &mut Emitter<'_, Self>, loads: bool, reg: Reg, offset: i32);

    /// `dst = a + b`
    fn add(e: &mut Emitter<'_, Self>, dst: Reg, a: Reg, b: Reg);

    /// `dst = src + constant`. Either may be the stack pointer, and neither is the scratch.
    fn add_constant(e: &mut Emitter<'_, Self>, dst: Reg, src: Reg, constant: i32);

    /// Jumps if `a < b`, unsigned, or if not, as `below` says. `a` may be the stack pointer.
    fn jump_if_below(e: &mut Emitter<'_, Self>, below: bool, a: Reg, b: Reg, target: Label);

    /// Lowers the stack pointer by so many pages, touching each.
    fn probe_loop(e: &mut Emitter<'_, Self>, pages: u32);

    /// Zeroes so many words from `cursor` up, in a loop that advances it.
    fn zero_loop(e: &mut Emitter<'_, Self>, cursor: Reg, words: u32);

    /// Zeroes so many words from this offset in the frame, with no loop.
    fn zero_words(e: &mut Emitter<'_, Self>, offset: i32, words: u32);
}

impl<T: LoadStore> Emitter<'_, T> {
    /// [`Target::emit_bump`].
    pub fn bump(&mut self, bump: &Bump, slow: Label) {
        let (plan, object) = (self.function()[bump.plan], bump.object);
        let (context, end) = (T::ABI.context, bump.end.reg());
        let header = if bump.loads_header_first() { bump.header_register } else { end };
        if header != end {
            self.header(header, bump);
        }
        T::load_scalar(self, object, context, plan.cursor.0);
        match bump.size {
            BumpSize::Known(bytes) => T::add_constant(self, end, object, bytes),
            BumpSize::In(bytes) => T::add(self, end, object, bytes.reg()),
        }
        T::load_scalar(self, T::SCRATCH, context, plan.limit.0);
        T::jump_if_below(self, true, T::SCRATCH, end, slow);
        T::store_scalar(self, end, context, plan.cursor.0);

        if let (Some(offset), Some(length)) = (plan.length_offset, bump.length) {
            T::store_scalar(self, length, object, offset as i32);
        }
        if header == end {
            self.header(header, bump);
        }
        T::store_scalar(self, header, object, plan.header_offset);
    }

    /// Jumps to `overflow` if the stack pointer is below the limit in the context.
    pub fn check_stack(&mut self, limit: ContextField, overflow: Label) {
        T::load_scalar(self, T::SCRATCH, T::ABI.context, limit.0);
        T::jump_if_below(self, true, T::STACK_POINTER, T::SCRATCH, overflow);
    }

    /// Ends a prolog that has saved its registers and has `made` so many bytes of its frame, a
    /// multiple of 16.
    pub fn finish_prolog(&mut self, made: u32) {
        let (frame, spare) = (self.frame(), T::ABI.prolog_scratch);
        let mut rest = frame.size() - made;
        if frame.is_large() {
            if let Some(limit) = frame.stack_limit() {
                let fits = self.buffer().label();
                // Adding to the limit cannot wrap, as subtracting from a low stack pointer could.
                T::load_scalar(self, spare, T::ABI.context, limit.0);
                T::add_constant(self, spare, spare, rest as i32);
                T::jump_if_below(self, false, T::STACK_POINTER, spare, fits);
                self.overflow_in_prolog();
                self.buffer().bind(fits);
            }
            if rest >= Frame::PAGE {
                T::probe_loop(self, rest / Frame::PAGE);
            }
            rest %= Frame::PAGE;
        }
        self.move_stack_pointer(-(rest as i32));

        for run in frame.untracked() {
            if run.words <= T::UNROLLED_WORDS {
                T::zero_words(self, run.offset, run.words);
            } else {
                T::add_constant(self, spare, frame.pointer(), run.offset);
                T::zero_loop(self, spare, run.words);
            }
        }
    }

    /// Ends the epilog of a tail call that has stack arguments, once every saved register is back.
    /// They move up, perhaps onto one another, so the highest goes first.
    pub fn hand_over(&mut self, Handover { words, shift }: Handover) {
        let distance = self.frame().size() as i32 + shift;
        for offset in (0..words as i32).rev().map(|word| 8 * word) {
            T::move_word(self, true, T::ABI.prolog_scratch, offset);
            T::move_word(self, false, T::ABI.prolog_scratch, offset + distance);
        }
        self.release_stack(self.frame().size() as i32, distance);
    }

    /// Raises the stack pointer from `depth` below the caller's, with no frame pointer left. Whole
    /// pages go first, so that each step is one write that an unwinder can be told of.
    pub fn release_stack(&mut self, mut depth: i32, bytes: i32) {
        let rest = bytes % Frame::PAGE as i32;
        for part in [bytes - rest, rest].into_iter().filter(|&part| part != 0) {
            self.move_stack_pointer(part);
            depth -= part;
            self.unwind(UnwindStep::StackPointer(depth));
        }
    }

    /// Adds to the stack pointer.
    pub fn move_stack_pointer(&mut self, bytes: i32) {
        if bytes != 0 {
            T::add_constant(self, T::STACK_POINTER, T::STACK_POINTER, bytes);
        }
    }
}
