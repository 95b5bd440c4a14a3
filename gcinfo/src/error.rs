//! Why bytes cannot be read, or a map cannot be written.

#[cfg(feature = "alloc")]
use alloc::boxed::Box;

use crate::VERSION;
#[cfg(feature = "alloc")]
use crate::{MAX_UNTRACKED, Root};

/// Why bytes are not GC info.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// A field runs past the end of the bytes, or of its section.
    #[error("GC info is truncated")]
    Truncated,
    /// The bytes are in a version of the format that this crate does not know.
    #[error("GC info has version {0}, but this reader knows only version {VERSION}")]
    UnknownVersion(u64),
    /// The field with this name holds an impossible value.
    #[error("GC info is corrupt: bad {0}")]
    Corrupt(&'static str),
    /// A blob of CoreCLR's stands for more changes than any real method has.
    #[error("GC info describes too many changes of liveness")]
    TooLarge,
    /// A blob of CoreCLR's cannot be that of the function whose shape was given, for this reason.
    #[error("GC info does not fit the function: {0}")]
    OtherShape(&'static str),
}

/// Why a [`GcMap`](crate::GcMap) is malformed, or cannot be said in a format.
#[cfg(feature = "alloc")]
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EncodeError {
    /// A code offset is lower than the one before it, or a safepoint is repeated.
    #[error("the {what} at offset {offset} is out of order")]
    OutOfOrder {
        /// What has the offset.
        what: &'static str,
        /// The offset.
        offset: u32,
    },
    /// A code offset is greater than the length of the code.
    #[error("the {what} at offset {offset} is past the end of the code")]
    PastEnd {
        /// What has the offset.
        what: &'static str,
        /// The offset.
        offset: u32,
    },
    /// A code offset is not a multiple of the code unit, or a stack offset or size of 8.
    #[error("the {what} ({value}) is not a multiple of {unit} bytes")]
    Misaligned {
        /// What has the value.
        what: &'static str,
        /// The offset or size.
        value: i64,
        /// The alignment that it needs.
        unit: u32,
    },
    /// A root is addressed from the frame pointer, and the frame has none.
    #[error("the root at frame pointer offset {0} is in a frame with no frame pointer")]
    NoFramePointer(i32),
    /// The untracked run that starts at this offset ends past the offsets that an `i32` holds.
    #[error("the untracked run at stack offset {0} ends more than 2 GiB from its base")]
    RunTooLong(i32),
    /// There are more than [`MAX_UNTRACKED`] untracked roots.
    #[error("there are more than {MAX_UNTRACKED} untracked roots")]
    TooManyUntracked,
    /// A root would be reported twice.
    #[error("{0:?} is both tracked and untracked")]
    TrackedAndUntracked(Root),
    /// An index names nothing.
    #[error("there is no {what} {index}")]
    Missing {
        /// What it should name.
        what: &'static str,
        /// The index.
        index: u32,
    },
    /// Following `next` and `outer` from the handler with this index leads back to it.
    #[error("handler {0} comes after itself")]
    HandlerCycle(u32),
    /// The inlined call with this index does not come after its `outer`.
    #[error("inlined call {0} does not come after the one that it lies in")]
    InlinedTooSoon(u32),
    /// The offset that is marked `unfinished`, given here, is no safepoint's.
    #[error("the unfinished frame at offset {0} is not at a safepoint")]
    NotASafepoint(u32),
    /// The funclets end past 4 GiB of code, or need more than 512 MiB of GC info.
    #[error("the funclets are too large")]
    FuncletsTooLarge,
    /// The map of the funclet with this index is malformed.
    #[error("in funclet {0}: {1}")]
    InFunclet(u32, Box<Self>),
    /// A funclet's architecture is not the main part's.
    #[error("the architecture is not the main part's")]
    OtherArch,
    /// A funclet has handlers or funclets of its own.
    #[error("only the main part may have handlers and funclets")]
    Nested,
    /// CoreCLR's format has no way to say this.
    #[error("CoreCLR's format cannot describe {0}")]
    Inexpressible(&'static str),
    /// CoreCLR's format has no way to describe this root.
    #[error("CoreCLR's format cannot describe {what}: {root:?}")]
    InexpressibleRoot {
        /// What is special about it.
        what: &'static str,
        /// The root.
        root: Root,
    },
    /// CoreCLR's format has no way to describe this safepoint.
    #[error("CoreCLR's format cannot describe the safepoint at offset {offset}: {why}")]
    InexpressibleSafepoint {
        /// Its offset from the function's start.
        offset: u32,
        /// What is special about it.
        why: &'static str,
    },
}
