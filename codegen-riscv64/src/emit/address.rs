//! Reaching any address, from the one address mode that there is.

use rootwise_codegen::emit::Label;
use rootwise_codegen::ir::{Slot, Symbol, Type};
use rootwise_codegen::lsra::Reg;
use rootwise_codegen::machine::Base;
use rootwise_codegen::{Feature, RelocationKind};

use super::Assembler;
use crate::encoding::{Access, Opcode, is_immediate, split};
use crate::inst::{Mem, Sum};
use crate::registers::{FP, SCRATCH, SP};

impl Assembler<'_, '_> {
    #[inline]
    pub(super) fn access(&mut self, access: Access, reg: Reg, Mem { sum, temp, holds }: Mem) {
        let (mut base, offset) = match sum.base {
            Base::Reg(base) => (base.reg(), sum.offset),
            Base::Slot(slot) => self.in_slot(slot, sum.offset),
            Base::Symbol(symbol) => {
                let symbol = &self.0.function()[symbol];
                self.0.buffer().refer_to_symbol(RelocationKind::Riscv64Address, symbol, sum.offset);
                return self.access_relative(access, reg, SCRATCH, holds);
            }
        };
        if let (Some((index, shift)), Some(temp)) = (sum.index, temp) {
            self.add_shifted(temp.reg(), base, index.reg(), shift, temp.reg());
            base = temp.reg();
        }
        self.access_at(access, reg, base, offset, holds);
    }

    /// An access to the program's memory.
    #[inline]
    pub(super) fn access_at(
        &mut self,
        access: Access,
        reg: Reg,
        base: Reg,
        offset: i32,
        holds: Type,
    ) {
        let (base, offset) = self.within_reach(base, offset);
        self.0.note_access(holds);
        self.put(access.at(reg, base, offset));
    }

    /// An access to the compiler's own part of the frame.
    #[inline]
    pub(super) fn access_frame(&mut self, access: Access, reg: Reg, offset: i32) {
        let (base, offset) = self.in_frame(offset);
        let (base, offset) = self.within_reach(base, offset);
        self.put(access.at(reg, base, offset));
    }

    /// `auipc` and an access, for the relocation just asked for to complete.
    pub(super) fn access_relative(&mut self, access: Access, reg: Reg, through: Reg, holds: Type) {
        self.put_whole(Opcode::AUIPC.rd(through));
        self.0.note_access(holds);
        self.put_whole(access.at(reg, through, 0));
    }

    /// Sums the index and the offset in the scratch and adds the base last, so that a collection may
    /// start at any step.
    pub(super) fn address_of(&mut self, dst: Reg, Sum { base, index, offset }: Sum) {
        let (base, offset) = match base {
            Base::Reg(base) => (base.reg(), offset),
            Base::Slot(slot) => self.in_slot(slot, offset),
            Base::Symbol(symbol) => {
                return self.symbol_address(dst, &self.0.function()[symbol], offset);
            }
        };
        let Some((index, shift)) = index.map(|(index, shift)| (index.reg(), shift)) else {
            return self.add_constant(dst, base, offset);
        };
        if offset == 0 {
            return self.add_shifted(dst, base, index, shift, SCRATCH);
        }
        let (elements, bytes) = (offset >> shift, offset & ((1 << shift) - 1));
        self.add_constant(SCRATCH, index, elements);
        if bytes == 0 {
            return self.add_shifted(dst, base, SCRATCH, shift, SCRATCH);
        }
        self.put(Opcode::SLL.by(shift.into()).rd(SCRATCH).rs1(SCRATCH));
        self.add_constant(SCRATCH, SCRATCH, bytes);
        self.three(Opcode::ADD, dst, base, SCRATCH);
    }

    pub(super) fn symbol_address(&mut self, dst: Reg, symbol: &Symbol, offset: i32) {
        self.0.buffer().refer_to_symbol(RelocationKind::Riscv64Address, symbol, offset);
        self.relative_address(dst);
    }

    pub(crate) fn label_address(&mut self, dst: Reg, label: Label) {
        self.0.buffer().refer_to_label(RelocationKind::Riscv64Address, label, 0);
        self.relative_address(dst);
    }

    /// `auipc` and `addi`, for the relocation just asked for to complete.
    pub(super) fn relative_address(&mut self, dst: Reg) {
        self.put_whole(Opcode::AUIPC.rd(dst));
        self.put_whole(Opcode::ADDI.rd(dst).rs1(dst));
    }

    /// Writes `dst` once, and not at all if that would change nothing.
    #[inline]
    pub(super) fn add_constant(&mut self, dst: Reg, src: Reg, constant: impl Into<i64>) {
        let constant = constant.into();
        if !is_immediate(constant) {
            self.li(SCRATCH, constant);
            self.three(Opcode::ADD, dst, src, SCRATCH);
        } else if (dst, constant) != (src, 0) {
            self.put(Opcode::ADD.by(constant).rd(dst).rs1(src));
        }
    }

    /// `dst = base + (index << shift)`. It may overwrite `temp`, which is not `base`.
    pub(super) fn add_shifted(&mut self, dst: Reg, base: Reg, index: Reg, shift: u8, temp: Reg) {
        if shift == 0 || self.0.features().has(Feature::Zba) {
            return self.three(Opcode::shift_add(shift), dst, index, base);
        }
        self.put(Opcode::SLL.by(shift.into()).rd(temp).rs1(index));
        self.three(Opcode::ADD, dst, temp, base);
    }

    /// An offset from the frame pointer, as one from the better end of the frame. That is the stack
    /// pointer if it reaches, since its accesses compress.
    #[inline]
    pub(super) fn in_frame(&self, offset: i32) -> (Reg, i32) {
        let from_bottom = offset - self.0.frame().bottom();
        let is_better = is_immediate(from_bottom.into()) || from_bottom < -offset;
        if is_better { (SP, from_bottom) } else { (self.0.frame().pointer(), offset) }
    }

    #[inline]
    pub(super) fn in_slot(&self, slot: Slot, offset: i32) -> (Reg, i32) {
        let offset = self.0.frame().slot(slot) + offset;
        if self.0.frame().is_funclet() { (FP, offset) } else { self.in_frame(offset) }
    }

    /// Moves a base into the scratch if its offset is too far for an access.
    #[inline]
    pub(super) fn within_reach(&mut self, base: Reg, offset: i32) -> (Reg, i32) {
        match split(offset.into()) {
            (0, _) => (base, offset),
            (high, low) => {
                self.add_constant(SCRATCH, base, high);
                (SCRATCH, low as i32)
            }
        }
    }
}
