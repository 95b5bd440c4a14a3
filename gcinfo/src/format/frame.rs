//! The frame shape that has a short form.

use super::{Tuning, WORD};
use crate::{Arch, Frame, FramePointer, RegSet, ReturnAddress};

/// The frame that holds, from the top: the return address, the caller's frame pointer, and the
/// `pushed` registers in ascending order. It has no locals and pops nothing.
pub(crate) fn usual_frame(arch: Arch, pushed: RegSet) -> Frame {
    let reg = arch.frame_pointer();
    let to_caller_sp = Tuning::of(arch).frame_pointer_depth;
    let mut frame = Frame::leaf(arch);
    let mut offset = -WORD;
    frame.frame_pointer = Some(FramePointer { reg, to_caller_sp });
    frame.return_address = ReturnAddress::Stack(offset);
    for reg in [reg].into_iter().chain(pushed.iter()) {
        offset -= WORD;
        frame.saved.insert(reg, offset);
    }
    frame.size = offset.unsigned_abs();
    frame
}
