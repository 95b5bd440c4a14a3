//! Writing numbers to a bit stream. The reader's `bits` module defines the codes.

use alloc::boxed::Box;
use alloc::vec::Vec;

use crate::arch::ones;
use crate::format::{Alphabet, bit_len, low_bits, order};

/// A growing stream of bits, low bit first.
#[derive(Debug, Default)]
pub(crate) struct BitWriter {
    words: Vec<u64>,
    /// The bits after the last whole word, and how many they are.
    partial: u64,
    filled: u32,
    /// The buffer for a section's contents, kept for the next section.
    spare: Option<Box<Self>>,
}

impl BitWriter {
    pub(crate) fn clear(&mut self) {
        self.words.clear();
        (self.partial, self.filled) = (0, 0);
    }

    pub(crate) fn len(&self) -> u64 {
        self.words.len() as u64 * 64 + u64::from(self.filled)
    }

    /// Appends the bits to `out`, padded with zeros to a whole byte.
    pub(crate) fn copy_to(&self, out: &mut Vec<u8>) {
        out.extend(self.words.iter().flat_map(|word| word.to_le_bytes()));
        out.extend_from_slice(&self.partial.to_le_bytes()[..self.filled.div_ceil(8) as usize]);
    }

    /// Writes `value` in `width` bits, at most 64.
    #[inline]
    pub(crate) fn fixed(&mut self, value: u64, width: u32) {
        debug_assert!(value <= low_bits(width));
        self.partial |= value << self.filled;
        self.filled += width;
        if self.filled >= 64 {
            self.words.push(self.partial);
            self.filled -= 64;
            self.partial = value.unbounded_shr(width - self.filled);
        }
    }

    #[inline]
    pub(crate) fn flag(&mut self, flag: bool) {
        self.fixed(flag.into(), 1);
    }

    #[inline(always)]
    pub(crate) fn number(&mut self, value: u64, order: u32) {
        let biased = value + (1 << order);
        let width = biased.ilog2();
        let (prefix, code) = (width - order, (biased ^ 1 << width) << 1 | 1);
        if prefix + width < 64 {
            self.fixed(code << prefix, prefix + width + 1);
        } else {
            self.fixed(0, prefix);
            self.fixed(code, width + 1);
        }
    }

    pub(crate) fn signed(&mut self, value: i64, order: u32) {
        self.number((value << 1 ^ value >> 63) as u64, order);
    }

    #[inline]
    pub(crate) fn symbol(&mut self, symbol: u32, alphabet: Alphabet) {
        let Alphabet { width, short, pairs } = alphabet;
        let code = if symbol >> width == 0 { symbol } else { (symbol - pairs) | 1 << width };
        self.fixed(code.into(), width + u32::from(symbol >= short));
    }

    pub(crate) fn mask(&mut self, mask: u32, order: u32) {
        let len = bit_len(mask.into());
        self.number(len.into(), order);
        let below = len.saturating_sub(1);
        self.fixed(u64::from(mask) & low_bits(below), below);
    }

    pub(crate) fn subset(&mut self, set: u32, among: u32) {
        ones(among.into()).for_each(|bit| self.flag(set >> bit & 1 != 0));
    }

    pub(crate) fn append(&mut self, other: &Self) {
        other.words.iter().for_each(|&word| self.fixed(word, 64));
        self.fixed(other.partial, other.filled);
    }

    /// Writes what `contents` writes, after its length, so that a reader can skip it.
    pub(crate) fn section(&mut self, contents: impl FnOnce(&mut Self)) {
        let mut section = self.spare.take().unwrap_or_default();
        section.clear();
        contents(&mut section);
        self.flag(section.len() > 0);
        if section.len() > 0 {
            self.number(section.len() - 1, order::SECTION_LEN);
            self.append(&section);
        }
        self.spare = Some(section);
    }
}
