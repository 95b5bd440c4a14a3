//! Reading the liveness of up to 64 roots.
//!
//! A track is a list of entries, each of which advances the code offset and changes a one-word
//! live set. To find the state at an offset, search the fixed-width checkpoints for the last one
//! before it, and replay from there. A checkpoint costs a bounded number of bits for a fixed number
//! of entries, so the size stays linear; the state is one word, so nothing is allocated.

use super::Header;
use super::bits::{Bits, Section};
use super::roots::RootTable;
use crate::DecodeError;
use crate::format::{Alphabet, BITMAP_ROOTS, Results, State, TRACK_ROOTS, bit_len, order, symbol};

pub(super) struct Track<'a> {
    pub(super) header: Header<'a>,
    pub(super) roots: RootTable,
    results: Results,
    alphabet: Alphabet,
    /// The roots that [`symbol::CLOBBER`] kills.
    scratch: u64,
    checkpoints: Checkpoints,
    pub(super) entry_count: u64,
    entries: Section,
}

/// Where a track's checkpoints are, and the widths of their fields.
#[derive(Clone, Copy, Debug, Default)]
struct Checkpoints {
    start: u64,
    count: u64,
    width: u32,
    offset_width: u32,
    position_width: u32,
}

/// A position between two entries.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub(super) bits: Bits<'a>,
    pub(super) state: State,
}

/// What a track says about one offset.
pub(super) struct Found {
    pub(super) live: u64,
    pub(super) in_range: bool,
    /// The ranks of the result registers, if the offset is a safepoint.
    pub(super) safepoint: Option<u32>,
}

impl<'a> Track<'a> {
    /// Reads the first track, which also holds the stopping places.
    #[inline(always)]
    pub(super) fn first(header: Header<'a>, start: u64) -> Result<Self, DecodeError> {
        let mut bits = header.bits_from(start);
        let ranks = if header.stops.safepoints { bits.mask(0)? } else { 0 };
        let results = Results { ranks, vary: bits.fixed((ranks != 0).into()) != 0 };
        Self::read(bits, header, results)
    }

    /// Reads a track after the first.
    pub(super) fn later(header: Header<'a>, start: u64) -> Result<Self, DecodeError> {
        Self::read(header.bits_from(start), header, Results::default())
    }

    /// Where the next track starts. There is one after each that is full.
    #[inline]
    pub(super) fn next(&self) -> Option<u64> {
        (self.roots.count == TRACK_ROOTS).then_some(self.entries.end)
    }

    #[inline(always)]
    fn read(mut bits: Bits<'a>, header: Header<'a>, results: Results) -> Result<Self, DecodeError> {
        let stops = header.stops;
        let roots = RootTable::read(&mut bits)?;
        let scratch = bits.bitmap(if stops.ranges { roots.reg_count } else { 0 });
        let entry_count = bits.number(order::ENTRY_COUNT);
        let (checkpoints, entries) = if stops.stores_len(roots.count, entry_count) {
            let len = bits.number(order::ENTRIES_LEN);
            let (offset_width, position_width) = (bit_len(header.code_units.into()), bit_len(len));
            let width = offset_width + position_width + roots.count + u32::from(stops.ranges);
            let count = entry_count.saturating_sub(1) / stops.checkpoint_spacing();
            let start = bits.take(count * u64::from(width)).start;
            (Checkpoints { start, count, width, offset_width, position_width }, bits.take(len))
        } else {
            (Checkpoints::default(), bits.unread())
        };
        bits.check()?;
        let alphabet = stops.alphabet(roots.count);
        Ok(Self { header, roots, results, alphabet, scratch, checkpoints, entry_count, entries })
    }

    /// The cursor before the first entry.
    #[inline]
    pub(super) fn start(&self) -> Cursor<'a> {
        Cursor { bits: Bits::new(self.header.bytes, self.entries), state: State::default() }
    }

    /// The cursor after `index + 1` spacings of entries.
    #[inline(always)]
    pub(super) fn checkpoint(&self, index: u64) -> Cursor<'a> {
        let mut cursor = self.start();
        let mut bits = self.checkpoint_bits(index);
        cursor.state.offset = bits.fixed(self.checkpoints.offset_width);
        cursor.bits.take(bits.fixed(self.checkpoints.position_width));
        cursor.state.live = bits.bitmap(self.roots.count);
        cursor.state.in_range = self.header.stops.ranges && bits.flag();
        cursor
    }

    #[inline]
    fn checkpoint_bits(&self, index: u64) -> Bits<'a> {
        self.header.bits_from(self.checkpoints.start + index * u64::from(self.checkpoints.width))
    }

    /// The number of checkpoints strictly before `target`, so that all its entries are replayed.
    #[inline(always)]
    fn checkpoints_before(&self, target: u64) -> u64 {
        // The answer is one of `len` from `low` on. No branch depends on a comparison.
        let (mut low, mut len) = (0, self.checkpoints.count + 1);
        while len > 1 {
            let middle = low + len / 2;
            let offset = self.checkpoint_bits(middle - 1).fixed(self.checkpoints.offset_width);
            low = core::hint::select_unpredictable(offset < target, middle, low);
            len -= len / 2;
        }
        low
    }

    /// What holds at the offset `target`, in code units.
    #[inline(always)]
    pub(super) fn find(&self, target: u64) -> Result<Found, DecodeError> {
        let passed = self.checkpoints_before(target);
        let mut cursor = if passed == 0 { self.start() } else { self.checkpoint(passed - 1) };
        let mut safepoint = None;
        for _ in passed * self.header.stops.checkpoint_spacing()..self.entry_count {
            self.advance(&mut cursor);
            if cursor.state.offset > target {
                break;
            }
            let results = self.apply(&mut cursor);
            if results.is_some() && cursor.state.offset == target {
                safepoint = results;
                break;
            }
        }
        cursor.bits.check()?;
        Ok(Found { live: cursor.state.live, in_range: cursor.state.in_range, safepoint })
    }

    /// Reads the first half of an entry: the gap to its offset.
    #[inline(always)]
    pub(super) fn advance(&self, cursor: &mut Cursor<'a>) {
        let gaps = self.header.gaps;
        cursor.bits.refill();
        cursor.state.offset += gaps.ranking.value(cursor.bits.number(gaps.order));
    }

    /// Reads and applies the rest of an entry. A safepoint is the last entry at its offset, and
    /// gives the ranks of its results.
    #[inline(always)]
    pub(super) fn apply(&self, cursor: &mut Cursor<'a>) -> Option<u32> {
        if self.header.stops.ranges {
            self.apply_event(cursor)
        } else {
            self.apply_snapshot(cursor)
        }
    }

    /// Symbols are unpredictable, so the state changes without a branch.
    #[inline(always)]
    fn apply_event(&self, Cursor { bits, state }: &mut Cursor<'a>) -> Option<u32> {
        let first_root = self.header.stops.first_root_symbol();
        let symbol = bits.symbol(self.alphabet);
        state.in_range ^= symbol == symbol::EDGE;
        state.live &= !(self.scratch * u64::from(symbol == symbol::CLOBBER));
        state.live ^= 1u64.unbounded_shl(symbol.wrapping_sub(first_root));
        (self.header.stops.safepoints && symbol == symbol::SAFEPOINT).then(|| self.results(bits))
    }

    #[inline(always)]
    fn apply_snapshot(&self, Cursor { bits, state }: &mut Cursor<'a>) -> Option<u32> {
        if self.roots.count <= BITMAP_ROOTS {
            state.live = bits.fixed(self.roots.count);
        } else {
            while bits.flag() {
                state.live ^= 1 << bits.symbol(self.alphabet);
            }
        }
        Some(self.results(bits))
    }

    #[inline(always)]
    fn results(&self, bits: &mut Bits<'a>) -> u32 {
        if self.results.vary { bits.subset(self.results.ranks) } else { self.results.ranks }
    }
}
