//! The allocator's output: where each operand is, the final schedule, and its roots.

use std::fmt;
use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap};

use crate::support::span;
use crate::{Block, GcKind, Inst, OutBlock, Reg, RegClass, RegSet, RootId, Value};

/// A place that can hold a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    /// A register.
    Reg(Reg),
    /// An 8-byte spill slot, below [`Allocation::num_slots`]. All the values that share a slot
    /// have one class, width and GC kind. A wide value has an even slot, and the next one too.
    Slot(u32),
    /// A word of the stack arguments of the next call.
    Outgoing(u16),
    /// A word of this function's stack arguments. The allocator never writes one.
    Incoming(u16),
}

impl Location {
    /// The register, if this is one.
    #[inline]
    pub fn reg(self) -> Option<Reg> {
        match self {
            Self::Reg(reg) => Some(reg),
            Self::Slot(_) | Self::Outgoing(_) | Self::Incoming(_) => None,
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reg(reg) => reg.fmt(f),
            Self::Slot(slot) => write!(f, "slot{slot}"),
            Self::Outgoing(word) => write!(f, "out{word}"),
            Self::Incoming(word) => write!(f, "in{word}"),
        }
    }
}

/// One thing for the client to emit. Any step may destroy the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// An instruction of the input, with its operands in [`Allocation::locations`].
    Inst(Inst),
    /// A copy of a whole value. At least one side is a register.
    Move {
        /// The source.
        from: Location,
        /// The destination.
        to: Location,
        /// The class of the value, and of the registers named.
        class: RegClass,
        /// Whether the value has 16 bytes.
        is_wide: bool,
    },
    /// Produces a constant.
    Constant {
        /// The constant.
        value: Value,
        /// Where to put it.
        to: Reg,
    },
    /// Ends an edge block. The target may be the next block.
    Jump(OutBlock),
}

/// Why an [`OutBlock`] exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// It is this block of the input. Its last step is the terminator.
    Block(Block),
    /// It holds the moves of a critical edge. Its last step is a [`Step::Jump`].
    Edge {
        /// Where the edge starts.
        from: Block,
        /// Where it ends.
        to: Block,
    },
}

/// A location that, at some steps, the collector must treat as a pointer of this kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Root {
    /// Where the pointer is.
    pub location: Location,
    /// What it is.
    pub kind: GcKind,
}

/// A root becomes live or dead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RootChange {
    /// The change holds from just *before* the step with this index in [`Allocation::steps`].
    pub step: u32,
    /// The root that changes.
    pub root: RootId,
    /// Its new state, which is never its old one.
    pub live: bool,
}

/// The result of allocating one function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Allocation {
    pub(crate) locations: Vec<Location>,
    /// Where each instruction's operands start in `locations`, and where the last one's end.
    pub(crate) first_operand: Vec<u32>,
    pub(crate) steps: Vec<Step>,
    pub(crate) origins: PrimaryMap<OutBlock, Origin>,
    /// Where each output block starts in `steps`, and where the last one ends.
    pub(crate) first_step: Vec<u32>,
    /// Where each input block's edges start in `edge_targets`, and where the last one's end.
    pub(crate) first_edge: Vec<u32>,
    pub(crate) edge_targets: Vec<OutBlock>,
    pub(crate) num_slots: u32,
    pub(crate) written: RegSet,
    pub(crate) roots: PrimaryMap<RootId, Root>,
    pub(crate) root_changes: Vec<RootChange>,
}

impl Allocation {
    /// Where an instruction's operands are, in the order of its declaration.
    #[inline]
    pub fn locations(&self, inst: Inst) -> &[Location] {
        &self.locations[span(&self.first_operand, inst.index())]
    }

    /// The whole schedule, in layout order. Input instructions keep their order.
    #[inline]
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The blocks of the schedule, in layout order.
    #[inline]
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = OutBlock> + ExactSizeIterator + use<> {
        self.origins.keys()
    }

    /// A block's part of [`steps`](Self::steps), which is never empty.
    #[inline]
    pub fn block_steps(&self, block: OutBlock) -> Range<usize> {
        span(&self.first_step, block.index())
    }

    /// What a block of the schedule stands for.
    #[inline]
    pub fn origin(&self, block: OutBlock) -> Origin {
        self.origins[block]
    }

    /// Where an input block's terminator must now go for each of its successors: to the successor
    /// itself, or to an edge block.
    #[inline]
    pub fn successors(&self, block: Block) -> &[OutBlock] {
        &self.edge_targets[span(&self.first_edge, block.index())]
    }

    /// How many 8-byte spill slots the frame needs.
    #[inline]
    pub fn num_slots(&self) -> u32 {
        self.num_slots
    }

    /// The allocatable registers that some step defines, uses as a temporary or clobbers.
    #[inline]
    pub fn written(&self) -> RegSet {
        self.written
    }

    /// The roots that [`root_changes`](Self::root_changes) may name, in the order of their numbers.
    #[inline]
    pub fn roots(&self) -> &[Root] {
        self.roots.as_values_slice()
    }

    /// The root with this number.
    #[inline]
    pub fn root(&self, id: RootId) -> Root {
        self.roots[id]
    }

    /// The roots at every step boundary, as changes in step order; within a step, deaths come first.
    ///
    /// Nothing is live before step 0. A location is a root exactly while some path leads to a read
    /// of it as that kind. The changes at a block's first step lead from the state *before* the
    /// previous step in layout order, a terminator or jump, to this block's own.
    ///
    /// The state after a step `s` that does not end its block is the state before `s + 1`. After a
    /// call, that is the call's live results and whatever survives it.
    #[inline]
    pub fn root_changes(&self) -> &[RootChange] {
        &self.root_changes
    }
}
