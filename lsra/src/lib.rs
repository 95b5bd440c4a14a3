//! A linear-scan register allocator that says where every GC root is.
//!
//! It knows no instruction set and no IR. A client describes its function through [`Program`] and
//! its target through a [`RegisterFile`], and an [`Allocator`] returns an [`Allocation`]: a location
//! for each operand, a schedule with every move in it, and the exact roots between any two steps.
//! [`check()`] proves such a result right, and [`intervals()`] says which value is where in it.
//! `examples/toy_machine.rs` is a complete client.
//!
//! # How it works
//!
//! | Phase | Decides |
//! |---|---|
//! | `analysis` | That the input is well formed; what is live where; next uses; hints |
//! | `scan` | What each register holds at each instruction, in one forward walk |
//! | `resolve` | Slots, the moves on edges, where values are stored, and the final schedule |
//! | `roots` | Which locations hold live pointers, from that schedule alone |
//!
//! Each phase is linear in the program and in what it produces, except that solving liveness takes
//! a step for each block that a group of 64 values is live in. What it keeps is only the changes
//! from block to block. A reused allocator takes no memory once its buffers have grown, except for a
//! huge function: each phase then frees its tables, which halves the peak.

#![forbid(unsafe_code)]

mod allocation;
mod allocator;
mod analysis;
mod check;
mod entities;
mod error;
mod intervals;
mod moves;
mod operand;
mod program;
mod registers;
mod resolve;
mod roots;
mod scan;
mod stress;
mod support;
#[cfg(feature = "arbitrary")]
#[doc(hidden)]
pub mod testing;

pub use allocation::{Allocation, Location, Origin, Root, RootChange, Step};
pub use allocator::{Allocator, Effort, Options};
pub use check::{CheckError, check};
pub use entities::{Block, Inst, OutBlock, RootId, Value};
pub use error::{Cause, Error};
pub use intervals::{Interval, intervals};
pub use operand::{Constraint, Operand, Role};
pub use program::{GcKind, Program, ValueInfo};
pub use registers::{Reg, RegClass, RegSet, RegisterFile};
