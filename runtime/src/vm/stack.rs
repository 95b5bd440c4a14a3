//! A whole stopped thread: compiled frames, with native code between them.

use std::cell::Cell;
use std::iter;

use rootwise_gcinfo::Kind;

use super::unwind::Handling;
use super::{CodeMap, Segment, Slot, StackFrame, WalkError};

/// The roots of a stopped thread.
///
/// Native frames are never decoded. Each time compiled code leaves for Rust it saves every
/// register, which makes the frames since the matching entry a self-contained [`Segment`]. A stack
/// is a list of those, and of the words that Rust code keeps, linked through Rust's own frames.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stack<'a> {
    link: Option<(Top<'a>, &'a Stack<'a>)>,
}

/// What one link adds to the stack beneath it.
#[derive(Clone, Copy, Debug)]
pub(super) enum Top<'a> {
    Segment(Segment<'a>),
    Kept(&'a [Cell<u64>], Kind),
    Handling(&'a Handling<'a>),
}

impl<'a> Top<'a> {
    pub(super) fn segment(self) -> Option<Segment<'a>> {
        if let Self::Segment(segment) = self { Some(segment) } else { None }
    }
}

impl<'a> Stack<'a> {
    /// The stack of a thread that has not entered compiled code.
    pub const EMPTY: Self = Self { link: None };

    /// This stack, with more compiled frames on top.
    #[must_use]
    pub fn with_segment(&'a self, segment: Segment<'a>) -> Self {
        Self { link: Some((Top::Segment(segment), self)) }
    }

    /// This stack, with `words` as further roots: how Rust code keeps its own pointers alive and
    /// up to date while it collects or calls back.
    #[must_use]
    pub fn keeping(&'a self, words: &'a [Cell<u64>], kind: Kind) -> Self {
        Self { link: Some((Top::Kept(words, kind), self)) }
    }

    /// This stack, as it lies beneath a funclet.
    pub(super) fn handling(&'a self, handling: &'a Handling<'a>) -> Self {
        Self { link: Some((Top::Handling(handling), self)) }
    }

    /// Every compiled frame, innermost first, with those that an exception has passed but not yet
    /// removed. After an error, the walk goes on with the next segment.
    pub fn frames(
        &'a self,
        code: &'a CodeMap,
    ) -> impl Iterator<Item = Result<StackFrame<'a>, WalkError>> {
        self.tops().filter_map(Top::segment).flat_map(|segment| segment.frames(code))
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
        for top in self.tops() {
            if let Top::Kept(words, kind) = top {
                words.iter().for_each(|word| visit(Slot::of_vm(word, kind)));
            }
        }
        Ok(())
    }

    /// The innermost link, and the stack beneath it.
    pub(super) fn split(&self) -> Option<(Top<'a>, &'a Self)> {
        self.link
    }

    pub(super) fn tops(&self) -> impl Iterator<Item = Top<'a>> + use<'a> {
        iter::successors(self.link, |(_, beneath)| beneath.link).map(|(top, _)| top)
    }
}
