//! Why a run ends early.

use std::{fmt, io};

use crate::vm::{Fault, Halted, Printable, Trace, Unwinding, WalkError};

/// Why a run ended early, and where.
#[derive(Debug)]
#[non_exhaustive]
pub struct RunError {
    /// What went wrong.
    pub cause: Cause,
    /// The innermost compiled function, if one was running.
    pub function: Option<String>,
    /// Where an uncaught exception was first thrown. It is empty for any other error, and is no part
    /// of the message.
    pub trace: Trace,
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.cause, self.function.as_deref().map(Printable)) {
            // These name a function themselves, which need not be the innermost.
            (Cause::Hole(_) | Cause::Walk(_), Some(function)) => {
                write!(f, "while collecting in `{function}`: {}", self.cause)
            }
            (cause, Some(function)) => write!(f, "{cause} in `{function}`"),
            (cause, None) => cause.fmt(f),
        }
    }
}

impl std::error::Error for RunError {}

impl From<Cause> for RunError {
    fn from(cause: Cause) -> Self {
        Self { cause, function: None, trace: Trace::default() }
    }
}

/// What went wrong in a run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// A check in the program failed, and no handler took its exception.
    #[error(transparent)]
    Trap(#[from] Trap),
    /// No handler took another exception, which had this class.
    #[error("uncaught exception{}", .0.map(|class| format!(" of class {class}")).unwrap_or_default())]
    Uncaught(Option<i64>),
    /// An exception is leaving frames. A machine passes this on, and no run ends with it.
    #[error("an exception has left every frame")]
    Unwinding(Unwinding),
    /// The live objects would exceed the heap limit, given here.
    #[error("heap exhausted (the limit is {0} bytes)")]
    HeapExhausted(u64),
    /// The system refused memory for the heap.
    #[error("heap exhausted ({0})")]
    OutOfMemory(io::Error),
    /// The program's output could not be written.
    #[error("cannot write output ({0})")]
    Output(io::Error),
    /// The processor refused a compiled instruction, or a routine was given a bad address.
    #[error(transparent)]
    Fault(#[from] Fault),
    /// An emulator saw compiled code break its calling convention, as described here.
    #[error("{0}")]
    Convention(String),
    /// The program used up its step budget, given here.
    #[error("still running after {0} instructions")]
    StepBudget(u64),
    /// [`GcStress::Instruction`](super::GcStress::Instruction) was asked of a processor on which a
    /// program cannot single-step itself.
    #[error("collecting at every instruction needs an x64 processor or the emulator")]
    CannotStep,
    /// `spawn` was called on a machine other than this processor.
    #[error("the emulator runs only one thread, so it cannot `spawn`")]
    CannotSpawn,
    /// There are too many threads, or the system refused another.
    #[error("cannot start a thread ({0})")]
    NoThread(io::Error),
    /// `join` was given this number, which is its caller's, no thread's, or was given before.
    #[error("there is no thread {0} to join")]
    NotAThread(i64),
    /// Another thread has ended the run. That one's outcome is the run's, so this never is.
    #[error("another thread has ended the run")]
    Halted,
    /// An allocation gave this header, which is no shape's.
    #[error("allocation with the unknown header {0:#x}")]
    UnknownShape(u64),
    /// `call_back`, `spawn` or a profiler hook was given this address, at which no function starts.
    #[error("a routine was given {0:#x}, which is not a function")]
    NotAFunction(u64),
    /// The stack could not be walked.
    #[error(transparent)]
    Walk(#[from] WalkError),
    /// The collector found that the compiled code or its maps are wrong.
    #[error(transparent)]
    Hole(#[from] Hole),
}

impl From<Halted> for Cause {
    fn from(_: Halted) -> Self {
        Self::Halted
    }
}

/// A failed check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it all")]
pub enum Trap {
    #[error("null reference")]
    NullReference,
    #[error("index out of range")]
    IndexOutOfRange,
    #[error("division by zero")]
    DivisionByZero,
    #[error("arithmetic overflow")]
    Overflow,
    #[error("bad length")]
    BadLength,
    #[error("stack overflow")]
    StackOverflow,
    #[error("unreachable code reached")]
    Unreachable,
    #[error("assertion failed")]
    Assertion,
}

impl Trap {
    const ALL: [Self; 8] = [
        Self::NullReference,
        Self::IndexOutOfRange,
        Self::DivisionByZero,
        Self::Overflow,
        Self::BadLength,
        Self::StackOverflow,
        Self::Unreachable,
        Self::Assertion,
    ];

    /// The class of its exception: -1 for the first, -2 for the second, and so on.
    pub const fn class(self) -> i64 {
        -1 - self as i64
    }

    pub(super) fn of_class(class: i64) -> Option<Self> {
        Self::ALL.into_iter().find(|trap| trap.class() == class)
    }
}

/// Evidence of a GC hole. `place` describes a root or a field.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum Hole {
    /// A pointer to where an object used to be, or a word read from there.
    #[error("stale pointer {word:#x} in {place}")]
    Stale { place: String, word: u64 },
    /// A word that cannot be a pointer of its kind.
    #[error("junk pointer {word:#x} in {place}")]
    Junk { place: String, word: u64 },
    /// A pointer was stored in an object that was not new, and its card is clean.
    #[error("missed write barrier for {place}")]
    MissedBarrier { place: String },
    /// A header or a length has been overwritten.
    #[error("corrupt object at {address:#x}")]
    Corrupt { address: u64 },
}
