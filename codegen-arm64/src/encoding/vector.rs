//! Advanced SIMD, on whole 128-bit registers.

use rootwise_codegen::ir::Lanes;

use super::Opcode;

/// Declares instructions, each as its word for the narrowest lanes.
macro_rules! neon {
    ($($(#[$doc:meta])* $family:ident { $($name:ident $word:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u32)]
        pub(crate) enum $family {
            $($name = $word,)*
        }

        #[cfg(test)]
        impl $family {
            pub(super) const ALL: &[Self] = &[$(Self::$name,)*];
        }
    )*};
}

neon! {
    /// An instruction with two sources.
    Neon2 {
        Add 0x4e20_8400, Sub 0x6e20_8400, Mul 0x4e20_9c00,
        Sqadd 0x4e20_0c00, Uqadd 0x6e20_0c00, Sqsub 0x4e20_2c00, Uqsub 0x6e20_2c00,
        Smax 0x4e20_6400, Umax 0x6e20_6400, Smin 0x4e20_6c00, Umin 0x6e20_6c00,
        Cmeq 0x6e20_8c00, Cmgt 0x4e20_3400, Cmhi 0x6e20_3400, Cmge 0x4e20_3c00, Cmhs 0x6e20_3c00,
        Sshl 0x4e20_4400, Ushl 0x6e20_4400,
        Uzp1 0x4e00_1800, Trn1 0x4e00_2800, Zip1 0x4e00_3800,
        Uzp2 0x4e00_5800, Trn2 0x4e00_6800, Zip2 0x4e00_7800,
        Fadd 0x4e20_d400, Fsub 0x4ea0_d400, Fmul 0x6e20_dc00, Fdiv 0x6e20_fc00,
        Fmax 0x4e20_f400, Fmin 0x4ea0_f400,
        Fcmeq 0x4e20_e400, Fcmge 0x6e20_e400, Fcmgt 0x6ea0_e400,
    }
    /// An instruction with one source. `Cmeq` and `Cmlt` compare with zero. `Addv` and `Umaxv` put
    /// what they make of all the lanes in the first.
    Neon1 {
        Abs 0x4e20_b800, Neg 0x6e20_b800, Cmeq 0x4e20_9800, Cmlt 0x4e20_a800,
        Addv 0x4e31_b800, Umaxv 0x6e30_a800,
        Fabs 0x4ea0_f800, Fneg 0x6ea0_f800, Fsqrt 0x6ea1_f800,
        Frintn 0x4e21_8800, Frintm 0x4e21_9800, Frintp 0x4ea1_8800, Frintz 0x4ea1_9800,
        Fcvtzs 0x4ea1_b800, Fcvtzu 0x6ea1_b800, Scvtf 0x4e21_d800, Ucvtf 0x6e21_d800,
    }
    /// An instruction with two sources, on bytes. `Bsl` and `Tbx` also read their destination.
    NeonBytes {
        And 0x4e20_1c00, Orr 0x4ea0_1c00, Eor 0x6e20_1c00, Bsl 0x6e60_1c00,
        Tbl 0x4e00_0000, Tbx 0x4e00_1000,
    }
}

/// The logarithm of a lane's size.
const fn log2(lanes: Lanes) -> u32 {
    lanes.bits().ilog2() - 3
}

impl Opcode {
    /// `mvn v.16b`
    pub(crate) const MVN: Self = Self(0x6e20_5800);
    /// `fcvtl v.2d, v.2s`
    pub(crate) const FCVTL: Self = Self(0x0e61_7800);
    /// `fcvtn v.2s, v.2d`, which clears the upper half.
    pub(crate) const FCVTN: Self = Self(0x0e61_6800);

    /// Floats have one bit of size, and integers two.
    const fn on(self, lanes: Lanes) -> Self {
        self.with(22, if lanes.is_float() { log2(lanes) - 2 } else { log2(lanes) })
    }

    /// Names one lane.
    const fn at_lane(self, lanes: Lanes, lane: u8) -> Self {
        self.with(16 + log2(lanes), 2 * lane as u32 + 1)
    }

    pub(crate) const fn neon2(op: Neon2, lanes: Lanes) -> Self {
        Self(op as u32).on(lanes)
    }

    pub(crate) const fn neon1(op: Neon1, lanes: Lanes) -> Self {
        Self(op as u32).on(lanes)
    }

    pub(crate) const fn neon_bytes(op: NeonBytes) -> Self {
        Self(op as u32)
    }

    /// `movi v.16b`
    pub(crate) const fn movi(byte: u8) -> Self {
        Self(0x4f00_e400).with(16, byte as u32 >> 5).with(5, byte as u32 & 31)
    }

    /// `ext`: the 16 bytes from `start` on, of the first source and then the second.
    pub(crate) const fn ext(start: u8) -> Self {
        Self(0x6e00_0000).with(11, start as u32)
    }

    /// `shl`, by less than the width.
    pub(crate) const fn shift_lanes_left(lanes: Lanes, count: u8) -> Self {
        Self(0x4f00_5400).with(16, lanes.bits() + count as u32)
    }

    /// `sshr` or `ushr`, by at least one.
    pub(crate) const fn shift_lanes_right(signed: bool, lanes: Lanes, count: u8) -> Self {
        Self(0x4f00_0400).with(29, !signed as u32).with(16, 2 * lanes.bits() - count as u32)
    }

    /// `sxtl` or `uxtl`, from half of these lanes.
    pub(crate) const fn widen(signed: bool, from: Lanes, upper: bool) -> Self {
        Self(0x0f00_a400).with(30, upper as u32).with(29, !signed as u32).with(16, from.bits())
    }

    /// `sqxtn` or `sqxtun`, to half of these lanes. Writing the upper half keeps the lower.
    pub(crate) const fn narrow(signed: bool, to: Lanes, upper: bool) -> Self {
        Self(if signed { 0x0e21_4800 } else { 0x2e21_2800 }).with(30, upper as u32).on(to)
    }

    /// `dup`, from a general register.
    pub(crate) const fn dup_general(lanes: Lanes) -> Self {
        Self(0x4e00_0c00).at_lane(lanes, 0)
    }

    /// `dup`, from a lane.
    pub(crate) const fn dup_lane(lanes: Lanes, lane: u8) -> Self {
        Self(0x4e00_0400).at_lane(lanes, lane)
    }

    /// `ins`, from a general register, or from the first lane for floats.
    pub(crate) const fn ins(lanes: Lanes, lane: u8) -> Self {
        Self(if lanes.is_float() { 0x6e00_0400 } else { 0x4e00_1c00 }).at_lane(lanes, lane)
    }

    /// `umov`, to a general register.
    pub(crate) const fn umov(lanes: Lanes, lane: u8) -> Self {
        Self(0x0e00_3c00).with(30, (lanes.bits() == 64) as u32).at_lane(lanes, lane)
    }
}
