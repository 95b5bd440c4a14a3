//! Encoding each [`Inst`], and the allocator's moves and constants.

mod atomic;
mod call;
mod control;
mod encoding;
mod frame;
mod mnemonics;
#[cfg(test)]
mod tests;
mod vector;
#[cfg(test)]
mod vector_tests;

use rootwise_codegen::emit::Emitter;
use rootwise_codegen::ir::{Constant, Storage, Trap, Type};
use rootwise_codegen::lsra::{Location, Reg, RegClass};

use self::encoding::{Field, Opcode, Place};
pub(crate) use self::mnemonics::Jump;
use self::mnemonics::short_or_long;
use crate::X64;
use crate::inst::{Alu, Cc, InPlace, Inst, Mem, Read, Ri, Rm, Rmi, Size, Sse, Then};
use crate::registers::{ABI, RBP, RDX};

/// The shared emitter, with x64's encodings as its methods.
pub(crate) struct Assembler<'s, 'a>(pub(crate) &'s mut Emitter<'a, X64>);

impl Assembler<'_, '_> {
    pub(crate) fn inst(&mut self, inst: &Inst) {
        match *inst {
            Inst::Alu { op, size, dst, rhs, then, .. } => {
                match rhs {
                    Rmi::Imm(immediate) => self.alu_imm(op, size, dst.reg(), immediate),
                    Rmi::Rm(rm) => {
                        let rhs = self.access(rm);
                        self.alu(op, size, dst.reg(), rhs);
                    }
                }
                self.finish(dst.reg(), then);
            }
            Inst::Lea { size, dst, mem, then } => {
                self.compute_address(size, dst.reg(), mem);
                self.finish(dst.reg(), then);
            }
            Inst::Mul { size, dst, rhs, then, .. } => {
                self.read(Opcode::two(0xaf).sized(size), dst.reg(), rhs);
                self.finish(dst.reg(), then);
            }
            Inst::MulImm { size, dst, lhs, rhs, then } => {
                let lhs = self.access(lhs);
                self.encode_with(short_or_long(0x6b, 0x69, rhs).sized(size), dst.reg(), lhs, rhs);
                self.finish(dst.reg(), then);
            }
            Inst::WideMul { signed, size, dst, rhs, then, .. } => {
                self.read(Opcode::new(0xf7).sized(size), Field(if signed { 5 } else { 4 }), rhs);
                self.finish(dst.reg(), then);
            }
            Inst::Divide { signed, size, rhs, .. } => {
                match (signed, size) {
                    (true, Size::S32) => self.0.buffer().byte(0x99), // cdq
                    (true, Size::S64) => self.0.buffer().bytes([0x48, 0x99]), // cqo
                    (false, _) => self.mov_imm(RDX, 0),
                }
                self.read(Opcode::new(0xf7).sized(size), Field(if signed { 7 } else { 6 }), rhs);
            }
            Inst::Shift { op, size, dst, count, .. } => {
                let (op, dst) = (Field(op as u8), dst.reg());
                match count {
                    Ri::Reg(_) => self.encode(Opcode::new(0xd3).sized(size), op, dst),
                    Ri::Imm(1) => self.encode(Opcode::new(0xd1).sized(size), op, dst),
                    Ri::Imm(n) => {
                        self.encode_with(Opcode::new(0xc1).sized(size).immediate(1), op, dst, n)
                    }
                }
            }
            Inst::InPlace { op, size, dst, .. } => self.in_place(op, size, dst.reg()),
            Inst::CountZeros { leading, size, dst, src, temp } => {
                self.count_zeros(leading, size, dst.reg(), src.reg(), temp.reg());
            }
            Inst::Read { op, size, dst, src } => self.read_as(op, size, dst.reg(), src),
            Inst::Store { storage, mem, src } => {
                let dst = self.access(Rm::Mem(mem));
                match src {
                    Ri::Reg(src) => self.store(storage, dst, src.reg()),
                    Ri::Imm(immediate) => self.store_imm(storage, dst, immediate),
                }
            }
            Inst::Update { op, size, mem, src } => {
                let dst = self.access(Rm::Mem(mem));
                self.alu_into(op, size, dst, src);
            }
            Inst::Exchange { storage, dst, mem, .. } => self.exchange(storage, mem, dst.reg()),
            Inst::FetchAdd { size, dst, mem, .. } => self.fetch_add(size, mem, dst.reg()),
            Inst::CompareExchange { size, mem, src, .. } => {
                self.compare_exchange(size, mem, src.reg())
            }
            Inst::LockedAlu { op, size, mem, src } => self.locked_alu(op, size, mem, src),
            Inst::FetchAlu { op, size, mem, src, temp, .. } => {
                self.fetch_alu(op, size, mem, src.reg(), temp.reg())
            }
            Inst::Fence => self.mfence(),
            Inst::Sse { op: op @ Sse::Equal, size, dst, rhs, .. } => {
                let rhs = self.access(rhs);
                self.encode_with(Opcode::scalar(op as u8, size).immediate(1), dst.reg(), rhs, 0);
            }
            Inst::Sse { op, size, dst, rhs, .. } => {
                self.read(Opcode::scalar(op as u8, size), dst.reg(), rhs)
            }
            Inst::SseBits { op, dst, rhs, .. } => {
                self.encode(Opcode::two(op as u8), dst.reg(), rhs.reg())
            }
            Inst::Transfer { size, dst, src } => {
                let (byte, float, int) = match dst.reg().class() {
                    RegClass::Float => (0x6e, dst, src),
                    RegClass::Int => (0x7e, src, dst),
                };
                self.encode(Opcode::two(byte).prefix(0x66).sized(size), float.reg(), int.reg());
            }
            Inst::Vector(vector) => self.vector(vector),
            Inst::SetIf { test, dst } => self.set_if(test, dst.reg()),
            Inst::Select { test, dst, then, .. } => self.select(test, dst.reg(), then.reg()),
            Inst::Switch { size, value, cases, temps } => {
                self.switch(size, value.reg(), cases, temps.map(|temp| temp.reg()));
            }
        }
    }

    pub(crate) fn copy(&mut self, from: Location, to: Location, class: RegClass) {
        let whole = if class == RegClass::Int { Storage::I64 } else { Storage::F64 };
        match (from, to) {
            (Location::Reg(from), Location::Reg(to)) if class == RegClass::Float => {
                self.movaps(to, from)
            }
            (_, Location::Reg(to)) => self.load(whole, Size::S64, to, self.location(from)),
            (Location::Reg(from), _) => self.store(whole, self.location(to), from),
            _ => unreachable!("the allocator moves through a register"),
        }
    }

    pub(crate) fn constant(&mut self, to: Reg, ty: Type, constant: Constant) {
        match constant {
            Constant::Bits(0) if ty.is_float() => self.zero_float(to),
            Constant::Bits(bits) if ty.is_float() => {
                self.read_as(Read::Move(ty.into()), ty.into(), to, Rm::literal(bits));
            }
            Constant::Bits(bits) => self.mov_imm(to, bits),
            Constant::Symbol(symbol) => {
                let symbol = &self.0.function()[symbol];
                if self.0.host().is_near(symbol) {
                    self.lea(Size::S64, to, Place::Symbol(symbol, 0));
                } else {
                    self.0.note_access(Type::I64);
                    self.mov(Size::S64, to, Place::Cell(symbol));
                }
            }
            Constant::Slot(slot) => {
                self.lea(Size::S64, to, Place::at(RBP, self.0.frame().slot(slot)))
            }
            Constant::Vector(_) => unreachable!("it is no scalar"),
            Constant::Context => self.mov(Size::S64, to, ABI.context),
        }
    }

    /// An instruction whose `r/m` operand is read.
    #[inline]
    fn read(&mut self, opcode: Opcode, reg: impl Into<Field>, rm: Rm) {
        let place = self.access(rm);
        self.encode(opcode, reg, place);
    }

    #[inline]
    fn finish(&mut self, dst: Reg, then: Then) {
        match then {
            Then::Nothing => {}
            Then::TrapIf(cc) => {
                // The result may have overwritten the base of a memory operand.
                self.0.results_ready();
                self.trap_if(cc, Trap::Overflow);
            }
            Then::Convert(conversion) => self.0.note_conversion(dst, conversion),
        }
    }

    fn trap_if(&mut self, cc: Cc, trap: Trap) {
        let handler = self.0.trap(trap);
        self.jump_if(cc, handler);
    }

    fn compute_address(&mut self, size: Size, dst: Reg, mem: Mem) {
        match self.address(mem) {
            // A 32-bit move is not idle: it clears the upper half.
            Place::Memory { base, index: None, displacement: 0 } => {
                if base != dst || size == Size::S32 {
                    self.mov(size, dst, base);
                }
            }
            Place::Memory { base, index: None, displacement } if base == dst => {
                self.alu_imm(Alu::Add, size, dst, displacement);
            }
            Place::Memory { base, index: Some((index, 0)), displacement: 0 }
                if base == dst || index == dst =>
            {
                self.alu(Alu::Add, size, dst, if base == dst { index } else { base });
            }
            address => self.lea(size, dst, address),
        }
    }

    fn in_place(&mut self, op: InPlace, size: Size, reg: Reg) {
        match op {
            InPlace::Not => self.encode(Opcode::new(0xf7).sized(size), Field(2), reg),
            InPlace::Neg => self.encode(Opcode::new(0xf7).sized(size), Field(3), reg),
            InPlace::ByteSwap => self.encode_short(Opcode::two(0xc8).sized(size), reg),
            InPlace::Sqrt => self.encode(Opcode::scalar(0x51, size), reg, reg),
            InPlace::ChangePrecision => self.encode(Opcode::scalar(0x5a, size), reg, reg),
            InPlace::Round(control) => {
                let opcode = Opcode::three(if size == Size::S32 { 0x0a } else { 0x0b });
                self.encode_with(opcode.prefix(0x66).immediate(1), reg, reg, control.into());
            }
        }
    }

    #[inline]
    fn read_as(&mut self, op: Read, size: Size, dst: Reg, src: Rm) {
        match op {
            Read::Move(storage) => {
                let src = self.access(src);
                self.load(storage, size, dst, src);
            }
            Read::SignExtend32 => {
                let src = self.access(src);
                self.movsxd(dst, src);
            }
            Read::Popcount => self.read(Opcode::two(0xb8).prefix(0xf3).sized(size), dst, src),
            Read::Truncate(float) => self.read(Opcode::scalar(0x2c, float).sized(size), dst, src),
            Read::FromInt(int) => {
                // The conversion keeps the upper lanes, and would wait for their last writer.
                self.zero_float(dst);
                self.read(Opcode::scalar(0x2a, size).sized(int), dst, src);
            }
        }
    }

    /// `bsf` gives the count of trailing zeros. `bsr` gives the index of the top bit, whose
    /// exclusive or with `bits - 1` is the count of leading zeros. Both set ZF for zero.
    fn count_zeros(&mut self, leading: bool, size: Size, dst: Reg, src: Reg, temp: Reg) {
        let bits = size.bits();
        self.mov_imm(temp, u64::from(if leading { 2 * bits - 1 } else { bits }));
        self.encode(Opcode::two(if leading { 0xbd } else { 0xbc }).sized(size), dst, src);
        self.cmov(Cc::Equal, Size::S32, dst, temp);
        if leading {
            self.alu_imm(Alu::Xor, Size::S32, dst, i32::from(bits - 1));
        }
    }
}
