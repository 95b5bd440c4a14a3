//! Stopping every thread of a VM where its roots are known.
//!
//! Each thread that touches the heap is a [`Mutator`] of one [`World`]. It is *running*, or it has
//! published its [`Stack`] and touches nothing. A thread that needs the world stopped waits for its
//! turn, and then until no other is running. A running thread ceases to be in one of four ways:
//!
//! | It is in | It stops by |
//! |---|---|
//! | Partially interruptible code | Seeing its poll flag, and calling [`Mutator::poll`] |
//! | Fully interruptible code | A signal, whose handler calls [`Mutator::interrupted`] |
//! | The VM's own code | Either of those later, or calling [`Mutator::stop`] itself |
//! | Native code that may block | Having stopped already, in [`Mutator::in_native`] |
//!
//! # Why it is right
//!
//! - **One lock guards every change of mode.** So a thread that starts, ends, or crosses to or from
//!   native code does so wholly before a stop or wholly after it. The lock also orders memory: the
//!   collector sees all that each thread wrote, and each thread all that the collector did.
//! - **A signal is only a question.** Its handler acts only if the program counter is in an
//!   interruptible range. Anywhere else (a no-GC region, a prolog, a veneer, a trampoline, Rust or
//!   C, another handler) it returns, and the thread is asked again. So signals may be lost, merged,
//!   late or foreign. Compiled code holds no lock, so a handler that acts may take ours.
//! - **Every thread advances.** Turns are taken in order. The thread that ends a stop marks those
//!   that wait as running, so the next stop must wait for each of them to stop anew, and one that a
//!   signal stopped ignores a signal that was sent before it could move.
//! - **A thread that declines gets time.** The asker sleeps between signals, for a time that is
//!   mostly short and now and then long. So a thread that lost its processor inside a region gets
//!   one, and a store-exclusive that signals keep failing succeeds.

mod mutator;
#[cfg_attr(
    all(
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
    ),
    path = "linux.rs"
)]
#[cfg_attr(
    not(all(
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
    )),
    path = "elsewhere.rs"
)]
mod os;
mod world;

use std::sync::atomic::AtomicU32;

pub use mutator::{InNative, Mutator, Stopped, StoppedThread};
pub use world::World;

#[cfg(doc)]
use super::Stack;

/// The bit of a poll flag that is set while a stop waits for the thread. The others are the VM's.
pub const STOP_REQUESTED: u32 = 1;

/// What a VM keeps for each thread, such as its context and its allocation buffer. The thread that
/// stops the world may use that of every other.
pub trait ThreadData: Send {
    /// The word that the thread's compiled code polls. It must always be the same one.
    fn poll_flag(&self) -> &AtomicU32;
}

/// Another thread has [halted](Stopped::halt) the world. This one should leave its compiled code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("another thread has ended the run")]
pub struct Halted;
