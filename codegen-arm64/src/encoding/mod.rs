//! A64 machine words. Nothing here knows the IR's operations or the emitter.
//!
//! An [`Opcode`] is a word whose register fields may still be zero. Instruction selection picks one,
//! immediates and all, and the emitter fills in the registers. A constructor whose operand may not
//! fit gives an `Option`.

mod atomic;
mod branch;
mod float;
mod integer;
mod memory;
#[cfg(test)]
mod tests;
mod vector;
#[cfg(test)]
mod vector_tests;

pub(crate) use atomic::Lse;
pub use branch::{Cond, Jump};
pub(crate) use float::{FloatBinary, FloatUnary};
pub(crate) use integer::{Bitwise, Extend, Shift, Sum, Wide, moves};
pub(crate) use memory::{Access, Mode, Writeback};
use rootwise_codegen::emit::fits;
use rootwise_codegen::lsra::Reg;
pub(crate) use rootwise_codegen::machine::Size;
pub(crate) use vector::{Neon1, Neon2, NeonBytes};

/// An instruction word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opcode(u32);

impl Opcode {
    pub(crate) const NOP: Self = Self(0xd503_201f);
    pub(crate) const BRK_1: Self = Self(0xd420_0020);
    pub(crate) const RET: Self = Self(0xd65f_03c0);
    pub(crate) const BR: Self = Self(0xd61f_0000);
    pub(crate) const BLR: Self = Self(0xd63f_0000);
    /// `mrs` of `tpidr_el0`.
    pub(crate) const THREAD_POINTER: Self = Self(0xd53b_d040);
    /// `b`, `bl` and `adrp`, for a relocation to complete.
    pub(crate) const B: Self = Self(0x1400_0000);
    pub(crate) const BL: Self = Self(0x9400_0000);
    pub(crate) const ADRP: Self = Self(0x9000_0000);

    /// Sets the destination, or the register that is loaded, stored or tested.
    #[inline]
    pub(crate) const fn d(self, reg: Reg) -> Self {
        self.with(0, reg.number() as u32)
    }

    /// Sets the first source, or the base.
    #[inline]
    pub(crate) const fn n(self, reg: Reg) -> Self {
        self.with(5, reg.number() as u32)
    }

    /// Sets the second source, or the index.
    #[inline]
    pub(crate) const fn m(self, reg: Reg) -> Self {
        self.with(16, reg.number() as u32)
    }

    /// Sets the third source, or the second register of a pair.
    #[inline]
    pub(crate) const fn a(self, reg: Reg) -> Self {
        self.with(10, reg.number() as u32)
    }

    #[inline]
    pub(crate) const fn bytes(self) -> [u8; 4] {
        self.0.to_le_bytes()
    }

    #[inline]
    const fn with(self, low_bit: u32, field: u32) -> Self {
        Self(self.0 | field << low_bit)
    }

    /// Sets a field to the low `width` bits of a signed number.
    #[inline]
    const fn with_signed(self, low_bit: u32, width: u32, field: i64) -> Self {
        debug_assert!(fits(field, width));
        self.with(low_bit, field as u32 % (1 << width))
    }

    #[inline]
    const fn sized(self, size: Size) -> Self {
        self.with(31, size as u32)
    }
}
