//! The interface between the .NET 10 runtime and a JIT compiler, behind safe types.
//!
//! The runtime is a C++ object, whose virtual methods are the *questions* that a compiler may ask.
//! Three things make them safe to call:
//!
//! - **Handles** are opaque, and come only from the runtime, which keeps them valid for the compilation.
//! - **Layouts** are those of one version, which the runtime checks as it loads us. Each is confirmed by
//!   the programs in `clrjit/tests`, since the published headers differ from version to version.
//! - **A question may throw** a C++ exception, which must not meet `catch_unwind`. So each is asked
//!   within the runtime's own trap, and the method is declined. The runtime's compiler then meets the
//!   same error, and reports it properly.
//!
//! A question may also run managed code, and so start another compilation on this thread.

#![allow(unsafe_code, reason = "this is the foreign interface")]

mod answers;
mod exports;
mod flags;
mod handles;
mod helpers;
mod memory;
mod questions;

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::time::Duration;

pub(crate) use answers::*;
pub(crate) use flags::*;
pub(crate) use handles::*;
pub(crate) use helpers::{Helper, StaticsKey};
pub(crate) use memory::{Installed, Package, Part, PartKind, Patch};
pub(crate) use questions::Name;

use crate::outcome::{Result, decline};

/// The runtime, during one call of the compiler.
#[derive(Clone, Copy)]
pub(crate) struct Runtime<'a> {
    object: NonNull<*const *const c_void>,
    lifetime: PhantomData<&'a ()>,
}

const RUN_WITH_ERROR_TRAP: usize = 0x74;

impl Runtime<'_> {
    /// The virtual method with this index.
    ///
    /// # Safety
    /// `F` must be its type.
    unsafe fn slot<F: Copy>(self, index: usize) -> F {
        // SAFETY: a C++ object starts with the address of its table.
        unsafe { *self.object.read().add(index).cast::<F>() }
    }

    /// Runs `ask`, which must not panic, and catches what the runtime throws through it.
    fn trapped<T, F: FnOnce() -> T>(self, ask: F) -> Result<T> {
        extern "C-unwind" fn run<T, F: FnOnce() -> T>(state: &mut (Option<F>, Option<T>)) {
            state.1 = state.0.take().map(|ask| ask());
        }
        type Trap<S> =
            unsafe extern "C-unwind" fn(*mut c_void, extern "C-unwind" fn(&mut S), &mut S) -> bool;
        let mut state = (Some(ask), None);
        // SAFETY: that is the method's type, and it only calls the function with the state.
        unsafe {
            self.slot::<Trap<_>>(RUN_WITH_ERROR_TRAP)(
                self.object.as_ptr().cast(),
                run::<T, F>,
                &mut state,
            )
        };
        state.1.map_or_else(|| decline("the runtime raised an error"), Ok)
    }
}

pub(crate) fn thread_cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only fills in `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
