//! Integer data processing.

use super::{Cond, Opcode, Size};
use crate::registers::ZR;

/// Addition and subtraction. Those that end in `s` set the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sum {
    Add,
    Adds,
    Sub,
    Subs,
}

/// The logical instructions. `Ands` sets the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bitwise {
    And,
    Orr,
    Eor,
    Ands,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shift {
    Lsl,
    Lsr,
    Asr,
    /// Not in a [`Sum`].
    Ror,
}

/// How a register is widened before it is shifted and added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extend {
    Uxtw = 2,
    /// Not at all.
    Whole = 3,
    Sxtw = 6,
}

/// The multiplications whose product is twice as wide as the factors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wide {
    Smull = 0b001,
    Smulh = 0b010,
    Umull = 0b101,
    Umulh = 0b110,
}

impl Opcode {
    /// A negative constant turns the operation round, which leaves the same result and flags.
    #[inline]
    pub(crate) fn sum_immediate(op: Sum, size: Size, constant: i64) -> Option<Self> {
        let base = Self(0x1100_0000).sized(size).with(29, op as u32 ^ u32::from(constant < 0) << 1);
        match constant.unsigned_abs() {
            low @ ..0x1000 => Some(base.with(10, low as u32)),
            high if high & !0xff_f000 == 0 => Some(base.with(22, 1).with(10, high as u32 >> 12)),
            _ => None,
        }
    }

    #[inline]
    pub(crate) const fn sum(op: Sum, size: Size) -> Self {
        Self(0x0b00_0000).sized(size).with(29, op as u32)
    }

    /// The form whose first source may be the stack pointer. It shifts left by at most 4.
    #[inline]
    pub(crate) const fn sum_extended(op: Sum, extend: Extend, amount: u8) -> Self {
        Self::sum(op, Size::S64).with(21, 1).with(13, extend as u32).with(10, amount as u32)
    }

    #[inline]
    pub(crate) const fn bitwise(op: Bitwise, size: Size) -> Self {
        Self(0x0a00_0000).sized(size).with(29, op as u32)
    }

    /// Makes a [`bitwise`](Self::bitwise) instruction complement its second source.
    pub(crate) const fn inverted(self) -> Self {
        self.with(21, 1)
    }

    /// Makes a [`sum`](Self::sum) or [`bitwise`](Self::bitwise) instruction shift its second source.
    #[inline]
    pub(crate) const fn shifted(self, shift: Shift, amount: u8) -> Self {
        self.with(22, shift as u32).with(10, amount as u32)
    }

    /// The mask must repeat one element of 2 to 64 bits, which is a rotated run of ones.
    pub(crate) fn bitwise_immediate(op: Bitwise, size: Size, mask: u64) -> Option<Self> {
        let mask = if size == Size::S32 { mask << 32 | mask & 0xffff_ffff } else { mask };
        let run_starts = mask & !mask.rotate_left(1);
        if run_starts == 0 {
            return None;
        }
        let (rotation, element) = (run_starts.trailing_zeros(), 64 / run_starts.count_ones());
        if !element.is_power_of_two() || mask.rotate_right(element) != mask {
            return None;
        }
        // The ones above the run's length say how long the element is.
        let length = !(2 * element - 1) & 0x3f | (mask.rotate_right(rotation).trailing_ones() - 1);
        let base = Self(0x1200_0000).sized(size).with(29, op as u32).with(22, element / 64);
        Some(base.with(16, (element - rotation) % element).with(10, length))
    }

    /// `ubfm` or `sbfm`: rotates right, and keeps what were the bits up to `top`.
    const fn bit_field(signed: bool, size: Size, rotation: u8, top: u8) -> Self {
        let base = Self(if signed { 0x1300_0000 } else { 0x5300_0000 });
        base.sized(size).with(22, size as u32).with(16, rotation as u32).with(10, top as u32)
    }

    /// `ubfx` or `sbfx`.
    pub(crate) const fn extract(signed: bool, size: Size, low_bit: u8, width: u8) -> Self {
        Self::bit_field(signed, size, low_bit, low_bit + width - 1)
    }

    /// `Ror` is an `extr`, which takes its source twice.
    pub(crate) const fn shift_immediate(shift: Shift, size: Size, amount: u8) -> Self {
        let bits = size.bits();
        match shift {
            Shift::Lsl => Self::bit_field(false, size, (bits - amount) % bits, bits - 1 - amount),
            Shift::Lsr => Self::extract(false, size, amount, bits - amount),
            Shift::Asr => Self::extract(true, size, amount, bits - amount),
            Shift::Ror => {
                Self(0x1380_0000).sized(size).with(22, size as u32).with(10, amount as u32)
            }
        }
    }

    pub(crate) const fn shift(shift: Shift, size: Size) -> Self {
        Self(0x1ac0_2000).sized(size).with(10, shift as u32)
    }

    pub(crate) const fn divide(signed: bool, size: Size) -> Self {
        Self(0x1ac0_0800).sized(size).with(10, signed as u32)
    }

    pub(crate) const fn rbit(size: Size) -> Self {
        Self(0x5ac0_0000).sized(size)
    }

    pub(crate) const fn rev(size: Size) -> Self {
        Self(0x5ac0_0800).sized(size).with(10, size as u32)
    }

    pub(crate) const fn clz(size: Size) -> Self {
        Self(0x5ac0_1000).sized(size)
    }

    /// `madd`, or `msub` if the product is subtracted.
    pub(crate) const fn multiply_add(subtracts: bool, size: Size) -> Self {
        Self(0x1b00_0000).sized(size).with(15, subtracts as u32)
    }

    pub(crate) const fn mul(size: Size) -> Self {
        Self::multiply_add(false, size).a(ZR)
    }

    pub(crate) const fn multiply_wide(op: Wide) -> Self {
        Self(0x9b00_0000).with(21, op as u32).a(ZR)
    }

    pub(crate) const fn csel(size: Size, cond: Cond) -> Self {
        Self(0x1a80_0000).sized(size).with(12, cond as u32)
    }

    /// A `csinc` of zeros, so it takes no source.
    pub(crate) fn cset(cond: Cond) -> Self {
        Self::csel(Size::S32, !cond).with(10, 1).n(ZR).m(ZR)
    }
}

/// The one to four instructions that put `bits` in their destination.
#[inline]
pub(crate) fn moves(bits: u64) -> impl Iterator<Item = Opcode> + Clone {
    const MOVN: Opcode = Opcode(0x1280_0000);
    const MOVZ: Opcode = Opcode(0x5280_0000);
    const MOVK: Opcode = Opcode(0x7280_0000);

    let size = if bits >> 32 == 0 { Size::S32 } else { Size::S64 };
    let half = move |index: u32| (bits >> (16 * index)) as u16;
    // The halfwords that need writing over a background of zeros or ones, as a set of indices.
    let unlike = |background: u16| {
        let indices = 0..u32::from(size.bits() / 16);
        indices.fold(0u32, |set, index| set | u32::from(half(index) != background) << index)
    };
    let (over_zeros, over_ones) = (unlike(0), unlike(u16::MAX));
    let (start, background, mut needed) = match over_ones.count_ones() < over_zeros.count_ones() {
        true => (MOVN, u16::MAX, over_ones),
        false => (MOVZ, 0, over_zeros),
    };
    let write = move |op: Opcode, index: u32, half: u16| {
        op.sized(size).with(21, index).with(5, half.into())
    };

    let lowest = needed.trailing_zeros() % 32;
    let mut first = write(start, lowest, half(lowest) ^ background);
    needed &= !(1 << lowest);
    if needed != 0
        && let Some(orr) = Opcode::bitwise_immediate(Bitwise::Orr, size, bits)
    {
        (first, needed) = (orr.n(ZR), 0);
    }
    let rest = (1..4).filter(move |index| needed >> index & 1 != 0);
    std::iter::once(first).chain(rest.map(move |index| write(MOVK, index, half(index))))
}
