//! Reading tables of fixed-width rows, which can be indexed and searched in place.

use super::bits::{Bits, Section};
use crate::DecodeError;
use crate::format::order;

/// Rows of `N` numbers. Each column stores the distances from its least value.
#[derive(Clone, Copy, Debug)]
pub(super) struct Table<'a, const N: usize> {
    bytes: &'a [u8],
    start: u64,
    pub(super) len: u32,
    bases: [u32; N],
    widths: [u32; N],
    row_width: u64,
}

impl<'a, const N: usize> Table<'a, N> {
    pub(super) fn read(bytes: &'a [u8], section: Section) -> Result<Self, DecodeError> {
        let mut table =
            Self { bytes, start: 0, len: 0, bases: [0; N], widths: [0; N], row_width: 0 };
        if section.is_empty() {
            return Ok(table);
        }
        let mut bits = Bits::new(bytes, section);
        let mut field = |order, most: u32| {
            let value = u32::try_from(bits.number(order)).ok().filter(|&value| value <= most);
            value.ok_or_else(|| bits.corrupt("table"))
        };
        table.len = field(0, u32::MAX - 1)? + 1;
        for (base, width) in table.bases.iter_mut().zip(&mut table.widths) {
            *base = field(order::COLUMN_BASE, u32::MAX)?;
            *width = if table.len > 1 { field(order::COLUMN_WIDTH, u32::BITS)? } else { 0 };
            table.row_width += u64::from(*width);
        }
        // Otherwise a few bits could stand for any number of rows.
        if table.len > 1 && table.row_width == 0 {
            return Err(bits.corrupt("table"));
        }
        table.start = bits.take(u64::from(table.len) * table.row_width).start;
        bits.check()?;
        Ok(table)
    }

    pub(super) fn get(&self, index: u32) -> Option<[u32; N]> {
        (index < self.len).then(|| self.row(index))
    }

    #[cfg(feature = "alloc")]
    pub(super) fn rows(self) -> impl Iterator<Item = [u32; N]> {
        (0..self.len).map(move |index| self.row(index))
    }

    /// The number of rows whose first column, which ascends, is at most `key`.
    pub(super) fn count_up_to(&self, key: u32) -> u32 {
        let (mut low, mut high) = (0, self.len);
        while low < high {
            let middle = low.midpoint(high);
            (low, high) =
                if self.row(middle)[0] <= key { (middle + 1, high) } else { (low, middle) };
        }
        low
    }

    /// The last row whose first column is at most `key`.
    pub(super) fn floor(&self, key: u32) -> Option<[u32; N]> {
        // Damaged rows may be out of order, but the search has compared this one with the key.
        self.get(self.count_up_to(key).checked_sub(1)?)
    }

    fn row(&self, index: u32) -> [u32; N] {
        let start = self.start + u64::from(index) * self.row_width;
        let mut bits = Bits::new(self.bytes, Section::rest(self.bytes, start));
        core::array::from_fn(|n| self.bases[n].wrapping_add(bits.fixed(self.widths[n]) as u32))
    }
}
