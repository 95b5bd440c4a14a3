//! The A extension, and fences. Each access names its memory by a base alone.

use rootwise_codegen::ir::Order;

use super::major::{AMO, MISC_MEM};
use super::{Opcode, Size};

/// The operations on memory that give its old value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Amo {
    Add = 0x00,
    Swap = 0x01,
    Or = 0x08,
    And = 0x0c,
}

impl Opcode {
    /// `fence r, rw`
    pub(crate) const FENCE_ACQUIRE: Self = Self::fence(0b10, 0b11);
    /// `fence rw, w`
    pub(crate) const FENCE_RELEASE: Self = Self::fence(0b11, 0b01);
    /// `fence rw, rw`
    pub(crate) const FENCE_ALL: Self = Self::fence(0b11, 0b11);

    const fn fence(earlier: u32, later: u32) -> Self {
        Self(MISC_MEM).with(24, earlier).with(20, later)
    }

    const fn atomic(funct5: u32, size: Size, acquires: bool, releases: bool) -> Self {
        Self::new(AMO, 2 + size as u32, funct5 << 2)
            .with(26, acquires as u32)
            .with(25, releases as u32)
    }

    pub(crate) const fn amo(op: Amo, size: Size, order: Order) -> Self {
        Self::atomic(op as u32, size, order.acquires(), order.releases())
    }

    pub(crate) const fn load_reserved(size: Size, order: Order) -> Self {
        Self::atomic(0x02, size, order.acquires(), matches!(order, Order::Sequential))
    }

    /// Its result is zero if it succeeds.
    pub(crate) const fn store_conditional(size: Size, order: Order) -> Self {
        Self::atomic(0x03, size, false, order.releases())
    }
}
