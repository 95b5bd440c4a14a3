//! Reading what an unwinder needs: parts, handlers, fault stubs and positions.

use super::GcInfo;
use super::bits::{Bits, Section};
use super::table::Table;
use crate::format::{HandlerRow, TableId};
use crate::{DecodeError, Handler};

/// A function's main part, or one of its funclets.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Part<'a> {
    /// Which funclet it is; `None` for the main part.
    pub funclet: Option<u32>,
    /// Where it starts, in bytes from the function's start.
    pub offset: u32,
    /// Its GC info, with code offsets from its own start.
    pub info: GcInfo<'a>,
}

impl<'a> GcInfo<'a> {
    /// The part whose code holds the byte at `offset` from the function's start, if any does.
    pub fn part_at(&self, offset: u32) -> Result<Option<Part<'a>>, DecodeError> {
        if offset < self.code_len() {
            return Ok(Some(Part { funclet: None, offset: 0, info: *self }));
        }
        let passed = self.table::<2>(TableId::Funclets)?.count_up_to(self.units(offset));
        let part = passed.checked_sub(1).map(|index| self.funclet(index)).transpose()?;
        Ok(part.filter(|part| offset.wrapping_sub(part.offset) < part.info.code_len()))
    }

    /// The number of funclets. A funclet has none of its own.
    pub fn funclet_count(&self) -> Result<u32, DecodeError> {
        Ok(self.table::<2>(TableId::Funclets)?.len)
    }

    /// The funclet with this index.
    pub fn funclet(&self, index: u32) -> Result<Part<'a>, DecodeError> {
        let bad = DecodeError::Corrupt("funclet");
        let (table, maps) = (self.table(TableId::Funclets)?, self.section(TableId::FuncletMaps)?);
        let [offset, end] = table.get(index).ok_or(bad)?;
        let start = index.checked_sub(1).and_then(|it| table.get(it)).map_or(0, |[_, end]| end);
        let (start, end) = (maps.start + u64::from(start), maps.start + u64::from(end));
        if start >= end || end > maps.end {
            return Err(bad);
        }
        // Its reader sees no byte of later funclets, so all together are no larger than the input.
        let bytes = self.header.bytes.get(..end.div_ceil(8) as usize).ok_or(bad)?;
        let mut bits = Bits::new(bytes, Section { start, end });
        let has_tables = bits.flag();
        let info = Self::parse_part(bytes, bits, self.arch(), has_tables, TableId::Positions)?;
        let offset = offset.checked_mul(self.arch().code_unit());
        let offset = offset.filter(|it| it.checked_add(info.code_len()).is_some()).ok_or(bad)?;
        Ok(Part { funclet: Some(index), offset, info })
    }

    /// The handler with this index, which only the main part knows.
    ///
    /// Following `next` and `outer` always ends, with `None` or an error, whatever the bytes.
    pub fn handler(&self, index: u32) -> Result<Handler, DecodeError> {
        let table = self.table(TableId::Handlers)?;
        let row = |index| table.get(index).map(HandlerRow).ok_or(DecodeError::Corrupt("handler"));
        let own = row(index)?;
        let handler = own.handler().ok_or(DecodeError::Corrupt("handler"))?;
        for later in [handler.next, handler.outer].into_iter().flatten() {
            if row(later)?.height() >= own.height() {
                return Err(DecodeError::Corrupt("handler chain"));
            }
        }
        Ok(handler)
    }

    /// The index of the first handler that protects the byte at `offset` of this part. For a call,
    /// ask about its last byte: the return address less one.
    pub fn first_handler(&self, offset: u32) -> Result<Option<u32>, DecodeError> {
        let target = self.units(offset);
        let row = self.table(TableId::Protected)?.floor(target);
        Ok(row.filter(|&[start, len, _]| target - start < len).map(|[.., handler]| handler))
    }

    /// Where to go on if the instruction at `offset` of this part faults on a null pointer. `None`
    /// means that it is no null check.
    pub fn fault_stub(&self, offset: u32) -> Result<Option<u32>, DecodeError> {
        match self.exact(TableId::Faults, offset)? {
            Some(stub) if stub >= self.header.code_units => Err(DecodeError::Corrupt("fault stub")),
            stub => Ok(stub.map(|stub| stub * self.arch().code_unit())),
        }
    }

    /// The source position of the call that returns to `offset` of this part, if it has one.
    pub fn position(&self, offset: u32) -> Result<Option<u32>, DecodeError> {
        self.exact(TableId::Positions, offset)
    }

    /// The safepoint at which this part's frame has no slots yet, and so no roots.
    pub fn unfinished(&self) -> Option<u32> {
        self.unfinished.map(|units| units * self.arch().code_unit())
    }

    fn exact(&self, id: TableId, offset: u32) -> Result<Option<u32>, DecodeError> {
        let (row, unit) = (self.table(id)?.floor(self.units(offset)), self.arch().code_unit());
        Ok(row.filter(|&[key, _]| key * unit == offset).map(|[_, value]| value))
    }

    fn units(&self, offset: u32) -> u32 {
        offset / self.arch().code_unit()
    }

    pub(super) fn table<const N: usize>(&self, id: TableId) -> Result<Table<'a, N>, DecodeError> {
        Table::read(self.header.bytes, self.section(id)?)
    }

    fn section(&self, id: TableId) -> Result<Section, DecodeError> {
        let mut section = Section::default();
        if !self.tables.is_empty() && id <= self.last_table {
            let mut bits = Bits::new(self.header.bytes, self.tables);
            (0..=id as u32).for_each(|_| section = bits.section());
            bits.check()?;
        }
        Ok(section)
    }
}
