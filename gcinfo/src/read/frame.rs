//! Reading the frame description.

use super::bits::Bits;
use crate::format::{Tuning, WORD, order, usual_frame};
use crate::{Arch, DecodeError, Frame, FramePointer, Reg, RegSet, ReturnAddress, SavedRegs};

/// Reads a frame section. Bits after the last field are for additions to the format.
pub(super) fn read(mut bits: Bits<'_>, arch: Arch) -> Result<Frame, DecodeError> {
    if bits.unread().is_empty() {
        return Ok(Frame::leaf(arch));
    }
    let mut frame = if bits.flag() {
        usual_frame(arch, RegSet(bits.subset(Tuning::of(arch).preserved.0)))
    } else {
        read_any_shape(&mut bits, arch)?
    };
    let size = i64::from(frame.size) / i64::from(WORD) + bits.number(order::FRAME_WORDS) as i64;
    frame.size = bytes(size, &bits)?;
    frame.popped = bytes(bits.number(0) as i64, &bits)?;
    if !bits.unread().is_empty() {
        let floats = RegSet(bits.mask(order::REG_MASK)?);
        frame.saved_floats = read_saves(&mut bits, floats)?;
    }
    bits.check()?;
    Ok(frame)
}

fn read_any_shape(bits: &mut Bits<'_>, arch: Arch) -> Result<Frame, DecodeError> {
    let reg = |bits: &mut Bits<'_>| Reg::new(bits.fixed(Reg::COUNT.ilog2()) as u8);
    let offset = |bits: &mut Bits<'_>| bytes(bits.signed(order::FRAME_WORDS), bits);

    let mut frame = Frame { size: 0, ..Frame::leaf(arch) };
    if bits.flag() {
        frame.frame_pointer = Some(FramePointer { reg: reg(bits), to_caller_sp: offset(bits)? });
    }
    frame.return_address = if bits.flag() {
        ReturnAddress::Stack(offset(bits)?)
    } else {
        ReturnAddress::Reg(reg(bits))
    };
    let regs = Tuning::of(arch).regs(bits.mask(order::REG_MASK)?);
    frame.saved = read_saves(bits, regs)?;
    Ok(frame)
}

fn read_saves(bits: &mut Bits<'_>, regs: RegSet) -> Result<SavedRegs, DecodeError> {
    let (mut saved, mut word) = (SavedRegs::NONE, 0);
    for reg in regs.iter() {
        word += bits.signed(order::SAVE_STEP);
        saved.insert(reg, bytes(word, bits)?);
    }
    Ok(saved)
}

/// A number of words that was just read, in bytes.
fn bytes<T: TryFrom<i64>>(words: i64, bits: &Bits<'_>) -> Result<T, DecodeError> {
    T::try_from(words * i64::from(WORD)).map_err(|_| bits.corrupt("frame"))
}
