//! Writing the liveness of up to 64 roots.

use alloc::vec::Vec;

use super::bits::BitWriter;
use super::roots::write_table;
use super::timeline::Moment;
use crate::arch::ones;
use crate::format::{
    BITMAP_ROOTS, GapCode, Key, Results, State, Stops, Tuning, bit_len, order, symbol,
};

/// What happens to one track at one offset.
#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub(super) moment: Moment,
    /// The track's roots that flip.
    pub(super) flips: u64,
}

/// A track to be written.
pub(super) struct Track<'a> {
    pub(super) tuning: &'static Tuning,
    pub(super) code_units: u32,
    pub(super) stops: Stops,
    pub(super) results: Results,
    pub(super) keys: &'a [Key],
    pub(super) steps: &'a [Step],
}

/// The entries of a track, which must be known before the checkpoints that precede them.
#[derive(Debug, Default)]
pub(super) struct Entries {
    bits: BitWriter,
    count: u64,
    spacing: u64,
    state: State,
    /// Each checkpoint's state, and its position in `bits`.
    checkpoints: Vec<(State, u64)>,
}

impl Entries {
    fn reset(&mut self, spacing: u64) {
        self.bits.clear();
        self.checkpoints.clear();
        (self.count, self.spacing, self.state) = (0, spacing, State::default());
    }

    /// Starts an entry at `offset`. The caller writes the rest, and updates the state to match.
    #[inline(always)]
    fn begin(&mut self, offset: u32, gaps: &GapCode) {
        if self.count == (self.checkpoints.len() as u64 + 1) * self.spacing {
            self.checkpoints.push((self.state, self.bits.len()));
        }
        self.count += 1;
        self.bits.number(gaps.ranking.rank(u64::from(offset) - self.state.offset), gaps.order);
        self.state.offset = offset.into();
    }
}

impl Track<'_> {
    pub(super) fn write(&self, bits: &mut BitWriter, entries: &mut Entries) {
        let regs = write_table(bits, self.keys);
        entries.reset(self.stops.checkpoint_spacing());
        if self.stops.ranges {
            let is_scratch =
                |key: &Key| !self.tuning.preserved.contains(self.tuning.reg(key.rank()));
            let scratch = regs.iter().rfold(0, |mask, key| mask << 1 | u64::from(is_scratch(key)));
            bits.fixed(scratch, regs.len() as u32);
            self.write_events(entries, scratch);
        } else {
            self.write_snapshots(entries);
        }

        bits.number(entries.count, order::ENTRY_COUNT);
        if self.stops.stores_len(self.width(), entries.count) {
            bits.number(entries.bits.len(), order::ENTRIES_LEN);
        }
        for &(state, position) in &entries.checkpoints {
            bits.fixed(state.offset, bit_len(self.code_units.into()));
            bits.fixed(position, bit_len(entries.bits.len()));
            bits.fixed(state.live, self.width());
            if self.stops.ranges {
                bits.flag(state.in_range);
            }
        }
        bits.append(&entries.bits);
    }

    fn width(&self) -> u32 {
        self.keys.len() as u32
    }

    fn write_events(&self, entries: &mut Entries, scratch: u64) {
        let gaps = self.tuning.gaps(self.stops);
        let first_root = self.stops.first_root_symbol();
        let alphabet = self.stops.alphabet(self.width());
        for &Step { moment, mut flips } in self.steps {
            let event = |entries: &mut Entries, symbol| {
                entries.begin(moment.offset, gaps);
                entries.bits.symbol(symbol, alphabet);
            };
            if moment.edge {
                event(entries, symbol::EDGE);
                entries.state.in_range ^= true;
            }
            let flips_after_clobber = flips ^ entries.state.live & scratch;
            if !flips.is_power_of_two() && flips_after_clobber.count_ones() + 1 < flips.count_ones()
            {
                event(entries, symbol::CLOBBER);
                entries.state.live &= !scratch;
                flips = flips_after_clobber;
            }
            for root in ones(flips) {
                event(entries, first_root + root);
                entries.state.live ^= 1 << root;
            }
            if moment.safepoint.is_some() {
                event(entries, symbol::SAFEPOINT);
                self.write_results(&mut entries.bits, moment);
            }
        }
    }

    fn write_snapshots(&self, entries: &mut Entries) {
        let gaps = self.tuning.gaps(self.stops);
        let alphabet = self.stops.alphabet(self.width());
        for &Step { moment, flips } in self.steps {
            entries.begin(moment.offset, gaps);
            entries.state.live ^= flips;
            if self.width() <= BITMAP_ROOTS {
                entries.bits.fixed(entries.state.live, self.width());
            } else {
                for root in ones(flips) {
                    entries.bits.flag(true);
                    entries.bits.symbol(root, alphabet);
                }
                entries.bits.flag(false);
            }
            self.write_results(&mut entries.bits, moment);
        }
    }

    fn write_results(&self, bits: &mut BitWriter, moment: Moment) {
        if let Some(ranks) = moment.safepoint.filter(|_| self.results.vary) {
            bits.subset(ranks, self.results.ranks);
        }
    }
}
