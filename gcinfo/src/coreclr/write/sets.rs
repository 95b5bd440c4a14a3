//! Writing sets of tracked slots, as bitmaps or as runs.

use super::numbers::groups_len;
use crate::arch::ones;
use crate::coreclr::format::group;
use crate::write::bits::BitWriter;

/// Up to this many slots, the runtime's own writer does not try runs, so neither do we.
const ALWAYS_PLAIN: u32 = 9;

/// A bit for each of `slots` slots.
#[derive(Clone, Copy)]
pub(super) struct Set<'a> {
    pub(super) words: &'a [u64],
    pub(super) slots: u32,
}

/// The words that a set of `slots` slots takes.
pub(super) fn words(slots: u32) -> usize {
    slots.div_ceil(u64::BITS) as usize
}

/// The word that holds a slot, and its bit there.
pub(super) fn locate(slot: u32) -> (usize, u64) {
    ((slot / u64::BITS) as usize, 1 << (slot % u64::BITS))
}

impl Set<'_> {
    /// Visits the members, ascending.
    pub(super) fn for_each(self, mut visit: impl FnMut(u32)) {
        for (&word, first) in self.words.iter().zip((0..).step_by(u64::BITS as usize)) {
            ones(word).for_each(|bit| visit(first + bit));
        }
    }

    pub(super) fn write_bitmap(self, bits: &mut BitWriter) {
        for (&word, first) in self.words.iter().zip((0..).step_by(u64::BITS as usize)) {
            bits.fixed(word, u64::BITS.min(self.slots - first));
        }
    }

    /// Writes the shortest form, after the prefix that names it.
    pub(super) fn write(self, bits: &mut BitWriter) {
        let form = self.best_runs();
        bits.flag(form.is_some());
        let Some(form) = form else { return self.write_bitmap(bits) };
        bits.flag(form != 0);
        self.runs(|is_present, stored| bits.groups(stored, group::RUNS[form][is_present]));
    }

    /// The form of runs that is shortest, if it is shorter than the bitmap.
    fn best_runs(self) -> Option<usize> {
        if self.slots <= ALWAYS_PLAIN {
            return None;
        }
        // Their prefix is a bit longer.
        let mut lens = [1; 2];
        self.runs(|is_present, stored| {
            for (len, groups) in lens.iter_mut().zip(group::RUNS) {
                *len += groups_len(stored, groups[is_present]);
            }
        });
        let form = usize::from(lens[1] < lens[0]);
        (lens[form] < self.slots.into()).then_some(form)
    }

    /// Visits each run: 0 if absent or 1 if present, and the number that is stored for it.
    fn runs(self, mut visit: impl FnMut(usize, u64)) {
        // Only the first run may be empty, so the others store their lengths less one.
        let (mut is_present, mut earliest_end) = (0, 0);
        let mut end_run = |end: u32| {
            visit(is_present, (end - earliest_end).into());
            (is_present, earliest_end) = (1 - is_present, end + 1);
        };
        let mut carry = 0;
        for (&word, first) in self.words.iter().zip((0..).step_by(u64::BITS as usize)) {
            let edges = ones(word ^ (word << 1 | carry)).map(|bit| first + bit);
            edges.filter(|&edge| edge < self.slots).for_each(&mut end_run);
            carry = word >> (u64::BITS - 1);
        }
        end_run(self.slots);
    }
}
