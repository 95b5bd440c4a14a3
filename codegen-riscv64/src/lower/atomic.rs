//! Atomics. A `seq_cst` load has a fence before it and such a store has one after it, so that the
//! code agrees with C compilers whichever of the two they rely on.

use rootwise_codegen::ir::{self, Atomic, Order, Type};
use rootwise_codegen::lower::AtomicAccess;
use rootwise_codegen::machine::{Base, Var};

use super::Selector;
use crate::encoding::{Access, Amo, Opcode};
use crate::inst::{Inst, Sum};

pub(super) fn fence(order: Order) -> Inst {
    Inst::Fence(match order {
        Order::Acquire => Opcode::FENCE_ACQUIRE,
        Order::Release => Opcode::FENCE_RELEASE,
        Order::Relaxed | Order::AcquireRelease | Order::Sequential => Opcode::FENCE_ALL,
    })
}

impl Selector<'_, '_> {
    pub(super) fn atomic(&mut self, dst: Var, access: AtomicAccess<'_>) {
        let AtomicAccess { op, order, storage, address, operands, .. } = access;
        let (holds, is_sequential) = (storage.ty(), order == Order::Sequential);
        let mut amo = |op| {
            let (at, src) = (self.pointer(address, holds), self.var_or_zero(operands[0]));
            (
                None,
                Inst::Amo { op: Opcode::amo(op, holds.into(), order), holds, dst, src, at },
                None,
            )
        };
        let (before, inst, after) = match op {
            Atomic::Load => {
                let load = Inst::Load {
                    access: Access::load(storage),
                    dst,
                    mem: self.mem(address, holds),
                };
                (is_sequential.then_some(order), load, order.acquires().then_some(Order::Acquire))
            }
            Atomic::Store => {
                let store = self.store(storage, address, operands[0]);
                (order.releases().then_some(Order::Release), store, is_sequential.then_some(order))
            }
            Atomic::Exchange => amo(Amo::Swap),
            Atomic::Add => amo(Amo::Add),
            Atomic::And => amo(Amo::And),
            Atomic::Or => amo(Amo::Or),
            Atomic::CompareExchange => {
                let at = self.pointer(address, holds);
                let (expected, src) =
                    (self.var_or_zero(operands[0]), self.var_or_zero(operands[1]));
                (None, Inst::CompareExchange { order, holds, dst, expected, src, at }, None)
            }
            _ => unreachable!("`{op}` is not lowered"),
        };
        [before.map(fence), Some(inst), after.map(fence)]
            .into_iter()
            .flatten()
            .for_each(|it| self.push(it));
    }

    /// The whole address in one register. If it is made here and lies in an object, it is a byref.
    fn pointer(&mut self, address: ir::Address, holds: Type) -> Var {
        let ty = if self.ty(address.base()).is_pointer() { Type::Byref } else { Type::I64 };
        match self.sum(address, holds) {
            Sum { base: Base::Reg(base), index: None, offset: 0 } => base,
            sum => self.step(ty, |dst| Inst::AddressOf { dst, sum }),
        }
    }
}
