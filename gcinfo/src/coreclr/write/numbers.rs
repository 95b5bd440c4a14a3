//! Writing CoreCLR's numbers, each in the fewest groups. The reader's `numbers` module defines them.

use crate::format::{bit_len, low_bits};
use crate::write::bits::BitWriter;

impl BitWriter {
    #[inline]
    pub(super) fn groups(&mut self, value: u64, width: u32) {
        self.low_groups(value, bit_len(value), width);
    }

    #[inline]
    pub(super) fn signed_groups(&mut self, value: i64, width: u32) {
        self.low_groups(value as u64, bit_len((value ^ value >> 63) as u64) + 1, width);
    }

    /// Writes enough groups to hold the low `len` bits of `value`, and at least one.
    #[inline]
    fn low_groups(&mut self, mut value: u64, mut len: u32, width: u32) {
        while len > width {
            self.fixed(value & low_bits(width) | 1 << width, width + 1);
            (value, len) = (value >> width, len - width);
        }
        self.fixed(value & low_bits(width), width + 1);
    }

    /// Writes zeros up to a byte boundary.
    pub(super) fn pad(&mut self) {
        self.fixed(0, (self.len().wrapping_neg() % 8) as u32);
    }
}

/// The bits that [`BitWriter::groups`] writes.
pub(super) fn groups_len(value: u64, width: u32) -> u64 {
    (bit_len(value).max(1).div_ceil(width) * (width + 1)).into()
}
