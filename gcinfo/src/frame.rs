//! How to get from a frame to its caller's.

use core::fmt;

use crate::{Arch, Reg, RegSet};

/// A function's frame, as it is at every stopping place.
///
/// Saved values are placed relative to the *caller's stack pointer*: the stack pointer just before
/// the call instruction, which DWARF calls the CFA. Sizes and offsets are bytes, in multiples of 8.
///
/// Start from [`Frame::leaf`] and set the fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame {
    /// The caller's stack pointer minus the stack pointer in the body. Without a frame pointer,
    /// this is how the caller's stack pointer is found.
    pub size: u32,
    /// The register that the frame is based on, if any.
    pub frame_pointer: Option<FramePointer>,
    /// Where the return address is.
    pub return_address: ReturnAddress,
    /// Where the caller's values of callee-saved registers are, the frame pointer among them.
    pub saved: SavedRegs,
    /// Where the low 8 bytes of the caller's callee-saved float registers are, by hardware number.
    pub saved_floats: SavedRegs,
    /// The bytes of stack arguments that the function pops as it returns.
    pub popped: u32,
}

impl Frame {
    /// The frame of a function that has no prolog: just what the call instruction left.
    pub const fn leaf(arch: Arch) -> Self {
        let (size, return_address) = match arch.link_register() {
            Some(link) => (0, ReturnAddress::Reg(link)),
            None => (8, ReturnAddress::Stack(-8)),
        };
        let (saved, saved_floats) = (SavedRegs::NONE, SavedRegs::NONE);
        Self { size, frame_pointer: None, return_address, saved, saved_floats, popped: 0 }
    }

    /// How far `base` is above the stack pointer in the body, if the frame has that base.
    #[cfg(feature = "alloc")]
    pub(crate) fn height(&self, base: crate::Base) -> Option<i64> {
        let size = i64::from(self.size);
        match base {
            crate::Base::FramePointer => Some(size - i64::from(self.frame_pointer?.to_caller_sp)),
            crate::Base::StackPointer => Some(0),
            crate::Base::CallerSp => Some(size),
        }
    }
}

/// A register at a fixed distance from the caller's stack pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FramePointer {
    /// The register.
    pub reg: Reg,
    /// The caller's stack pointer minus the register: 16 after `push rbp; mov rbp, rsp`.
    pub to_caller_sp: i32,
}

/// Where a function keeps its return address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReturnAddress {
    /// At this offset from the caller's stack pointer: -8 on x64.
    Stack(i32),
    /// In a register.
    Reg(Reg),
}

/// The stack words in which registers are saved, as offsets from the caller's stack pointer.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct SavedRegs {
    regs: RegSet,
    /// Zero for the registers that are not saved, so that equality can be derived.
    offsets: [i32; Reg::COUNT],
}

impl SavedRegs {
    /// No register is saved.
    pub const NONE: Self = Self { regs: RegSet::EMPTY, offsets: [0; Reg::COUNT] };

    /// Records that `reg` is saved at `offset` from the caller's stack pointer.
    pub const fn insert(&mut self, reg: Reg, offset: i32) {
        self.regs = self.regs.with(reg);
        self.offsets[reg.index()] = offset;
    }

    /// The offset at which `reg` is saved, if it is.
    pub fn get(&self, reg: Reg) -> Option<i32> {
        self.regs.contains(reg).then(|| self.offsets[reg.index()])
    }

    /// The saved registers.
    pub const fn regs(&self) -> RegSet {
        self.regs
    }

    /// Each saved register with its offset, by ascending register.
    pub fn iter(&self) -> impl Iterator<Item = (Reg, i32)> {
        self.regs.iter().map(|reg| (reg, self.offsets[reg.index()]))
    }
}

impl FromIterator<(Reg, i32)> for SavedRegs {
    fn from_iter<I: IntoIterator<Item = (Reg, i32)>>(saves: I) -> Self {
        let mut saved = Self::NONE;
        saves.into_iter().for_each(|(reg, offset)| saved.insert(reg, offset));
        saved
    }
}

impl fmt::Debug for SavedRegs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
