//! What Rootwise's targets share.
//!
//! A [`Backend`] takes each part of a morphed function, its main part and then the funclets of its
//! handlers, through four phases:
//!
//! | Phase | Module | Gives |
//! |---|---|---|
//! | Lower | `lower` | `machine` instructions over virtual registers, in layout order |
//! | Allocate | `rootwise_lsra` | A schedule of instructions and moves, and the roots at each step |
//! | Emit | `emit` | The frame and the bytes, with every branch at its final size |
//! | Encode | `maps` | GC info, derived from the schedule's roots and the final offsets |
//!
//! An ISA takes part by implementing `Target`. It declares each instruction's operands once, and it
//! never sees a root. That trait and those modules are for the targets of Rootwise: they are hidden
//! here, and may change in any release.

#![forbid(unsafe_code)]

#[doc(hidden)]
pub mod abi;
mod backend;
mod code;
#[doc(hidden)]
pub mod emit;
mod facts;
mod features;
mod inlining;
mod kinds;
mod listing;
#[doc(hidden)]
pub mod lower;
#[doc(hidden)]
pub mod machine;
mod maps;
mod parts;
mod relocation;
mod target;
mod unwind;

pub use backend::{Backend, Options};
pub use code::Code;
pub use features::{Feature, Features};
pub use listing::{Highlight, Listing};
pub use relocation::{OutOfReach, Reach, Relocation, RelocationKind};
pub use unwind::{CallerValue, Unwind, UnwindStep};
pub use {rootwise_gcinfo as gcinfo, rootwise_ir as ir, rootwise_lsra as lsra};

// What the targets and the driver need besides the hidden modules.
#[doc(hidden)]
pub use {
    backend::{HUGE, Phase},
    listing::{Disassembled, chart},
    target::Target,
};
