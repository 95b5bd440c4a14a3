//! Loads and stores.

use rootwise_codegen::ir::Storage;
use rootwise_codegen::lsra::{Reg, RegClass};

use super::{Extend, Opcode, fits};

/// What is moved, and which way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access(Opcode);

/// How the address is formed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Offset(Reg, i32),
    /// A base, and an index that is shifted left by so much.
    Indexed(Reg, Reg, Extend, u8),
}

/// Whether the base moves by the offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Writeback {
    After = 1,
    Never = 2,
    Before = 3,
}

impl Access {
    /// `ldrsw`
    pub(crate) const LOAD_SIGNED_WORD: Self = Self::new(2, false, 2);

    /// A store of a `q` register, whose size does not fit the usual field.
    const VECTOR: Opcode = Opcode(0x3c80_0000);

    const fn new(log2: u32, is_float: bool, direction: u32) -> Self {
        if log2 == 4 {
            return Self(Self::VECTOR.with(22, direction));
        }
        Self(Opcode(0x3800_0000).with(30, log2).with(26, is_float as u32).with(22, direction))
    }

    /// A narrow integer is extended to 32 bits.
    #[inline]
    pub(crate) const fn load(storage: Storage) -> Self {
        let direction = if matches!(storage, Storage::I8 | Storage::I16) { 3 } else { 1 };
        Self::new(storage.bytes().ilog2(), storage.ty().is_float(), direction)
    }

    #[inline]
    pub(crate) const fn store(bytes: u32, class: RegClass) -> Self {
        Self::new(bytes.ilog2(), matches!(class, RegClass::Float), 0)
    }

    /// The logarithm of its size.
    #[inline]
    pub(crate) const fn log2(self) -> u8 {
        if self.0.0 & !(1 << 22) == Self::VECTOR.0 { 4 } else { (self.0.0 >> 30) as u8 }
    }

    /// The instruction, less the register that it moves, if it has this mode.
    #[inline]
    pub(crate) fn at(self, mode: Mode) -> Option<Opcode> {
        match mode {
            Mode::Offset(base, offset) => {
                let units = offset >> self.log2();
                if units << self.log2() == offset && (0..0x1000).contains(&units) {
                    return Some(self.0.with(24, 1).with(10, units as u32).n(base));
                }
                fits(offset.into(), 9).then(|| self.0.with_signed(12, 9, offset.into()).n(base))
            }
            Mode::Indexed(base, index, extend, shift) => {
                (shift == 0 || shift == self.log2()).then(|| {
                    let op =
                        self.0.with(21, 1).with(13, extend as u32).with(12, (shift != 0).into());
                    op.with(10, 2).n(base).m(index)
                })
            }
        }
    }

    /// The instruction with an offset of nine bits, by which its base may move.
    pub(crate) fn stepping(self, base: Reg, offset: i32, writeback: Writeback) -> Opcode {
        match writeback {
            Writeback::Never => self.at(Mode::Offset(base, offset)).expect("the offset is small"),
            Writeback::After | Writeback::Before => {
                self.0.with_signed(12, 9, offset.into()).with(10, writeback as u32).n(base)
            }
        }
    }
}

impl Opcode {
    /// `ldp` or `stp` of two whole registers of one class, the first at the lower address.
    pub(crate) fn pair(
        loads: bool,
        [first, second]: [Reg; 2],
        base: Reg,
        offset: i32,
        writeback: Writeback,
    ) -> Option<Self> {
        let op = Self(if first.class() == RegClass::Int { 0xa800_0000 } else { 0x6c00_0000 });
        let op = op.with(23, writeback as u32).with(22, loads.into()).d(first).a(second).n(base);
        (offset % 8 == 0 && fits(offset.into(), 10))
            .then(|| op.with_signed(15, 7, (offset / 8).into()))
    }
}
