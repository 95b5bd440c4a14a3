//! Reading the inlined calls of a part, which follow its last table if there are any.

use super::GcInfo;
use super::bits::{Bits, Section};
use super::table::Table;
use crate::{DecodeError, InlinedCall};

const BAD: DecodeError = DecodeError::Corrupt("inlined call");

/// The sections of the stretches, the calls and the names.
type Sections = [Section; 3];

impl<'a> GcInfo<'a> {
    /// Whether anything has been inlined around a call of this part.
    pub fn has_inlined_calls(&self) -> Result<bool, DecodeError> {
        Ok(!self.inlining()?[0].is_empty())
    }

    /// The index of the innermost inlined call that holds the call that returns to `offset` of this
    /// part. The [position](Self::position) there is then one of its callee's.
    pub fn inlined_at(&self, offset: u32) -> Result<Option<u32>, DecodeError> {
        let stretches = Table::read(self.header.bytes, self.inlining()?[0])?;
        let row = stretches.floor(offset / self.arch().code_unit());
        Ok(row.and_then(|[_, call]| call.checked_sub(1)))
    }

    /// The inlined call with this index. Following `outer` always ends, whatever the bytes.
    pub fn inlined_call(&self, index: u32) -> Result<InlinedCall, DecodeError> {
        let row = Table::read(self.header.bytes, self.inlining()?[1])?.get(index);
        row.and_then(InlinedCall::from_row).filter(|call| call.outer < Some(index)).ok_or(BAD)
    }

    /// The UTF-8 bytes of the name of a call's callee.
    pub fn callee_name(
        &self,
        call: &InlinedCall,
    ) -> Result<impl Iterator<Item = u8> + use<'a>, DecodeError> {
        let names = self.inlining()?[2];
        let [start, end] =
            [call.name.start, call.name.end].map(|it| names.start + 8 * u64::from(it));
        if end > names.end { Err(BAD) } else { Ok(self.bytes_of(Section { start, end })) }
    }

    fn bytes_of(&self, section: Section) -> impl Iterator<Item = u8> + use<'a> {
        let mut bits = Bits::new(self.header.bytes, section);
        (0..section.end.saturating_sub(section.start) / 8).map(move |_| bits.fixed(8) as u8)
    }

    fn inlining(&self) -> Result<Sections, DecodeError> {
        if self.tables.is_empty() {
            return Ok(Sections::default());
        }
        let mut bits = Bits::new(self.header.bytes, self.tables);
        (0..=self.last_table as u32).for_each(|_| _ = bits.section());
        let is_absent = bits.unread().is_empty();
        let sections =
            if is_absent { Sections::default() } else { [(); 3].map(|()| bits.section()) };
        bits.check().and(Ok(sections))
    }

    #[cfg(feature = "alloc")]
    pub(super) fn decode_inlining(&self) -> Result<crate::Inlining, DecodeError> {
        let ([stretches, calls, names], bytes) = (self.inlining()?, self.header.bytes);
        let stretch = |[units, call]: [u32; 2]| {
            let offset = units.checked_mul(self.arch().code_unit()).ok_or(BAD)?;
            Ok(crate::Stretch { offset, call: call.checked_sub(1) })
        };
        let call = |row| InlinedCall::from_row(row).ok_or(BAD);
        Ok(crate::Inlining {
            stretches: Table::read(bytes, stretches)?
                .rows()
                .map(stretch)
                .collect::<Result<_, _>>()?,
            calls: Table::read(bytes, calls)?.rows().map(call).collect::<Result<_, _>>()?,
            names: alloc::string::String::from_utf8(self.bytes_of(names).collect()).or(Err(BAD))?,
        })
    }
}
