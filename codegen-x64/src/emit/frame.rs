//! Prologs and epilogs.

use rootwise_codegen::emit::{Frame, Handover, Label};
use rootwise_codegen::gcinfo::Run;
use rootwise_codegen::ir::Storage;
use rootwise_codegen::ir::host::ContextField;
use rootwise_codegen::lsra::Reg;
use rootwise_codegen::{CallerValue, UnwindStep};

use super::Assembler;
use super::encoding::Place;
use crate::inst::{Alu, Cc, Size};
use crate::registers::{ABI, RBP, RSP};

const SCRATCH: Reg = ABI.prolog_scratch;

/// More pointer words than this are zeroed by a loop, with the other words in any gaps of up to `GAP`.
const UNROLLED_WORDS: u32 = 6;
const GAP: i32 = 32;

impl Assembler<'_, '_> {
    pub(crate) fn prolog(&mut self) {
        let frame = self.0.frame();
        self.push(frame.pointer());
        self.0.unwind(UnwindStep::StackPointer(16));
        self.0.note_saved(frame.pointer(), -16);
        self.mov(Size::S64, frame.pointer(), RSP);
        self.0.note_frame_pointer();
        for (reg, offset) in frame.saves() {
            self.push(reg);
            self.0.note_saved(reg, offset - 16);
        }
        if frame.is_large() {
            self.reserve_large(frame);
        } else {
            self.reserve_stack(frame.local_bytes());
        }
        self.0.unwind(UnwindStep::Reserved(frame.size() as i32));
        self.zero(frame.untracked());
    }

    pub(crate) fn epilog(&mut self, handover: Option<Handover>) {
        let frame = self.0.frame();
        match handover {
            None | Some(Handover { words: 0, shift: 0 }) => self.leave(frame),
            Some(handover) => self.hand_over(frame, handover),
        }
        if handover.is_none() {
            self.ret(frame.popped().try_into().expect("a signature's parameters are limited"));
        }
    }

    /// The word that is pushed only aligns the stack.
    pub(crate) fn aside_prolog(&mut self) {
        self.push(SCRATCH);
        self.0.unwind(UnwindStep::StackPointer(16));
    }

    pub(crate) fn aside_epilog(&mut self) {
        self.alu_imm(Alu::Add, Size::S64, RSP, 8);
        self.0.unwind(UnwindStep::StackPointer(8));
    }

    fn leave(&mut self, frame: &Frame) {
        if frame.exists() {
            if frame.local_bytes() > 0 {
                self.alu_imm(Alu::Add, Size::S64, RSP, frame.local_bytes() as i32);
            }
            let saved = (0..16).rev().map(Reg::int).filter(|&reg| frame.saved().contains(reg));
            for reg in saved.chain([frame.pointer()]) {
                self.pop(reg);
                self.0.note_restored(reg);
            }
            self.0.unwind(UnwindStep::StackPointer(8));
        }
    }

    /// Moves a tail call's stack arguments up, the highest first, through rbp: any other register may
    /// hold an argument. If the return address and the caller's rbp must move too, they are pushed
    /// below the arguments, which could otherwise land on them.
    fn hand_over(&mut self, frame: &Frame, Handover { mut words, shift }: Handover) {
        for (reg, offset) in frame.saves() {
            self.mov(Size::S64, reg, Place::at(RBP, offset));
            self.0.note_restored(reg);
        }
        let (size, distance) = (frame.size() as i32, frame.size() as i32 + shift);
        self.0.unwind(UnwindStep::StackPointer(size));
        if shift != 0 {
            for pushed in [8, 16] {
                self.mov(Size::S64, RBP, Place::at(RSP, size - 8));
                self.push(RBP);
                self.0.unwind(UnwindStep::StackPointer(size + pushed));
                words += 1;
            }
            self.note_linkage(-size);
        }
        for offset in (0..words as i32).rev().map(|word| 8 * word) {
            self.mov(Size::S64, RBP, Place::at(RSP, offset));
            self.store(Storage::I64, Place::at(RSP, offset + distance), RBP);
        }
        self.alu_imm(Alu::Add, Size::S64, RSP, if shift == 0 { size - 16 } else { distance });
        self.0.unwind(UnwindStep::StackPointer(16 - shift));
        self.note_linkage(shift);
        self.pop(RBP);
        self.0.unwind(UnwindStep::StackPointer(8 - shift));
        self.0.note_restored(RBP);
    }

    /// Says that the return address and the caller's rbp end at this offset from its stack pointer.
    fn note_linkage(&mut self, top: i32) {
        self.0.unwind(UnwindStep::Saved(CallerValue::ReturnAddress, top - 8));
        self.0.note_saved(RBP, top - 16);
    }

    pub(crate) fn reserve_stack(&mut self, bytes: u32) {
        if bytes > 0 {
            self.alu_imm(Alu::Sub, Size::S64, RSP, bytes as i32);
        }
    }

    pub(crate) fn check_stack(&mut self, limit: ContextField, overflow: Label) {
        let limit = self.context(limit);
        self.alu(Alu::Cmp, Size::S64, RSP, limit);
        self.jump_if(Cc::Below, overflow);
    }

    /// Checks the limit first, and then touches each page in turn so as not to skip a guard page.
    fn reserve_large(&mut self, frame: &Frame) {
        // A call needs the stack aligned, which the whole frame is.
        let padding = frame.local_bytes() % 16;
        let bytes = frame.local_bytes() - padding;
        self.reserve_stack(padding);
        if let Some(limit) = frame.stack_limit() {
            let fits = self.0.buffer().label();
            // Adding to the limit cannot wrap, as subtracting from a low stack pointer could.
            let limit = self.context(limit);
            self.mov(Size::S64, SCRATCH, limit);
            self.alu_imm(Alu::Add, Size::S64, SCRATCH, bytes as i32);
            self.alu(Alu::Cmp, Size::S64, RSP, SCRATCH);
            self.jump_if(Cc::AboveOrEqual, fits);
            self.0.overflow_in_prolog();
            self.0.buffer().bind(fits);
        }
        self.repeat(bytes / Frame::PAGE, |asm| {
            asm.reserve_stack(Frame::PAGE);
            asm.store(Storage::I32, Place::at(RSP, 0), SCRATCH);
        });
        self.reserve_stack(bytes % Frame::PAGE);
    }

    fn zero(&mut self, runs: &[Run]) {
        let end = |run: &Run| run.offset + 8 * run.words as i32;
        let clusters = || runs.chunk_by(|low, high| high.offset - end(low) <= GAP);
        let is_short =
            |runs: &&[Run]| runs.iter().map(|run| run.words).sum::<u32>() <= UNROLLED_WORDS;
        for runs in clusters().filter(|runs| !is_short(runs)) {
            let (start, end) = (runs[0].offset, end(&runs[runs.len() - 1]));
            let word =
                Place::Memory { base: RBP, index: Some((SCRATCH, 3)), displacement: start - 8 };
            self.repeat((end - start) as u32 / 8, |asm| asm.store_imm(Storage::I64, word, 0));
        }
        if clusters().any(|runs| is_short(&runs)) {
            self.mov_imm(SCRATCH, 0);
        }
        for run in clusters().filter(is_short).flatten() {
            for word in 0..run.words as i32 {
                self.store(Storage::I64, Place::at(RBP, run.offset + 8 * word), SCRATCH);
            }
        }
    }

    /// Runs `body` with the scratch register counting from `times` down to 1.
    fn repeat(&mut self, times: u32, body: impl FnOnce(&mut Self)) {
        if times == 0 {
            return;
        }
        let again = self.0.buffer().label();
        self.mov_imm(SCRATCH, times.into());
        self.0.buffer().bind(again);
        body(self);
        self.alu_imm(Alu::Sub, Size::S32, SCRATCH, 1);
        self.jump_if(Cc::NotEqual, again);
    }
}
