//! A whole stopped thread: compiled frames, with native code between them.

use std::cell::Cell;
use std::iter;

use rootwise_gcinfo::Kind;

use super::{CodeMap, Segment, Slot, StackFrame, WalkError};

/// The roots of a stopped thread.
///
/// Native frames are never decoded. Each time compiled code leaves for Rust it saves every
/// register, which makes the frames since the matching entry a self-contained [`Segment`]. A stack
/// is a list of those, and of the words that Rust code keeps, linked through Rust's own frames.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stack<'a> {
    segment: Option<Segment<'a>>,
    kept: Option<(&'a [Cell<u64>], Kind)>,
    beneath: Option<&'a Stack<'a>>,
}

impl<'a> Stack<'a> {
    /// The stack of a thread that has not entered compiled code.
    pub const EMPTY: Self = Self { segment: None, kept: None, beneath: None };

    /// This stack, with more compiled frames on top.
    #[must_use]
    pub fn with_segment(&'a self, segment: Segment<'a>) -> Self {
        Self { segment: Some(segment), kept: None, beneath: Some(self) }
    }

    /// This stack, with `words` as further roots: how Rust code keeps its own pointers alive and
    /// up to date while it collects or calls back.
    #[must_use]
    pub fn keeping(&'a self, words: &'a [Cell<u64>], kind: Kind) -> Self {
        Self { segment: None, kept: Some((words, kind)), beneath: Some(self) }
    }

    /// Every compiled frame, innermost first. After an error, the walk goes on with the next
    /// segment.
    pub fn frames(
        &'a self,
        code: &'a CodeMap,
    ) -> impl Iterator<Item = Result<StackFrame<'a>, WalkError>> {
        self.links().filter_map(|link| link.segment).flat_map(|segment| segment.frames(code))
    }

    /// Calls `visit` with every root: those of compiled frames, innermost first, then the kept
    /// words.
    pub fn for_each_root(
        &'a self,
        code: &'a CodeMap,
        mut visit: impl FnMut(Slot<'a>),
    ) -> Result<(), WalkError> {
        for frame in self.frames(code) {
            frame?.for_each_root(&mut visit)?;
        }
        for (words, kind) in self.links().filter_map(|link| link.kept) {
            words.iter().for_each(|word| visit(Slot::of_vm(word, kind)));
        }
        Ok(())
    }

    fn links(&'a self) -> impl Iterator<Item = &'a Self> {
        iter::successors(Some(self), |link| link.beneath)
    }
}
