//! Throwing: the reference runtime's side of the unwinder.
//!
//! A throw never succeeds. It gives the error with which its routine fails, and that is either the
//! end of the run or a [`Cause::Unwinding`], which [`Runtime::serve`] turns into a resumption.

use std::cell::Cell;
use std::slice;
use std::sync::atomic::{AtomicU64, Ordering};

use rootwise_gcinfo::Kind;

use super::overflow::Reserve;
use super::{Caller, Cause, Header, Hole, RunError, Runtime, Trap};
use crate::vm::{self, Fault, FuncletCall, Handlers, Thrown, Trace, Unwinding, WalkError};

/// How far below [`vm::stack_limit`] a funclet may still be called. One that calls only routines
/// need not check the limit, and yet it may throw.
const SLACK_BYTES: u64 = 128 << 10;

impl Runtime<'_> {
    #[cold]
    pub(super) fn throw_trap(&mut self, caller: &impl Caller, trap: Trap) -> RunError {
        if trap == Trap::StackOverflow {
            if self.reserve != Reserve::Closed {
                return RunError::traced(trap.into(), caller.stack().trace(self.code));
            }
            self.set_reserve(Reserve::Open);
        }
        match self.allocate_on(caller.stack(), Header::TRAP_WORD, 0) {
            Ok(object) => {
                // SAFETY: the object is new, and has this one field.
                unsafe { *(object as *mut i64) = trap.class() };
                self.dispatch(caller, Some(object))
            }
            Err(cause) => cause.into(),
        }
    }

    #[cold]
    pub(super) fn throw(&mut self, caller: &impl Caller, exception: u64) -> RunError {
        if exception == 0 {
            return self.throw_trap(caller, Trap::NullReference);
        }
        let exception = Cell::new(exception);
        let stack = caller.stack().keeping(slice::from_ref(&exception), Kind::Ref);
        match self.safepoint(&stack).and_then(|()| self.class_of(caller, exception.get())) {
            Ok(_) => self.dispatch(caller, Some(exception.get())),
            Err(cause) => cause.into(),
        }
    }

    #[cold]
    pub(super) fn rethrow(&mut self, caller: &impl Caller) -> RunError {
        match self.safepoint(caller.stack()) {
            Ok(()) => self.dispatch(caller, None),
            Err(cause) => cause.into(),
        }
    }

    /// Runs both passes for a new exception, or else for the one that has been caught.
    fn dispatch(&mut self, caller: &impl Caller, new: Option<u64>) -> RunError {
        let (stack, code) = (caller.stack(), self.code);
        let handlers = &mut Dispatch { runtime: self, caller };
        let thrown = match new {
            Some(exception) => stack.throw(code, handlers, exception, Kind::Ref),
            None => stack.rethrow(code, handlers),
        };
        match thrown {
            Ok(Thrown::Unwinding(unwinding)) => Cause::Unwinding(unwinding).into(),
            Ok(Thrown::Uncaught { exception, trace }) => match self.class_of(caller, exception) {
                Ok(class) => {
                    let trap = class.and_then(Trap::of_class);
                    RunError::traced(trap.map_or(Cause::Uncaught(class), Cause::Trap), trace)
                }
                Err(cause) => cause.into(),
            },
            Err(error) => error,
        }
    }

    /// Makes the caller go on after its catch, or else passes the order to the code beneath.
    pub(super) fn resume(
        &mut self,
        caller: &impl Caller,
        unwinding: Unwinding,
    ) -> Result<(), RunError> {
        let resumption = unwinding.resumption(caller.stack(), self.code)?;
        caller.resume(&resumption.ok_or(Cause::Unwinding(unwinding))?);
        if self.reserve == Reserve::Open {
            self.set_reserve(Reserve::Closed);
        }
        Ok(())
    }

    /// The first word of an object, if it has one that is no pointer.
    fn class_of(&self, caller: &impl Caller, object: u64) -> Result<Option<i64>, Cause> {
        let read = |address: u64| {
            if !address.is_multiple_of(8) || !caller.can_read(address..address.saturating_add(8)) {
                return Err(Fault::Memory(address));
            }
            // SAFETY: whoever called `serve` vouches for the ref. Other threads may write the word.
            Ok(unsafe { AtomicU64::from_ptr(address as *mut u64) }.load(Ordering::Relaxed))
        };
        let shape = self.shared.shapes.get(read(object.wrapping_sub(8))?);
        let shape = shape.ok_or(Hole::Corrupt { address: object })?;
        Ok(if shape.starts_with_scalar() { Some(read(object)?.cast_signed()) } else { None })
    }
}

/// The unwinder's view of a thread that is throwing.
struct Dispatch<'d, 'a, C> {
    runtime: &'d mut Runtime<'a>,
    caller: &'d C,
}

impl<C: Caller> Handlers for Dispatch<'_, '_, C> {
    type Error = RunError;

    fn matches(&mut self, exception: u64, class: i64) -> bool {
        self.runtime.class_of(self.caller, exception).is_ok_and(|own| own == Some(class))
    }

    fn call(&mut self, funclet: FuncletCall<'_>) -> Result<Option<u64>, RunError> {
        let Self { runtime, caller } = self;
        let before = runtime.reserve;
        if (&raw const before as u64) < vm::stack_limit().saturating_sub(SLACK_BYTES) {
            let trace = caller.stack().trace(runtime.code);
            return Err(RunError::traced(Trap::StackOverflow.into(), trace));
        }
        runtime.set_reserve(if before == Reserve::Closed { before } else { Reserve::Lent });
        // SAFETY: whoever called `serve` vouches for the code, and so for its funclets.
        let result = runtime.with_margin(|it| unsafe { caller.call_funclet(it, funclet) });
        // An overflow that escapes a handler is now this throw's; one that escapes a filter is over.
        if runtime.reserve != Reserve::Open || funclet.is_filter {
            runtime.set_reserve(before);
        }
        match result {
            Err(RunError { cause: Cause::Unwinding(_), .. }) => Ok(None),
            result => result.map(Some),
        }
    }
}

impl RunError {
    fn traced(cause: Cause, trace: Trace) -> Self {
        Self { cause, function: trace.frames.first().map(|it| it.function.clone()), trace }
    }
}

impl From<WalkError> for RunError {
    fn from(error: WalkError) -> Self {
        Cause::Walk(error).into()
    }
}
