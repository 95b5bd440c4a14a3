//! The collector's side. It has neither `std` nor an allocator, and needs only the bytes.

use rootwise_gcinfo::{Activation, Base, DecodeError, GcInfo, Location, Root};

/// A stopped frame.
pub(crate) struct Machine {
    pub(crate) registers: [u64; 16],
    /// The frame's words, from its stack pointer up.
    pub(crate) stack: [u64; 4],
}

/// Calls `visit` with each root and its word. Gives whether the frame can stop at `offset`.
pub(crate) fn scan(
    gc_info: &[u8],
    (offset, activation): (u32, Activation),
    machine: &mut Machine,
    mut visit: impl FnMut(Root, &mut u64),
) -> Result<bool, DecodeError> {
    let info = GcInfo::parse(gc_info)?;
    let (frame, Some(roots)) = (info.frame()?, info.lookup(offset, activation)?) else {
        return Ok(false);
    };
    let caller_sp = frame.size as i32;
    roots.for_each(|root| match root.location {
        Location::Reg(reg) => visit(root, &mut machine.registers[reg.index()]),
        Location::Stack { base, offset } => {
            let base = match base {
                Base::StackPointer => 0,
                Base::FramePointer => {
                    caller_sp - frame.frame_pointer.map_or(0, |it| it.to_caller_sp)
                }
                Base::CallerSp => caller_sp,
            };
            visit(root, &mut machine.stack[(base + offset) as usize / 8]);
        }
    })?;
    Ok(true)
}
