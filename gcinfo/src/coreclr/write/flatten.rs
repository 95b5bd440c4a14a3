//! Joining a function's parts into one map, which the runtime reads rightly from each of them.
//!
//! While a funclet runs, the frame register is the main part's, and the stack pointer is the
//! funclet's own. So a funclet's tracked words must count from the stack pointer, and the untracked
//! ones, which are reported from whichever part is running, from the frame register.

use core::ops::Range;

use crate::EncodeError::{self, Inexpressible, InexpressibleSafepoint};
use crate::check::{aligned, check_funclet, check_function};
use crate::coreclr::catches;
use crate::coreclr::format::Target;
use crate::format::WORD;
use crate::{Base, Change, Frame, GcMap, Location, Root, Run, Safepoint};

const TOO_FAR: EncodeError = Inexpressible("a stack root more than 2 GiB from its base");

/// Makes `flat` the one part that says what `map` does. Its ranges are not empty and do not touch,
/// and if it has any, they hold every safepoint.
pub(super) fn flatten(map: &GcMap, target: &Target, flat: &mut GcMap) -> Result<(), EncodeError> {
    check_function(map)?;
    for (funclet, index) in map.funclets.iter().zip(0..) {
        let error = |error: EncodeError| EncodeError::InFunclet(index, error.into());
        check_funclet(&funclet.map, map).map_err(error)?;
        if funclet.map.untracked.iter().any(|run| run.words > 0) {
            return Err(error(Inexpressible("untracked roots outside the main part")));
        }
    }
    let parts = || [(0, map)].into_iter().chain(map.funclets.iter().map(|it| (it.offset, &it.map)));
    let has_ranges = parts().flat_map(|(_, it)| &it.interruptible).any(|range| !range.is_empty());
    if !has_ranges && !map.funclets.is_empty() {
        return Err(Inexpressible("funclets in code that is not fully interruptible"));
    }
    if let Some(index) = catches::first_misread(map) {
        return Err(EncodeError::InFunclet(index, Inexpressible(catches::MISREAD).into()));
    }

    flat.reset(map.arch);
    flat.frame.frame_pointer = map.frame.frame_pointer;
    let mut first_change = 0;
    for (index, (start, part)) in parts().enumerate() {
        // Every root starts a part dead.
        for earlier in first_change..flat.changes.len() {
            if let change @ Change { live: true, .. } = flat.changes[earlier] {
                flat.changes.push(Change { offset: start, live: false, ..change });
            }
        }
        first_change = flat.changes.len();
        for change in &part.changes {
            let root = if index == 0 { change.root } else { own_root(change.root, &part.frame)? };
            flat.changes.push(Change { offset: start + change.offset, root, live: change.live });
        }
        add_safepoints(flat, start, part, target)?;
        if has_ranges {
            add_ranges(flat, start, part, target);
        }
        flat.code_len = start + part.code_len;
    }
    if flat.code_len == 0 {
        return Err(Inexpressible("a function with no code"));
    }
    aligned("code length", flat.code_len, target.code_unit)?;

    for &run in map.untracked.iter().filter(|run| run.words > 0) {
        flat.untracked.push(if map.funclets.is_empty() { run } else { shared_run(run, map)? });
    }
    Ok(())
}

fn add_safepoints(
    flat: &mut GcMap,
    start: u32,
    part: &GcMap,
    target: &Target,
) -> Result<(), EncodeError> {
    if let Some(offset) = part.unfinished {
        let why = "the frame is unfinished there, and the runtime would look for its slots";
        return Err(InexpressibleSafepoint { offset: start + offset, why });
    }
    for &Safepoint { offset, results } in &part.safepoints {
        if part.code_len - offset < target.code_unit {
            let why = "it is at the very end of its part, so an instruction must follow the call";
            return Err(InexpressibleSafepoint { offset: start + offset, why });
        }
        flat.safepoints.push(Safepoint { offset: start + offset, results });
    }
    Ok(())
}

/// Adds the part's ranges, and one code unit at each of its safepoints.
fn add_ranges(flat: &mut GcMap, start: u32, part: &GcMap, target: &Target) {
    let mut add = |range: Range<u32>| match flat.interruptible.last_mut() {
        Some(last) if start + range.start <= last.end => last.end = last.end.max(start + range.end),
        _ => flat.interruptible.push(start + range.start..start + range.end),
    };
    let mut calls =
        part.safepoints.iter().map(|it| it.offset..it.offset + target.code_unit).peekable();
    for range in part.interruptible.iter().filter(|range| !range.is_empty()) {
        while let Some(call) = calls.next_if(|call| call.start < range.start) {
            add(call);
        }
        add(range.clone());
    }
    calls.for_each(add);
}

/// A funclet's root, from its stack pointer.
fn own_root(root: Root, frame: &Frame) -> Result<Root, EncodeError> {
    let Location::Stack { base, offset } = root.location else { return Ok(root) };
    let height = frame.height(base).ok_or(EncodeError::NoFramePointer(offset))?;
    let offset = i32::try_from(height + i64::from(offset)).or(Err(TOO_FAR))?;
    Ok(Root { location: Location::Stack { base: Base::StackPointer, offset }, ..root })
}

/// An untracked run of a main part that has funclets, from its frame pointer.
fn shared_run(run: Run, main: &GcMap) -> Result<Run, EncodeError> {
    let heights = main.frame.height(run.base).zip(main.frame.height(Base::FramePointer));
    let (own, pointer) =
        heights.ok_or(Inexpressible("untracked roots with funclets but no frame pointer"))?;
    let offset = own - pointer + i64::from(run.offset);
    i32::try_from(offset + i64::from(run.words - 1) * i64::from(WORD)).or(Err(TOO_FAR))?;
    Ok(Run { base: Base::FramePointer, offset: offset.try_into().or(Err(TOO_FAR))?, ..run })
}
