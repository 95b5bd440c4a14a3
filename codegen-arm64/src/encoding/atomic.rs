//! Ordered, exclusive and LSE accesses, and barriers. Each access names its memory by a base alone.

use rootwise_codegen::ir::{Order, Storage};

use super::Opcode;

/// LSE's operations on memory. They take their operand in field m, and give the old value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lse {
    Ldadd = 0,
    /// Clears the bits that the operand has.
    Ldclr = 1,
    Ldset = 3,
    Swp = 8,
}

impl Opcode {
    pub(crate) const DMB_ISH: Self = Self(0xd503_3bbf);
    /// Orders earlier loads only.
    pub(crate) const DMB_ISHLD: Self = Self(0xd503_39bf);

    const fn of_width(word: u32, storage: Storage) -> Self {
        Self(word).with(30, storage.bytes().ilog2())
    }

    /// A narrow integer is zero-extended.
    pub(crate) const fn ldar(storage: Storage) -> Self {
        Self::of_width(0x08df_fc00, storage)
    }

    pub(crate) const fn stlr(storage: Storage) -> Self {
        Self::of_width(0x089f_fc00, storage)
    }

    /// `ldxr` or `ldaxr`.
    pub(crate) const fn load_exclusive(storage: Storage, order: Order) -> Self {
        Self::of_width(0x085f_7c00, storage).with(15, order.acquires() as u32)
    }

    /// `stxr` or `stlxr`. The register in field m becomes zero if it succeeds.
    pub(crate) const fn store_exclusive(storage: Storage, order: Order) -> Self {
        Self::of_width(0x0800_7c00, storage).with(15, order.releases() as u32)
    }

    pub(crate) const fn lse(op: Lse, storage: Storage, order: Order) -> Self {
        let op = Self::of_width(0x3820_0000, storage).with(12, op as u32);
        op.with(23, order.acquires() as u32).with(22, order.releases() as u32)
    }

    /// LSE's `cas`. The register in field m is compared, and gets the old value.
    pub(crate) const fn cas(storage: Storage, order: Order) -> Self {
        let op = Self::of_width(0x08a0_7c00, storage);
        op.with(22, order.acquires() as u32).with(15, order.releases() as u32)
    }
}
