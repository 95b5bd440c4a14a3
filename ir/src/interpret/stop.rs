//! Why and where a program did not return.

use crate::{Error, Function, Inst, Symbol, Trap};

/// Why a program did not return.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// It trapped, as compiled code would.
    #[error("trap: {0}")]
    Trap(Trap),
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
}

impl Stop {
    pub(super) fn at_inst(function: &Function, inst: Inst, cause: Cause) -> Self {
        Self { message: Error::at_inst(function, inst, cause.to_string()), cause }
    }

    pub(super) fn in_item(item: &Symbol, cause: Cause) -> Self {
        Self { message: Error::in_item(item, cause.to_string()), cause }
    }

    pub(super) fn invalid(message: Error) -> Self {
        Self { cause: Cause::Refused(message.cause().into()), message }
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
