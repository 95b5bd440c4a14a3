//! Unwind steps as the x64 `UNWIND_INFO` of Windows, which the runtime uses on every system.
//!
//! It lists what the prolog does, last first. Epilogs need no entry: the unwinder knows ours by their
//! instructions.

use rootwise::gcinfo::{GcMap, HandlerKind};
use rootwise::{CallerValue, Code, Unwind, UnwindStep};

use crate::outcome::{Result, failed};
use crate::runtime::{Part, PartKind};

const VERSION: u8 = 1;
const PUSH: u8 = 0;
const RESERVE_LARGE: u8 = 1;
const RESERVE_SMALL: u8 = 2;
const SET_FRAME_POINTER: u8 = 3;

/// A larger frame is made in a loop, during which only its frame pointer leads to the return address.
const PAGE: i32 = 4096;

pub(super) fn describe(code: &Code, map: &GcMap, parts: &mut Vec<Part>) -> Result<()> {
    let steps = code.unwind.as_deref().unwrap_or_default();
    let starts = || map.funclets.iter().map(|funclet| funclet.offset);
    let ranges = [0].into_iter().chain(starts()).zip(starts().chain([code.bytes.len() as u32]));
    parts.clear();
    for (steps, (start, end)) in steps.split(|it| it.step == UnwindStep::Funclet).zip(ranges) {
        let kind = if parts.is_empty() { PartKind::Main } else { PartKind::Handler };
        parts.push(Part { kind, code: start..end, unwind_info: unwind_info(steps, start)? });
    }
    for handler in &map.handlers {
        if let HandlerKind::Filter { filter } = handler.kind {
            parts[1 + filter as usize].kind = PartKind::Filter;
        }
    }
    Ok(())
}

fn unwind_info(steps: &[Unwind], start: u32) -> Result<Vec<u8>> {
    let mut info = vec![VERSION, 0, 0, 0];
    let reserved = steps.iter().enumerate().find_map(|(index, it)| match it.step {
        UnwindStep::Reserved(size) => Some((&steps[..index], it.offset - start, size)),
        _ => None,
    });
    let Some((prolog, end, size)) = reserved else {
        return if steps.is_empty() { Ok(info) } else { Err(failed("a frame outside the prolog")) };
    };
    info[1] = end.try_into().map_err(failed)?;

    let pushes = prolog.iter().filter(|it| matches!(it.step, UnwindStep::Saved(..))).count() as i32;
    match size - 8 - 8 * pushes {
        0 => {}
        bytes @ ..=128 => info.extend([info[1], RESERVE_SMALL | (bytes as u8 / 8 - 1) << 4]),
        bytes => match u16::try_from(bytes / 8) {
            Ok(words) => info.extend([[info[1], RESERVE_LARGE], words.to_le_bytes()].concat()),
            Err(_) => info
                .extend([info[1], RESERVE_LARGE | 1 << 4].into_iter().chain(bytes.to_le_bytes())),
        },
    }
    for &Unwind { offset, step, .. } in prolog.iter().rev() {
        let offset = (offset - start) as u8;
        match step {
            UnwindStep::Saved(CallerValue::General(reg), _) => {
                info.extend([offset, PUSH | reg.number() << 4])
            }
            UnwindStep::FramePointer(reg, _) if size > PAGE => {
                info[3] = reg.number();
                info.extend([offset, SET_FRAME_POINTER]);
            }
            UnwindStep::FramePointer(..) | UnwindStep::StackPointer(_) => {}
            other => return Err(failed(format!("a prolog with the step {other:?}"))),
        }
    }
    info[2] = (info.len() as u8 - 4) / 2;
    Ok(info)
}
