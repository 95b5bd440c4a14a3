//! Integer arithmetic: the base set, M, Zba and Zbb.

use super::major::{OP, OP_32, OP_IMM, OP_IMM_32};
use super::{Opcode, Size};

impl Opcode {
    pub(crate) const ADD: Self = Self::new(OP, 0, 0);
    pub(crate) const SUB: Self = Self::new(OP, 0, 0x20);
    pub(crate) const SLL: Self = Self::new(OP, 1, 0);
    pub(crate) const SLT: Self = Self::new(OP, 2, 0);
    pub(crate) const SLTU: Self = Self::new(OP, 3, 0);
    pub(crate) const XOR: Self = Self::new(OP, 4, 0);
    pub(crate) const SRL: Self = Self::new(OP, 5, 0);
    pub(crate) const SRA: Self = Self::new(OP, 5, 0x20);
    pub(crate) const OR: Self = Self::new(OP, 6, 0);
    pub(crate) const AND: Self = Self::new(OP, 7, 0);
    pub(crate) const ADDI: Self = Self::new(OP_IMM, 0, 0);

    pub(crate) const MUL: Self = Self::new(OP, 0, 1);
    pub(crate) const MULH: Self = Self::new(OP, 1, 1);
    pub(crate) const MULHU: Self = Self::new(OP, 3, 1);
    pub(crate) const DIV: Self = Self::new(OP, 4, 1);
    pub(crate) const DIVU: Self = Self::new(OP, 5, 1);
    pub(crate) const REM: Self = Self::new(OP, 6, 1);
    pub(crate) const REMU: Self = Self::new(OP, 7, 1);

    /// Zba. With no second source, it is `zext.w`.
    pub(crate) const ADD_UW: Self = Self::new(OP_32, 0, 0x04);

    // Zbb.
    pub(crate) const ROL: Self = Self::new(OP, 1, 0x30);
    pub(crate) const ROR: Self = Self::new(OP, 5, 0x30);
    pub(crate) const MIN: Self = Self::new(OP, 4, 0x05);
    pub(crate) const MINU: Self = Self::new(OP, 5, 0x05);
    pub(crate) const MAX: Self = Self::new(OP, 6, 0x05);
    pub(crate) const MAXU: Self = Self::new(OP, 7, 0x05);
    pub(crate) const CLZ: Self = Self::new(OP_IMM, 1, 0x30);
    pub(crate) const CTZ: Self = Self::CLZ.with(20, 1);
    pub(crate) const CPOP: Self = Self::CLZ.with(20, 2);
    pub(crate) const SEXT_B: Self = Self::CLZ.with(20, 4);
    pub(crate) const SEXT_H: Self = Self::CLZ.with(20, 5);
    pub(crate) const ZEXT_H: Self = Self::new(OP_32, 4, 0x04);
    pub(crate) const REV8: Self = Self::new(OP_IMM, 5, 0x35).with(20, 0x18);

    /// Zba's `sh1add` to `sh3add`, which shift their first source; for 0, plain `add`.
    pub(crate) const fn shift_add(amount: u8) -> Self {
        if amount == 0 { Self::ADD } else { Self::new(OP, 2 * amount as u32, 0x10) }
    }

    /// Zbb's form of `and`, `or` or `xor` that complements its second source.
    pub(crate) const fn inverted(self) -> Self {
        self.with(25, 0x20)
    }

    /// For 32 bits, the `w` form of an instruction that has one.
    #[inline]
    pub(crate) const fn sized(self, size: Size) -> Self {
        const _: () = assert!(OP | 8 == OP_32 && OP_IMM | 8 == OP_IMM_32);
        self.with(3, matches!(size, Size::S32) as u32)
    }

    /// The form of `add`, `slt`, `sltu`, `xor`, `or` or `and` that has an immediate for its second
    /// source; or of a shift or `ror`, if the immediate is less than the width.
    #[inline]
    pub(crate) const fn by(self, immediate: i64) -> Self {
        Self(self.0 & !(OP ^ OP_IMM)).immediate(immediate)
    }

    /// Whether it can be compressed with its two sources exchanged.
    #[inline]
    pub(crate) const fn commutes(self) -> bool {
        const ADDW: Opcode = Opcode::ADD.sized(Size::S32);
        matches!(self, Self::ADD | ADDW | Self::AND | Self::OR | Self::XOR)
    }
}
