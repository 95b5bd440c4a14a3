//! What an unwinder needs to know about a function's exception handlers.

use core::ops::Range;

/// One handler of a `try`. Handlers and funclets are numbered across the whole function.
///
/// Following `next` and `outer` must never lead back to a handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler {
    /// Which exceptions it takes.
    pub kind: HandlerKind,
    /// The funclet that holds its code.
    pub funclet: u32,
    /// The handler to try next in this frame: a sibling in the same `try`, or else `outer`.
    pub next: Option<u32>,
    /// The first handler of the enclosing `try` in this frame. An exception that escapes this
    /// handler's funclet goes on there.
    pub outer: Option<u32>,
}

/// Which exceptions a handler takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandlerKind {
    /// Catches the exceptions of a class.
    Catch {
        /// The class, whose meaning is the host's. `None` catches everything.
        class: Option<i64>,
    },
    /// Catches the exceptions for which a filter returns nonzero.
    Filter {
        /// The funclet that holds the filter's code.
        filter: u32,
    },
    /// Runs in the second pass for an exception that is caught further out.
    Fault,
}

/// Code whose exceptions have handlers in its own frame. A call is protected if its last byte is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Protected {
    /// The code.
    pub range: Range<u32>,
    /// The first handler to try.
    pub handler: u32,
}

/// A load or store that is its own null check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The instruction.
    pub offset: u32,
    /// Where to go on if it faults: code in the same part that calls the null trap routine.
    pub stub: u32,
}

/// Where in the front end's source a call comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// The call's return address.
    pub offset: u32,
    /// The front end's number for the place.
    pub position: u32,
}
