//! Reaching any address, with the scratch register where no address mode will do.
//!
//! Where a collection may start at any step, the scratch never holds an address in an object: the
//! index and the offset are summed there, and the last instruction adds the base.

use rootwise_codegen::RelocationKind;
use rootwise_codegen::ir::{Slot, Symbol};
use rootwise_codegen::lsra::Reg;
use rootwise_codegen::machine::Base;

use super::Assembler;
use crate::encoding::{Access, Extend, Mode, Opcode, Shift, Size, Sum};
use crate::inst::{Index, Mem};
use crate::registers::{FP, SCRATCH, SP};

impl Assembler<'_, '_> {
    /// Emits whatever must come before an access, and gives the access, less the register it moves.
    #[inline]
    pub(super) fn reach(&mut self, access: Access, Mem { base, index, offset }: Mem) -> Opcode {
        match (base, index) {
            (Base::Reg(base), None) => self.reach_offset(access, base.reg(), offset),
            (Base::Reg(base), Some(index)) => self.reach_indexed(access, base.reg(), index, offset),
            (Base::Slot(slot), None) if self.0.frame().is_funclet() => {
                self.reach_offset(access, FP, self.0.frame().slot(slot) + offset)
            }
            (Base::Slot(slot), None) => {
                self.reach_frame(access, self.0.frame().slot(slot) + offset)
            }
            (Base::Slot(slot), Some(index)) => {
                let (base, offset) = self.in_slot(slot, offset);
                self.reach_indexed(access, base, index, offset)
            }
            (Base::Symbol(symbol), _) => {
                // The low bits of the address must be a multiple of the size to go in the access.
                // A symbol is aligned only to 8.
                let symbol = &self.0.function()[symbol];
                match offset.trailing_zeros().min(3) >= access.log2().into() {
                    true => self.page(SCRATCH, RelocationKind::Arm64Address, symbol, offset),
                    false => self.symbol_address(SCRATCH, symbol, offset),
                }
                self.reach_offset(access, SCRATCH, 0)
            }
        }
    }

    #[inline]
    pub(super) fn reach_offset(&mut self, access: Access, base: Reg, offset: i32) -> Opcode {
        access.at(Mode::Offset(base, offset)).unwrap_or_else(|| {
            self.mov_immediate(SCRATCH, i64::from(offset) as u64);
            past_scratch(access, base)
        })
    }

    fn reach_indexed(&mut self, access: Access, base: Reg, index: Index, offset: i32) -> Opcode {
        let Index { value, extend, shift, may_go_first } = index;
        let indexed_by = |reg| access.at(Mode::Indexed(base, reg, extend, shift));
        if offset == 0
            && let Some(op) = indexed_by(value.reg())
        {
            return op;
        }
        if let (Some(op), Some(add)) = (indexed_by(SCRATCH), add_elements(index, offset)) {
            self.put(add);
            return op;
        }
        if may_go_first && let Some(op) = access.at(Mode::Offset(SCRATCH, offset)) {
            self.put(add_index(base, value.reg(), extend, shift).d(SCRATCH).n(base));
            return op;
        }
        self.sum_in_scratch(index, offset);
        past_scratch(access, base)
    }

    /// Reaches an offset from the frame pointer.
    #[inline]
    pub(super) fn reach_frame(&mut self, access: Access, offset: i32) -> Opcode {
        let from_bottom = offset - self.0.frame().bottom();
        let near = [Mode::Offset(SP, from_bottom), Mode::Offset(self.0.frame().pointer(), offset)];
        if let Some(op) = near.into_iter().find_map(|mode| access.at(mode)) {
            return op;
        }
        let (base, offset) = self.nearer_base(offset);
        let pages = Opcode::sum_immediate(Sum::Add, Size::S64, (offset & !0xfff).into());
        match (pages, access.at(Mode::Offset(SCRATCH, offset & 0xfff))) {
            (Some(add), Some(op)) => {
                self.put(add.d(SCRATCH).n(base));
                op
            }
            _ => self.reach_offset(access, SP, from_bottom),
        }
    }

    pub(super) fn address_of(&mut self, dst: Reg, Mem { base, index, offset }: Mem) {
        let (base, offset) = match (base, index) {
            (Base::Reg(base), _) => (base.reg(), offset),
            (Base::Slot(slot), None) => {
                return self.slot_address(dst, slot, offset);
            }
            (Base::Slot(slot), Some(_)) => self.in_slot(slot, offset),
            (Base::Symbol(symbol), _) => {
                return self.symbol_address(dst, &self.0.function()[symbol], offset);
            }
        };
        let add = match (index, Opcode::sum_immediate(Sum::Add, Size::S64, offset.into())) {
            (None, _) if offset == 0 && dst == base => return,
            (None, Some(add)) => add,
            (None, None) => {
                self.mov_immediate(SCRATCH, i64::from(offset) as u64);
                add_index(base, SCRATCH, Extend::Whole, 0)
            }
            (Some(Index { value, extend, shift, .. }), _) if offset == 0 => {
                add_index(base, value.reg(), extend, shift)
            }
            (Some(index), _) => match add_elements(index, offset) {
                Some(add) => {
                    self.put(add);
                    add_index(base, SCRATCH, Extend::Whole, index.shift)
                }
                None => {
                    self.sum_in_scratch(index, offset);
                    add_index(base, SCRATCH, Extend::Whole, 0)
                }
            },
        };
        self.put(add.d(dst).n(base));
    }

    pub(super) fn slot_address(&mut self, dst: Reg, slot: Slot, offset: i32) {
        let (base, offset) = self.in_slot(slot, offset);
        self.add_constant(dst, base, offset);
    }

    pub(super) fn symbol_address(&mut self, dst: Reg, symbol: &Symbol, offset: i32) {
        self.page(dst, RelocationKind::Arm64Address, symbol, offset);
        self.put(Opcode::sum_immediate(Sum::Add, Size::S64, 0).expect("zero fits").d(dst).n(dst));
    }

    /// `adrp`. The relocation also completes the instruction after it.
    pub(super) fn page(&mut self, dst: Reg, kind: RelocationKind, symbol: &Symbol, offset: i32) {
        self.0.buffer().refer_to_symbol(kind, symbol, offset);
        self.put(Opcode::ADRP.d(dst));
    }

    /// May leave a partial sum in `dst` on the way, so it is not for addresses in objects.
    pub(super) fn add_constant(&mut self, dst: Reg, src: Reg, constant: i32) {
        let (op, size) = (if constant < 0 { Sum::Sub } else { Sum::Add }, constant.unsigned_abs());
        let part =
            |part: u32| Opcode::sum_immediate(op, Size::S64, part.into()).map(|op| op.d(dst));
        if let Some(whole) = part(size) {
            self.put(whole.n(src));
        } else if let (Some(pages), Some(rest)) = (part(size & !0xfff), part(size & 0xfff)) {
            self.put(pages.n(src));
            self.put(rest.n(dst));
        } else {
            self.mov_immediate(SCRATCH, size.into());
            self.put(Opcode::sum_extended(op, Extend::Whole, 0).d(dst).n(src).m(SCRATCH));
        }
    }

    /// An offset from the frame pointer, as one from whichever end of the frame is nearer.
    fn nearer_base(&self, offset: i32) -> (Reg, i32) {
        let from_bottom = offset - self.0.frame().bottom();
        if from_bottom <= -offset { (SP, from_bottom) } else { (self.0.frame().pointer(), offset) }
    }

    fn in_slot(&self, slot: Slot, offset: i32) -> (Reg, i32) {
        let offset = self.0.frame().slot(slot) + offset;
        if self.0.frame().is_funclet() { (FP, offset) } else { self.nearer_base(offset) }
    }

    fn sum_in_scratch(&mut self, Index { value, extend, shift, .. }: Index, offset: i32) {
        let op = if (offset, extend) == (0, Extend::Whole) {
            Opcode::shift_immediate(Shift::Lsl, Size::S64, shift).n(value.reg())
        } else {
            self.mov_immediate(SCRATCH, i64::from(offset) as u64);
            add_index(SCRATCH, value.reg(), extend, shift).n(SCRATCH)
        };
        self.put(op.d(SCRATCH));
    }
}

/// Puts the index plus the offset in the scratch, still to be scaled, if the offset is so many
/// elements.
fn add_elements(Index { value, extend, shift, .. }: Index, offset: i32) -> Option<Opcode> {
    let add = Opcode::sum_immediate(Sum::Add, Size::S64, (offset >> shift).into())?;
    (extend == Extend::Whole && offset.trailing_zeros() >= shift.into())
        .then(|| add.d(SCRATCH).n(value.reg()))
}

/// The addition of an index that suits `base`, less its destination and that base.
fn add_index(base: Reg, index: Reg, extend: Extend, shift: u8) -> Opcode {
    match extend == Extend::Whole && base != SP {
        true => Opcode::sum(Sum::Add, Size::S64).shifted(Shift::Lsl, shift).m(index),
        false => Opcode::sum_extended(Sum::Add, extend, shift).m(index),
    }
}

fn past_scratch(access: Access, base: Reg) -> Opcode {
    access.at(Mode::Indexed(base, SCRATCH, Extend::Whole, 0)).expect("an index need not be scaled")
}
