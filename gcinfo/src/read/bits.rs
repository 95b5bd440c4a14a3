//! Reading numbers from a bit stream.
//!
//! No read fails: past the end of the bytes there are zeros, which make every variable-length
//! number too large for any use. Callers [`check`](Bits::check) before they trust what they read.

use crate::DecodeError;
use crate::format::{Alphabet, order};

/// The bits that one unaligned 8-byte load is sure to give.
const PEEK: u32 = 57;

/// Longer prefixes are cut to this, which keeps every number below 2⁵¹ and sums from overflowing.
const MAX_PREFIX: u32 = 40;

/// A position in a stream of bits, low bit first.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bits<'a> {
    bytes: &'a [u8],
    /// The last 8 bytes, or all if there are fewer. Most GC info is about that short.
    tail: u64,
    position: u64,
    end: u64,
}

impl<'a> Bits<'a> {
    #[inline]
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        let tail = match bytes.last_chunk() {
            Some(chunk) => u64::from_le_bytes(*chunk),
            None => bytes.iter().fold(0, |tail, &byte| tail >> 8 | u64::from(byte) << 56),
        };
        Self { bytes, tail, position: 0, end: bytes.len() as u64 * 8 }
    }

    /// Fails if anything read so far was past the end.
    #[inline]
    pub(super) fn check(&self) -> Result<(), DecodeError> {
        if self.position <= self.end { Ok(()) } else { Err(DecodeError::Truncated) }
    }

    /// The error for a bad `field`, unless it is bad only for being past the end.
    #[inline]
    pub(super) fn corrupt(&self, field: &'static str) -> DecodeError {
        self.check().err().unwrap_or(DecodeError::Corrupt(field))
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.position >= self.end
    }

    #[inline]
    pub(super) fn position(&self) -> u64 {
        self.position
    }

    /// The same stream, at another position.
    #[inline]
    pub(super) fn at(&self, position: u64) -> Self {
        Self { position, ..*self }
    }

    #[inline]
    pub(super) fn skip(&mut self, bits: u64) {
        self.position += bits;
    }

    /// The next [`PEEK`] bits or more.
    #[inline]
    fn peek(&self) -> u64 {
        let (byte, len) = (self.position / 8, self.bytes.len() as u64);
        if byte + 8 <= len {
            let chunk = self.bytes[byte as usize..].first_chunk().copied().unwrap_or_default();
            u64::from_le_bytes(chunk) >> (self.position % 8)
        } else if byte < len {
            self.tail >> (self.position + 64 - len * 8)
        } else {
            0
        }
    }

    #[inline]
    pub(super) fn flag(&mut self) -> bool {
        self.fixed(1) != 0
    }

    /// A number of up to [`PEEK`] bits.
    #[inline]
    pub(super) fn fixed(&mut self, width: u32) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.skip(width.into());
        value
    }

    /// One bit for each of up to 64 roots.
    #[inline]
    pub(super) fn bitmap(&mut self, width: u32) -> u64 {
        if width <= PEEK {
            self.fixed(width)
        } else {
            self.fixed(32) | self.fixed(width - 32) << 32
        }
    }

    /// An Exp-Golomb number: *n* zeros, a one, and `n + order` bits.
    #[inline]
    pub(super) fn number(&mut self, order: u32) -> u64 {
        let bits = self.peek();
        let prefix = (bits | 1 << MAX_PREFIX).trailing_zeros();
        let width = prefix + order;
        self.skip((prefix + 1).into());
        let rest = if prefix + width < PEEK { bits >> (prefix + 1) } else { self.peek() };
        self.skip(width.into());
        (rest & ((1 << width) - 1)) + (1 << width) - (1 << order)
    }

    /// A number whose low bit is its sign.
    #[inline]
    pub(super) fn signed(&mut self, order: u32) -> i64 {
        let zigzag = self.number(order) as i64;
        (zigzag >> 1) ^ -(zigzag & 1)
    }

    #[inline]
    pub(super) fn symbol(&mut self, alphabet: Alphabet) -> u32 {
        let bits = self.peek() as u32;
        let low = bits & ((1 << alphabet.width) - 1);
        let long = u32::from(low >= alphabet.short);
        self.skip((alphabet.width + long).into());
        low + (bits >> alphabet.width & long) * alphabet.pairs
    }

    /// A mask of ranks: its length, then its bits below the highest.
    #[inline]
    pub(super) fn mask(&mut self, order: u32) -> Result<u32, DecodeError> {
        match self.number(order) {
            0 => Ok(0),
            len @ 1..=32 => Ok(1 << (len - 1) | self.fixed(len as u32 - 1) as u32),
            _ => Err(self.corrupt("register set")),
        }
    }

    /// One flag for each bit of `among`, as a subset of it.
    #[inline]
    pub(super) fn subset(&mut self, among: u32) -> u32 {
        crate::arch::ones(among.into()).fold(0, |set, bit| set | u32::from(self.flag()) << bit)
    }

    /// Skips a section, and returns its contents.
    #[inline]
    pub(super) fn section(&mut self) -> Self {
        let len = if self.flag() { self.number(order::SECTION_LEN) + 1 } else { 0 };
        self.take(len)
    }

    /// Skips `len` bits, and returns them.
    #[inline]
    pub(super) fn take(&mut self, len: u64) -> Self {
        let taken = Self { end: self.position + len, ..*self };
        self.skip(len);
        taken
    }
}
