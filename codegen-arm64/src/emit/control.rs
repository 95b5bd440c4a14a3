//! Conditional jumps and switches.

use rootwise_codegen::emit::{Dispatch, Emitter, Label, Table};
use rootwise_codegen::ir::{CasesRef, Type};
use rootwise_codegen::lsra::Reg;

use super::{Assembler, with_sources};
use crate::Arm64;
use crate::encoding::{Access, Cond, Extend, Jump, Mode, Opcode, Size, Sum};
use crate::inst::Test;
use crate::registers::{SCRATCH, ZR};

impl Assembler<'_, '_> {
    #[inline]
    pub(crate) fn jump_if(&mut self, test: Test, target: Label) {
        let jump = match test {
            Test::Flags(flags) => {
                self.put(with_sources(flags.compare));
                Jump::If(flags.cond)
            }
            Test::Word { value, size, zero } => Jump::IfWord { reg: value.reg(), size, zero },
            Test::Bit { value, bit, zero } => Jump::IfBit { reg: value.reg(), bit, zero },
        };
        self.0.buffer().branch(jump, target);
    }

    pub(super) fn switch(&mut self, size: Size, value: Reg, cases: CasesRef, temp: Reg) {
        self.0.switch(&self.0.function()[cases], &Switch { size, value, temp });
    }
}

struct Switch {
    size: Size,
    value: Reg,
    temp: Reg,
}

impl Switch {
    fn subtract(&self, e: &mut Emitter<'_, Arm64>, op: Sum, dst: Reg, src: Reg, constant: i64) {
        let asm = &mut Assembler(e);
        let op = Opcode::sum_immediate(op, self.size, constant).unwrap_or_else(|| {
            asm.mov_immediate(SCRATCH, constant as u64 & u64::MAX >> (64 - self.size.bits()));
            Opcode::sum(op, self.size).m(SCRATCH)
        });
        asm.put(op.d(dst).n(src));
    }

    fn jump_if(&self, e: &mut Emitter<'_, Arm64>, reg: Reg, cond: Cond, constant: i64, to: Label) {
        self.subtract(e, Sum::Subs, ZR, reg, constant);
        e.buffer().branch(Jump::If(cond), to);
    }
}

impl Dispatch<Arm64> for Switch {
    fn jump_if_equal(&self, e: &mut Emitter<'_, Arm64>, case: i64, target: Label) {
        let Self { size, value: reg, .. } = *self;
        match case {
            0 => e.buffer().branch(Jump::IfWord { reg, size, zero: true }, target),
            _ => self.jump_if(e, reg, Cond::Eq, case, target),
        }
    }

    fn jump_if_at_least(&self, e: &mut Emitter<'_, Arm64>, bound: i64, target: Label) {
        self.jump_if(e, self.value, Cond::Ge, bound, target);
    }

    fn jump_through(&self, e: &mut Emitter<'_, Arm64>, table: Table, outside: Label) {
        let index = if table.low == 0 { self.value } else { self.temp };
        if table.low != 0 {
            self.subtract(e, Sum::Sub, index, self.value, table.low);
        }
        self.jump_if(e, index, Cond::Hs, table.entries.into(), outside);

        let extend = if self.size == Size::S32 { Extend::Sxtw } else { Extend::Whole };
        let load = Access::LOAD_SIGNED_WORD.at(Mode::Indexed(SCRATCH, index, extend, 2));
        let asm = &mut Assembler(e);
        asm.0.buffer().branch(Jump::Address(SCRATCH), table.label);
        asm.0.note_access(Type::I32);
        asm.put(load.expect("the scale is the size").d(self.temp));
        asm.put(Opcode::sum(Sum::Add, Size::S64).d(SCRATCH).n(SCRATCH).m(self.temp));
        asm.0.note_jump_table(table);
        asm.put(Opcode::BR.n(SCRATCH));
    }
}
