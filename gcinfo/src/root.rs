//! Roots: the places where a frame holds pointers.

use crate::Reg;

/// A location, and what the collector will find in it. One location with two kinds is two roots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Root {
    /// Where the pointer is.
    pub location: Location,
    /// What it may point at.
    pub kind: Kind,
    /// Whether the collector must leave its object in place.
    pub pinned: bool,
}

impl Root {
    /// An unpinned root in a register.
    pub const fn reg(reg: Reg, kind: Kind) -> Self {
        Self { location: Location::Reg(reg), kind, pinned: false }
    }

    /// An unpinned root in the stack word `offset` bytes above `base`.
    pub const fn stack(base: Base, offset: i32, kind: Kind) -> Self {
        Self { location: Location::Stack { base, offset }, kind, pinned: false }
    }

    /// This root, pinned.
    #[must_use]
    pub const fn pin(self) -> Self {
        Self { pinned: true, ..self }
    }
}

/// A register or an 8-byte stack word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    /// A general register.
    Reg(Reg),
    /// The word at `base + offset`.
    Stack {
        /// What the offset counts from.
        base: Base,
        /// In bytes, a multiple of 8.
        offset: i32,
    },
}

/// What a stack offset counts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Base {
    /// The register that [`Frame::frame_pointer`](crate::Frame::frame_pointer) names.
    FramePointer,
    /// The stack pointer in the function's body.
    StackPointer,
    /// The caller's stack pointer, as it was just before the call instruction.
    CallerSp,
}

/// What a root may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// Null or the start of an object.
    Ref,
    /// An address inside an object, on the stack or outside the heap.
    Interior,
    /// A reference or an immediate, by the host's encoding.
    Tagged,
}
