//! The variables that are live at both ends of every block, stored as changes along the layout.
//!
//! Variables are grouped in chunks of 64. A chunk has a [`Change`] at a block only if its word
//! differs between that block's start, its end and the next block's start. So a thousand values
//! that are live across a thousand blocks take a few dozen entries.

use std::cell::Cell;

use super::{chunk_and_bit, refill, span};

#[derive(Clone, Copy)]
pub(crate) struct Change {
    pub(crate) chunk: u32,
    pub(crate) block: u32,
    /// Also the chunk's word throughout the blocks since its previous change.
    pub(crate) live_in: u64,
    pub(crate) live_out: u64,
    /// At the start of the next block in layout order.
    pub(crate) next_in: u64,
}

#[derive(Default)]
pub(crate) struct LiveSets {
    /// By chunk, and then by block.
    changes: Vec<Change>,
    first_of_chunk: Vec<u32>,
    /// The positions of the same changes, by block.
    by_block: Vec<u32>,
    first_of_block: Vec<u32>,
    /// Where each chunk was last looked up, for the next look is usually close by.
    cursors: Vec<Cell<u32>>,
}

impl LiveSets {
    pub(super) fn clear(&mut self) {
        self.changes.clear();
        refill(&mut self.first_of_chunk, 1, 0);
    }

    #[inline]
    pub(super) fn push(&mut self, change: Change) {
        self.changes.push(change);
    }

    pub(super) fn finish_chunk(&mut self) {
        self.first_of_chunk.push(self.changes.len() as u32);
    }

    /// Indexes the changes by block, with a counting sort.
    pub(super) fn finish(&mut self, blocks: usize) {
        refill(&mut self.cursors, self.first_of_chunk.len() - 1, Cell::new(0));
        refill(&mut self.first_of_block, blocks + 2, 0);
        refill(&mut self.by_block, self.changes.len(), 0);
        for change in &self.changes {
            self.first_of_block[change.block as usize + 2] += 1;
        }
        let mut total = 0;
        for first in &mut self.first_of_block {
            total += *first;
            *first = total;
        }
        for (position, change) in (0..).zip(&self.changes) {
            let cursor = &mut self.first_of_block[change.block as usize + 1];
            self.by_block[*cursor as usize] = position;
            *cursor += 1;
        }
    }

    pub(crate) fn num_chunks(&self) -> usize {
        self.cursors.len()
    }

    #[inline]
    pub(crate) fn changes_at(&self, block: u32) -> impl Iterator<Item = &Change> {
        let positions = self.by_block[span(&self.first_of_block, block as usize)].iter();
        positions.map(|&position| &self.changes[position as usize])
    }

    /// In layout order. After the last, nothing of the chunk is live.
    #[inline]
    pub(crate) fn changes_of(&self, chunk: usize) -> &[Change] {
        &self.changes[span(&self.first_of_chunk, chunk)]
    }

    #[inline]
    pub(crate) fn is_live_in(&self, block: u32, variable: u32) -> bool {
        let (chunk, bit) = chunk_and_bit(variable);
        let (changes, cursor) = (self.changes_of(chunk), &self.cursors[chunk]);
        let is_before =
            |index: usize| changes.get(index).is_some_and(|change| change.block < block);
        let mut index = cursor.get() as usize;
        index += usize::from(is_before(index));
        if is_before(index) || (index > 0 && !is_before(index - 1)) {
            index = changes.partition_point(|change| change.block < block);
        }
        cursor.set(index as u32);
        changes.get(index).is_some_and(|change| change.live_in & bit != 0)
    }
}
