//! The one place where the runtime reads a funclet's map for another frame.
//!
//! A frame that is about to enter a catch is scanned as a caller, but at the first interruptible
//! offset of the catch's funclet. The funclet has no frame then, and has set no register.

use super::format::Target;
use crate::{GcMap, HandlerKind, Location};

pub(super) const MISREAD: &str =
    "a catch whose first stopping place is missing, or has roots outside the scratch registers";

/// The first funclet of a catch at which that scan would go wrong.
pub(super) fn first_misread(main: &GcMap) -> Option<u32> {
    let catches = main.handlers.iter().filter(|handler| handler.kind != HandlerKind::Fault);
    let is_misread = |&index: &u32| {
        main.funclets.get(index as usize).is_some_and(|funclet| !starts_bare(&funclet.map))
    };
    catches.map(|handler| handler.funclet).find(is_misread)
}

fn starts_bare(funclet: &GcMap) -> bool {
    let range = funclet.interruptible.iter().find(|range| !range.is_empty());
    let call = funclet.safepoints.first().map(|call| call.offset);
    let Some(first) = range.map(|range| range.start).into_iter().chain(call).min() else {
        return false;
    };
    let preserved = Target::of(funclet.arch).preserved;
    let earlier = &funclet.changes[..funclet.changes.partition_point(|it| it.offset <= first)];
    earlier.iter().all(|change| {
        matches!(change.root.location, Location::Reg(reg) if !preserved.contains(reg))
            || earlier.iter().rfind(|it| it.root == change.root).is_some_and(|last| !last.live)
    })
}
