//! Writing the frame description.

use super::bits::BitWriter;
use crate::format::{Tuning, WORD, order, usual_frame};
use crate::{Arch, Frame, Reg, RegSet, ReturnAddress, SavedRegs};

/// Writes the contents of the frame section: nothing at all for a leaf.
pub(super) fn write(bits: &mut BitWriter, frame: &Frame, arch: Arch) {
    if *frame == Frame::leaf(arch) {
        return;
    }
    let preserved = Tuning::of(arch).preserved.0;
    let usual = usual_frame(arch, RegSet(frame.saved.regs().0 & preserved));
    let Frame { size, saved_floats, popped, .. } = *frame;
    let is_usual = size >= usual.size && *frame == Frame { size, saved_floats, popped, ..usual };

    bits.flag(is_usual);
    let implied_size = if is_usual {
        bits.subset(frame.saved.regs().0, preserved);
        usual.size
    } else {
        write_any_shape(bits, frame, arch);
        0
    };
    bits.number(words(frame.size - implied_size) as u64, order::FRAME_WORDS);
    bits.number(words(frame.popped) as u64, 0);
    if saved_floats != SavedRegs::NONE {
        bits.mask(saved_floats.regs().0, order::REG_MASK);
        write_saves(bits, &saved_floats);
    }
}

fn write_any_shape(bits: &mut BitWriter, frame: &Frame, arch: Arch) {
    let write_reg =
        |bits: &mut BitWriter, reg: Reg| bits.fixed(reg.number().into(), Reg::COUNT.ilog2());

    bits.flag(frame.frame_pointer.is_some());
    if let Some(pointer) = frame.frame_pointer {
        write_reg(bits, pointer.reg);
        bits.signed(words(pointer.to_caller_sp), order::FRAME_WORDS);
    }
    bits.flag(matches!(frame.return_address, ReturnAddress::Stack(_)));
    match frame.return_address {
        ReturnAddress::Stack(offset) => bits.signed(words(offset), order::FRAME_WORDS),
        ReturnAddress::Reg(reg) => write_reg(bits, reg),
    }
    bits.mask(Tuning::of(arch).ranks(frame.saved.regs()), order::REG_MASK);
    write_saves(bits, &frame.saved);
}

fn write_saves(bits: &mut BitWriter, saved: &SavedRegs) {
    let mut previous = 0;
    for (_, offset) in saved.iter() {
        bits.signed(words(offset) - previous, order::SAVE_STEP);
        previous = words(offset);
    }
}

fn words(bytes: impl Into<i64>) -> i64 {
    bytes.into() / i64::from(WORD)
}
