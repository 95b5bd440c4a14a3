//! What Rootwise's targets share.
//!
//! A [`Backend`] takes each part of a morphed function, its main part and then the funclets of its
//! handlers, through four phases:
//!
//! | Phase | Module | Gives |
//! |---|---|---|
//! | Lower | [`lower`] | [`machine`] instructions over virtual registers, in layout order |
//! | Allocate | `rootwise_lsra` | A schedule of instructions and moves, and the roots at each step |
//! | Emit | [`emit`] | The frame and the bytes, with every branch at its final size |
//! | Encode | `maps` | GC info, derived from the schedule's roots and the final offsets |
//!
//! An ISA takes part by implementing [`Target`]. It declares each instruction's operands once, and
//! it never sees a root. To compile, only [`Backend`] and what it takes and returns are needed;
//! the public modules are for writing a target.

#![forbid(unsafe_code)]

pub mod abi;
mod backend;
mod code;
pub mod emit;
mod facts;
mod features;
mod inlining;
mod kinds;
mod listing;
pub mod lower;
pub mod machine;
mod maps;
mod parts;
mod relocation;
mod target;
mod unwind;

pub use backend::{Backend, HUGE, Options, Phase};
pub use code::Code;
pub use features::{Feature, Features};
#[doc(hidden)]
pub use listing::chart;
pub use listing::{Disassembled, Listing, Piece};
pub use relocation::{OutOfReach, Reach, Relocation, RelocationKind};
pub use target::Target;
pub use unwind::{CallerValue, Unwind, UnwindStep};
pub use {rootwise_gcinfo as gcinfo, rootwise_ir as ir, rootwise_lsra as lsra};
