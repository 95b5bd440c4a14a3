//! Writing which tracked slots are live: at each safepoint, or through each chunk of the ranges.

use alloc::vec::Vec;

use super::numbers::groups_len;
use super::sets::{self, Set, locate};
use super::slots::SlotTable;
use crate::EncodeError;
use crate::arch::ones;
use crate::coreclr::format::{CHUNK, POSITION_WIDTH, Target, group};
use crate::format::bit_len;
use crate::write::bits::BitWriter;
use crate::write::timeline::Timeline;

/// Each safepoint and each record takes time for every slot, so their product is limited: to this
/// many words, or 32 MiB of bitmaps.
const MAX_SET_WORDS: usize = 1 << 22;

fn check_size(sets: usize, words: usize) -> Result<(), EncodeError> {
    match sets.saturating_mul(words) {
        0..=MAX_SET_WORDS => Ok(()),
        _ => Err(EncodeError::Inexpressible("so many tracked roots in so much code")),
    }
}

#[derive(Debug, Default)]
pub(super) struct Snapshots {
    /// The live set of each safepoint, end to end.
    sets: Vec<u64>,
    /// The safepoints, sorted so that equal sets are together.
    sorted: Vec<u32>,
    /// For each safepoint, first the earliest one with the same set; then that set's place in the
    /// pool.
    pointers: Vec<u64>,
    pool: BitWriter,
}

impl Snapshots {
    pub(super) fn write(
        &mut self,
        bits: &mut BitWriter,
        timeline: &Timeline,
        table: &SlotTable,
        count: usize,
    ) -> Result<(), EncodeError> {
        let (slots, words) = (table.tracked(), sets::words(table.tracked()));
        check_size(count, words)?;
        self.sets.clear();
        self.sets.resize(words, 0);
        // With no ranges, the moments are the safepoints.
        for (index, (_, flips)) in timeline.moments().enumerate() {
            if index > 0 {
                self.sets.extend_from_within((index - 1) * words..);
            }
            for (word, bit) in flips.map(|root| locate(table.index(root))) {
                self.sets[index * words + word] ^= bit;
            }
        }

        let width = self.pool_if_shorter(slots, count);
        bits.flag(width.is_some());
        if let Some(width) = width {
            bits.groups((width - 1).into(), group::POINTER_WIDTH);
            self.pointers.iter().for_each(|&pointer| bits.fixed(pointer, width));
            bits.pad();
            bits.append(&self.pool);
        } else if slots > 0 {
            self.sets.chunks(words).for_each(|words| Set { words, slots }.write_bitmap(bits));
        }
        Ok(())
    }

    /// Puts each distinct set in the pool, in the order of first use. Returns the width of the
    /// pointers if they and the pool beat a bitmap for each safepoint, by the estimate that the
    /// runtime's own writer makes.
    fn pool_if_shorter(&mut self, slots: u32, count: usize) -> Option<u32> {
        let Self { sets, sorted, pointers, pool } = self;
        let is_shorter = |width: u32, pool_len: u64| {
            let table =
                groups_len(width.into(), group::POINTER_WIDTH) + count as u64 * u64::from(width);
            table + 7 + pool_len < count as u64 * u64::from(slots)
        };
        if !is_shorter(1, 0) {
            return None;
        }
        let words = sets::words(slots);
        let set = |index: u32| &sets[index as usize * words..][..words];
        sorted.clear();
        sorted.extend(0..count as u32);
        sorted.sort_unstable_by_key(|&index| (set(index), index));
        pointers.resize(count, 0);
        for equal in sorted.chunk_by(|&a, &b| set(a) == set(b)) {
            equal.iter().for_each(|&index| pointers[index as usize] = equal[0].into());
        }

        pool.clear();
        let mut width = 1;
        for index in 0..count {
            let earliest = pointers[index] as usize;
            pointers[index] = if earliest < index { pointers[earliest] } else { pool.len() };
            if earliest == index {
                width = bit_len(pool.len()).max(1);
                Set { words: set(index as u32), slots }.write(pool);
                if !is_shorter(width, pool.len()) {
                    return None;
                }
            }
        }
        Some(width)
    }
}

#[derive(Debug, Default)]
pub(super) struct Chunks {
    /// The slots that are live after the changes so far.
    live: Vec<u64>,
    /// Those that were live as the open chunk began, or have changed in it.
    members: Vec<u64>,
    /// For each slot, a bit for each position in the open chunk at which it changes.
    transitions: Vec<u64>,
    /// Each chunk that has a record, and its pointer.
    records: Vec<(u32, u64)>,
    pool: BitWriter,
}

impl Chunks {
    pub(super) fn write(
        &mut self,
        bits: &mut BitWriter,
        target: &Target,
        timeline: &Timeline,
        table: &SlotTable,
    ) -> Result<(), EncodeError> {
        let (slots, words) = (table.tracked(), sets::words(table.tracked()));
        for (buffer, len) in [
            (&mut self.live, words),
            (&mut self.members, words),
            (&mut self.transitions, slots as usize),
        ] {
            buffer.clear();
            buffer.resize(len, 0);
        }
        self.records.clear();
        self.pool.clear();

        let shift = (target.code_unit / target.arch.code_unit()).ilog2();
        // `place` counts the interruptible units before `offset`.
        let (mut offset, mut place, mut in_range) = (0, 0, false);
        for (moment, flips) in timeline.moments() {
            place += if in_range { (moment.offset >> shift) - offset } else { 0 };
            (offset, in_range) = (moment.offset >> shift, in_range != moment.edge);
            for slot in flips.map(|root| table.index(root)) {
                if self.records.last().is_none_or(|&(open, _)| open != place / CHUNK) {
                    self.close_record(slots);
                    self.records.push((place / CHUNK, self.pool.len() + 1));
                    check_size(self.records.len(), words)?;
                }
                let (word, bit) = locate(slot);
                self.live[word] ^= bit;
                self.members[word] |= bit;
                self.transitions[slot as usize] |= 1 << (place % CHUNK);
            }
        }
        self.close_record(slots);

        let width = self.records.last().map_or(0, |&(_, pointer)| bit_len(pointer));
        bits.groups(width.into(), group::POINTER_WIDTH);
        if width > 0 {
            let mut records = self.records.iter().peekable();
            for chunk in 0..place.div_ceil(CHUNK) {
                let record = records.next_if(|&&(own, _)| own == chunk);
                bits.fixed(record.map_or(0, |&(_, pointer)| pointer), width);
            }
            bits.pad();
            bits.append(&self.pool);
        }
        Ok(())
    }

    /// Writes the record of the open chunk, if there is one.
    fn close_record(&mut self, slots: u32) {
        let Self { live, members, transitions, records, pool } = self;
        if records.is_empty() {
            return;
        }
        let set = Set { words: members, slots };
        set.write(pool);
        set.for_each(|slot| {
            let (word, bit) = locate(slot);
            pool.flag(live[word] & bit != 0);
        });
        set.for_each(|slot| {
            // The state at position 0 follows from the end state and the later transitions.
            for position in ones(core::mem::take(&mut transitions[slot as usize]) & !1) {
                pool.fixed(u64::from(position) << 1 | 1, POSITION_WIDTH + 1);
            }
            pool.flag(false);
        });
        members.copy_from_slice(live);
    }
}
