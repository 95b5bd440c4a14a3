//! Stack traces.

use std::collections::VecDeque;
use std::fmt;

use rootwise_gcinfo::Activation;

use super::{CodeMap, StackFrame};

/// The live compiled frames of a thread, innermost first.
///
/// A running funclet stands for its function, which appears once. Of a deep stack, only
/// [`KEPT`](Self::KEPT) frames from each end are kept. It displays as a line for each frame.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    /// The frames that are kept.
    pub frames: Vec<TraceFrame>,
    /// How many are left out after the first [`KEPT`](Self::KEPT).
    pub omitted: usize,
}

/// One frame of a [`Trace`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TraceFrame {
    /// The name of its function.
    pub function: String,
    /// The front end's source position of the call that it is making, if it gave one.
    pub position: Option<u32>,
}

impl Trace {
    /// The most frames that are kept from each end.
    pub const KEPT: usize = 32;

    /// Displays the trace with each position as `place` describes it, such as by file and line.
    pub fn display<P: fmt::Display>(&self, place: impl Fn(u32) -> P) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            for (index, TraceFrame { function, position }) in self.frames.iter().enumerate() {
                if index == Self::KEPT && self.omitted > 0 {
                    writeln!(f, "  ... {} more", self.omitted)?;
                }
                let function = Printable(function);
                match *position {
                    Some(position) => writeln!(f, "  at {function} ({})", place(position))?,
                    None => writeln!(f, "  at {function}")?,
                }
            }
            Ok(())
        })
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.display(|position| format!("position {position}")).fmt(f)
    }
}

/// A name with its control characters escaped, so that it can neither forge a line nor command a
/// terminal.
pub(crate) struct Printable<'a>(pub &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c.is_control() {
            true => c.escape_default().fmt(f),
            false => c.fmt(f),
        })
    }
}

/// A trace in the making.
///
/// An exception records only the frames that it passes. Those further out cannot change while its
/// catch runs, so a rethrow completes the same trace by going on from there.
#[derive(Clone, Debug, Default)]
pub(super) struct Trail {
    innermost: Vec<(u64, Activation)>,
    outermost: VecDeque<(u64, Activation)>,
    omitted: usize,
    /// The caller's stack pointer of the last frame.
    reached: u64,
}

impl Trail {
    /// Records a frame, unless it is no further out than the last.
    pub(super) fn pass(&mut self, frame: &StackFrame<'_>) {
        if frame.caller_sp <= self.reached {
            return;
        }
        self.reached = frame.caller_sp;
        let stop = (frame.function().code().start + u64::from(frame.offset()), frame.activation());
        if self.innermost.len() < Trace::KEPT {
            return self.innermost.push(stop);
        }
        if self.outermost.len() == Trace::KEPT {
            self.outermost.pop_front();
            self.omitted += 1;
        }
        self.outermost.push_back(stop);
    }

    /// Passes a frame for which its funclet stands.
    pub(super) fn skip(&mut self, frame: &StackFrame<'_>) {
        self.reached = self.reached.max(frame.caller_sp);
    }

    pub(super) fn resolve(self, code: &CodeMap) -> Trace {
        let frame = |(pc, activation)| {
            let function = code.find_stopped(pc, activation)?;
            let info = function.info().ok().filter(|_| activation == Activation::Caller);
            let position = info.and_then(|info| info.position(function.offset(pc)).ok()?);
            Some(TraceFrame { function: function.name().into(), position })
        };
        let frames = self.innermost.into_iter().chain(self.outermost).filter_map(frame).collect();
        Trace { frames, omitted: self.omitted }
    }
}
