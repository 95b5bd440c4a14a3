//! How to find a function's caller from any instruction, in no platform's format.

use rootwise_gcinfo::Reg;

/// A change in how the caller's frame is found. A function starts as its call left it: the caller's
/// stack pointer is the stack pointer, plus a return address if the call pushed one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unwind {
    /// Where it takes effect: just after the instruction that causes it.
    pub offset: u32,
    /// What changes.
    pub step: UnwindStep,
}

/// What an instruction does to the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum UnwindStep {
    /// The caller's stack pointer is the stack pointer plus this.
    StackPointer(i32),
    /// The caller's stack pointer is this register plus this, wherever the stack pointer goes.
    FramePointer(Reg, i32),
    /// The prolog has made the whole frame: the caller's stack pointer is the stack pointer plus this.
    /// Only x64 says so, since only its Windows tables need it beside a frame pointer.
    Reserved(i32),
    /// A value lies at this offset from the caller's stack pointer.
    Saved(CallerValue, i32),
    /// A value is back where it was on entry.
    Restored(CallerValue),
    /// A side path starts that changes the frame: an epilog, or a call that makes a frame of its own.
    Remember,
    /// It has ended. The code from here on has the frame that there was at `Remember`.
    Recall,
    /// A funclet starts here, as a function does.
    Funclet,
    /// Veneers start here. They only jump, so the frame is as a call leaves it.
    Veneers,
}

/// Something that a function keeps for its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallerValue {
    /// The address to return to.
    ReturnAddress,
    /// A callee-saved general register.
    General(Reg),
    /// The low eight bytes of the callee-saved float register with this number.
    Float(u8),
}
