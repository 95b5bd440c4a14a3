//! Starting threads, waiting for them, and ending them with the run.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering;
use std::sync::{Arc, PoisonError};
use std::time::Duration;
use std::{io, mem, thread};

use super::table::{Failure, Started};
use super::{MAX_THREADS, Shared, lock};
use crate::reference::{Cause, RunError, Runtime};
use crate::vm::{self, Arguments, Stack};

/// The stack of each thread but the main one.
const STACK_BYTES: usize = 16 << 20;

impl Runtime<'_> {
    /// Lets `main` start threads, and ends those that are left when it is over. A thread's failure
    /// becomes the run's.
    pub(in crate::reference) fn with_threads<T>(
        &mut self,
        main: impl FnOnce(&mut Self) -> Result<T, RunError>,
    ) -> Result<T, RunError> {
        self.number = Some(0);
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| main(self)));
        self.number = None;
        let failure = if self.has_company() { self.end_the_others() } else { None };
        match (outcome, failure) {
            (Err(payload), _) | (_, Some(Failure::Panic(payload))) => panic::resume_unwind(payload),
            (
                Ok(Ok(_) | Err(RunError { cause: Cause::Halted, .. })),
                Some(Failure::Error(error)),
            ) => Err(error),
            (Ok(result), _) => result,
        }
    }

    fn end_the_others(&mut self) -> Option<Failure> {
        self.halt();
        let shared = &*self.shared;
        // No thread can start another now. One whose handle is gone is being joined by one of these.
        let handles: Vec<_> =
            lock(&shared.table).started.values_mut().filter_map(|it| it.handle.take()).collect();
        handles.into_iter().for_each(|handle| _ = handle.join());
        shared.world.reopen();
        shared.has_spawned.store(false, Ordering::Relaxed);
        let mut table = lock(&shared.table);
        table.started.clear();
        table.has_ended = false;
        table.failure.take()
    }

    /// Makes every other thread fail, unless one has done that already.
    fn halt(&self) {
        _ = self.mutator.stop(&Stack::EMPTY, |stopped| stopped.halt());
        lock(&self.shared.table).has_ended = true;
        self.shared.changed.notify_all();
    }

    /// Starts a thread on a function from a ref to a ref, and gives its number.
    ///
    /// # Safety
    /// The function must be fit for [`Runtime::call`].
    pub(in crate::reference) unsafe fn spawn(
        &self,
        function: u64,
        argument: u64,
    ) -> Result<u64, Cause> {
        self.number.ok_or(Cause::CannotSpawn)?;
        // The new thread needs this lock to find its argument, so it finds its handle in place too.
        let mut table = lock(&self.shared.table);
        if table.started.len() == MAX_THREADS {
            let cause = format!("{MAX_THREADS} have not been joined");
            return Err(Cause::NoThread(io::Error::other(cause)));
        }
        self.shared.has_spawned.store(true, Ordering::Relaxed);
        let (shared, number) = (Arc::clone(&self.shared), table.last_number + 1);
        let builder = thread::Builder::new().stack_size(STACK_BYTES);
        // SAFETY: the caller vouches for the function. A runtime has a number only within
        // `with_threads`, which joins the thread while all that it borrows is still alive.
        let handle = unsafe { builder.spawn_unchecked(move || live(shared, number, function)) };
        let started = Started {
            parcel: Cell::new(argument),
            has_returned: false,
            is_claimed: false,
            handle: Some(handle.map_err(Cause::NoThread)?),
        };
        table.started.insert(number, started);
        table.last_number = number;
        Ok(number)
    }

    /// Waits for a thread, and takes its result.
    pub(in crate::reference) fn join(&self, stack: &Stack<'_>, number: u64) -> Result<u64, Cause> {
        let Shared { table, changed, .. } = &*self.shared;
        let claim = |thread: &mut Started| !mem::replace(&mut thread.is_claimed, true);
        if self.number == Some(number) || !lock(table).started.get_mut(&number).is_some_and(claim) {
            return Err(Cause::NotAThread(number.cast_signed()));
        }
        let wait = || {
            let waited = changed
                .wait_while(lock(table), |it| !it.has_ended && !it.started[&number].has_returned);
            let mut table = waited.unwrap_or_else(PoisonError::into_inner);
            let thread = table.started.get_mut(&number).filter(|thread| thread.has_returned);
            let handle = thread.and_then(|thread| thread.handle.take());
            drop(table);
            // Which frees its stack.
            handle.map(|handle| handle.join())
        };
        // SAFETY: waiting leaves the parcels alone, and touches no other root.
        unsafe { self.mutator.in_native(stack, |_| wait()) }?;
        Ok(lock(table).started.remove(&number).expect("we have claimed it").parcel.get())
    }

    /// Waits for so many microseconds, or for the end of the run.
    pub(in crate::reference) fn sleep(&self, stack: &Stack<'_>, micros: i64) -> Result<(), Cause> {
        let Shared { table, changed, .. } = &*self.shared;
        let wait = || match micros {
            ..=0 => thread::yield_now(),
            1.. => {
                let time = Duration::from_micros(micros.cast_unsigned());
                drop(changed.wait_timeout_while(lock(table), time, |table| !table.has_ended));
            }
        };
        // SAFETY: waiting touches no root.
        Ok(unsafe { self.mutator.in_native(stack, |_| wait()) }?)
    }

    /// Calls the function of a new thread, and leaves its result for `join`.
    ///
    /// # Safety
    /// As for [`spawn`](Self::spawn).
    unsafe fn run_thread(&mut self, number: u64, function: u64) -> Result<(), RunError> {
        self.number = Some(number);
        let argument = lock(&self.shared.table).started[&number].parcel.take();
        let arguments = Arguments::from_iter([argument]);
        // SAFETY: as the caller promises.
        let enter = |this: &mut Self, _| unsafe { this.enter(function, &arguments, &Stack::EMPTY) };
        let result = self.drive(vm::stack_limit(), enter)?.integers[0];
        let mut table = lock(&self.shared.table);
        let thread = table.started.get_mut(&number).expect("it stays until it has returned");
        (thread.parcel, thread.has_returned) = (Cell::new(result), true);
        self.shared.changed.notify_all();
        Ok(())
    }
}

/// The whole life of a thread.
///
/// # Safety
/// As for [`Runtime::spawn`].
unsafe fn live(shared: Arc<Shared<'_>>, number: u64, function: u64) {
    let Ok(mut runtime) = Runtime::attach(shared) else { return };
    // SAFETY: as the caller promises.
    let run = AssertUnwindSafe(|| unsafe { runtime.run_thread(number, function) });
    let failure = match panic::catch_unwind(run) {
        Ok(Ok(()) | Err(RunError { cause: Cause::Halted, .. })) => None,
        Ok(Err(error)) => Some(Failure::Error(error)),
        Err(payload) => Some(Failure::Panic(payload)),
    };
    lock(&runtime.shared.profile).add(&runtime.profile);
    if let Some(failure) = failure {
        lock(&runtime.shared.table).failure.get_or_insert(failure);
        runtime.halt();
    }
}
