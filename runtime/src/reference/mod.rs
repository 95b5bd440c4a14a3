//! The reference runtime: a generational copying collector, stress modes that make a wrong GC map
//! fail loudly, and a tiny library. It uses only the public API of [`vm`](crate::vm).
//!
//! A compiler needs the [`Context`] offsets, a [`ShapeTable`], the [`Tagging`] and the symbol of
//! each [`Routine`]. A loader needs their addresses and a [`Runtime`].
//!
//! # Objects
//!
//! A ref is the address of an object's first field. Its [`Header`] is the word before, so the
//! address one past its end is the next header, which belongs to no other object. With `size`
//! counting the header and rounded up to 8, compiled code allocates from zeroed memory by:
//!
//! ```text
//! p = cursor; end = p + size; if end > limit goto slow
//! cursor = end; [p - 8] = header; [p + length_offset] = length
//! ```
//!
//! After it stores a ref or a tagged word to any address, it marks a card:
//!
//! ```text
//! cards[(address as u32) >> 9] = 1
//! ```

// Only the heap is usable where compiled code cannot run.
#![cfg_attr(
    not(all(
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
    )),
    allow(dead_code)
)]

mod clock;
mod collection;
mod context;
mod error;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]
mod exceptions;
#[doc(hidden)]
pub mod format;
mod heap;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]
mod natives;
mod options;
mod overflow;
mod profile;
mod routine;
mod runtime;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]
mod service;
mod shape;
mod source;
mod tagging;
mod threads;
#[cfg(feature = "watch")]
#[doc(hidden)]
pub mod watch;

pub use context::Context;
pub use error::{Cause, Hole, RunError, Trap};
pub use options::{GcStress, RunOptions, Stats};
pub use profile::Calls;
pub use routine::Routine;
pub use runtime::Runtime;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]
#[doc(hidden)]
pub use service::Caller;
pub use shape::{Header, PointerKind, Pointers, Shape, ShapeError, ShapeTable, Tail};
pub(crate) use source::Place;
pub use source::SourceMap;
pub use tagging::Tagging;
#[allow(unused_imports, reason = "only where a linked program can run")]
pub(crate) use threads::ThreadLocals;
pub use threads::Variable;
