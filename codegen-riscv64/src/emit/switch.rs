//! Switches. An `i32` is sign-extended, as its cases are, so both widths are treated alike.

use rootwise_codegen::emit::{Dispatch, Emitter, Label, Table};
use rootwise_codegen::ir::{CasesRef, Storage, Type};
use rootwise_codegen::lsra::Reg;

use super::Assembler;
use crate::Riscv64;
use crate::encoding::{Access, Cond, Jump, Opcode};
use crate::registers::SCRATCH;

impl Assembler<'_, '_> {
    pub(super) fn switch(&mut self, value: Reg, cases: CasesRef, temp: Reg) {
        self.0.switch(&self.0.function()[cases], &Switch { value, temp });
    }
}

struct Switch {
    value: Reg,
    temp: Reg,
}

fn jump_if(e: &mut Emitter<'_, Riscv64>, reg: Reg, cond: Cond, constant: i64, target: Label) {
    let constant = Assembler(e).in_scratch(constant);
    e.buffer().branch(Jump::If(cond, reg, constant), target);
}

impl Dispatch<Riscv64> for Switch {
    fn jump_if_equal(&self, e: &mut Emitter<'_, Riscv64>, case: i64, target: Label) {
        jump_if(e, self.value, Cond::Eq, case, target);
    }

    fn jump_if_at_least(&self, e: &mut Emitter<'_, Riscv64>, bound: i64, target: Label) {
        jump_if(e, self.value, Cond::Ge, bound, target);
    }

    fn jump_through(&self, e: &mut Emitter<'_, Riscv64>, table: Table, outside: Label) {
        let (asm, temp) = (&mut Assembler(e), self.temp);
        let index = if table.low == 0 { self.value } else { temp };
        asm.add_constant(index, self.value, table.low.wrapping_neg());
        jump_if(asm.0, index, Cond::Geu, table.entries.into(), outside);

        asm.label_address(SCRATCH, table.label);
        asm.add_shifted(temp, SCRATCH, index, 2, temp);
        asm.access_at(Access::load(Storage::I32), temp, temp, 0, Type::I32);
        // A jump through t0 would be predicted as a return.
        asm.three(Opcode::ADD, SCRATCH, SCRATCH, temp);
        asm.0.note_jump_table(table);
        asm.put(Opcode::JALR.rs1(SCRATCH));
    }
}
