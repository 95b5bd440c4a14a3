//! The rules that a map must keep, which the encoder relies on.

use crate::format::WORD;
use crate::{Base, EncodeError, Frame, GcMap, HandlerKind, Inlining, Location, ReturnAddress};

/// Checks the main part, and what it holds for the whole function, but not the funclets' own maps.
pub(crate) fn check_function(map: &GcMap) -> Result<(), EncodeError> {
    check_part(map, map)?;
    check_shared(map)
}

/// Checks the funclets' places and the handlers' indices.
pub(crate) fn check_shared(map: &GcMap) -> Result<(), EncodeError> {
    let mut end = map.code_len;
    for funclet in &map.funclets {
        let (what, offset) = ("funclet", funclet.offset);
        aligned(what, offset, map.arch.code_unit())?;
        if offset < end {
            return Err(EncodeError::OutOfOrder { what, offset });
        }
        end = offset.checked_add(funclet.map.code_len).ok_or(EncodeError::FuncletsTooLarge)?;
    }
    for handler in &map.handlers {
        exists("funclet", handler.funclet, &map.funclets)?;
        if let HandlerKind::Filter { filter } = handler.kind {
            exists("funclet", filter, &map.funclets)?;
        }
        let mut links = [handler.next, handler.outer].into_iter().flatten();
        links.try_for_each(|link| exists("handler", link, &map.handlers))?;
    }
    Ok(())
}

pub(crate) fn check_funclet(map: &GcMap, main: &GcMap) -> Result<(), EncodeError> {
    if map.arch != main.arch {
        Err(EncodeError::OtherArch)
    } else if !map.handlers.is_empty() || !map.funclets.is_empty() {
        Err(EncodeError::Nested)
    } else {
        check_part(map, main)
    }
}

fn check_part(map: &GcMap, main: &GcMap) -> Result<(), EncodeError> {
    aligned("code length", map.code_len, map.arch.code_unit())?;
    check_frame(&map.frame)?;

    let safepoints = map.safepoints.iter().map(|safepoint| safepoint.offset);
    check_offsets(map, "safepoint", safepoints, 1)?;
    let edges = map.interruptible.iter().flat_map(|range| [range.start, range.end]);
    check_offsets(map, "range edge", edges, 0)?;
    check_offsets(map, "change", map.changes.iter().map(|change| change.offset), 0)?;

    for change in &map.changes {
        if let Location::Stack { base, offset } = change.root.location {
            check_stack_root(&map.frame, base, offset)?;
        }
    }
    for run in &map.untracked {
        check_stack_root(&map.frame, run.base, run.offset)?;
        if i64::from(run.offset) + i64::from(run.words) * i64::from(WORD) > 1 << 31 {
            return Err(EncodeError::RunTooLong(run.offset));
        }
    }
    check_tables(map, main)
}

pub(crate) fn check_tables(map: &GcMap, main: &GcMap) -> Result<(), EncodeError> {
    let edges = map.protected.iter().flat_map(|it| [it.range.start, it.range.end]);
    check_offsets(map, "protected range edge", edges, 0)?;
    map.protected.iter().try_for_each(|it| exists("handler", it.handler, &main.handlers))?;
    check_offsets(map, "position", map.positions.iter().map(|call| call.offset), 1)?;
    check_inlining(map)?;
    check_offsets(map, "fault", map.faults.iter().map(|fault| fault.offset), 1)?;
    for fault in &map.faults {
        let (what, offset) = ("fault stub", fault.stub);
        aligned(what, offset, map.arch.code_unit())?;
        if offset >= map.code_len {
            return Err(EncodeError::PastEnd { what, offset });
        }
    }
    match map.unfinished {
        Some(offset) if !map.safepoints.iter().any(|it| it.offset == offset) => {
            Err(EncodeError::NotASafepoint(offset))
        }
        _ => Ok(()),
    }
}

fn check_inlining(map: &GcMap) -> Result<(), EncodeError> {
    let Inlining { stretches, calls, names } = &map.inlining;
    check_offsets(map, "inlined stretch", stretches.iter().map(|it| it.offset), 1)?;
    let mut innermost = stretches.iter().filter_map(|stretch| stretch.call);
    innermost.try_for_each(|call| exists("inlined call", call, calls))?;
    for (call, index) in calls.iter().zip(0..) {
        if call.outer >= Some(index) {
            return Err(EncodeError::InlinedTooSoon(index));
        }
        if names.get(call.name.start as usize..call.name.end as usize).is_none() {
            return Err(EncodeError::Missing { what: "name for inlined call", index });
        }
    }
    Ok(())
}

fn exists<T>(what: &'static str, index: u32, all: &[T]) -> Result<(), EncodeError> {
    if (index as usize) < all.len() { Ok(()) } else { Err(EncodeError::Missing { what, index }) }
}

/// Checks that `offsets` lie in the code, each at least `min_gap` after the one before.
fn check_offsets(
    map: &GcMap,
    what: &'static str,
    mut offsets: impl Iterator<Item = u32>,
    min_gap: u64,
) -> Result<(), EncodeError> {
    let mut earliest = 0;
    offsets.try_for_each(|offset| {
        if u64::from(offset) < earliest {
            return Err(EncodeError::OutOfOrder { what, offset });
        }
        if offset > map.code_len {
            return Err(EncodeError::PastEnd { what, offset });
        }
        earliest = u64::from(offset) + min_gap;
        aligned(what, offset, map.arch.code_unit())
    })
}

fn check_frame(frame: &Frame) -> Result<(), EncodeError> {
    let word = WORD.unsigned_abs();
    aligned("frame size", frame.size, word)?;
    aligned("popped argument size", frame.popped, word)?;
    if let Some(pointer) = frame.frame_pointer {
        aligned("frame pointer offset", pointer.to_caller_sp, word)?;
    }
    if let ReturnAddress::Stack(offset) = frame.return_address {
        aligned("return address offset", offset, word)?;
    }
    let mut saves = frame.saved.iter().chain(frame.saved_floats.iter());
    saves.try_for_each(|(_, offset)| aligned("saved register offset", offset, word))
}

fn check_stack_root(frame: &Frame, base: Base, offset: i32) -> Result<(), EncodeError> {
    if base == Base::FramePointer && frame.frame_pointer.is_none() {
        return Err(EncodeError::NoFramePointer(offset));
    }
    aligned("stack root offset", offset, WORD.unsigned_abs())
}

/// Checks that `value` is a multiple of `unit`, a power of two.
pub(crate) fn aligned(
    what: &'static str,
    value: impl Into<i64>,
    unit: u32,
) -> Result<(), EncodeError> {
    let value = value.into();
    if value & i64::from(unit - 1) == 0 {
        Ok(())
    } else {
        Err(EncodeError::Misaligned { what, value, unit })
    }
}
