//! Encoding each [`Inst`], and the allocator's moves and constants.

mod address;
mod call;
mod frame;
mod switch;

use rootwise_codegen::RelocationKind;
use rootwise_codegen::emit::{Emitter, Label};
use rootwise_codegen::ir::{Constant, Order, Storage, Type};
use rootwise_codegen::lsra::{Location, Reg, RegClass};

use crate::Riscv64;
use crate::encoding::{Access, Cond, Float, Jump, Opcode, Recipe, Size};
use crate::inst::{Compute, Inst, Test};
use crate::registers::{ABI, SCRATCH, ZERO};

/// The shared emitter, with riscv64's encodings as its methods.
pub(crate) struct Assembler<'s, 'a>(pub(crate) &'s mut Emitter<'a, Riscv64>);

impl Assembler<'_, '_> {
    pub(crate) fn inst(&mut self, inst: &Inst) {
        match *inst {
            Inst::Compute { compute: Compute { op, rs1, rs2 }, dst, conversion } => {
                let (dst, a, b) = (dst.reg(), rs1.reg(), rs2.map_or(ZERO, |rs2| rs2.reg()));
                match conversion {
                    None => self.three(op, dst, a, b),
                    Some(conversion) => {
                        self.put(op.rd(dst).rs1(a).rs2(b));
                        self.0.note_conversion(dst, conversion);
                    }
                }
            }
            Inst::Select { test, dst, then, .. } => {
                let done = self.0.buffer().label();
                self.jump_if(!test, done);
                self.mov(dst.reg(), then.reg());
                self.0.buffer().bind(done);
            }
            Inst::Load { access, dst: reg, mem } | Inst::Store { access, src: reg, mem } => {
                self.access(access, reg.reg(), mem);
            }
            Inst::AddressOf { dst, sum } => self.address_of(dst.reg(), sum),
            Inst::Amo { op, holds, dst, src, at } => {
                self.0.note_access(holds);
                self.put(op.rd(dst.reg()).rs1(at.reg()).rs2(src.reg()));
            }
            Inst::CompareExchange { order, holds, dst, expected, src, at } => {
                self.compare_exchange(order, holds, [dst, expected, src, at].map(|it| it.reg()));
            }
            Inst::Fence(op) => self.put(op),
            Inst::Switch { value, cases, temp } => self.switch(value.reg(), cases, temp.reg()),
        }
    }

    /// Its branches are near even under stress: only so short a loop is sure to succeed in the end.
    fn compare_exchange(&mut self, order: Order, holds: Type, [old, expected, new, at]: [Reg; 4]) {
        self.0.begin_attempt();
        self.0.note_access(holds);
        self.put_whole(Opcode::load_reserved(holds.into(), order).rd(old).rs1(at));
        self.put_whole(Opcode::branch(Cond::Ne, old, expected, 12));
        self.0.note_access(holds);
        self.put_whole(Opcode::store_conditional(holds.into(), order).rd(SCRATCH).rs1(at).rs2(new));
        self.put_whole(Opcode::branch(Cond::Ne, SCRATCH, ZERO, -12));
        self.0.end_attempt(true);
    }

    pub(crate) fn copy(&mut self, from: Location, to: Location, class: RegClass) {
        let (access, reg, word) = match (from, to) {
            (Location::Reg(from), Location::Reg(to)) => return self.mov(to, from),
            (_, Location::Reg(to)) => (whole_load(class), to, from),
            (Location::Reg(from), _) => (Access::store(8, class), from, to),
            _ => unreachable!("the allocator moves through a register"),
        };
        self.access_frame(access, reg, self.0.frame().offset(word));
    }

    pub(crate) fn constant(&mut self, to: Reg, ty: Type, constant: Constant) {
        match constant {
            Constant::Bits(bits) => {
                let value = if ty.bits() == 32 { (bits as i32).into() } else { bits as i64 };
                if ty.is_float() { self.float_constant(to, ty, value) } else { self.li(to, value) }
            }
            Constant::Symbol(symbol) => {
                let symbol = &self.0.function()[symbol];
                if self.0.host().is_near(symbol) {
                    return self.symbol_address(to, symbol, 0);
                }
                self.0.buffer().refer_to_symbol(RelocationKind::Riscv64Cell, symbol, 0);
                self.access_relative(Access::load(Storage::I64), to, to, Type::I64);
            }
            Constant::Slot(slot) => {
                let (base, offset) = self.in_slot(slot, 0);
                self.add_constant(to, base, offset);
            }
            Constant::Vector(_) => unreachable!("it is no scalar"),
            Constant::Context => self.mov(to, ABI.context),
        }
    }

    #[inline]
    fn li(&mut self, to: Reg, value: i64) {
        match Recipe::find(value) {
            Some(recipe) => recipe.steps(to).for_each(|op| self.put(op)),
            None => self.load_literal(to, to, Type::I64, value),
        }
    }

    fn float_constant(&mut self, to: Reg, ty: Type, bits: i64) {
        if Recipe::find(bits).is_none_or(|recipe| recipe.len() > 2) {
            return self.load_literal(to, SCRATCH, ty, bits);
        }
        let integer = self.in_scratch(bits);
        self.put(Opcode::bitcast(ty).rd(to).rs1(integer));
    }

    /// A register that holds `value`: the scratch, unless it is zero.
    fn in_scratch(&mut self, value: i64) -> Reg {
        if value == 0 {
            return ZERO;
        }
        self.li(SCRATCH, value);
        SCRATCH
    }

    fn load_literal(&mut self, to: Reg, through: Reg, ty: Type, bits: i64) {
        let literal = self.0.buffer().literal(bits as u64);
        self.0.buffer().refer_to_label(RelocationKind::Riscv64Address, literal, 0);
        self.access_relative(Access::load(ty.into()), to, through, ty);
    }

    #[inline]
    pub(crate) fn jump_if(&mut self, Test { cond, a, b }: Test, target: Label) {
        self.0.buffer().branch(Jump::If(cond, a.reg(), b.reg()), target);
    }

    /// Appends an instruction, compressed if it can be.
    #[inline]
    pub(crate) fn put(&mut self, op: Opcode) {
        match op.compressed() {
            Some(half) => self.0.buffer().bytes(half),
            None => self.put_whole(op),
        }
    }

    /// Appends an instruction whose size something depends on.
    #[inline]
    fn put_whole(&mut self, op: Opcode) {
        self.0.buffer().bytes(op.bytes());
    }

    /// `dst = a op b`, with the sources in the order that compresses.
    #[inline]
    fn three(&mut self, op: Opcode, dst: Reg, a: Reg, b: Reg) {
        let (a, b) = if dst == b && op.commutes() { (b, a) } else { (a, b) };
        self.put(op.rd(dst).rs1(a).rs2(b));
    }

    #[inline]
    fn mov(&mut self, to: Reg, from: Reg) {
        self.put(match to.class() {
            RegClass::Int => Opcode::ADDI.rd(to).rs1(from),
            RegClass::Float => Opcode::float(Float::Sgnj, Size::S64).rd(to).rs1(from).rs2(from),
        });
    }
}

#[inline]
fn whole_load(class: RegClass) -> Access {
    Access::load(if class == RegClass::Int { Storage::I64 } else { Storage::F64 })
}
