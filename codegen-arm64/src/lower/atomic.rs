//! Atomics: one instruction with LSE, and else a loop of exclusive accesses.

use rootwise_codegen::Feature;
use rootwise_codegen::ir::{self, Atomic, Order, Storage, Type, Unary};
use rootwise_codegen::lower::AtomicAccess;
use rootwise_codegen::machine::{Base, Var};

use super::Selector;
use crate::encoding::{Access, Bitwise, Lse, Opcode, Size, Sum};
use crate::inst::{Attempt, Compute, Exclusive, Inst, Mem};

impl Selector<'_, '_> {
    pub(super) fn atomic(&mut self, dst: Var, access: AtomicAccess<'_>) -> Inst {
        let AtomicAccess { op, order, storage, address, operands, .. } = access;
        let (holds, size) = (storage.ty(), storage.ty().into());
        match (op, order) {
            (Atomic::Load, Order::Relaxed) => {
                self.load(Access::load(storage), storage, dst, address)
            }
            (Atomic::Store, Order::Relaxed) => self.store(storage, address, operands[0]),
            (Atomic::Load, _) => self.load_acquire(storage, dst, address),
            (Atomic::Store, _) => {
                let (at, src) = (self.pointer(address, holds), self.var_or_zero(operands[0]));
                Inst::StoreRelease { op: Opcode::stlr(storage), holds, src, at }
            }
            (Atomic::Exchange, _) => self.update(dst, access, Lse::Swp, None),
            (Atomic::Add, _) => {
                self.update(dst, access, Lse::Ldadd, Some(Opcode::sum(Sum::Add, size)))
            }
            (Atomic::And, _) => {
                self.update(dst, access, Lse::Ldclr, Some(Opcode::bitwise(Bitwise::And, size)))
            }
            (Atomic::Or, _) => {
                self.update(dst, access, Lse::Ldset, Some(Opcode::bitwise(Bitwise::Orr, size)))
            }
            (Atomic::CompareExchange, _) => {
                let (at, src) = (self.pointer(address, holds), self.var_or_zero(operands[1]));
                if self.features().has(Feature::Lse) {
                    let (op, expected) = (Opcode::cas(storage, order), self.var(operands[0]));
                    return Inst::Cas { op, holds, dst, expected, src, at };
                }
                let attempt = Attempt::IfEqual(self.var_or_zero(operands[0]));
                Inst::Exclusive(Exclusive { storage, order, dst, src, at, attempt })
            }
            _ => unreachable!("`{op}` is not lowered"),
        }
    }

    fn load_acquire(&mut self, storage: Storage, dst: Var, address: ir::Address) -> Inst {
        let (op, holds) = (Opcode::ldar(storage), storage.ty());
        let at = self.pointer(address, holds);
        let load = |dst| Inst::Fetch { op, holds, dst, src: None, at };
        match storage {
            Storage::I8 | Storage::I16 => {
                let extend = Opcode::extract(true, Size::S32, 0, 8 * storage.bytes() as u8);
                Compute::unary(extend, self.step(holds, load)).to(dst)
            }
            _ => load(dst),
        }
    }

    /// Without LSE, `combine` makes the new value from the old, unless it is just the operand.
    fn update(
        &mut self,
        dst: Var,
        access: AtomicAccess<'_>,
        lse: Lse,
        combine: Option<Opcode>,
    ) -> Inst {
        let AtomicAccess { order, storage, address, operands, .. } = access;
        let (holds, at) = (storage.ty(), self.pointer(address, storage.ty()));
        if !self.features().has(Feature::Lse) {
            let attempt = combine.map_or(Attempt::Always, |op| Attempt::Combined(op, Var::TEMP));
            let src = self.var_or_zero(operands[0]);
            return Inst::Exclusive(Exclusive { storage, order, dst, src, at, attempt });
        }
        let src = match (lse, self.literal(operands[0])) {
            (Lse::Ldclr, Some(mask)) => self.constant(Type::I64, !mask as u64),
            (Lse::Ldclr, None) => {
                let complement = self.unary(Unary::Not, operands[0]);
                self.keep(holds, complement)
            }
            _ => self.var_or_zero(operands[0]),
        };
        Inst::Fetch { op: Opcode::lse(lse, storage, order), holds, dst, src: Some(src), at }
    }

    /// The whole address in one register. If it is made here and lies in an object, it is a byref.
    fn pointer(&mut self, address: ir::Address, holds: Type) -> Var {
        let ty = if self.ty(address.base()).is_pointer() { Type::Byref } else { Type::I64 };
        match self.mem(address, holds) {
            Mem { base: Base::Reg(base), index: None, offset: 0 } => base,
            mem => self.step(ty, |dst| Inst::AddressOf { dst, mem }),
        }
    }
}
