//! The instruction format: prefixes, opcode, ModRM, SIB, displacement and immediate.
//!
//! The layout is that of the Intel SDM, volume 2, chapter 2.

use rootwise_codegen::RelocationKind;
use rootwise_codegen::emit::{Buffer, Label};
use rootwise_codegen::ir::{Symbol, Type};
use rootwise_codegen::lsra::{Location, Reg};
use rootwise_codegen::machine::Base;

use super::{Assembler, Jump};
use crate::inst::{Mem, Rm, Size};
use crate::registers::{RBP, RSP};

pub(super) const LOCK: u8 = 0xf0;
const REX: u8 = 0x40;
const REX_W: u8 = 0x48;

/// Everything before the ModRM byte, but for the register bits of REX.
#[derive(Clone, Copy)]
pub(super) struct Opcode {
    /// The mandatory prefix, or zero.
    prefix: u8,
    /// The REX prefix that is needed whatever the registers, or zero.
    rex: u8,
    /// The last escape byte: none, `0f`, or the `38` or `3a` that follows `0f`.
    escape: u8,
    byte: u8,
    /// How many bytes of immediate follow the operands.
    immediate: u8,
}

impl Opcode {
    /// An opcode of one byte.
    pub(super) const fn new(byte: u8) -> Self {
        Self { prefix: 0, rex: 0, escape: 0, byte, immediate: 0 }
    }

    /// `0f byte`
    pub(super) const fn two(byte: u8) -> Self {
        Self { escape: 0x0f, ..Self::new(byte) }
    }

    /// `0f 3a byte`
    pub(super) const fn three(byte: u8) -> Self {
        Self { escape: 0x3a, ..Self::new(byte) }
    }

    /// `0f`, and then one byte or two.
    pub(super) const fn escaped(rest: u16) -> Self {
        match rest.to_be_bytes() {
            [0, byte] => Self::two(byte),
            [escape, byte] => Self { escape, ..Self::new(byte) },
        }
    }

    /// A scalar SSE instruction, for singles or doubles.
    pub(super) fn scalar(byte: u8, size: Size) -> Self {
        Self::two(byte).prefix(if size == Size::S32 { 0xf3 } else { 0xf2 })
    }

    pub(super) const fn prefix(self, prefix: u8) -> Self {
        Self { prefix, ..self }
    }

    pub(super) fn sized(self, size: Size) -> Self {
        Self { rex: self.rex | if size == Size::S64 { REX_W } else { 0 }, ..self }
    }

    /// For use with the low byte of `reg`. Without a REX prefix, 4 to 7 would mean ah to bh.
    pub(super) fn low_byte_of(self, reg: Reg) -> Self {
        Self { rex: self.rex | if reg.number() >= 4 { REX } else { 0 }, ..self }
    }

    pub(super) const fn immediate(self, bytes: u8) -> Self {
        Self { immediate: bytes, ..self }
    }
}

/// The `reg` field of ModRM: a register, or more bits of the opcode.
#[derive(Clone, Copy)]
pub(super) struct Field(pub(super) u8);

impl From<Reg> for Field {
    fn from(reg: Reg) -> Self {
        Self(reg.number())
    }
}

/// The `r/m` operand, once registers and the frame are known.
#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    Reg(Reg),
    /// `base + (index << shift) + displacement`
    Memory {
        base: Reg,
        index: Option<(Reg, u8)>,
        displacement: i32,
    },
    Symbol(&'a Symbol, i32),
    /// The cell that holds a symbol's address.
    Cell(&'a Symbol),
    Label(Label),
}

impl From<Reg> for Place<'_> {
    fn from(reg: Reg) -> Self {
        Self::Reg(reg)
    }
}

impl Place<'_> {
    pub(super) fn at(base: Reg, displacement: i32) -> Self {
        Self::Memory { base, index: None, displacement }
    }
}

impl<'a> Assembler<'_, 'a> {
    /// The place of a value. If that is the program's memory, the next machine instruction must be
    /// the one that accesses it.
    #[inline]
    pub(super) fn access(&mut self, rm: Rm) -> Place<'a> {
        match rm {
            Rm::Var(var) => self.location(var.location()),
            Rm::Mem(mem) => {
                self.0.note_access(mem.holds);
                self.address(mem)
            }
            Rm::Literal([low, high]) => {
                self.0.note_access(Type::I64);
                Place::Label(self.0.buffer().literal(u64::from(high) << 32 | u64::from(low)))
            }
        }
    }

    #[inline]
    pub(super) fn location(&self, location: Location) -> Place<'a> {
        match location {
            Location::Reg(reg) => Place::Reg(reg),
            Location::Outgoing(word) => Place::at(RSP, 8 * i32::from(word)),
            Location::Slot(_) | Location::Incoming(_) => {
                Place::at(self.0.frame().pointer(), self.0.frame().offset(location))
            }
        }
    }

    #[inline]
    pub(super) fn address(&self, mem: Mem) -> Place<'a> {
        let index = mem.index.map(|index| (index.reg(), mem.scale.log2()));
        let (base, offset) = match mem.base {
            Base::Reg(base) => (base.reg(), 0),
            Base::Slot(slot) => (RBP, self.0.frame().slot(slot)),
            Base::Symbol(symbol) => {
                return Place::Symbol(&self.0.function()[symbol], mem.displacement);
            }
        };
        Place::Memory { base, index, displacement: offset + mem.displacement }
    }

    pub(crate) fn label_address(&mut self, to: Reg, label: Label) {
        self.lea(Size::S64, to, Place::Label(label));
    }

    /// Everything of an instruction but its immediate.
    #[inline]
    pub(super) fn encode(
        &mut self,
        opcode: Opcode,
        reg: impl Into<Field>,
        rm: impl Into<Place<'a>>,
    ) {
        self.encode_operands(opcode, reg.into().0, rm.into());
    }

    fn encode_operands(&mut self, opcode: Opcode, reg: u8, rm: Place<'a>) {
        let modrm = |mode: u8, rm: u8| mode << 6 | (reg & 7) << 3 | rm & 7;
        match rm {
            Place::Reg(rm) => {
                self.opcode(opcode, reg, 0, rm.number());
                self.0.buffer().byte(modrm(3, rm.number()));
            }
            Place::Memory { base, index, displacement } => {
                // An index of rsp means none.
                let (index, shift) =
                    index.map_or((RSP.number(), 0), |(i, shift)| (i.number(), shift));
                let base = base.number();
                self.opcode(opcode, reg, index, base);
                let buffer = self.0.buffer();
                // With no displacement, rbp and r13 would mean something else.
                let mode = match i8::try_from(displacement) {
                    Ok(0) if base & 7 != RBP.number() => 0,
                    Ok(_) => 1,
                    Err(_) => 2,
                };
                // As `r/m`, rsp and r12 announce a SIB byte.
                if index != RSP.number() || base & 7 == RSP.number() {
                    buffer.bytes([
                        modrm(mode, RSP.number()),
                        shift << 6 | (index & 7) << 3 | base & 7,
                    ]);
                } else {
                    buffer.byte(modrm(mode, base));
                }
                match mode {
                    0 => {}
                    1 => buffer.byte(displacement as u8),
                    _ => buffer.bytes(displacement.to_le_bytes()),
                }
            }
            Place::Symbol(symbol, offset) => self.relative(opcode, reg, |buffer, addend| {
                buffer.refer_to_symbol(RelocationKind::Relative32, symbol, offset + addend);
            }),
            Place::Cell(symbol) => self.relative(opcode, reg, |buffer, addend| {
                buffer.refer_to_symbol(RelocationKind::CellRelative32, symbol, addend);
            }),
            Place::Label(label) => self.relative(opcode, reg, |buffer, addend| {
                buffer.refer_to_label(RelocationKind::Relative32, label, addend);
            }),
        }
    }

    /// An operand that is relative to rip. `refer` says what its displacement is to reach.
    fn relative(&mut self, opcode: Opcode, reg: u8, refer: impl FnOnce(&mut Buffer<Jump>, i32)) {
        self.opcode(opcode, reg, 0, 0);
        let buffer = self.0.buffer();
        buffer.byte((reg & 7) << 3 | RBP.number());
        // The processor counts from the end of the instruction.
        refer(buffer, -4 - i32::from(opcode.immediate));
        buffer.bytes([0; 4]);
    }

    /// An instruction that has a register in the low bits of its opcode.
    pub(super) fn encode_short(&mut self, opcode: Opcode, reg: Reg) {
        self.opcode(Opcode { byte: opcode.byte | reg.number() & 7, ..opcode }, 0, 0, reg.number());
    }

    #[inline]
    fn opcode(&mut self, opcode: Opcode, reg: u8, index: u8, base: u8) {
        let buffer = self.0.buffer();
        if opcode.prefix != 0 {
            buffer.byte(opcode.prefix);
        }
        let rex = opcode.rex | (reg >> 3) << 2 | (index >> 3) << 1 | base >> 3;
        if rex != 0 {
            buffer.byte(REX | rex);
        }
        match opcode.escape {
            0 => buffer.byte(opcode.byte),
            0x0f => buffer.bytes([0x0f, opcode.byte]),
            escape => buffer.bytes([0x0f, escape, opcode.byte]),
        }
    }

    /// An instruction that ends with the low bytes of `immediate`, as many as its opcode says.
    #[inline]
    pub(super) fn encode_with(
        &mut self,
        opcode: Opcode,
        reg: impl Into<Field>,
        rm: impl Into<Place<'a>>,
        immediate: i32,
    ) {
        self.encode(opcode, reg, rm);
        match opcode.immediate {
            1 => self.0.buffer().byte(immediate as u8),
            2 => self.0.buffer().bytes((immediate as u16).to_le_bytes()),
            _ => self.0.buffer().bytes(immediate.to_le_bytes()),
        }
    }
}
