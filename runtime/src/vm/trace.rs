//! Stack traces.

use std::collections::VecDeque;
use std::{fmt, iter};

use rootwise_gcinfo::{Activation, InlinedCall};

use super::{CodeMap, Function, StackFrame};

/// The live compiled frames of a thread, innermost first.
///
/// An inlined call has a frame like any other. A running funclet stands for its function, which
/// appears once. Of a deep stack, only [`KEPT`](Self::KEPT) frames from each end are kept. It displays
/// as a line for each frame.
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
#[non_exhaustive]
pub struct TraceFrame {
    /// The name of its function.
    pub function: String,
    /// The front end's source position of the call that it is making, if it gave one.
    pub position: Option<u32>,
}

impl TraceFrame {
    /// A frame of `function`, at `position`.
    pub fn new(function: impl Into<String>, position: Option<u32>) -> Self {
        Self { function: function.into(), position }
    }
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

/// A name with its control characters, line separators and bidirectional controls escaped, so that
/// it can neither forge a line, command a terminal nor reorder the text around it.
pub(crate) struct Printable<'a>(pub &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reorders = |c| matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        self.0.chars().try_for_each(|c| match c.is_control() || reorders(c) {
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
    innermost: Vec<Stop>,
    outermost: VecDeque<Stop>,
    omitted: usize,
    /// The caller's stack pointer of the last frame.
    reached: u64,
}

/// A frame of the stack.
#[derive(Clone, Copy, Debug)]
struct Stop {
    pc: u64,
    activation: Activation,
    /// How many frames of a trace it stands for.
    frames: usize,
}

impl Trail {
    /// Records a frame, unless it is no further out than the last.
    pub(super) fn pass(&mut self, frame: &StackFrame<'_>) {
        if frame.caller_sp <= self.reached {
            return;
        }
        self.reached = frame.caller_sp;
        let (function, activation) = (frame.function(), frame.activation());
        let pc = function.code().start + u64::from(frame.offset());
        let stop = Stop { pc, activation, frames: 1 + function.inlined(pc, activation).count() };
        if self.innermost.len() < Trace::KEPT {
            return self.innermost.push(stop);
        }
        if self.outermost.len() == Trace::KEPT {
            self.omitted += self.outermost.pop_front().map_or(0, |stop| stop.frames);
        }
        self.outermost.push_back(stop);
    }

    /// Passes a frame for which its funclet stands.
    pub(super) fn skip(&mut self, frame: &StackFrame<'_>) {
        self.reached = self.reached.max(frame.caller_sp);
    }

    pub(super) fn resolve(self, code: &CodeMap) -> Trace {
        let mut frames = Vec::new();
        for Stop { pc, activation, .. } in self.innermost.into_iter().chain(self.outermost) {
            let function = code.find_stopped(pc, activation);
            frames.extend(function.into_iter().flat_map(|it| it.trace_frames(pc, activation)));
        }
        let surplus = frames.len().saturating_sub(2 * Trace::KEPT);
        if surplus > 0 {
            frames.drain(Trace::KEPT..Trace::KEPT + surplus);
        }
        Trace { frames, omitted: self.omitted + surplus }
    }
}

impl Function {
    /// What a trace shows for a frame that has stopped at `pc`, innermost first: each inlined call
    /// that it is in, and then this function. Only a call has a position, or is known to be inlined.
    pub fn trace_frames(&self, pc: u64, activation: Activation) -> Vec<TraceFrame> {
        let info = self.info().ok().filter(|_| activation == Activation::Caller);
        let mut position = info.and_then(|info| info.position(self.offset(pc)).ok()?);
        let mut frames = Vec::new();
        for call in self.inlined(pc, activation) {
            let name = info.and_then(|info| info.callee_name(&call).ok()).into_iter().flatten();
            let function = String::from_utf8_lossy(&name.collect::<Vec<_>>()).into();
            frames.push(TraceFrame { function, position });
            position = call.position;
        }
        frames.push(TraceFrame { function: self.name().into(), position });
        frames
    }

    fn inlined(&self, pc: u64, activation: Activation) -> impl Iterator<Item = InlinedCall> {
        let may_have_any = self.has_inlined_calls && activation == Activation::Caller;
        let info = may_have_any.then(|| self.info().ok()).flatten();
        let call = move |index: Option<u32>| info?.inlined_call(index?).ok();
        let innermost = info.and_then(|info| info.inlined_at(self.offset(pc)).ok()?);
        iter::successors(call(innermost), move |inner| call(inner.outer))
    }
}
