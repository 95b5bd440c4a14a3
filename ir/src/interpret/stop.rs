//! Why and where a program did not return.

use super::stack::Frame;
use crate::{Error, Symbol, Trap};

/// Why a program did not return.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// It trapped, as compiled code would, and nothing caught that.
    #[error("trap: {0}")]
    Trap(Trap),
    /// It threw an exception, of this class if it has one, and nothing caught that.
    #[error("uncaught exception")]
    Uncaught(Option<i64>),
    /// It did something that in compiled code is undefined, or a GC hole.
    #[error("fault: {0}")]
    Fault(Box<str>),
    /// Its objects passed [`Options::heap_bytes`](super::Options::heap_bytes).
    #[error("the heap is exhausted")]
    HeapExhausted,
    /// It used up [`Options::steps`](super::Options::steps).
    #[error("the step budget is spent")]
    OutOfSteps,
    /// It is not valid, or it needs something that only a real host has.
    #[error("{0}")]
    Refused(Box<str>),
    /// One of its [`Externs`](super::Externs) failed.
    #[error("{0}")]
    Extern(Box<str>),
}

/// An `Err` with a [`Cause::Fault`], worded as by `format!`.
macro_rules! fault {
    ($($words:tt)*) => { Err($crate::interpret::Cause::fault(format_args!($($words)*))) };
}
pub(super) use fault;

impl Cause {
    #[cold]
    pub(super) fn fault(words: std::fmt::Arguments<'_>) -> Self {
        Self::Fault(words.to_string().into())
    }

    /// The refusal of something that the interpreter has no stand-in for.
    pub(super) fn needs_host(what: impl std::fmt::Display) -> Self {
        Self::Refused(format!("{what} belongs to a real host, so it cannot be interpreted").into())
    }
}

impl From<Trap> for Cause {
    fn from(trap: Trap) -> Self {
        Self::Trap(trap)
    }
}

/// A [`Cause`] and its place.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Stop {
    cause: Cause,
    message: Error,
    trace: Box<Trace>,
}

/// The frames that were live when an exception was first thrown.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trace {
    /// Each one's function and source position, innermost first.
    pub frames: Vec<(Symbol, Option<u32>)>,
    /// How many are left out after the first [`KEPT`](Self::KEPT), not counting the calls that have been
    /// inlined into those.
    pub omitted: usize,
}

impl Trace {
    /// The most frames that are kept from each end.
    pub const KEPT: usize = 32;

    pub(super) fn of(frames: &[Frame<'_>]) -> Self {
        let omitted = frames.len().saturating_sub(2 * Self::KEPT);
        let (outer, inner) = frames.split_at(frames.len().saturating_sub(Self::KEPT));
        let kept = outer[..outer.len() - omitted].iter().chain(inner).rev();
        let mut frames = Vec::new();
        for Frame { function, rest, .. } in kept {
            let sources = function.outward(function.source(rest[0]));
            frames.extend(sources.map(|it| (function.owner(it).clone(), it.position)));
        }
        let surplus = frames.len().saturating_sub(2 * Self::KEPT);
        if surplus > 0 {
            frames.drain(Self::KEPT..Self::KEPT + surplus);
        }
        Self { frames, omitted: omitted + surplus }
    }
}

impl Stop {
    /// At the instruction that `frame` is running.
    pub(super) fn in_frame(&Frame { function, block, rest, .. }: &Frame<'_>, cause: Cause) -> Self {
        let index = function.insts(block).len() - rest.len();
        let message = Error::in_block(function, block, Some(index), cause.to_string());
        Self::new(cause, message.at_source(function, function.source(rest[0])))
    }

    pub(super) fn in_item(item: &Symbol, cause: Cause) -> Self {
        let message = Error::in_item(item, cause.to_string());
        Self::new(cause, message)
    }

    pub(super) fn invalid(message: Error) -> Self {
        Self::new(Cause::Refused(message.cause().into()), message)
    }

    fn new(cause: Cause, message: Error) -> Self {
        Self { cause, message, trace: Box::default() }
    }

    pub(super) fn with_trace(self, trace: Trace) -> Self {
        Self { trace: Box::new(trace), ..self }
    }

    pub(super) fn with_cause(&self, cause: Cause) -> Self {
        if cause == self.cause {
            return self.clone();
        }
        let message = Error::in_item(self.function(), cause.to_string());
        Self { cause, message: message.at_position(self.position()), trace: self.trace.clone() }
    }

    /// Where the uncaught exception or trap came from. It is empty for any other cause.
    pub fn trace(&self) -> &Trace {
        &self.trace
    }

    /// Why the program stopped.
    pub fn cause(&self) -> &Cause {
        &self.cause
    }

    /// The function that was running, or the declaration that could not be loaded. A stack
    /// overflow names the function whose frame did not fit.
    pub fn function(&self) -> &Symbol {
        self.message.item()
    }

    /// The source position of the instruction that was running.
    pub fn position(&self) -> Option<u32> {
        self.message.position()
    }
}

/// The same place and words, for whatever shows an [`Error`] against its source.
impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        stop.message
    }
}
