//! GC maps and frame descriptions: what a collector needs to find every pointer on a stack, and
//! an unwinder every handler.
//!
//! A compiler fills in a `GcMap` for each function and an `Encoder` turns it into a few bytes. A
//! stack walker reads those in place through [`GcInfo`], which needs neither `std` nor an allocator
//! and is safe in a signal handler. The crate knows no instructions and no object model.
//!
//! ```
//! use rootwise_gcinfo::{Activation, Arch, Change, Encoder, GcInfo, GcMap};
//! use rootwise_gcinfo::{Kind, Reg, RegSet, Root, Safepoint};
//!
//! // rbx holds a reference across a call that returns to offset 12.
//! let rbx = Root::reg(Reg::new(3), Kind::Ref);
//! let mut map = GcMap::new(Arch::X64);
//! map.code_len = 20;
//! map.changes.push(Change { offset: 7, root: rbx, live: true });
//! map.safepoints.push(Safepoint { offset: 12, results: RegSet::EMPTY });
//! let mut bytes = Vec::new();
//! Encoder::new().encode(&map, &mut bytes)?;
//!
//! let info = GcInfo::parse(&bytes)?;
//! let mut roots = Vec::new();
//! info.lookup(12, Activation::Caller)?.expect("a safepoint").for_each(|root| roots.push(root))?;
//! assert_eq!(roots, [rbx]);
//! assert!(info.lookup(11, Activation::Caller)?.is_none());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The [`coreclr`] module reads and writes the same maps in the format of the .NET runtime.
//!
//! # Features
//!
//! - `alloc` (default): `GcMap`, `Encoder` and `GcMap::decode`.
//! - `ready-to-run`: `coreclr::image`, which finds the blobs in a precompiled .NET assembly.

#![no_std]
#![forbid(unsafe_code)]

#[cfg(feature = "alloc")]
extern crate alloc;

mod arch;
#[cfg(feature = "alloc")]
mod check;
pub mod coreclr;
mod error;
#[cfg(feature = "alloc")]
pub mod facts;
mod format;
mod frame;
#[cfg(feature = "arbitrary")]
mod generate;
mod handler;
mod inlined;
#[cfg(feature = "alloc")]
mod map;
mod read;
mod root;
pub mod section;
#[cfg(feature = "alloc")]
mod write;

pub use arch::{Arch, Reg, RegSet};
pub use error::DecodeError;
pub use format::{MAX_UNTRACKED, VERSION};
pub use frame::{Frame, FramePointer, ReturnAddress, SavedRegs};
pub use handler::{Fault, Handler, HandlerKind, Position, Protected};
pub use inlined::{InlinedCall, Stretch};
pub use read::{Activation, GcInfo, LiveRoots, Part};
pub use root::{Base, Kind, Location, Root};
#[cfg(feature = "alloc")]
pub use {
    error::EncodeError,
    inlined::Inlining,
    map::{Change, Funclet, GcMap, Run, Safepoint},
    write::Encoder,
};
