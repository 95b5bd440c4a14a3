//! The instructions that test the flags: branches, selects, allocation and switches.

use rootwise_codegen::emit::{Dispatch, Emitter, Label, Table, Transfer};
use rootwise_codegen::ir::host::ContextField;
use rootwise_codegen::ir::{CasesRef, Scale, Storage};
use rootwise_codegen::lsra::{Reg, RegClass};
use rootwise_codegen::machine::{Bump, BumpSize};

use super::Assembler;
use super::encoding::{Field, Opcode, Place};
use crate::X64;
use crate::inst::{Alu, Cc, Mem, Ri, Rm, Size, Test, TestOp};
use crate::registers::ABI;

impl<'a> Assembler<'_, 'a> {
    pub(super) fn test(&mut self, Test { op, size, rm, ri, .. }: Test) {
        let test = Opcode::new(0x85).sized(size);
        match (op, self.access(rm), ri) {
            (TestOp::Compare, Place::Reg(reg), Ri::Imm(0)) => self.encode(test, reg, reg),
            (TestOp::Compare, rm, ri) => self.alu_into(Alu::Cmp, size, rm, ri),
            // A mask within seven bits leaves the same flags at any width.
            (TestOp::Bits, Place::Reg(reg), Ri::Imm(mask @ 0..0x80)) => {
                self.encode_with(
                    Opcode::new(0xf6).low_byte_of(reg).immediate(1),
                    Field(0),
                    reg,
                    mask,
                );
            }
            (TestOp::Bits, rm, Ri::Imm(mask)) => {
                self.encode_with(Opcode::new(0xf7).sized(size).immediate(4), Field(0), rm, mask);
            }
            (TestOp::Bits, rm, Ri::Reg(reg)) => self.encode(test, reg.reg(), rm),
            (TestOp::Float, rm, Ri::Reg(reg)) => {
                let prefix = if size == Size::S64 { 0x66 } else { 0 };
                self.encode(Opcode::two(0x2e).prefix(prefix), reg.reg(), rm);
            }
            (TestOp::Float, _, Ri::Imm(_)) => unreachable!("floats have no immediates"),
        }
    }

    pub(crate) fn test_and_jump(&mut self, test: Test, target: Label) {
        self.test(test);
        self.jump_if(test.cc, target);
    }

    pub(super) fn set_if(&mut self, test: Test, dst: Reg) {
        self.mov_imm(dst, 0);
        self.test(test);
        self.encode(Opcode::two(0x90 | test.cc as u8).low_byte_of(dst), Field(0), dst);
    }

    /// Overwrites `dst` with `then` if the test holds.
    pub(super) fn select(&mut self, test: Test, dst: Reg, then: Reg) {
        self.test(test);
        match dst.class() {
            RegClass::Int => self.cmov(test.cc, Size::S64, dst, then),
            RegClass::Float => {
                let done = self.0.buffer().label();
                self.jump_if(!test.cc, done);
                self.movaps(dst, then);
                self.0.buffer().bind(done);
            }
        }
    }

    pub(crate) fn bump(&mut self, bump: &Bump, slow: Label) {
        let function = self.0.function();
        let (plan, object, end) = (function[bump.plan], bump.object, bump.end.reg());
        let cursor = self.context(plan.cursor);
        self.mov(Size::S64, object, cursor);
        let past_object = match bump.size {
            BumpSize::Known(bytes) => Mem::at(object, bytes),
            BumpSize::In(bytes) => Mem::at(object, 0).indexed(bytes, Scale::One),
        };
        self.lea(Size::S64, end, self.address(past_object));
        let limit = self.context(plan.limit);
        self.alu(Alu::Cmp, Size::S64, end, limit);
        self.jump_if(Cc::Above, slow);
        let cursor = self.context(plan.cursor);
        self.store(Storage::I64, cursor, end);

        if let (Some(offset), Some(length)) = (plan.length_offset, bump.length) {
            let field = self.scalar(object, offset as i32);
            self.store(Storage::I64, field, length);
        }
        let immediate = function.literal(bump.header).and_then(|bits| i32::try_from(bits).ok());
        if immediate.is_none() {
            self.0.header(end, bump);
        }
        let word = self.scalar(object, plan.header_offset);
        match immediate {
            Some(bits) => self.store_imm(Storage::I64, word, bits),
            None => self.store(Storage::I64, word, end),
        }
    }

    pub(super) fn switch(&mut self, size: Size, value: Reg, cases: CasesRef, temps: [Reg; 2]) {
        self.0.switch(&self.0.function()[cases], &Switch { size, value, temps });
    }

    /// A field of the host's context, for the next machine instruction to access.
    pub(super) fn context(&mut self, field: ContextField) -> Place<'a> {
        self.scalar(ABI.context, field.0)
    }

    fn scalar(&mut self, base: Reg, offset: i32) -> Place<'a> {
        self.access(Rm::Mem(Mem::at(base, offset)))
    }
}

struct Switch {
    size: Size,
    value: Reg,
    temps: [Reg; 2],
}

impl Switch {
    /// `op dst, constant`, through the second temporary if the constant is too wide.
    fn with_constant(&self, asm: &mut Assembler<'_, '_>, op: Alu, dst: Reg, constant: i64) {
        match i32::try_from(constant) {
            Ok(immediate) => asm.alu_imm(op, self.size, dst, immediate),
            Err(_) => {
                asm.mov_imm(self.temps[1], constant as u64);
                asm.alu(op, self.size, dst, self.temps[1]);
            }
        }
    }

    fn jump_if(&self, e: &mut Emitter<'_, X64>, cc: Cc, constant: i64, target: Label) {
        let asm = &mut Assembler(e);
        self.with_constant(asm, Alu::Cmp, self.value, constant);
        asm.jump_if(cc, target);
    }
}

impl Dispatch<X64> for Switch {
    fn jump_if_equal(&self, e: &mut Emitter<'_, X64>, case: i64, target: Label) {
        self.jump_if(e, Cc::Equal, case, target);
    }

    fn jump_if_at_least(&self, e: &mut Emitter<'_, X64>, bound: i64, target: Label) {
        self.jump_if(e, Cc::GreaterOrEqual, bound, target);
    }

    fn jump_through(&self, e: &mut Emitter<'_, X64>, table: Table, outside: Label) {
        let (asm, [entry, start]) = (&mut Assembler(e), self.temps);
        let mut index = self.value;
        // Even with nothing to subtract, the move clears the upper half of an i32.
        if table.low != 0 || self.size == Size::S32 {
            index = entry;
            asm.mov(self.size, index, self.value);
        }
        if table.low != 0 {
            self.with_constant(asm, Alu::Sub, index, table.low);
        }
        asm.alu_imm(Alu::Cmp, self.size, index, table.entries as i32);
        asm.jump_if(Cc::AboveOrEqual, outside);
        asm.label_address(start, table.label);
        let distance = asm.access(Rm::Mem(Mem::at(start, 0).indexed(index, Scale::Four)));
        asm.movsxd(entry, distance);
        asm.alu(Alu::Add, Size::S64, entry, start);
        asm.0.note_jump_table(table);
        asm.call_register(Transfer::Jump, entry);
    }
}
