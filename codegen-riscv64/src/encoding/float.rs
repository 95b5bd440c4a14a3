//! Floating point: F and D.

use rootwise_codegen::ir::Type;

use super::major::OP_FP;
use super::{Opcode, Size};

/// The instructions whose sources are floats of one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Float {
    Add,
    Sub,
    Mul,
    Div,
    Sqrt,
    /// The first source with the sign of the second, its opposite, or the exclusive or of the two.
    Sgnj,
    Sgnjn,
    Sgnjx,
    /// They prefer a number to a NaN.
    Min,
    Max,
    /// Comparisons, into an integer register.
    Le,
    Lt,
    Eq,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    NearestEven,
    TowardZero,
    Down,
    Up,
    /// As `fcsr` says, which is to the nearest unless the host has changed it.
    Dynamic = 7,
}

impl Opcode {
    const fn fp(funct5: u32, funct3: u32, size: Size) -> Self {
        Self::new(OP_FP, funct3, funct5 << 2 | size as u32)
    }

    pub(crate) const fn float(op: Float, size: Size) -> Self {
        const ROUNDED: u32 = Rounding::Dynamic as u32;
        let (funct5, funct3) = match op {
            Float::Add => (0x00, ROUNDED),
            Float::Sub => (0x01, ROUNDED),
            Float::Mul => (0x02, ROUNDED),
            Float::Div => (0x03, ROUNDED),
            Float::Sqrt => (0x0b, ROUNDED),
            Float::Sgnj => (0x04, 0),
            Float::Sgnjn => (0x04, 1),
            Float::Sgnjx => (0x04, 2),
            Float::Min => (0x05, 0),
            Float::Max => (0x05, 1),
            Float::Le => (0x14, 0),
            Float::Lt => (0x14, 1),
            Float::Eq => (0x14, 2),
        };
        Self::fp(funct5, funct3, size)
    }

    /// `fcvt.d.s` or `fcvt.s.d`.
    pub(crate) const fn change_precision(to: Size) -> Self {
        match to {
            Size::S32 => Self::fp(0x08, Rounding::Dynamic as u32, to).with(20, 1),
            Size::S64 => Self::fp(0x08, 0, to),
        }
    }

    /// It saturates, and gives the greatest integer for a NaN.
    pub(crate) const fn to_integer(
        signed: bool,
        integer: Size,
        float: Size,
        mode: Rounding,
    ) -> Self {
        Self::fp(0x18, mode as u32, float).with(21, integer as u32).with(20, !signed as u32)
    }

    pub(crate) const fn from_integer(signed: bool, integer: Size, float: Size) -> Self {
        let is_exact = matches!((integer, float), (Size::S32, Size::S64));
        let mode = if is_exact { Rounding::NearestEven } else { Rounding::Dynamic };
        Self::fp(0x1a, mode as u32, float).with(21, integer as u32).with(20, !signed as u32)
    }

    /// `fmv` to this type, from the other class of register.
    pub(crate) fn bitcast(to: Type) -> Self {
        Self::fp(if to.is_float() { 0x1e } else { 0x1c }, 0, to.into())
    }
}
