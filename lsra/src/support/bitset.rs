//! A bit set that can say how it has changed.

use super::refill;

/// The chunk of 64 that `member` is in, and its bit there.
#[inline]
pub(crate) fn chunk_and_bit(member: u32) -> (usize, u64) {
    (member as usize / 64, 1 << (member % 64))
}

/// The members that `bits` stands for in a chunk.
#[inline]
pub(crate) fn members(chunk: usize, mut bits: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let bit = (bits != 0).then(|| bits.trailing_zeros())?;
        bits &= bits - 1;
        Some(chunk as u32 * 64 + bit)
    })
}

#[derive(Clone, Copy, Default)]
struct Chunk {
    bits: u64,
    committed: u64,
    is_listed: bool,
}

/// A dense set with pending edits, which can be listed at the cost of the words they touch.
#[derive(Default)]
pub(crate) struct BitSet {
    chunks: Vec<Chunk>,
    edited: Vec<usize>,
}

impl BitSet {
    /// Empties the set, and makes room for the members below `universe`.
    pub(crate) fn reset(&mut self, universe: usize) {
        refill(&mut self.chunks, universe.div_ceil(64), Chunk::default());
        self.edited.clear();
    }

    #[inline]
    pub(crate) fn word(&self, chunk: usize) -> u64 {
        self.chunks[chunk].bits
    }

    /// Puts `member` in or out, at once and with no edit pending. Returns whether it was in.
    #[inline]
    pub(crate) fn replace(&mut self, member: u32, is_in: bool) -> bool {
        let (chunk, bit) = chunk_and_bit(member);
        let chunk = &mut self.chunks[chunk];
        let was_in = chunk.bits & bit != 0;
        chunk.bits = if is_in { chunk.bits | bit } else { chunk.bits & !bit };
        was_in
    }

    /// Overwrites a chunk, as a pending edit.
    #[inline]
    pub(crate) fn edit(&mut self, index: usize, bits: u64) {
        let chunk = &mut self.chunks[index];
        if !chunk.is_listed {
            (chunk.committed, chunk.is_listed) = (chunk.bits, true);
            self.edited.push(index);
        }
        chunk.bits = bits;
    }

    /// Ends the pending edits. Visits each member that they removed, with `false`, and then each
    /// that they added, with `true`.
    #[inline]
    pub(crate) fn commit(&mut self, mut visit: impl FnMut(u32, bool)) {
        for &index in &self.edited {
            let Chunk { bits, committed, .. } = self.chunks[index];
            members(index, committed & !bits).for_each(|member| visit(member, false));
        }
        while let Some(index) = self.edited.pop() {
            let chunk = &mut self.chunks[index];
            chunk.is_listed = false;
            members(index, chunk.bits & !chunk.committed).for_each(|member| visit(member, true));
        }
    }
}
