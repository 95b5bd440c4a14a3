//! The allocator's input: a function in SSA form, seen through a trait.

use std::ops::Range;

use crate::{Block, Inst, Operand, RegClass, RegSet, Value};

/// What a value means to the collector. A value that means nothing to it has no kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum GcKind {
    /// Null or the start of an object.
    Ref,
    /// An address that may lie inside an object.
    Byref,
    /// A reference or an immediate, told apart by the host.
    Tagged,
}

/// What the allocator must know about a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ValueInfo {
    /// The registers that can hold it.
    pub class: RegClass,
    /// Its GC kind, which every copy of it inherits.
    pub kind: Option<GcKind>,
    /// Whether the client can produce it anywhere, writing only one register and the flags.
    ///
    /// A constant has no definition: [`Step::Constant`](crate::Step::Constant) stands for one
    /// wherever it is needed.
    pub is_constant: bool,
    /// Whether it has 16 bytes, rather than 8. It then takes two slots, stays out of the
    /// [`narrow`](crate::RegisterFile::narrow) registers, and is never a stack argument.
    pub is_wide: bool,
}

impl ValueInfo {
    /// A value of 8 bytes that is no constant.
    #[inline]
    pub const fn new(class: RegClass, kind: Option<GcKind>) -> Self {
        Self { class, kind, is_constant: false, is_wide: false }
    }

    /// How many [`pool`](Self::pool)s there are.
    pub(crate) const POOLS: usize = 16;

    /// A number for the value's width, class and kind. Only values of one pool may share a slot.
    #[inline]
    pub(crate) fn pool(self) -> usize {
        let kind = self.kind.map_or(0, |kind| 1 + kind as usize);
        usize::from(self.is_wide) * 8 + self.class as usize * 4 + kind
    }

    /// The registers that can hold the value, allocatable or not.
    #[inline]
    pub(crate) fn bank(self, narrow: RegSet) -> RegSet {
        RegSet::class(self.class) - if self.is_wide { narrow } else { RegSet::EMPTY }
    }

    /// Whether a definition of this value may be tied to a use of `source`.
    #[inline]
    pub(crate) fn ties_to(self, source: Self) -> bool {
        (self.class, self.is_wide) == (source.class, source.is_wide)
    }
}

/// A function to allocate: SSA with block parameters.
///
/// - Block 0 is the entry, and has no predecessors and no parameters. The function's own parameters
///   are definitions of its first instruction.
/// - Every block is reachable and comes after its dominators. Loops may be irreducible, and
///   critical edges need not be split.
/// - The last instruction of each block is its terminator, which defines nothing. Block arguments
///   are read after it, so they survive its clobbers.
/// - Each value but a constant is defined once, and its definition dominates its uses. Value numbers
///   may go unmentioned.
/// - An argument has the class, width and GC kind of its parameter.
/// - Nothing that the allocator cannot see, such as flags, is live between two instructions.
pub trait Program {
    /// How many blocks there are.
    fn num_blocks(&self) -> usize;

    /// One more than the highest value number.
    fn num_values(&self) -> usize;

    /// The numbers of a block's instructions: at least one, starting where the last block's ended.
    fn insts(&self, block: Block) -> Range<u32>;

    /// Where a block's terminator may go. A block may be listed several times.
    fn successors(&self, block: Block) -> &[Block];

    /// What `block` passes to the parameters of its successor with this index.
    fn arguments(&self, block: Block, successor: usize) -> &[Value];

    /// The values that a block defines on entry.
    fn parameters(&self, block: Block) -> &[Value];

    /// How often the block is thought to run for each call of the function. This only steers choices.
    ///
    /// Zero says that it is *cold*: its code should cost the other blocks nothing.
    fn frequency(&self, block: Block) -> f32;

    /// Whether control lands in the block with every register and slot destroyed, as it does after
    /// an exception. Such a block has one edge into it, and no value is live there.
    fn is_landing(&self, _: Block) -> bool {
        false
    }

    /// An instruction's operands, in any order.
    fn operands(&self, inst: Inst) -> &[Operand];

    /// The registers that an instruction destroys. Those that are not allocatable are ignored.
    fn clobbers(&self, inst: Inst) -> RegSet;

    /// Describes any value below [`num_values`](Self::num_values), mentioned or not.
    fn value(&self, value: Value) -> ValueInfo;
}

/// Every block, in layout order.
pub(crate) fn blocks<P: Program>(program: &P) -> impl DoubleEndedIterator<Item = Block> + use<P> {
    (0..program.num_blocks() as u32).map(Block::from_u32)
}
