//! The IR, the allocator and GC info depend on nothing, so each names GC kinds and registers for
//! itself. These are the only translations between them.

use rootwise_gcinfo::{self as gcinfo, Arch, Kind};
use rootwise_ir::{Layout, Pointers, Type};
use rootwise_lsra::{GcKind, Reg, RegClass, RegSet};

use crate::CallerValue;

pub(crate) fn class(ty: Type) -> RegClass {
    if ty.is_float() || ty == Type::V128 { RegClass::Float } else { RegClass::Int }
}

pub(crate) fn gc_kind(ty: Type) -> Option<GcKind> {
    match ty {
        Type::I32 | Type::I64 | Type::F32 | Type::F64 | Type::V128 => None,
        Type::Ref => Some(GcKind::Ref),
        Type::Byref => Some(GcKind::Byref),
        Type::Tagged => Some(GcKind::Tagged),
    }
}

pub(crate) fn root_kind(kind: GcKind) -> Kind {
    match kind {
        GcKind::Ref => Kind::Ref,
        GcKind::Byref => Kind::Interior,
        GcKind::Tagged => Kind::Tagged,
    }
}

pub(crate) fn pointer_kind(ty: Type) -> Option<Kind> {
    gc_kind(ty).map(root_kind)
}

pub(crate) fn pointers(layout: &Layout) -> impl Iterator<Item = (Pointers, Kind)> {
    layout.pointers().iter().filter_map(|&run| Some((run, pointer_kind(run.storage.ty())?)))
}

pub(crate) fn general(reg: Reg) -> gcinfo::Reg {
    debug_assert_eq!(reg.class(), RegClass::Int);
    gcinfo::Reg::new(reg.number())
}

/// What `reg` holds on entry to a function.
#[inline]
pub(crate) fn caller_value(arch: Arch, reg: Reg) -> CallerValue {
    match reg.class() {
        RegClass::Float => CallerValue::Float(reg.number()),
        RegClass::Int if arch.link_register() == Some(general(reg)) => CallerValue::ReturnAddress,
        RegClass::Int => CallerValue::General(general(reg)),
    }
}

/// The general registers among `regs`.
pub(crate) fn generals(regs: RegSet) -> gcinfo::RegSet {
    gcinfo::RegSet((regs & RegSet::class(RegClass::Int)).bits() as u32)
}
