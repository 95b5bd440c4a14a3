//! Encoding each [`Inst`], and the allocator's moves and constants.

mod address;
mod atomic;
mod call;
mod control;
mod frame;
mod vector;

use rootwise_codegen::RelocationKind;
use rootwise_codegen::emit::Emitter;
use rootwise_codegen::ir::{Constant, Storage, Trap, Type};
use rootwise_codegen::lsra::{Location, Reg, RegClass};

use crate::Arm64;
use crate::encoding::{self, Access, Bitwise, FloatUnary, Jump, Mode, Opcode, Size};
use crate::inst::{Compute, Inst};
use crate::registers::{ABI, SCRATCH, ZR};

/// The shared emitter, with arm64's encodings as its methods.
pub(crate) struct Assembler<'s, 'a>(pub(crate) &'s mut Emitter<'a, Arm64>);

impl Assembler<'_, '_> {
    pub(crate) fn inst(&mut self, inst: &Inst) {
        match *inst {
            Inst::Compute { compute, dst, conversion } => {
                self.put(with_sources(compute).d(dst.reg()));
                if let Some(conversion) = conversion {
                    self.0.note_conversion(dst.reg(), conversion);
                }
            }
            Inst::Insert { compute, dst, .. } => self.put(with_sources(compute).d(dst.reg())),
            Inst::Checked { compute, dst, overflow } => {
                self.put(with_sources(compute).d(dst.reg()));
                let handler = self.0.trap(Trap::Overflow);
                self.0.buffer().branch(Jump::If(overflow), handler);
            }
            Inst::Conditional { compare, compute, dst } => {
                self.put(with_sources(compare));
                self.put(with_sources(compute).d(dst.reg()));
            }
            Inst::Load { access, holds, dst: reg, mem }
            | Inst::Store { access, holds, src: reg, mem } => {
                let op = self.reach(access, mem);
                self.access(holds, op.d(reg.reg()));
            }
            Inst::AddressOf { dst, mem } => self.address_of(dst.reg(), mem),
            Inst::Fetch { op, holds, dst, src, at } => {
                self.access(holds, src.map_or(op, |src| op.m(src.reg())).d(dst.reg()).n(at.reg()));
            }
            Inst::StoreRelease { op, holds, src, at } => {
                self.access(holds, op.d(src.reg()).n(at.reg()))
            }
            Inst::Cas { op, holds, dst, src, at, .. } => {
                self.access(holds, op.m(dst.reg()).d(src.reg()).n(at.reg()))
            }
            Inst::Exclusive(exclusive) => self.exclusive(exclusive),
            Inst::Barrier(op) => self.put(op),
            Inst::Switch { size, value, cases, temp } => {
                self.switch(size, value.reg(), cases, temp.reg());
            }
        }
    }

    pub(crate) fn copy(&mut self, from: Location, to: Location, class: RegClass) {
        let (access, reg, word) = match (from, to) {
            (Location::Reg(from), Location::Reg(to)) => return self.mov(to, from),
            (_, Location::Reg(to)) => (whole_load(class), to, from),
            (Location::Reg(from), _) => (Access::store(8, class), from, to),
            _ => unreachable!("the allocator moves through a register"),
        };
        let op = self.reach_frame(access, self.0.frame().offset(word));
        self.put(op.d(reg));
    }

    pub(crate) fn constant(&mut self, to: Reg, ty: Type, constant: Constant) {
        match constant {
            Constant::Bits(bits) if ty.is_float() => self.float_constant(to, ty, bits),
            Constant::Bits(bits) => self.mov_immediate(to, bits),
            Constant::Symbol(symbol) => {
                let symbol = &self.0.function()[symbol];
                if self.0.host().is_near(symbol) {
                    return self.symbol_address(to, symbol, 0);
                }
                self.page(to, RelocationKind::Arm64Cell, symbol, 0);
                self.load_pointed_to(Storage::I64, to, to);
            }
            Constant::Slot(slot) => self.slot_address(to, slot, 0),
            Constant::Vector(_) => unreachable!("it is no scalar"),
            Constant::Context => self.mov(to, ABI.context),
        }
    }

    fn float_constant(&mut self, to: Reg, ty: Type, bits: u64) {
        if bits == 0 {
            self.put(Opcode::FLOAT_ZERO.d(to));
        } else if let Some(op) = Opcode::fmov_immediate(ty.into(), bits) {
            self.put(op.d(to));
        } else if encoding::moves(bits).count() <= 2 {
            self.mov_immediate(SCRATCH, bits);
            self.put(Opcode::bitcast(ty).d(to).n(SCRATCH));
        } else {
            let literal = self.0.buffer().literal(bits);
            self.0.buffer().branch(Jump::Address(SCRATCH), literal);
            self.load_pointed_to(ty.into(), to, SCRATCH);
        }
    }

    fn load_pointed_to(&mut self, storage: Storage, to: Reg, address: Reg) {
        self.0.note_access(storage.ty());
        self.put(Access::load(storage).at(Mode::Offset(address, 0)).expect("zero fits").d(to));
    }

    #[inline]
    pub(crate) fn put(&mut self, op: Opcode) {
        self.0.buffer().bytes(op.bytes());
    }

    /// An access to the program's memory.
    #[inline]
    fn access(&mut self, holds: Type, op: Opcode) {
        self.0.note_access(holds);
        self.put(op);
    }

    #[inline]
    fn mov(&mut self, to: Reg, from: Reg) {
        self.put(match to.class() {
            RegClass::Int => Opcode::bitwise(Bitwise::Orr, Size::S64).d(to).n(ZR).m(from),
            RegClass::Float => Opcode::float_unary(FloatUnary::Fmov, Size::S64).d(to).n(from),
        });
    }

    fn mov_immediate(&mut self, to: Reg, bits: u64) {
        encoding::moves(bits).for_each(|op| self.put(op.d(to)));
    }
}

#[inline]
fn with_sources(Compute { op, sources: [n, m, a] }: Compute) -> Opcode {
    let op = n.map_or(op, |n| op.n(n.reg()));
    let op = m.map_or(op, |m| op.m(m.reg()));
    a.map_or(op, |a| op.a(a.reg()))
}

#[inline]
fn whole_load(class: RegClass) -> Access {
    Access::load(if class == RegClass::Int { Storage::I64 } else { Storage::F64 })
}
