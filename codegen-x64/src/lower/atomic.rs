//! Atomics. Every load acquires, every store releases and every locked instruction is a full fence,
//! so only a `seq_cst` store and fence need more than their relaxed forms.

use rootwise_codegen::ir::{Atomic, Order, Storage, Value};
use rootwise_codegen::lower::AtomicAccess;
use rootwise_codegen::machine::Var;

use super::Selector;
use crate::inst::{Alu, Inst, Mem, Read, Rm};

impl Selector<'_, '_> {
    pub(super) fn atomic(&mut self, dst: Var, access: AtomicAccess<'_>) -> Inst {
        let AtomicAccess { op, order, storage, address, operands, is_result_used } = access;
        let (ty, size) = (storage.ty(), storage.ty().into());
        if let (Atomic::Store, Order::Relaxed | Order::Release) = (op, order) {
            return self.store(storage, address, operands[0]);
        }
        let mem = self.mem(address, ty);
        let mut bitwise = |op, value: Value| match is_result_used {
            true => Inst::FetchAlu { op, size, dst, mem, src: self.var(value), temp: Var::TEMP },
            false => Inst::LockedAlu { op, size, mem, src: self.ri(value) },
        };
        match op {
            Atomic::Load => Inst::Read { op: Read::Move(storage), size, dst, src: Rm::Mem(mem) },
            Atomic::Store => self.exchange(storage, None, mem, operands[0]),
            Atomic::Exchange => self.exchange(storage, Some(dst), mem, operands[0]),
            Atomic::CompareExchange => {
                let (expected, src) = (self.var(operands[0]), self.var(operands[1]));
                Inst::CompareExchange { size, dst, mem, expected, src }
            }
            Atomic::Add if is_result_used => {
                Inst::FetchAdd { size, dst, mem, src: self.var(operands[0]) }
            }
            Atomic::Add => bitwise(Alu::Add, operands[0]),
            Atomic::And => bitwise(Alu::And, operands[0]),
            Atomic::Or => bitwise(Alu::Or, operands[0]),
            _ => unreachable!("`{op}` is not lowered"),
        }
    }

    fn exchange(&mut self, storage: Storage, dst: Option<Var>, mem: Mem, value: Value) -> Inst {
        let dst = dst.unwrap_or_else(|| self.temp(storage.ty()));
        Inst::Exchange { storage, dst, mem, src: self.var(value) }
    }
}
