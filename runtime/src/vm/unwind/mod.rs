//! Throwing an exception, in two passes.
//!
//! The first pass walks up the stack, running filters, until a handler takes the exception. The
//! second walks the same frames again, running fault handlers, and then that handler's catch
//! funclet. Every funclet is called on top of the stack as it is, so until the catch returns nothing
//! is removed, and a collection finds every frame at its safepoint. Then the natives in between
//! return, each passing on an [`Unwinding`], until one finds the frame to resume among its callers.
//!
//! # Why it is right
//!
//! - **Nothing is remembered that a collection could change.** The exception is in a root. A frame is
//!   known by its caller's stack pointer, and its registers by where they are. Their values are read
//!   last, by [`Unwinding::resumption`], with no stopping place left before the jump.
//! - **A funclet's frames say what they run for.** A [`Handling`] lies beneath them, and leads in one
//!   step to the frame that has the handler. The frames in between are dead: they are roots still,
//!   but no pass and no trace sees them again.
//! - **A second pass never leaves a funclet.** It gives its exception to the throw that called the
//!   funclet, which goes on with that one instead of its own. So each frame is passed once in each
//!   pass, and any number of handlers can throw again in turn without the stack growing.

mod place;
mod resume;

use std::cell::{Cell, RefCell};
use std::slice;

use rootwise_gcinfo::{Handler, HandlerKind, Kind};

use self::place::{Next, Place};
pub use self::resume::{Resumption, Unwinding};
use super::trace::Trail;
use super::{CodeMap, Stack, Trace, WalkError};

/// What the unwinder needs from a VM.
pub trait Handlers {
    /// Why a run may end early.
    type Error: From<WalkError>;

    /// Whether a catch handler with this class takes the exception. It must not collect.
    fn matches(&mut self, exception: u64, class: i64) -> bool;

    /// Calls a funclet, and gives its first integer result. Gives `None` if the call was abandoned
    /// with an [`Unwinding`], which goes no further.
    fn call(&mut self, funclet: FuncletCall<'_>) -> Result<Option<u64>, Self::Error>;
}

/// A call of a funclet, in the C convention.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct FuncletCall<'a> {
    /// The address of its code.
    pub address: u64,
    /// Whether it is a filter, so that an exception that escapes it is dropped.
    pub is_filter: bool,
    /// The value of the platform's frame pointer: that of the function's main part.
    pub frame_pointer: u64,
    /// The first argument, which a fault funclet ignores. It is a root, so read it last.
    pub exception: &'a Cell<u64>,
    /// The roots beneath the call.
    pub beneath: &'a Stack<'a>,
}

/// How a throw ends.
#[derive(Debug)]
#[must_use]
pub enum Thrown {
    /// The handlers have run, and frames are now to be left.
    Unwinding(Unwinding),
    /// No handler takes the exception. Filters may have run, but nothing else has.
    Uncaught {
        /// The exception, which is no longer a root.
        exception: u64,
        /// The frames that were live when it was first thrown.
        trace: Trace,
    },
}

impl Stack<'_> {
    /// Throws an exception, which is a root of this kind, from the call that this stack is stopped in.
    ///
    /// It takes time linear in the frames that the exception passes.
    pub fn throw<H: Handlers>(
        &self,
        code: &CodeMap,
        handlers: &mut H,
        exception: u64,
        kind: Kind,
    ) -> Result<Thrown, H::Error> {
        Flight::new(exception, kind, Trail::default()).throw(self, code, handlers)
    }

    /// Throws again, with its first trace, the exception of the catch funclet that has made this
    /// call. The call may also come from a funclet nested in that one.
    pub fn rethrow<H: Handlers>(
        &self,
        code: &CodeMap,
        handlers: &mut H,
    ) -> Result<Thrown, H::Error> {
        let mut next = Next::first(self, code)?;
        let caught = loop {
            let beyond = match &next {
                Next::Frame(place) => place.next(code)?,
                Next::Funclet(handling) => handling.place.next(code)?,
                Next::End => Next::End,
            };
            match beyond {
                Next::Funclet(Handling { role: Role::Catch, flight, .. }) => break flight,
                Next::Funclet(_) => next = beyond,
                Next::Frame(_) | Next::End => return Err(WalkError::NothingCaught.into()),
            }
        };
        let trail = caught.trail.borrow().clone();
        Flight::new(caught.exception.get(), caught.kind, trail).throw(self, code, handlers)
    }

    /// The live compiled frames. If one cannot be walked, the trace ends before it.
    pub fn trace(&self, code: &CodeMap) -> Trace {
        let (mut trail, mut next) = (Trail::default(), Next::first(self, code));
        loop {
            next = match next {
                Ok(Next::Frame(place)) => {
                    trail.pass(&place.frame);
                    place.next(code)
                }
                Ok(Next::Funclet(handling)) => handling.place.next(code),
                Ok(Next::End) | Err(_) => return trail.resolve(code),
            };
        }
    }
}

/// What the funclet above it on a [`Stack`] was called for.
#[derive(Debug)]
pub(super) struct Handling<'a> {
    role: Role,
    /// The frame that has the handler.
    place: &'a Place<'a>,
    /// Where in that frame an exception that escapes goes on.
    outer: Option<u32>,
    flight: &'a Flight,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Filter,
    Fault,
    Catch,
}

/// Where a first pass has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Target {
    /// At a handler of the frame whose caller has this stack pointer.
    Handler { caller_sp: u64, index: u32 },
    /// At the base of a filter, where the exception is dropped.
    Filter,
}

/// One throw in progress.
#[derive(Debug)]
struct Flight {
    exception: Cell<u64>,
    kind: Kind,
    trail: RefCell<Trail>,
    /// The target of an exception that has escaped a funclet, and replaced this one.
    diverted: Cell<Option<Target>>,
}

impl Flight {
    fn new(exception: u64, kind: Kind, trail: Trail) -> Self {
        Self { exception: exception.into(), kind, trail: trail.into(), diverted: Cell::new(None) }
    }

    fn throw<H: Handlers>(
        self,
        stack: &Stack<'_>,
        code: &CodeMap,
        handlers: &mut H,
    ) -> Result<Thrown, H::Error> {
        let stack = stack.keeping(slice::from_ref(&self.exception), self.kind);
        let mut passes = Passes { flight: &self, stack: &stack, code, handlers };
        Ok(match passes.search()? {
            Some(target) => Thrown::Unwinding(passes.unwind(target)?),
            None => {
                let trace = self.trail.take().resolve(code);
                Thrown::Uncaught { exception: self.exception.get(), trace }
            }
        })
    }
}

struct Passes<'a, H> {
    flight: &'a Flight,
    stack: &'a Stack<'a>,
    code: &'a CodeMap,
    handlers: &'a mut H,
}

impl<H: Handlers> Passes<'_, H> {
    /// The first pass.
    fn search(&mut self) -> Result<Option<Target>, H::Error> {
        let mut next = Next::first(self.stack, self.code)?;
        loop {
            let (place, mut untried) = match &next {
                Next::Frame(place) => {
                    self.flight.trail.borrow_mut().pass(&place.frame);
                    (place, place.first_handler()?)
                }
                Next::Funclet(Handling { role: Role::Filter, .. }) => {
                    return Ok(Some(Target::Filter));
                }
                Next::Funclet(handling) => {
                    self.flight.trail.borrow_mut().skip(&handling.place.frame);
                    (handling.place, handling.outer)
                }
                Next::End => return Ok(None),
            };
            while let Some(index) = untried {
                let handler = place.handler(index)?;
                if self.is_taken(place, &handler)? {
                    return Ok(Some(Target::Handler { caller_sp: place.frame.caller_sp, index }));
                }
                untried = handler.next;
            }
            next = place.next(self.code)?;
        }
    }

    fn is_taken(&mut self, place: &Place<'_>, handler: &Handler) -> Result<bool, H::Error> {
        Ok(match handler.kind {
            HandlerKind::Catch { class } => {
                class.is_none_or(|class| self.handlers.matches(self.flight.exception.get(), class))
            }
            HandlerKind::Filter { filter } => {
                self.call(place, Role::Filter, filter, None)?.is_some_and(|it| it as i32 != 0)
            }
            HandlerKind::Fault => false,
        })
    }

    /// The second pass.
    fn unwind(&mut self, mut target: Target) -> Result<Unwinding, H::Error> {
        let mut next = Next::first(self.stack, self.code)?;
        loop {
            let place = match &next {
                Next::Frame(place) => place,
                Next::Funclet(handling) => return Ok(self.escape(handling, target)),
                Next::End => return Err(WalkError::LostException.into()),
            };
            let (caller_sp, mut untried) = (place.frame.caller_sp, place.first_handler()?);
            while let Some(index) = untried {
                let handler = place.handler(index)?;
                untried = handler.next;
                let role = match handler.kind {
                    HandlerKind::Fault => Role::Fault,
                    _ if target == (Target::Handler { caller_sp, index }) => Role::Catch,
                    _ => continue,
                };
                match self.call(place, role, handler.funclet, handler.outer)? {
                    Some(pc) if role == Role::Catch => return Ok(Unwinding::to(&place.frame, pc)?),
                    Some(_) => {}
                    None => {
                        target = self.flight.diverted.take().ok_or(WalkError::LostException)?;
                        untried = handler.outer;
                    }
                }
            }
            next = place.next(self.code)?;
        }
    }

    /// Leaves the rest of the second pass to the throw that has called this funclet.
    fn escape(&self, handling: &Handling<'_>, target: Target) -> Unwinding {
        if handling.role != Role::Filter {
            handling.flight.exception.set(self.flight.exception.get());
            handling.flight.trail.swap(&self.flight.trail);
            handling.flight.diverted.set(Some(target));
        }
        Unwinding::OUT_OF_FUNCLET
    }

    fn call(
        &mut self,
        place: &Place<'_>,
        role: Role,
        funclet: u32,
        outer: Option<u32>,
    ) -> Result<Option<u64>, H::Error> {
        let handling = Handling { role, place, outer, flight: self.flight };
        self.handlers.call(FuncletCall {
            address: place.funclet_address(funclet)?,
            is_filter: role == Role::Filter,
            frame_pointer: place.frame_pointer()?,
            exception: &self.flight.exception,
            beneath: &self.stack.handling(&handling),
        })
    }
}
