//! A program's threads: what they share, and what each has of its own.
//!
//! Each thread has a [`Runtime`](super::Runtime), and all of those hold one [`Shared`]. The thread
//! that made the first is the *main* one. Its call from outside is the run, and does not return
//! until every other thread is gone. So they may all borrow what it has borrowed.
//!
//! - A thread holds one of the locks here only briefly, and never across a stopping place. So the
//!   collector can take any of them, in the order of the fields.
//! - A pointer on its way between threads is a root in the [`Table`]. Only a running thread moves
//!   it in or out, with no stopping place between there and the next root that holds it.
//! - The run ends by a stop that halts the world. Each thread then fails with [`Cause::Halted`]
//!   from where it was stopped, which leaves the heap whole.

#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]
mod lifetime;
mod local;
mod table;

use std::cell::Cell;
use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};

pub(super) use local::Local;
pub(crate) use local::ThreadLocals;
pub use local::Variable;
use table::Table;

use super::heap::Heap;
use super::profile::Profile;
use super::{Cause, PointerKind, RunOptions, ShapeTable, Stats};
use crate::vm::{CodeMap, World};

/// How many threads may have been started and not joined.
pub(super) const MAX_THREADS: usize = 4096;

pub(super) struct Shared<'a> {
    pub code: &'a CodeMap,
    pub shapes: &'a ShapeTable,
    pub options: RunOptions,
    pub world: Arc<World<Local>>,
    pub thread_locals: OnceLock<ThreadLocals>,
    pub heap: Mutex<Heap<'a>>,
    pub globals: Mutex<Globals<'a>>,
    pub table: Mutex<Table>,
    pub output: Mutex<&'a mut (dyn Write + Send)>,
    /// What the threads that have ended counted.
    pub profile: Mutex<Profile>,
    /// The steps of every thread, and those of them that collected.
    pub instructions: AtomicU64,
    pub instructions_with_collection: AtomicU64,
    /// Whether the present run has started a thread.
    pub has_spawned: AtomicBool,
    /// Tells those who wait on the table that a thread has returned, or the run has ended.
    changed: Condvar,
}

/// The cells that are roots of the whole program.
#[derive(Default)]
pub(super) struct Globals<'a>(pub Vec<(&'a Cell<u64>, PointerKind)>);

// SAFETY: other threads exist only while the one that lent the cells is within a run, and they touch
// the cells only while it is stopped.
unsafe impl Send for Globals<'_> {}

impl<'a> Shared<'a> {
    pub(super) fn new(
        code: &'a CodeMap,
        shapes: &'a ShapeTable,
        options: RunOptions,
        output: &'a mut (dyn Write + Send),
    ) -> Result<Self, Cause> {
        Ok(Self {
            code,
            shapes,
            options,
            world: Arc::default(),
            thread_locals: OnceLock::new(),
            heap: Mutex::new(Heap::new(shapes, &options)?),
            globals: Mutex::default(),
            table: Mutex::default(),
            output: Mutex::new(output),
            profile: Mutex::default(),
            instructions: AtomicU64::new(0),
            instructions_with_collection: AtomicU64::new(0),
            has_spawned: AtomicBool::new(false),
            changed: Condvar::new(),
        })
    }

    pub(super) fn stats(&self) -> Stats {
        use std::sync::atomic::Ordering::Relaxed;
        let collected = lock(&self.heap).stats;
        Stats {
            threads_started: lock(&self.table).last_number,
            instructions: self.instructions.load(Relaxed),
            instructions_with_collection: self.instructions_with_collection.load(Relaxed),
            ..collected
        }
    }
}

/// A panic ends the run and continues on the main thread, so poison would tell nobody anything.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
