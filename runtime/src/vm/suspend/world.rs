//! The handshake: who is running, and whose turn it is to stop the others.

use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::{Halted, STOP_REQUESTED, os};
use crate::vm::Stack;

/// The threads that share a heap. `T` is the VM's [`ThreadData`](super::ThreadData).
pub struct World<T> {
    state: Mutex<State<T>>,
    /// Tells the thread whose turn it is that no other is running.
    all_stopped: Condvar,
    /// Tells the others that a stop has ended.
    resumed: Condvar,
}

pub(super) type Locked<'w, T> = MutexGuard<'w, State<T>>;

pub(super) struct State<T> {
    /// A member keeps its seat for as long as it is attached.
    seats: Vec<Option<Member<T>>>,
    /// How many members there are, and how many of them are [`Mode::Running`].
    members: usize,
    running: usize,
    /// Those who would stop the world take a ticket, and wait until it is that one's turn.
    tickets: u64,
    turn: u64,
    /// Whether a stop is being waited for, or is in force.
    pub stopping: bool,
    pub halted: bool,
}

// SAFETY: the pointers of a member are followed only while it is attached. Its flag is atomic, and
// the rest is used by one other thread at most, while its own thread keeps away.
unsafe impl<T: Send> Send for State<T> {}

pub(super) struct Member<T> {
    pub data: *const T,
    pub poll_flag: *const AtomicU32,
    pub thread: os::Thread,
    pub mode: Mode,
    /// Valid unless it is running.
    pub stack: *const Stack<'static>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Running,
    /// It will run as soon as the present stop ends.
    Parked {
        by_signal: bool,
    },
    /// It is in native code, or is stopping the world, and will say when it wants to run.
    Away,
}

impl<T> Default for World<T> {
    fn default() -> Self {
        let state = State {
            seats: Vec::new(),
            members: 0,
            running: 0,
            tickets: 0,
            turn: 0,
            stopping: false,
            halted: false,
        };
        Self { state: Mutex::new(state), all_stopped: Condvar::new(), resumed: Condvar::new() }
    }
}

impl<T> fmt::Debug for World<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("World").finish_non_exhaustive()
    }
}

impl<T> World<T> {
    /// A world of no threads.
    pub fn new() -> Self {
        Self::default()
    }

    /// Undoes a [halt](super::Stopped::halt), once every thread has heeded it.
    pub fn reopen(&self) {
        self.lock().halted = false;
    }

    pub(super) fn lock(&self) -> Locked<'_, T> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes a running member keep away from the heap, and publishes its stack.
    pub(super) fn leave(&self, state: &mut State<T>, seat: usize, stack: &Stack<'_>) {
        let member = state.member(seat);
        assert_eq!(member.mode, Mode::Running, "this thread is in native code, or within a stop");
        (member.mode, member.stack) = (Mode::Away, std::ptr::from_ref(stack).cast());
        self.count_out(state);
    }

    /// Makes a member that is away run, after the present stop if there is one.
    pub(super) fn come_back<'w>(
        &'w self,
        mut state: Locked<'w, T>,
        seat: usize,
        by_signal: bool,
    ) -> Locked<'w, T> {
        assert_eq!(state.member(seat).mode, Mode::Away, "this thread is running already");
        if state.stopping {
            state.member(seat).mode = Mode::Parked { by_signal };
            let is_parked = |state: &mut State<T>| state.member(seat).mode != Mode::Running;
            return self
                .resumed
                .wait_while(state, is_parked)
                .unwrap_or_else(PoisonError::into_inner);
        }
        state.member(seat).mode = Mode::Running;
        state.running += 1;
        state
    }

    pub(super) fn remove(&self, seat: usize) {
        let mut state = self.lock();
        state.seats[seat] = None;
        state.members -= 1;
        self.count_out(&mut state);
    }

    fn count_out(&self, state: &mut State<T>) {
        state.running -= 1;
        if state.stopping && state.running == 0 {
            self.all_stopped.notify_one();
        }
    }

    /// Waits for a turn, and then until no member is running, unless the world has been halted.
    /// Either way, [`resume`](Self::resume) must follow.
    pub(super) fn stop<'w>(&'w self, mut state: Locked<'w, T>) -> Locked<'w, T> {
        let ticket = state.tickets;
        state.tickets += 1;
        let waited = self.resumed.wait_while(state, |state| state.turn != ticket);
        state = waited.unwrap_or_else(PoisonError::into_inner);
        if state.halted {
            return state;
        }
        state.stopping = true;
        let mut attempt = 0;
        while state.running > 0 {
            for member in state.members().filter(|member| member.mode == Mode::Running) {
                member.poll_flag().fetch_or(STOP_REQUESTED, Ordering::Relaxed);
                member.thread.interrupt();
            }
            attempt += 1;
            let waited =
                self.all_stopped.wait_timeout_while(state, pause(attempt), |it| it.running > 0);
            (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        }
        state
    }

    /// Ends the turn of the member at `seat`, which runs again with all who are parked.
    pub(super) fn resume(&self, seat: usize) {
        let state = &mut *self.lock();
        for (at, member) in state.seats.iter_mut().enumerate() {
            let Some(member) = member else { continue };
            if member.poll_flag().load(Ordering::Relaxed) & STOP_REQUESTED != 0 {
                member.poll_flag().fetch_and(!STOP_REQUESTED, Ordering::Relaxed);
            }
            if at == seat || matches!(member.mode, Mode::Parked { .. }) {
                member.mode = Mode::Running;
                state.running += 1;
            }
        }
        (state.stopping, state.turn) = (false, state.turn + 1);
        // It is a system call, even if nobody waits.
        if state.members > 1 {
            self.resumed.notify_all();
        }
    }
}

impl<T> State<T> {
    /// Seats a member, which must be away.
    pub(super) fn add(&mut self, member: Member<T>) -> usize {
        self.members += 1;
        let seat = self.seats.iter().position(Option::is_none).unwrap_or_else(|| {
            self.seats.push(None);
            self.seats.len() - 1
        });
        self.seats[seat] = Some(member);
        seat
    }

    pub(super) fn members(&self) -> impl Iterator<Item = &Member<T>> {
        self.seats.iter().flatten()
    }

    fn member(&mut self, seat: usize) -> &mut Member<T> {
        self.seats[seat].as_mut().expect("a mutator keeps its seat")
    }

    pub(super) fn outcome(&self) -> Result<(), Halted> {
        if self.halted { Err(Halted) } else { Ok(()) }
    }
}

impl<T> Member<T> {
    fn poll_flag(&self) -> &AtomicU32 {
        // SAFETY: the flag is borrowed from the data, which the mutator holds until it has left.
        unsafe { &*self.poll_flag }
    }
}

/// How long to wait after a round of signals: 1, 2, 1, 4, 1, 2, 1, 8… units. A thread that is seldom
/// at a stopping place is asked often, and one that needs a long time undisturbed gets it.
fn pause(attempt: u64) -> Duration {
    Duration::from_micros(20 << attempt.trailing_zeros().min(9))
}
