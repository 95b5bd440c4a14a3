//! Reading numbers from a bit stream.
//!
//! No read fails: past the end of the bytes there are zeros, which make every variable-length
//! number too large for any use. Callers [`check`](Bits::check) before they trust what they read.

use crate::DecodeError;
use crate::arch::ones;
use crate::format::{Alphabet, order};

/// The bits that one unaligned 8-byte load is sure to give.
const WINDOW: u32 = 57;

/// Longer prefixes are cut to this, which keeps every number below 2⁵¹ and sums from overflowing.
const MAX_PREFIX: u32 = 40;

/// A range of bit positions.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Section {
    pub(crate) start: u64,
    pub(crate) end: u64,
}

impl Section {
    /// From the bit at `start` to the end of `bytes`.
    #[inline]
    pub(crate) fn rest(bytes: &[u8], start: u64) -> Self {
        Self { start, end: bytes.len() as u64 * 8 }
    }

    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        self.start >= self.end
    }
}

/// A reader of a section's bits, low bit first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bits<'a> {
    bytes: &'a [u8],
    unread: Section,
    /// The next bits, and how many of them there are.
    window: u64,
    loaded: u32,
}

impl<'a> Bits<'a> {
    #[inline]
    pub(crate) fn new(bytes: &'a [u8], section: Section) -> Self {
        Self { bytes, unread: section, window: load(bytes, section.start), loaded: WINDOW }
    }

    #[inline]
    pub(crate) fn unread(&self) -> Section {
        self.unread
    }

    /// Fails if anything read so far was past the end.
    #[inline]
    pub(crate) fn check(&self) -> Result<(), DecodeError> {
        if self.unread.start <= self.unread.end { Ok(()) } else { Err(DecodeError::Truncated) }
    }

    /// The error for a bad `field`, unless it is bad only for being past the end.
    #[inline]
    pub(crate) fn corrupt(&self, field: &'static str) -> DecodeError {
        self.check().err().unwrap_or(DecodeError::Corrupt(field))
    }

    /// Fills the window. Reads do so when they must, but a loop that does it first never
    /// mispredicts that branch.
    #[inline]
    pub(crate) fn refill(&mut self) {
        *self = Self::new(self.bytes, self.unread);
    }

    /// Drops `width` bits that are in the window.
    #[inline]
    fn consume(&mut self, width: u32) {
        self.unread.start += u64::from(width);
        self.window >>= width;
        self.loaded -= width;
    }

    /// Skips `len` bits, and says where they are.
    #[inline]
    pub(crate) fn take(&mut self, len: u64) -> Section {
        let start = self.unread.start;
        self.unread.start += len;
        self.refill();
        Section { start, end: start + len }
    }

    /// Skips a section that starts with its length, and says where its contents are.
    #[inline(always)]
    pub(crate) fn section(&mut self) -> Section {
        if !self.flag() {
            return Section::default();
        }
        let len = self.number(order::SECTION_LEN) + 1;
        self.take(len)
    }

    /// A number of up to [`WINDOW`] bits.
    #[inline(always)]
    pub(crate) fn fixed(&mut self, width: u32) -> u64 {
        if width > self.loaded {
            self.refill();
        }
        let value = self.window & ((1 << width) - 1);
        self.consume(width);
        value
    }

    #[inline(always)]
    pub(crate) fn flag(&mut self) -> bool {
        self.fixed(1) != 0
    }

    /// One bit for each of up to 64 roots.
    #[inline(always)]
    pub(crate) fn bitmap(&mut self, width: u32) -> u64 {
        if width <= WINDOW {
            self.fixed(width)
        } else {
            self.fixed(32) | self.fixed(width - 32) << 32
        }
    }

    /// An Exp-Golomb number: *n* zeros, a one, and `n + order` bits.
    #[inline(always)]
    pub(crate) fn number(&mut self, order: u32) -> u64 {
        let prefix = self.window.trailing_zeros();
        let len = 2 * prefix + order + 1;
        if len > self.loaded {
            let value;
            (value, *self) = self.long_number(order);
            return value;
        }
        let (low, high) = (self.window >> prefix >> 1, 1 << (prefix + order));
        self.consume(len);
        (low & (high - 1)) + high - (1 << order)
    }

    /// A number that the window does not hold. Taking a copy keeps `self` in registers.
    #[cold]
    fn long_number(mut self, order: u32) -> (u64, Self) {
        self.refill();
        let prefix = self.window.trailing_zeros().min(MAX_PREFIX);
        self.consume(prefix + 1);
        (self.fixed(prefix + order) + (1 << (prefix + order)) - (1 << order), self)
    }

    /// A number whose low bit is its sign.
    #[inline(always)]
    pub(crate) fn signed(&mut self, order: u32) -> i64 {
        let zigzag = self.number(order) as i64;
        (zigzag >> 1) ^ -(zigzag & 1)
    }

    #[inline(always)]
    pub(crate) fn symbol(&mut self, alphabet: Alphabet) -> u32 {
        let low = self.fixed(alphabet.width) as u32;
        low + self.fixed((low >= alphabet.short).into()) as u32 * alphabet.pairs
    }

    /// A mask of ranks: its length, then its bits below the highest.
    #[inline(always)]
    pub(crate) fn mask(&mut self, order: u32) -> Result<u32, DecodeError> {
        match self.number(order) {
            len @ 0..=32 => Ok((1 << len >> 1 | self.fixed((len as u32).saturating_sub(1))) as u32),
            _ => Err(self.corrupt("register set")),
        }
    }

    /// One flag for each bit of `among`, as a subset of it.
    #[inline(always)]
    pub(crate) fn subset(&mut self, among: u32) -> u32 {
        let mut set = 0;
        for bit in ones(among.into()) {
            set |= u32::from(self.flag()) << bit;
        }
        set
    }
}

/// The bits from `position` on: [`WINDOW`] of them or more.
#[inline]
fn load(bytes: &[u8], position: u64) -> u64 {
    let rest = usize::try_from(position / 8).ok().and_then(|start| bytes.get(start..));
    let rest = rest.unwrap_or_default();
    let word =
        rest.first_chunk().map_or_else(|| load_short(rest), |&word| u64::from_le_bytes(word));
    word >> (position % 8)
}

#[cold]
fn load_short(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))
}
