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
#[non_exhaustive]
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
                match *position {
                    Some(position) => writeln!(f, "  at {function} ({})", place(position))?,
                    None => writeln!(f, "  at {function}")?,
                }
            }
            Ok(())
        })
    }
}

/// From every frame, innermost first.
impl FromIterator<TraceFrame> for Trace {
    fn from_iter<I: IntoIterator<Item = TraceFrame>>(all: I) -> Self {
        let mut ends = Ends::default();
        all.into_iter().for_each(|frame| ends.push(frame));
        ends.into_trace(Some)
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.display(|position| format!("position {position}")).fmt(f)
    }
}

/// A trace in the making.
///
/// An exception records only the frames that it passes. Those further out cannot change while its
/// catch runs, so a rethrow completes the same trace by going on from there.
#[derive(Clone, Debug, Default)]
pub(super) struct Trail {
    stops: Ends<(u64, Activation)>,
    /// The caller's stack pointer of the last frame.
    reached: u64,
}

impl Trail {
    /// Records a frame, unless it is no further out than the last.
    pub(super) fn pass(&mut self, frame: &StackFrame<'_>) {
        if frame.caller_sp > self.reached {
            self.reached = frame.caller_sp;
            let pc = frame.function().code().start + u64::from(frame.offset());
            self.stops.push((pc, frame.activation()));
        }
    }

    /// Passes a frame for which its funclet stands.
    pub(super) fn skip(&mut self, frame: &StackFrame<'_>) {
        self.reached = self.reached.max(frame.caller_sp);
    }

    pub(super) fn resolve(self, code: &CodeMap) -> Trace {
        self.stops.into_trace(|(pc, activation)| {
            let function = code.find_stopped(pc, activation)?;
            let info = function.info().ok().filter(|_| activation == Activation::Caller);
            let position = info.and_then(|info| info.position(function.offset(pc)).ok()?);
            Some(TraceFrame { function: function.name().into(), position })
        })
    }
}

/// The first and the last [`Trace::KEPT`] items of a sequence.
#[derive(Clone, Debug)]
struct Ends<T> {
    first: Vec<T>,
    last: VecDeque<T>,
    omitted: usize,
}

impl<T> Default for Ends<T> {
    fn default() -> Self {
        Self { first: Vec::new(), last: VecDeque::new(), omitted: 0 }
    }
}

impl<T> Ends<T> {
    fn push(&mut self, item: T) {
        if self.first.len() < Trace::KEPT {
            return self.first.push(item);
        }
        if self.last.len() == Trace::KEPT {
            self.last.pop_front();
            self.omitted += 1;
        }
        self.last.push_back(item);
    }

    fn into_trace(self, frame: impl FnMut(T) -> Option<TraceFrame>) -> Trace {
        let frames = self.first.into_iter().chain(self.last).filter_map(frame).collect();
        Trace { frames, omitted: self.omitted }
    }
}
