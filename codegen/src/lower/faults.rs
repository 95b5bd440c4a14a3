//! Null checks that are left to the hardware.
//!
//! The IR keeps every check explicit, so no pass needs to know of faults. Here, one that stands just
//! before an access through its pointer is dropped, and the access stays in its place.

use rootwise_ir::host::Host;
use rootwise_ir::{self as ir, Condition, Definition, Op, Trap, Type};

use super::Lowering;
use crate::Target;
use crate::machine::Inst;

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
        let function = self.function;
        let (
            Op::Load(storage, address) | Op::Store(storage, address, _),
            Op::TrapIf(test, Trap::NullReference),
        ) = (*access, *function.op(check))
        else {
            return false;
        };
        let Definition::Result(test) = function.definition(test) else { return false };
        let (base, bytes) = (address.base(), storage.bytes());
        let is_near =
            |offset: u32| offset.is_multiple_of(bytes) && offset + bytes <= self.null_fault_limit;
        matches!(*function.op(test), Op::Compare(Condition::Eq, a, b) if a == base && function.literal(b) == Some(0))
            && matches!(function.ty(base), Type::Ref | Type::Byref)
            && function.constant(base).is_none()
            && address.index().is_none()
            && address.offset().try_into().is_ok_and(is_near)
    }

    /// Makes the access that was just lowered stand for its check.
    pub(super) fn let_fault(&mut self) {
        let last = self.machine.insts.last_mut().expect("an access has an instruction");
        let Inst::Isa(access) = *last else { unreachable!("the target lowers an access") };
        *last = Inst::Faulting(access);
        self.machine.needs.aside_edges += 1;
    }
}
