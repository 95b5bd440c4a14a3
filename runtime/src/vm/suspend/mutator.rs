//! One thread's side of the handshake.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::world::{Locked, Member, Mode};
use super::{Halted, STOP_REQUESTED, ThreadData, World, os};
use crate::vm::Stack;

/// The calling thread, as a member of a [`World`] until this is dropped.
///
/// The thread counts as running, and no collection can happen, except within the methods that take
/// its [`Stack`]. In those any object may move, and that stack must hold all of the thread's roots.
/// They panic if one is called within another, but for [`InNative::call_in`].
#[derive(Debug)]
pub struct Mutator<T> {
    world: Arc<World<T>>,
    seat: usize,
    /// Not a `Box`, which would promise that the world has no pointer to it.
    data: Rc<T>,
    /// Whether the next signal was sent before the thread had got over the last.
    is_owed_a_step: Cell<bool>,
}

impl<T: ThreadData> Mutator<T> {
    /// Adds the calling thread to a world, waiting for the end of any stop. Any thread may attach,
    /// whoever started it. Collections see `data` from the start.
    pub fn attach(world: &Arc<World<T>>, data: T) -> Result<Self, Halted> {
        let (data, no_roots) = (Rc::new(data), Stack::EMPTY);
        let member = Member {
            data: Rc::as_ptr(&data),
            poll_flag: data.poll_flag(),
            thread: os::Thread::current(),
            mode: Mode::Away,
            stack: &no_roots,
        };
        let mut state = world.lock();
        let seat = state.add(member);
        let outcome = world.come_back(state, seat, false).outcome();
        let this = Self { world: Arc::clone(world), seat, data, is_owed_a_step: Cell::new(false) };
        outcome.map(|()| this)
    }

    /// What the VM keeps for this thread. It stays at one address.
    pub fn data(&self) -> &T {
        &self.data
    }

    /// Lets a waiting stop happen. If there is none, this is one load.
    #[inline]
    pub fn poll(&self, stack: &Stack<'_>) -> Result<(), Halted> {
        if self.is_asked() { self.park(stack, false).outcome() } else { Ok(()) }
    }

    /// The same, for `Vm::interrupt` to call.
    pub fn interrupted(&self, stack: &Stack<'_>) -> Result<(), Halted> {
        if self.is_owed_a_step.take() || !self.is_asked() {
            return Ok(());
        }
        let state = self.park(stack, true);
        // Then its signal will arrive before the next instruction.
        self.is_owed_a_step.set(state.stopping);
        state.outcome()
    }

    #[inline]
    fn is_asked(&self) -> bool {
        self.data.poll_flag().load(Ordering::Relaxed) & STOP_REQUESTED != 0
    }

    #[cold]
    fn park(&self, stack: &Stack<'_>, by_signal: bool) -> Locked<'_, T> {
        let mut state = self.world.lock();
        self.world.leave(&mut state, self.seat, stack);
        self.world.come_back(state, self.seat, by_signal)
    }

    /// Runs `work` while every other thread is stopped. Those that asked sooner have their turns
    /// first, so check in `work` that it is still needed.
    ///
    /// No other stop begins between the end of `work` and this thread's next stopping place.
    pub fn stop<R>(
        &self,
        stack: &Stack<'_>,
        work: impl FnOnce(&Stopped<'_, T>) -> R,
    ) -> Result<R, Halted> {
        let mut state = self.world.lock();
        self.world.leave(&mut state, self.seat, stack);
        let state = self.world.stop(state);
        let threads = state.outcome().map(|()| {
            let view = |member: &Member<T>| StoppedThread {
                // SAFETY: no member is running, and none can run or leave until we resume them.
                data: unsafe { &*member.data },
                // SAFETY: likewise, and each has published a stack that lasts until it runs.
                stack: unsafe { &*member.stack.cast() },
                by_signal: member.mode == Mode::Parked { by_signal: true },
            };
            state.members().map(view).collect()
        });
        drop(state);
        let _resume = Finally(|| self.world.resume(self.seat));
        Ok(work(&Stopped { world: &self.world, threads: threads? }))
    }

    /// Runs code that may block, without holding up a stop. Afterwards it waits for the end of any.
    ///
    /// # Safety
    /// Except within [`InNative::call_in`], `work` must not touch this thread's data, a root, or an
    /// object that is not pinned.
    pub unsafe fn in_native<R>(
        &self,
        stack: &Stack<'_>,
        work: impl FnOnce(&InNative<'_, T>) -> R,
    ) -> Result<R, Halted> {
        let mut state = self.world.lock();
        state.outcome()?;
        self.world.leave(&mut state, self.seat, stack);
        drop(state);
        let mut outcome = Ok(());
        let come_back = Finally(|| outcome = self.come_back());
        let result = work(&InNative { mutator: self, stack });
        drop(come_back);
        outcome.map(|()| result)
    }

    fn come_back(&self) -> Result<(), Halted> {
        self.world.come_back(self.world.lock(), self.seat, false).outcome()
    }
}

impl<T> Drop for Mutator<T> {
    fn drop(&mut self) {
        self.world.remove(self.seat);
    }
}

/// A thread that is within [`Mutator::in_native`].
#[derive(Debug)]
pub struct InNative<'a, T> {
    mutator: &'a Mutator<T>,
    stack: &'a Stack<'a>,
}

impl<T: ThreadData> InNative<'_, T> {
    /// Calls back in: runs `work` as a running thread, after the end of any stop. It is given the
    /// roots beneath it, on which it may enter compiled code. A pointer that it returns is stale.
    pub fn call_in<R>(&self, work: impl FnOnce(&Stack<'_>) -> R) -> Result<R, Halted> {
        let Mutator { world, seat, .. } = self.mutator;
        let outcome = self.mutator.come_back();
        let _leave = Finally(|| world.leave(&mut world.lock(), *seat, self.stack));
        outcome.map(|()| work(self.stack))
    }
}

/// A world in which no thread is running.
#[derive(Debug)]
pub struct Stopped<'a, T> {
    world: &'a World<T>,
    threads: Vec<StoppedThread<'a, T>>,
}

/// One thread of a [`Stopped`] world.
#[derive(Debug)]
#[non_exhaustive]
pub struct StoppedThread<'a, T> {
    /// What the VM keeps for it.
    pub data: &'a T,
    /// Its roots. It continues with whatever is written to them, in registers too.
    pub stack: &'a Stack<'a>,
    /// Whether a signal stopped it.
    pub by_signal: bool,
}

impl<'a, T> Stopped<'a, T> {
    /// Every thread, including the one that stopped the others.
    pub fn threads(&self) -> &[StoppedThread<'a, T>] {
        &self.threads
    }

    /// Ends the run: each other thread gets [`Halted`] as it continues, and so does any that
    /// attaches. It is for the VM to wake those that are blocked in native code.
    pub fn halt(&self) {
        self.world.lock().halted = true;
    }
}

/// Runs when it is dropped, so that a panic leaves no thread waiting for ever.
struct Finally<F: FnMut()>(F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}
