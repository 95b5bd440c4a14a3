//! Prologs and epilogs, and the steps of the sequences that load-store machines share.

use rootwise_codegen::UnwindStep;
use rootwise_codegen::emit::{Emitter, Frame, Handover, Label, LoadStore};
use rootwise_codegen::ir::{Storage, Type};
use rootwise_codegen::lsra::{Reg, RegClass};

use super::{Assembler, whole_load};
use crate::Riscv64;
use crate::encoding::{Access, Cond, Jump, Opcode};
use crate::registers::{ABI, RA, SCRATCH, SP, ZERO};

const STORE_WORD: Access = Access::store(8, RegClass::Int);

/// As far as compressed instructions move the stack pointer both ways, and reach from it.
const COMPRESSED_FRAME: u32 = 496;

/// How much of the frame is made before the registers are saved.
fn first_part(frame: &Frame) -> i32 {
    let saves = (frame.size() - frame.local_bytes()).next_multiple_of(16);
    (if frame.size() <= COMPRESSED_FRAME { frame.size() } else { saves }) as i32
}

fn saves(frame: &Frame) -> impl Iterator<Item = (Reg, i32)> + use<> {
    [(RA, -8), (frame.pointer(), -16)].into_iter().chain(frame.saves())
}

impl Assembler<'_, '_> {
    pub(crate) fn prolog(&mut self) {
        let frame = self.0.frame();
        let made = first_part(frame);
        self.add_constant(SP, SP, -made);
        self.0.unwind(UnwindStep::StackPointer(made));
        for (reg, offset) in saves(frame) {
            self.put(Access::store(8, reg.class()).at(reg, SP, made + offset));
            self.0.note_saved(reg, offset);
        }
        self.add_constant(frame.pointer(), SP, made);
        self.0.note_frame_pointer();
        self.0.finish_prolog(made as u32);
    }

    pub(crate) fn epilog(&mut self, handover: Option<Handover>) {
        let frame = self.0.frame();
        if let Some(handover @ Handover { words: 1.., .. }) = handover {
            // A far save is reached from the frame pointer, so that comes back last.
            for (reg, offset) in frame.saves().chain([(RA, -8), (frame.pointer(), -16)]) {
                self.access_frame(whole_load(reg.class()), reg, offset);
                self.0.note_restored(reg);
            }
            self.0.unwind(UnwindStep::StackPointer(frame.size() as i32));
            return self.0.hand_over(handover);
        }
        if frame.exists() {
            let made = first_part(frame);
            if made != frame.size() as i32 {
                self.add_constant(SP, frame.pointer(), -made);
            }
            self.0.unwind(UnwindStep::StackPointer(made));
            for (reg, offset) in saves(frame) {
                self.put(whole_load(reg.class()).at(reg, SP, made + offset));
                self.0.note_restored(reg);
            }
            self.add_constant(SP, SP, made + frame.popped() as i32);
            self.0.unwind(UnwindStep::StackPointer(-(frame.popped() as i32)));
        }
        if handover.is_none() {
            self.put(Opcode::JALR.rs1(RA));
        }
    }

    pub(crate) fn aside_prolog(&mut self) {
        self.add_constant(SP, SP, -16);
        self.0.unwind(UnwindStep::StackPointer(16));
        self.put(STORE_WORD.at(RA, SP, 8));
        self.0.note_saved(RA, -8);
    }

    pub(crate) fn aside_epilog(&mut self) {
        self.put(whole_load(RegClass::Int).at(RA, SP, 8));
        self.0.note_restored(RA);
        self.add_constant(SP, SP, 16);
        self.0.unwind(UnwindStep::StackPointer(0));
    }

    /// Runs `body` with the scratch register counting from `times` down to 1.
    fn repeat(&mut self, times: u32, body: [Opcode; 2]) {
        self.li(SCRATCH, times.into());
        let mut distance = 0;
        for op in body.into_iter().chain([Opcode::ADD.by(-1).rd(SCRATCH).rs1(SCRATCH)]) {
            self.put(op);
            distance -= if op.compressed().is_some() { 2 } else { 4 };
        }
        self.put_whole(Opcode::branch(Cond::Ne, SCRATCH, ZERO, distance));
    }
}

impl LoadStore for Riscv64 {
    const STACK_POINTER: Reg = SP;
    const SCRATCH: Reg = SCRATCH;
    const UNROLLED_WORDS: u32 = 8;

    fn load_scalar(e: &mut Emitter<'_, Self>, dst: Reg, base: Reg, offset: i32) {
        Assembler(e).access_at(Access::load(Storage::I64), dst, base, offset, Type::I64);
    }

    fn store_scalar(e: &mut Emitter<'_, Self>, src: Reg, base: Reg, offset: i32) {
        Assembler(e).access_at(STORE_WORD, src, base, offset, Type::I64);
    }

    fn move_word(e: &mut Emitter<'_, Self>, loads: bool, reg: Reg, offset: i32) {
        let (asm, access) =
            (&mut Assembler(e), if loads { whole_load(RegClass::Int) } else { STORE_WORD });
        let (base, offset) = asm.within_reach(SP, offset);
        asm.put(access.at(reg, base, offset));
    }

    fn add(e: &mut Emitter<'_, Self>, dst: Reg, a: Reg, b: Reg) {
        Assembler(e).three(Opcode::ADD, dst, a, b);
    }

    fn add_constant(e: &mut Emitter<'_, Self>, dst: Reg, src: Reg, constant: i32) {
        Assembler(e).add_constant(dst, src, constant);
    }

    fn jump_if_below(e: &mut Emitter<'_, Self>, below: bool, a: Reg, b: Reg, target: Label) {
        e.buffer().branch(Jump::If(if below { Cond::Ltu } else { Cond::Geu }, a, b), target);
    }

    fn probe_loop(e: &mut Emitter<'_, Self>, pages: u32) {
        let (asm, page) = (&mut Assembler(e), ABI.prolog_scratch);
        asm.li(page, Frame::PAGE.into());
        asm.repeat(pages, [Opcode::SUB.rd(SP).rs1(SP).rs2(page), STORE_WORD.at(ZERO, SP, 0)]);
    }

    fn zero_loop(e: &mut Emitter<'_, Self>, cursor: Reg, words: u32) {
        let advance = Opcode::ADD.by(8).rd(cursor).rs1(cursor);
        Assembler(e).repeat(words, [STORE_WORD.at(ZERO, cursor, 0), advance]);
    }

    fn zero_words(e: &mut Emitter<'_, Self>, offset: i32, words: u32) {
        for word in 0..words as i32 {
            Assembler(e).access_frame(STORE_WORD, ZERO, offset + 8 * word);
        }
    }
}
