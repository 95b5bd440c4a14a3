//! What every target asks about an atomic access.

use rootwise_ir::{self as ir, Atomic, Op, Order, Storage};

use super::Lowering;
use crate::Target;

/// An [`Op::Atomic`], with its operands at hand.
#[derive(Clone, Copy, Debug)]
pub struct AtomicAccess<'a> {
    /// What it does.
    pub op: Atomic,
    /// How it is ordered.
    pub order: Order,
    /// What the memory holds.
    pub storage: Storage,
    /// Where that is.
    pub address: ir::Address,
    /// As many as [`Atomic::operands`].
    pub operands: &'a [ir::Value],
    /// Whether anything reads its result.
    pub is_result_used: bool,
}

impl<'a, T: Target> Lowering<'a, T> {
    /// Describes the atomic access `inst`.
    ///
    /// # Panics
    ///
    /// If it is any other instruction.
    pub fn atomic_access(&self, inst: ir::Inst) -> AtomicAccess<'a> {
        let Op::Atomic { op, order, storage, address, operands } = *self.function.op(inst) else {
            panic!("`{}` is not atomic", self.function.op(inst).name())
        };
        let is_result_used = self.function.result(inst).is_some_and(|old| !self.is_last_use(old));
        let operands = self.function.list(operands);
        AtomicAccess { op, order, storage, address, operands, is_result_used }
    }
}
