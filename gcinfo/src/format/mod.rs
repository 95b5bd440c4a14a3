//! What the reader and the writer agree on. `docs/gc-info.md` describes the format.
//!
//! Stored GC info must stay readable, so nothing here can change without a new [`VERSION`].

mod frame;
mod key;
mod tables;
mod tuning;

pub(crate) use frame::usual_frame;
pub(crate) use key::{CLASSES, Key, Span};
pub(crate) use tables::{HandlerRow, TableId};
pub(crate) use tuning::{GapCode, Tuning};

use crate::Arch;

/// The version of the format that this crate writes.
pub const VERSION: u32 = 1;

/// The most untracked roots that one function may have: 128 MiB of them.
///
/// A few bytes can describe a run of any length, so this is what bounds a lookup.
pub const MAX_UNTRACKED: u32 = 1 << 24;

/// The size of a stack word, in bytes.
pub(crate) const WORD: i32 = 8;

/// Architectures, by their number in the header.
pub(crate) const ARCHES: [Arch; 3] = [Arch::X64, Arch::Arm64, Arch::Riscv64];

/// In place of an architecture's number: the main part has tables, and that number follows.
pub(crate) const HAS_TABLES: u64 = 3;

/// The roots in a full track: as many as one machine word has bits.
pub(crate) const TRACK_ROOTS: u32 = u64::BITS;

/// The widest track whose snapshots are bitmaps. Wider ones list the roots that change.
pub(crate) const BITMAP_ROOTS: u32 = 16;

/// The order of each number's Exp-Golomb code: about the logarithm of its usual value.
pub(crate) mod order {
    pub(crate) const CODE_LEN: u32 = 5;
    pub(crate) const SECTION_LEN: u32 = 4;
    pub(crate) const FRAME_WORDS: u32 = 2;
    pub(crate) const SAVE_STEP: u32 = 1;
    pub(crate) const STACK_WORD: u32 = 4;
    pub(crate) const REG_MASK: u32 = 2;
    pub(crate) const ENTRY_COUNT: u32 = 2;
    pub(crate) const ENTRIES_LEN: u32 = 9;
    pub(crate) const COLUMN_BASE: u32 = 2;
    pub(crate) const COLUMN_WIDTH: u32 = 1;
}

/// The symbols of an event. The roots of the track follow, each meaning that it flips.
pub(crate) mod symbol {
    /// An interruptible range starts or ends.
    pub(crate) const EDGE: u32 = 0;
    /// All the track's scratch registers die, as they do at a call.
    pub(crate) const CLOBBER: u32 = 1;
    /// A safepoint. Only functions that have safepoints have this symbol.
    pub(crate) const SAFEPOINT: u32 = 2;
}

/// The kinds of stopping place that a function has, which decide what its tracks hold.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stops {
    pub(crate) safepoints: bool,
    /// With ranges the entries of a track are events; without, they are snapshots.
    pub(crate) ranges: bool,
}

impl Stops {
    pub(crate) fn any(self) -> bool {
        self.safepoints || self.ranges
    }

    /// The entries between two checkpoints of a track. Events are the smaller and more numerous.
    pub(crate) fn checkpoint_spacing(self) -> u64 {
        if self.ranges { 32 } else { 16 }
    }

    /// Whether a track stores the length of its entries: to be skipped, or to size its checkpoints.
    pub(crate) fn stores_len(self, roots: u32, entries: u64) -> bool {
        roots == TRACK_ROOTS || entries > self.checkpoint_spacing()
    }

    /// The symbols of a track: those of an event, or just the roots for a snapshot's list.
    #[inline]
    pub(crate) fn alphabet(self, roots: u32) -> Alphabet {
        Alphabet::new(if self.ranges { self.first_root_symbol() + roots } else { roots })
    }

    /// The symbol of a track's first root.
    pub(crate) fn first_root_symbol(self) -> u32 {
        symbol::SAFEPOINT + u32::from(self.safepoints)
    }
}

/// The registers in which a function's calls leave roots.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Results {
    /// The registers, as a mask of ranks.
    pub(crate) ranks: u32,
    /// Whether one of them also carries a root across some call, so that each safepoint must say
    /// which are its results.
    pub(crate) vary: bool,
}

/// The registers that hold live roots: for each class, a mask of ranks.
#[cfg(feature = "alloc")]
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LiveRegs([u32; CLASSES]);

#[cfg(feature = "alloc")]
impl LiveRegs {
    /// Notes that a root, in a register or not, became live or dead.
    pub(crate) fn flip(&mut self, key: Key) {
        self.0[key.class()] ^= u32::from(key.base().is_none()) << (key.rank() % u32::BITS);
    }

    pub(crate) fn ranks(&self) -> u32 {
        self.0.iter().fold(0, |all, ranks| all | ranks)
    }
}

/// The state of a track after some of its entries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct State {
    /// The offset of the last entry, in code units.
    pub(crate) offset: u64,
    /// Bit *n* is set if the track's root *n* is live.
    pub(crate) live: u64,
    /// Whether an interruptible range is open.
    pub(crate) in_range: bool,
}

/// The number of bits that `value` needs.
pub(crate) fn bit_len(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

/// A mask of the low `width` bits, for any width up to 64.
pub(crate) fn low_bits(width: u32) -> u64 {
    !u64::MAX.unbounded_shl(width)
}

/// The truncated binary code, for a choice among a number of symbols.
///
/// The first `short` symbols take `width` bits. The others share their low `width` bits in pairs,
/// which one more bit tells apart.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Alphabet {
    pub(crate) width: u32,
    pub(crate) short: u32,
    pub(crate) pairs: u32,
}

impl Alphabet {
    #[inline]
    fn new(symbols: u32) -> Self {
        let symbols = symbols.max(1);
        let width = symbols.ilog2();
        let pairs = symbols - (1 << width);
        Self { width, short: (1 << width) - pairs, pairs }
    }
}
