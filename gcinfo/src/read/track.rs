//! Reading the liveness of up to 64 roots.
//!
//! A track is a list of entries, each of which advances the code offset and changes a one-word
//! live set. To find the state at an offset, search the fixed-width checkpoints for the last one
//! before it, and replay from there. A checkpoint costs a bounded number of bits for a fixed number
//! of entries, so the size stays linear; the state is one word, so nothing is allocated.

use super::Header;
use super::bits::Bits;
use super::roots::RootTable;
use crate::DecodeError;
use crate::format::{Alphabet, BITMAP_ROOTS, Results, State, TRACK_ROOTS, bit_len, order, symbol};

#[derive(Clone, Copy, Debug)]
pub(super) struct Track<'a> {
    pub(super) roots: RootTable<'a>,
    pub(super) header: Header,
    results: Results,
    /// The roots that [`symbol::CLOBBER`] kills.
    scratch: u64,
    pub(super) entry_count: u64,
    checkpoints: Checkpoints,
    entries: Bits<'a>,
    /// What follows the track, if it is full.
    rest: Bits<'a>,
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
    #[inline]
    pub(super) fn first(mut bits: Bits<'a>, header: Header) -> Result<Self, DecodeError> {
        let ranks = if header.stops.safepoints { bits.mask(0)? } else { 0 };
        let results = Results { ranks, vary: ranks != 0 && bits.flag() };
        Self::read(bits, header, results)
    }

    /// Reads the next track. There is one after each that is full.
    #[inline]
    pub(super) fn next(&self) -> Result<Option<Self>, DecodeError> {
        let is_full = self.roots.count == TRACK_ROOTS;
        is_full.then(|| Self::read(self.rest, self.header, Results::default())).transpose()
    }

    #[inline]
    fn read(mut bits: Bits<'a>, header: Header, results: Results) -> Result<Self, DecodeError> {
        let roots = RootTable::read(&mut bits)?;
        let scratch = if header.stops.ranges { bits.bitmap(roots.reg_count) } else { 0 };
        let entry_count = bits.number(order::ENTRY_COUNT);
        let mut checkpoints = Checkpoints::default();
        let mut entries = bits;
        if header.stops.stores_len(roots.count, entry_count) {
            let len = bits.number(order::ENTRIES_LEN);
            let (offset_width, position_width) = (bit_len(header.code_units.into()), bit_len(len));
            let width =
                offset_width + position_width + roots.count + u32::from(header.stops.ranges);
            let count = entry_count.saturating_sub(1) / header.stops.checkpoint_spacing();
            let start = bits.position();
            checkpoints = Checkpoints { start, count, width, offset_width, position_width };
            bits.skip(count * u64::from(width));
            entries = bits.take(len);
        }
        bits.check()?;
        Ok(Self { roots, header, results, scratch, entry_count, checkpoints, entries, rest: bits })
    }

    /// The cursor before the first entry.
    #[inline]
    pub(super) fn start(&self) -> Cursor<'a> {
        Cursor { bits: self.entries, state: State::default() }
    }

    /// The cursor after `index + 1` spacings of entries.
    #[inline]
    pub(super) fn checkpoint(&self, index: u64) -> Cursor<'a> {
        let mut cursor = self.start();
        let mut bits = self.checkpoint_bits(index);
        cursor.state.offset = bits.fixed(self.checkpoints.offset_width);
        cursor.bits.skip(bits.fixed(self.checkpoints.position_width));
        cursor.state.live = bits.bitmap(self.roots.count);
        cursor.state.in_range = self.header.stops.ranges && bits.flag();
        cursor
    }

    #[inline]
    fn checkpoint_bits(&self, index: u64) -> Bits<'a> {
        self.entries.at(self.checkpoints.start + index * u64::from(self.checkpoints.width))
    }

    /// The number of checkpoints strictly before `target`, so that all its entries are replayed.
    #[inline]
    fn checkpoints_before(&self, target: u64) -> u64 {
        let (mut low, mut high) = (0, self.checkpoints.count);
        while low < high {
            let middle = low.midpoint(high);
            let offset = self.checkpoint_bits(middle).fixed(self.checkpoints.offset_width);
            (low, high) = if offset < target { (middle + 1, high) } else { (low, middle) };
        }
        low
    }

    /// What holds at the offset `target`, in code units.
    #[inline]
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
            if cursor.state.offset == target {
                safepoint = safepoint.or(results);
            }
        }
        cursor.bits.check()?;
        Ok(Found { live: cursor.state.live, in_range: cursor.state.in_range, safepoint })
    }

    /// Reads the first half of an entry: the gap to its offset.
    #[inline(always)]
    pub(super) fn advance(&self, cursor: &mut Cursor<'a>) {
        let gaps = self.header.gaps;
        cursor.state.offset += gaps.ranking.value(cursor.bits.number(gaps.order));
    }

    /// Reads and applies the rest of an entry. For a safepoint, returns the ranks of its results.
    #[inline(always)]
    pub(super) fn apply(&self, cursor: &mut Cursor<'a>) -> Option<u32> {
        let is_safepoint = if self.header.stops.ranges {
            self.apply_event(cursor)
        } else {
            self.apply_snapshot(cursor);
            true
        };
        let Results { ranks, vary } = self.results;
        is_safepoint.then(|| if vary { cursor.bits.subset(ranks) } else { ranks })
    }

    /// Returns whether the event is a safepoint. Symbols are unpredictable, so nothing branches.
    #[inline(always)]
    fn apply_event(&self, Cursor { bits, state }: &mut Cursor<'a>) -> bool {
        let first_root = self.header.stops.first_root_symbol();
        let symbol = bits.symbol(Alphabet::new(first_root + self.roots.count));
        state.in_range ^= symbol == symbol::EDGE;
        state.live &= !(self.scratch * u64::from(symbol == symbol::CLOBBER));
        state.live ^= 1u64.unbounded_shl(symbol.wrapping_sub(first_root));
        self.header.stops.safepoints && symbol == symbol::SAFEPOINT
    }

    #[inline(always)]
    fn apply_snapshot(&self, Cursor { bits, state }: &mut Cursor<'a>) {
        if self.roots.count <= BITMAP_ROOTS {
            state.live = bits.fixed(self.roots.count);
        } else {
            while bits.flag() {
                state.live ^= 1 << bits.symbol(Alphabet::new(self.roots.count));
            }
        }
    }
}
