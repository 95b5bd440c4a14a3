//! Loads and stores.

use rootwise_codegen::ir::Storage;
use rootwise_codegen::lsra::{Reg, RegClass};

use super::major::{LOAD, LOAD_FP, STORE, STORE_FP};
use super::{Opcode, is_immediate};

/// What is moved, and which way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access(Opcode);

impl Access {
    /// `lwu`
    pub(crate) const LOAD_UNSIGNED_WORD: Self = Self(Opcode::new(LOAD, 6, 0));

    #[inline]
    pub(crate) const fn load(storage: Storage) -> Self {
        let unsigned = if matches!(storage, Storage::U8 | Storage::U16) { 4 } else { 0 };
        let major = if storage.ty().is_float() { LOAD_FP } else { LOAD };
        Self(Opcode::new(major, storage.bytes().ilog2() | unsigned, 0))
    }

    #[inline]
    pub(crate) const fn store(bytes: u32, class: RegClass) -> Self {
        let major = if matches!(class, RegClass::Float) { STORE_FP } else { STORE };
        Self(Opcode::new(major, bytes.ilog2(), 0))
    }

    /// The instruction that moves `reg`.
    #[inline]
    pub(crate) const fn at(self, reg: Reg, base: Reg, offset: i32) -> Opcode {
        debug_assert!(is_immediate(offset as i64));
        let op = self.0.rs1(base);
        match op.0 % 0x80 {
            STORE | STORE_FP => {
                op.rs2(reg).with(7, offset as u32 % 32).with(25, offset as u32 >> 5)
            }
            _ => op.rd(reg).immediate(offset as i64),
        }
    }
}
