//! Threads. One runs at a time, for a slice of steps, so a run always takes the same course.

use std::collections::VecDeque;

use super::load::add_global;
use super::memory::region_of;
use super::stack::Stack;
use super::stop::fault;
use super::{Cause, Datum, Externs, Interpreter};
use crate::{Signature, Type};

/// A prime, so that the switches do not keep to one place in a loop.
pub(super) const SLICE: u64 = 997;

#[derive(Debug, Default)]
pub(super) struct Threads<'m> {
    /// Those that are not running, in the order of their turns.
    waiting: VecDeque<Stack<'m>>,
    /// By number, less the first thread's.
    states: Vec<State<'m>>,
    /// How many turns in a row have done nothing but wait for another thread.
    idle_turns: usize,
}

#[derive(Debug)]
enum State<'m> {
    /// In a function with this signature.
    Running(&'m Signature),
    Ended(Vec<Datum>),
    Joined,
}

impl Threads<'_> {
    /// What the threads that are not running hold.
    pub(super) fn values(&self) -> impl Iterator<Item = (Type, u64)> {
        let results = self.states.iter().flat_map(|state| match state {
            State::Ended(results) => &results[..],
            State::Running(_) | State::Joined => &[],
        });
        self.waiting.iter().flat_map(Stack::values).chain(results.map(|it| (it.ty(), it.bits())))
    }
}

impl Interpreter<'_> {
    /// Makes a thread that will run `body`, and gives its number.
    pub(super) fn spawn(
        &mut self,
        body: usize,
        args: &[Datum],
        externs: &mut dyn Externs,
    ) -> Result<i64, Cause> {
        let mut stack = Stack::default();
        for &(global, first) in &self.program.thread_locals {
            stack.locals.insert(region_of(first), add_global(&mut self.memory, global)?);
        }
        self.threads.states.push(State::Running(self.program.bodies[body].function.signature()));
        stack.thread = self.threads.states.len();
        stack.send_data(args);

        // Only the running thread can enter a function.
        self.threads.waiting.push_back(std::mem::replace(&mut self.stack, stack));
        let entered = self.enter(body, false, externs);
        std::mem::swap(
            &mut self.stack,
            self.threads.waiting.back_mut().expect("it was just added"),
        );
        entered.map(|()| self.threads.states.len() as i64).map_err(|stop| stop.cause().clone())
    }

    /// What a thread has returned, unless it is still running.
    pub(super) fn join(&mut self, thread: i64) -> Result<Option<Vec<Datum>>, Cause> {
        let Threads { waiting, states, idle_turns } = &mut self.threads;
        let index = usize::try_from(thread).ok().and_then(|number| number.checked_sub(1));
        let Some(state) = index.and_then(|index| states.get_mut(index)) else {
            return fault!("there is no thread {thread} to join");
        };
        match state {
            State::Joined => fault!("thread {thread} has been joined already"),
            State::Running(_) if *idle_turns > waiting.len() => {
                fault!("every thread waits for another to end")
            }
            State::Running(_) => Ok(None),
            State::Ended(results) => {
                let results = std::mem::take(results);
                *state = State::Joined;
                Ok(Some(results))
            }
        }
    }

    /// Gives the next thread its turn, because this one's is over or because it `waits`.
    pub(super) fn switch(&mut self, waits: bool) {
        let is_idle = waits && self.steps + SLICE == self.slice_end + 1;
        self.threads.idle_turns = if is_idle { self.threads.idle_turns + 1 } else { 0 };
        if let Some(next) = self.threads.waiting.pop_front() {
            let last = std::mem::replace(&mut self.stack, next);
            self.threads.waiting.extend((!last.frames.is_empty()).then_some(last));
        }
        self.slice_end = self.steps + SLICE;
    }

    /// Ends the running thread, which is not the first. Its results are in transit.
    pub(super) fn end_thread(&mut self) {
        let state = &mut self.threads.states[self.stack.thread - 1];
        if let State::Running(signature) = *state {
            *state = State::Ended(self.stack.data(signature.result_types()));
        }
        self.switch(false);
    }

    /// Ends every frame of every thread.
    pub(super) fn end_threads(&mut self) {
        for stack in std::mem::take(&mut self.threads).waiting.iter_mut().chain([&mut self.stack]) {
            while stack.pop(&mut self.memory) {}
        }
    }
}
