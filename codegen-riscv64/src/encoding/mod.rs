//! RV64 machine words. Nothing here knows the IR's operations or the emitter.
//!
//! An [`Opcode`] is a 32-bit word whose register fields may still be zero. Instruction selection
//! picks one, immediate and all, the emitter fills in the registers, and only then is the word
//! [compressed](Opcode::compressed), if it can be.

mod atomic;
mod branch;
mod compress;
mod constant;
mod float;
mod integer;
mod memory;
#[cfg(test)]
mod tests;

pub(crate) use atomic::Amo;
pub use branch::{Cond, Jump};
pub(crate) use constant::{Recipe, split};
pub(crate) use float::{Float, Rounding};
pub(crate) use memory::Access;
use rootwise_codegen::emit::fits;
use rootwise_codegen::lsra::Reg;
pub(crate) use rootwise_codegen::machine::Size;

/// The compressed instruction that is defined to be illegal.
pub(crate) const UNIMP: [u8; 2] = [0, 0];

/// The major opcodes: the low seven bits of a word.
mod major {
    pub(super) const LOAD: u32 = 0x03;
    pub(super) const LOAD_FP: u32 = 0x07;
    pub(super) const MISC_MEM: u32 = 0x0f;
    pub(super) const OP_IMM: u32 = 0x13;
    pub(super) const AUIPC: u32 = 0x17;
    pub(super) const OP_IMM_32: u32 = 0x1b;
    pub(super) const STORE: u32 = 0x23;
    pub(super) const STORE_FP: u32 = 0x27;
    pub(super) const AMO: u32 = 0x2f;
    pub(super) const OP: u32 = 0x33;
    pub(super) const LUI: u32 = 0x37;
    pub(super) const OP_32: u32 = 0x3b;
    pub(super) const OP_FP: u32 = 0x53;
    pub(super) const BRANCH: u32 = 0x63;
    pub(super) const JALR: u32 = 0x67;
    pub(super) const JAL: u32 = 0x6f;
}

/// An instruction word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opcode(u32);

impl Opcode {
    pub(crate) const LUI: Self = Self(major::LUI);
    pub(crate) const AUIPC: Self = Self(major::AUIPC);
    pub(crate) const JALR: Self = Self(major::JALR);

    #[inline]
    const fn new(major: u32, funct3: u32, funct7: u32) -> Self {
        Self(major).with(12, funct3).with(25, funct7)
    }

    #[inline]
    pub(crate) const fn rd(self, reg: Reg) -> Self {
        self.with(7, reg.number() as u32)
    }

    #[inline]
    pub(crate) const fn rs1(self, reg: Reg) -> Self {
        self.with(15, reg.number() as u32)
    }

    #[inline]
    pub(crate) const fn rs2(self, reg: Reg) -> Self {
        self.with(20, reg.number() as u32)
    }

    /// Sets the twelve-bit immediate of an I-type instruction.
    #[inline]
    pub(crate) const fn immediate(self, value: i64) -> Self {
        debug_assert!(is_immediate(value));
        self.with(20, value as u32)
    }

    /// Sets the immediate of `lui` or `auipc` to bits 12 to 31 of `value`.
    #[inline]
    pub(crate) const fn upper(self, value: i64) -> Self {
        self.with(12, (value >> 12) as u32)
    }

    #[inline]
    pub(crate) const fn bytes(self) -> [u8; 4] {
        self.0.to_le_bytes()
    }

    #[inline]
    const fn with(self, low_bit: u32, field: u32) -> Self {
        Self(self.0 | field << low_bit)
    }
}

/// Whether `value` fits the immediate of most instructions.
#[inline]
pub(crate) const fn is_immediate(value: i64) -> bool {
    fits(value, 12)
}

/// Deals out the bits of an immediate as the manual draws it: from bit `top` of the instruction down,
/// each of `runs` in turn, which names its highest and lowest bit of `value`.
#[inline(always)]
fn scatter(value: i64, mut top: u32, runs: &[(u32, u32)]) -> u32 {
    let place = |&(high, low): &(u32, u32)| {
        let width = high - low + 1;
        let bits = ((value >> low) as u32 % (1 << width)) << (top + 1 - width);
        top -= width;
        bits
    };
    runs.iter().map(place).sum()
}
