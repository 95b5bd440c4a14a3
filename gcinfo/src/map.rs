//! The owned model of one function's GC info.

use alloc::vec::Vec;
use core::ops::Range;

use crate::{Arch, Base, Fault, Frame, Handler, Inlining, Kind, Position, Protected, RegSet, Root};

/// Everything that a collector needs to know about one function.
///
/// A function's bytes are its *main part* and then its *funclets*, the code of its handlers. Each
/// part has a frame and a map of its own; the main part's holds the others.
///
/// Code offsets are bytes from the part's start, multiples of [`Arch::code_unit`], and at most
/// `code_len`. A *stopping place* is a safepoint or an offset in an interruptible range; what the
/// changes say about any other offset is not kept.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GcMap {
    /// The architecture of the code.
    pub arch: Arch,
    /// The length of the code, in bytes.
    pub code_len: u32,
    /// The frame at every stopping place.
    pub frame: Frame,
    /// The calls that can collect, by strictly ascending offset.
    pub safepoints: Vec<Safepoint>,
    /// Where a thread may stop at any instruction: ascending and disjoint. Ranges may touch or be
    /// empty.
    pub interruptible: Vec<Range<u32>>,
    /// The liveness of the tracked roots, by ascending offset. Every root starts dead. Of several
    /// changes to one root at one offset, the last counts; a change may repeat the current state.
    pub changes: Vec<Change>,
    /// The stack roots that are live at every stopping place, in any order.
    pub untracked: Vec<Run>,
    /// The handlers of every part. Only the main part has any.
    pub handlers: Vec<Handler>,
    /// The funclets, ascending and disjoint, after the main part's code. Only the main part has any.
    pub funclets: Vec<Funclet>,
    /// The code that has handlers in this frame: ascending and disjoint.
    pub protected: Vec<Protected>,
    /// The accesses that are their own null checks, by strictly ascending offset.
    pub faults: Vec<Fault>,
    /// The source positions of calls, by strictly ascending offset. A call need not have one.
    pub positions: Vec<Position>,
    /// The inlined calls that those calls lie in.
    pub inlining: Inlining,
    /// The safepoint in the prolog of a large frame, where it finds the stack too small. The
    /// registers are saved and the frame pointer is set, but there are no slots yet, and no roots.
    pub unfinished: Option<u32>,
}

impl GcMap {
    /// The map of an empty leaf function.
    pub const fn new(arch: Arch) -> Self {
        Self {
            arch,
            code_len: 0,
            frame: Frame::leaf(arch),
            safepoints: Vec::new(),
            interruptible: Vec::new(),
            changes: Vec::new(),
            untracked: Vec::new(),
            handlers: Vec::new(),
            funclets: Vec::new(),
            protected: Vec::new(),
            faults: Vec::new(),
            positions: Vec::new(),
            inlining: Inlining::NONE,
            unfinished: None,
        }
    }

    /// Makes this map equal to `GcMap::new(arch)`, keeping its buffers for the next function.
    pub fn reset(&mut self, arch: Arch) {
        self.arch = arch;
        self.code_len = 0;
        self.frame = Frame::leaf(arch);
        self.safepoints.clear();
        self.interruptible.clear();
        self.changes.clear();
        self.untracked.clear();
        self.handlers.clear();
        self.funclets.clear();
        self.protected.clear();
        self.faults.clear();
        self.positions.clear();
        self.inlining.clear();
        self.unfinished = None;
    }
}

/// The code of a handler or a filter, which the unwinder calls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Funclet {
    /// Where it starts, in bytes from the function's start.
    pub offset: u32,
    /// Its map, with code offsets from its own start.
    pub map: GcMap,
}

/// A call during which the collector may run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Safepoint {
    /// The call's return address. Changes at this offset apply to it.
    pub offset: u32,
    /// The registers that hold the call's results. The roots in them that are live at `offset`
    /// count only once the call has returned.
    pub results: RegSet,
}

/// A tracked root becomes live or dead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change {
    /// The first offset at which the new state holds.
    pub offset: u32,
    /// The root that changes.
    pub root: Root,
    /// Its new state.
    pub live: bool,
}

/// Adjacent stack words that are all untracked roots of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    /// What the offset counts from.
    pub base: Base,
    /// The offset of the lowest word, in bytes: a multiple of 8.
    pub offset: i32,
    /// The number of words.
    pub words: u32,
    /// What each word holds.
    pub kind: Kind,
    /// Whether the collector must leave their objects in place.
    pub pinned: bool,
}
