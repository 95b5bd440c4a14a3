//! A walk that can be taken up again at any frame.

use rootwise_gcinfo::{Activation, Handler, Location};

use super::Handling;
use crate::vm::stack::Top;
use crate::vm::{CodeMap, Stack, StackFrame, WalkError};

/// A frame, with the way to those beyond it.
#[derive(Debug)]
pub(super) struct Place<'a> {
    pub(super) frame: StackFrame<'a>,
    /// The return address at which its segment ends, and what lies beneath that.
    entry: u64,
    beneath: &'a Stack<'a>,
}

/// What a walk comes to.
#[expect(clippy::large_enum_variant, reason = "a walk has only one at a time")]
pub(super) enum Next<'a> {
    Frame(Place<'a>),
    /// The call of the funclet whose frame was the last.
    Funclet(&'a Handling<'a>),
    End,
}

impl<'a> Next<'a> {
    pub(super) fn first(mut stack: &'a Stack<'a>, code: &'a CodeMap) -> Result<Self, WalkError> {
        while let Some((top, beneath)) = stack.split() {
            match top {
                Top::Segment(segment) => {
                    // A function that has tail-called a native leaves its segment empty.
                    if let Some(frame) = segment.frames(code).next() {
                        let entry = segment.entry;
                        return Ok(Self::Frame(Place { frame: frame?, entry, beneath }));
                    }
                }
                Top::Handling(handling) => return Ok(Self::Funclet(handling)),
                Top::Kept(..) => {}
            }
            stack = beneath;
        }
        Ok(Self::End)
    }
}

impl<'a> Place<'a> {
    pub(super) fn next(&self, code: &'a CodeMap) -> Result<Next<'a>, WalkError> {
        match self.frame.next(self.entry, code)? {
            Some(frame) => Ok(Next::Frame(Self { frame, ..*self })),
            None => Next::first(self.beneath, code),
        }
    }

    pub(super) fn first_handler(&self) -> Result<Option<u32>, WalkError> {
        if !self.frame.function().has_handlers() {
            return Ok(None);
        }
        // A call is protected if its last byte is.
        let back = u32::from(self.frame.activation() == Activation::Caller);
        let (function, offset) = (self.frame.function(), self.frame.offset() - back);
        function.info().and_then(|info| info.first_handler(offset)).map_err(function.bad_info())
    }

    pub(super) fn handler(&self, index: u32) -> Result<Handler, WalkError> {
        let function = self.frame.function();
        function.main_info().and_then(|info| info.handler(index)).map_err(function.bad_info())
    }

    pub(super) fn funclet_address(&self, index: u32) -> Result<u64, WalkError> {
        let function = self.frame.function();
        let part = function.main_info().and_then(|info| info.funclet(index));
        Ok(function.entry() + u64::from(part.map_err(function.bad_info())?.offset))
    }

    /// The main part's frame pointer, which a funclet keeps in the same register.
    pub(super) fn frame_pointer(&self) -> Result<u64, WalkError> {
        Ok(self.frame.word(Location::Reg(self.frame.arch().frame_pointer()))?.get())
    }
}
