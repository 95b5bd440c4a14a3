//! The rules that a map must keep, which the rest of the encoder relies on.

use crate::format::WORD;
use crate::{Base, EncodeError, Frame, GcMap, Location, ReturnAddress};

pub(super) fn check(map: &GcMap) -> Result<(), EncodeError> {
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
    Ok(())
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
    frame.saved.iter().try_for_each(|(_, offset)| aligned("saved register offset", offset, word))
}

fn check_stack_root(frame: &Frame, base: Base, offset: i32) -> Result<(), EncodeError> {
    if base == Base::FramePointer && frame.frame_pointer.is_none() {
        return Err(EncodeError::NoFramePointer(offset));
    }
    aligned("stack root offset", offset, WORD.unsigned_abs())
}

/// Checks that `value` is a multiple of `unit`, a power of two.
fn aligned(what: &'static str, value: impl Into<i64>, unit: u32) -> Result<(), EncodeError> {
    let value = value.into();
    if value & i64::from(unit - 1) == 0 {
        Ok(())
    } else {
        Err(EncodeError::Misaligned { what, value, unit })
    }
}
