//! Scalar floating point, and the few vector instructions that scalars need.

use rootwise_codegen::ir::Type;

use super::{Cond, Opcode, Size};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FloatUnary {
    Fmov = 0,
    Fabs = 1,
    Fneg = 2,
    Fsqrt = 3,
    FcvtToSingle = 4,
    FcvtToDouble = 5,
    Frintn = 8,
    Frintp = 9,
    Frintm = 10,
    Frintz = 11,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FloatBinary {
    Fmul,
    Fdiv,
    Fadd,
    Fsub,
    Fmax,
    Fmin,
}

impl Opcode {
    /// `movi d, #0`
    pub(crate) const FLOAT_ZERO: Self = Self(0x2f00_e400);
    /// `cnt v.8b`: the ones in each byte.
    pub(crate) const CNT: Self = Self(0x0e20_5800);
    /// `addv b, v.8b`: the sum of the bytes.
    pub(crate) const ADDV: Self = Self(0x0e31_b800);
    /// `bit v.8b`: takes the first source's bits where the second has ones.
    pub(crate) const BIT: Self = Self(0x2ea0_1c00);

    const fn float(size: Size) -> Self {
        Self(0x1e20_0000).with(22, size as u32)
    }

    pub(crate) const fn float_unary(op: FloatUnary, size: Size) -> Self {
        Self::float(size).with(15, op as u32).with(14, 1)
    }

    pub(crate) const fn float_binary(op: FloatBinary, size: Size) -> Self {
        Self::float(size).with(12, op as u32).with(11, 1)
    }

    pub(crate) const fn fcmp(size: Size) -> Self {
        Self::float(size).with(13, 1)
    }

    pub(crate) const fn fcmp_zero(size: Size) -> Self {
        Self::fcmp(size).with(3, 1)
    }

    pub(crate) const fn fcsel(size: Size, cond: Cond) -> Self {
        Self::float(size).with(12, cond as u32).with(10, 3)
    }

    /// The float must have four bits of fraction at most, and an exponent from -3 to 4.
    pub(crate) fn fmov_immediate(size: Size, bits: u64) -> Option<Self> {
        let (fraction_bits, bias) = if size == Size::S32 { (23, 127) } else { (52, 1023) };
        let sign = bits >> (size.bits() - 1);
        let exponent = (bits ^ sign << (size.bits() - 1)) >> fraction_bits;
        let fits =
            (bias - 3..=bias + 4).contains(&exponent) && bits.trailing_zeros() >= fraction_bits - 4;
        let immediate = sign << 7 | bits >> (fraction_bits - 4) & 0x7f;
        fits.then(|| Self::float(size).with(13, immediate as u32).with(12, 1))
    }

    /// `scvtf` or `ucvtf`.
    pub(crate) const fn from_integer(signed: bool, integer: Size, float: Size) -> Self {
        Self::float(float).sized(integer).with(16, 2 + !signed as u32)
    }

    /// `fcvtzs` or `fcvtzu`. They saturate, and give zero for a NaN.
    pub(crate) const fn to_integer(signed: bool, integer: Size, float: Size) -> Self {
        Self::float(float).sized(integer).with(19, 3).with(16, !signed as u32)
    }

    /// `fmov` to this type, from the other class of register.
    pub(crate) fn bitcast(to: Type) -> Self {
        Self::float(to.into()).sized(to.into()).with(16, 6 + u32::from(to.is_float()))
    }
}
