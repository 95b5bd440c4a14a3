//! Null checks that are left to the hardware.
//!
//! The IR keeps every check explicit, so no pass needs to know of faults. Here, one that stands just
//! before an access through its pointer is dropped, and the access stays in its place. For a host
//! that allows it, any other becomes a *probe*: a load whose result goes unused.

use rootwise_ir::host::Host;
use rootwise_ir::{self as ir, Condition, Definition, Op, Storage, Trap, Type};

use super::Lowering;
use crate::Target;
use crate::machine::{Inst, Var};

/// Makes a load of the first operand from the address in the second.
pub type Probe<I> = fn(Var, Var, Storage) -> I;

/// Below this, an aligned access is one instruction on every target.
const REACH: u32 = 2048;

/// The end of the offsets at which an access can be its own check. The runtime will walk the stack from
/// the stub's call, so that must be a safepoint.
pub(super) fn limit(host: &dyn Host) -> u32 {
    match host.null_fault_limit().min(REACH) {
        limit @ 1.. if host.trap(Trap::NullReference).signature.collects => limit,
        _ => 0,
    }
}

impl<T: Target> Lowering<'_, T> {
    /// Whether `access` would fault just where `check`, which comes before it, would trap.
    #[inline]
    pub(super) fn can_fault(&self, check: ir::Inst, access: &Op) -> bool {
        let (Op::Load(storage, address) | Op::Store(storage, address, _)) = *access else {
            return false;
        };
        let bytes = storage.bytes();
        let is_near =
            |offset: u32| offset.is_multiple_of(bytes) && offset + bytes <= self.null_fault_limit;
        self.checked_pointer(self.function.op(check)) == Some(address.base())
            && address.index().is_none()
            && address.offset().try_into().is_ok_and(is_near)
    }

    /// The pointer that `op` checks, if it is a null check.
    #[inline]
    fn checked_pointer(&self, op: &Op) -> Option<ir::Value> {
        let (function, &Op::TrapIf(test, Trap::NullReference)) = (self.function, op) else {
            return None;
        };
        let Definition::Result(test) = function.definition(test) else { return None };
        let Op::Compare(Condition::Eq, pointer, null) = *function.op(test) else { return None };
        let is_check = function.literal(null) == Some(0)
            && matches!(function.ty(pointer), Type::Ref | Type::Byref)
            && function.constant(pointer).is_none();
        is_check.then_some(pointer)
    }

    /// Lowers `op` as a probe, if it can be one.
    #[inline]
    pub(super) fn probe(&mut self, op: &Op) -> bool {
        let Some((probe, pointer)) =
            T::PROBE.filter(|_| self.throws_at_faults).zip(self.checked_pointer(op))
        else {
            return false;
        };
        // An object is aligned, so its first word is on the page of its first byte.
        let storage = if self.ty(pointer) == Type::Ref { Storage::I32 } else { Storage::U8 };
        let pointer = self.var(pointer);
        self.step(Type::I32, |unused| probe(unused, pointer, storage));
        self.let_fault();
        true
    }

    /// Makes the access that was just lowered stand for its check.
    pub(super) fn let_fault(&mut self) {
        if self.throws_at_faults && !self.function.has_handlers() {
            return;
        }
        let last = self.machine.insts.last_mut().expect("an access has an instruction");
        let Inst::Isa(access) = *last else { unreachable!("the target lowers an access") };
        *last = Inst::Faulting(access);
        self.machine.needs.aside_edges += 1;
    }
}
