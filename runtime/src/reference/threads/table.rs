//! The threads that a program has started and not yet joined.

use std::any::Any;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::thread::JoinHandle;

use rootwise_gcinfo::Kind;

use crate::reference::RunError;
use crate::vm::Slot;

#[derive(Default)]
pub(in crate::reference) struct Table {
    /// By number.
    pub(super) started: BTreeMap<u64, Started>,
    pub(super) last_number: u64,
    /// Whether the run is over, so that nobody should wait any longer.
    pub(super) has_ended: bool,
    /// Why the first of them to fail did.
    pub(super) failure: Option<Failure>,
}

pub(super) struct Started {
    /// A root: its argument until it runs, and its result once it has.
    pub parcel: Cell<u64>,
    pub has_returned: bool,
    /// Whether a `join` waits for it.
    pub is_claimed: bool,
    pub handle: Option<JoinHandle<()>>,
}

pub(super) enum Failure {
    Error(RunError),
    Panic(Box<dyn Any + Send>),
}

impl Table {
    pub(in crate::reference) fn roots(&self) -> impl Iterator<Item = Slot<'_>> {
        self.started.values().map(|thread| Slot::of_vm(&thread.parcel, Kind::Ref))
    }
}
