//! Prologs and epilogs, and the steps of the sequences that load-store machines share.

use rootwise_codegen::UnwindStep;
use rootwise_codegen::emit::{Emitter, Frame, Handover, Label, LoadStore};
use rootwise_codegen::ir::{Storage, Type};
use rootwise_codegen::lsra::{Reg, RegClass};

use super::{Assembler, whole_load};
use crate::Arm64;
use crate::encoding::{Access, Cond, Extend, Jump, Opcode, Size, Sum, Writeback};
use crate::registers::{LR, SCRATCH, SP, ZR};

const STORE_WORD: Access = Access::store(8, RegClass::Int);

/// One or two registers that are saved by one instruction.
#[derive(Clone, Copy)]
struct Save {
    /// That of `lower`, from the frame pointer.
    offset: i32,
    lower: Reg,
    upper: Option<Reg>,
}

impl Save {
    const RETURN_ADDRESS: Self = Self { offset: 0, lower: ZR, upper: Some(LR) };

    fn linkage(frame: &Frame) -> Self {
        Self { offset: 0, lower: frame.pointer(), upper: Some(LR) }
    }

    /// From the top of the frame down.
    fn all(frame: &Frame) -> impl Iterator<Item = Self> + use<> {
        let (mut saves, bottom) = (frame.saves().peekable(), frame.bottom());
        let only_saves = !frame.has_locals();
        std::iter::from_fn(move || {
            let (first, offset) = saves.next()?;
            Some(match saves.next_if(|(second, _)| second.class() == first.class()) {
                Some((lower, offset)) => Self { offset, lower, upper: Some(first) },
                // Paired with the frame's padding, it can move the stack pointer.
                None if only_saves
                    && offset - 8 == bottom
                    && saves.peek().is_none()
                    && first.class() == RegClass::Int =>
                {
                    Self { offset: bottom, lower: ZR, upper: Some(first) }
                }
                None => Self { offset, lower: first, upper: None },
            })
        })
    }

    /// The save at the very bottom of the frame, if any. It can move the stack pointer as well.
    fn at_bottom(frame: &Frame) -> Option<Self> {
        Self::all(frame).find(|save| save.offset == frame.bottom())
    }

    fn op(self, loads: bool, base: Reg, offset: i32, writeback: Writeback) -> Opcode {
        let class = self.lower.class();
        let single = if loads { whole_load(class) } else { Access::store(8, class) };
        match self.upper {
            Some(upper) => Opcode::pair(loads, [self.lower, upper], base, offset, writeback)
                .expect("there are few registers to save"),
            None => single.stepping(base, offset, writeback).d(self.lower),
        }
    }
}

impl Assembler<'_, '_> {
    pub(crate) fn prolog(&mut self) {
        let frame = self.0.frame();
        self.move_save(Save::linkage(frame), false, SP, -16, Writeback::Before);
        self.0.unwind(UnwindStep::StackPointer(16));
        self.add_constant(frame.pointer(), SP, 0);
        self.0.note_frame_pointer();

        let saved_bytes = (8 * frame.saved().len() as u32).next_multiple_of(16);
        let made = if frame.is_large() { 16 + saved_bytes } else { frame.size() };
        match Save::at_bottom(frame) {
            Some(save) => self.move_save(save, false, SP, save.offset, Writeback::Before),
            None => self.0.move_stack_pointer(16 - made as i32),
        }
        self.move_saves(false);
        self.0.finish_prolog(made);
    }

    pub(crate) fn epilog(&mut self, handover: Option<Handover>) {
        let frame = self.0.frame();
        if let Some(handover @ Handover { words: 1.., .. }) = handover {
            // Its arguments are at the bottom of the frame, so no save is.
            self.move_saves(true);
            self.move_save(Save::linkage(frame), true, frame.pointer(), 0, Writeback::Never);
            self.0.unwind(UnwindStep::StackPointer(frame.size() as i32));
            return self.0.hand_over(handover);
        }
        if frame.exists() {
            self.move_saves(true);
            match Save::at_bottom(frame) {
                Some(save) => self.move_save(save, true, SP, -save.offset, Writeback::After),
                None if frame.bottom() != 0 => self.add_constant(SP, frame.pointer(), 0),
                None => {}
            }
            self.move_save(Save::linkage(frame), true, SP, 16, Writeback::After);
            self.0.unwind(UnwindStep::StackPointer(0));
        }
        self.0.release_stack(0, frame.popped() as i32);
        if handover.is_none() {
            self.put(Opcode::RET);
        }
    }

    pub(crate) fn aside_prolog(&mut self) {
        self.move_save(Save::RETURN_ADDRESS, false, SP, -16, Writeback::Before);
        self.0.unwind(UnwindStep::StackPointer(16));
    }

    pub(crate) fn aside_epilog(&mut self) {
        self.move_save(Save::RETURN_ADDRESS, true, SP, 16, Writeback::After);
        self.0.unwind(UnwindStep::StackPointer(0));
    }

    /// Stores or loads every save but one at the bottom.
    fn move_saves(&mut self, loads: bool) {
        let frame = self.0.frame();
        for save in Save::all(frame).filter(|save| save.offset != frame.bottom()) {
            self.move_save(save, loads, frame.pointer(), save.offset, Writeback::Never);
        }
    }

    fn move_save(&mut self, save: Save, loads: bool, base: Reg, offset: i32, writeback: Writeback) {
        self.put(save.op(loads, base, offset, writeback));
        for (reg, offset) in [(Some(save.lower), save.offset), (save.upper, save.offset + 8)] {
            match reg.filter(|&reg| reg != ZR) {
                Some(reg) if loads => self.0.note_restored(reg),
                Some(reg) => self.0.note_saved(reg, offset - 16),
                None => {}
            }
        }
    }

    fn scalar(&mut self, access: Access, reg: Reg, base: Reg, offset: i32) {
        let op = self.reach_offset(access, base, offset);
        self.0.note_access(Type::I64);
        self.put(op.d(reg));
    }

    /// Runs `body` with the scratch register counting from `times` down to 1.
    fn repeat(&mut self, times: u32, body: &[Opcode]) {
        self.mov_immediate(SCRATCH, times.into());
        body.iter().for_each(|&op| self.put(op));
        self.put(subtract(SCRATCH, 1));
        let again = Jump::IfWord { reg: SCRATCH, size: Size::S64, zero: false };
        self.put(again.near(-4 * (body.len() as i64 + 1)).expect("the loop is short"));
    }
}

fn subtract(reg: Reg, constant: u32) -> Opcode {
    Opcode::sum_immediate(Sum::Sub, Size::S64, constant.into()).expect("it fits").d(reg).n(reg)
}

impl LoadStore for Arm64 {
    const STACK_POINTER: Reg = SP;
    const SCRATCH: Reg = SCRATCH;
    const UNROLLED_WORDS: u32 = 16;

    fn load_scalar(e: &mut Emitter<'_, Self>, dst: Reg, base: Reg, offset: i32) {
        Assembler(e).scalar(Access::load(Storage::I64), dst, base, offset);
    }

    fn store_scalar(e: &mut Emitter<'_, Self>, src: Reg, base: Reg, offset: i32) {
        Assembler(e).scalar(STORE_WORD, src, base, offset);
    }

    fn move_word(e: &mut Emitter<'_, Self>, loads: bool, reg: Reg, offset: i32) {
        let asm = &mut Assembler(e);
        let op = asm.reach_offset(
            if loads { whole_load(RegClass::Int) } else { STORE_WORD },
            SP,
            offset,
        );
        asm.put(op.d(reg));
    }

    fn add(e: &mut Emitter<'_, Self>, dst: Reg, a: Reg, b: Reg) {
        Assembler(e).put(Opcode::sum(Sum::Add, Size::S64).d(dst).n(a).m(b));
    }

    fn add_constant(e: &mut Emitter<'_, Self>, dst: Reg, src: Reg, constant: i32) {
        Assembler(e).add_constant(dst, src, constant);
    }

    fn jump_if_below(e: &mut Emitter<'_, Self>, below: bool, a: Reg, b: Reg, target: Label) {
        let compare = match a {
            SP => Opcode::sum_extended(Sum::Subs, Extend::Whole, 0),
            _ => Opcode::sum(Sum::Subs, Size::S64),
        };
        Assembler(e).put(compare.d(ZR).n(a).m(b));
        e.buffer().branch(Jump::If(if below { Cond::Lo } else { Cond::Hs }), target);
    }

    fn probe_loop(e: &mut Emitter<'_, Self>, pages: u32) {
        let touch = STORE_WORD.stepping(SP, 0, Writeback::Never).d(ZR);
        Assembler(e).repeat(pages, &[subtract(SP, Frame::PAGE), touch]);
    }

    fn zero_loop(e: &mut Emitter<'_, Self>, cursor: Reg, words: u32) {
        Assembler(e).repeat(words, &[STORE_WORD.stepping(cursor, 8, Writeback::After).d(ZR)]);
    }

    fn zero_words(e: &mut Emitter<'_, Self>, mut offset: i32, words: u32) {
        let (asm, end) = (&mut Assembler(e), offset + 8 * words as i32);
        while offset < end {
            let pair = [(SP, offset - asm.0.frame().bottom()), (asm.0.frame().pointer(), offset)]
                .into_iter()
                .find_map(|(base, at)| Opcode::pair(false, [ZR; 2], base, at, Writeback::Never));
            let (op, bytes) = match pair.filter(|_| end - offset >= 16) {
                Some(pair) => (pair, 16),
                None => (asm.reach_frame(STORE_WORD, offset).d(ZR), 8),
            };
            asm.put(op);
            offset += bytes;
        }
    }
}
