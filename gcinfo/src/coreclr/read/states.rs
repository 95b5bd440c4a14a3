//! Reading which tracked slots are live: at each safepoint, or through each chunk of the ranges.

use super::Blob;
use crate::DecodeError;
use crate::arch::ones;
use crate::coreclr::format::{CHUNK, POSITION_WIDTH, group};
use crate::format::low_bits;
use crate::read::bits::{Bits, Section};

/// Fixed-width pointers into the pool that follows them, from the next byte boundary.
struct Pointers<'a> {
    blob: &'a Blob<'a>,
    width: u32,
    table: Section,
}

impl<'a> Pointers<'a> {
    #[inline(always)]
    fn read(
        blob: &'a Blob<'a>,
        mut bits: Bits<'a>,
        width: u64,
        count: u32,
    ) -> Result<Self, DecodeError> {
        if width > u32::BITS.into() {
            return Err(bits.corrupt("pointer width"));
        }
        let table = bits.take(width * u64::from(count));
        bits.check()?;
        Ok(Self { blob, width: width as u32, table })
    }

    #[inline(always)]
    fn get(&self, index: u32) -> u64 {
        let start = self.table.start + u64::from(index) * u64::from(self.width);
        self.blob.bits_from(start).fixed(self.width)
    }

    #[inline(always)]
    fn pool_at(&self, offset: u64) -> Bits<'a> {
        self.blob.bits_from(self.table.end.next_multiple_of(8) + offset)
    }
}

/// The live sets of the safepoints.
pub(super) struct Snapshots<'a> {
    slots: u32,
    layout: Layout<'a>,
}

enum Layout<'a> {
    /// A bitmap for each, from this position on.
    Direct(&'a Blob<'a>, u64),
    Indirect(Pointers<'a>),
}

impl<'a> Snapshots<'a> {
    #[inline(always)]
    pub(super) fn read(
        blob: &'a Blob<'a>,
        mut bits: Bits<'a>,
        slots: u32,
    ) -> Result<Self, DecodeError> {
        let layout = if bits.flag() {
            let width = bits.groups(group::POINTER_WIDTH) + 1;
            Layout::Indirect(Pointers::read(blob, bits, width, blob.safepoints)?)
        } else {
            Layout::Direct(blob, bits.unread().start)
        };
        Ok(Self { slots, layout })
    }

    /// Visits the slots that are live at a safepoint, ascending. Returns the bits that said so.
    #[inline(always)]
    pub(super) fn visit(
        &self,
        safepoint: u32,
        visit: impl FnMut(u32),
    ) -> Result<Section, DecodeError> {
        let (mut bits, is_plain) = match &self.layout {
            Layout::Direct(blob, start) => {
                (blob.bits_from(start + u64::from(safepoint) * u64::from(self.slots)), true)
            }
            Layout::Indirect(pointers) => (pointers.pool_at(pointers.get(safepoint)), false),
        };
        let start = bits.unread().start;
        let is_plain = is_plain || !bits.flag();
        read_set(&mut bits, self.slots, is_plain, visit)?;
        Ok(Section { start, end: bits.unread().start })
    }
}

/// The records of the chunks. A chunk with none is as the record before it left things.
pub(super) struct Chunks<'a> {
    slots: u32,
    pointers: Pointers<'a>,
}

impl<'a> Chunks<'a> {
    #[inline(always)]
    pub(super) fn read(
        blob: &'a Blob<'a>,
        mut bits: Bits<'a>,
        slots: u32,
        count: u32,
    ) -> Result<Self, DecodeError> {
        let width = bits.groups(group::POINTER_WIDTH);
        Ok(Self { slots, pointers: Pointers::read(blob, bits, width, count)? })
    }

    /// Whether no chunk has a record. Otherwise each has a pointer, so loops over them are bounded
    /// by the input.
    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.pointers.width == 0
    }

    /// Where the pointers end.
    #[cfg(feature = "alloc")]
    pub(super) fn end(&self) -> u64 {
        self.pointers.table.end
    }

    #[inline(always)]
    pub(super) fn record(&self, chunk: u32) -> Option<Bits<'a>> {
        self.pointers.get(chunk).checked_sub(1).map(|offset| self.pointers.pool_at(offset))
    }

    /// Visits the slots that are live at a place among the interruptible units, ascending.
    #[inline(always)]
    pub(super) fn visit(&self, place: u32, mut visit: impl FnMut(u32)) -> Result<(), DecodeError> {
        if self.is_empty() {
            return Ok(());
        }
        let (mut chunk, mut position) = (place / CHUNK, place % CHUNK);
        let record = loop {
            match self.record(chunk) {
                Some(record) => break record,
                None if chunk == 0 => return Ok(()),
                None => (chunk, position) = (chunk - 1, CHUNK - 1),
            }
        };
        let report = |slot, live: u64| {
            if live >> position & 1 != 0 {
                visit(slot);
            }
        };
        self.members(record, report).map(drop)
    }

    /// Visits each member of a record, ascending, with a bit for each position at which it is
    /// live. Returns where the record ends.
    #[inline(always)]
    pub(super) fn members(
        &self,
        mut record: Bits<'a>,
        mut visit: impl FnMut(u32, u64),
    ) -> Result<u64, DecodeError> {
        let is_plain = !record.flag();
        let (mut end_states, mut count) = (record, 0);
        read_words(&mut end_states, self.slots, is_plain, |_, word| count += word.count_ones())?;
        let mut transitions = end_states;
        transitions.take(count.into());
        transitions.check()?;
        read_set(&mut record, self.slots, is_plain, |slot| {
            let mut live = u64::from(end_states.flag()).wrapping_neg();
            while transitions.flag() {
                live ^= low_bits(transitions.fixed(POSITION_WIDTH) as u32);
            }
            visit(slot, live);
        })?;
        transitions.check()?;
        Ok(transitions.unread().start)
    }
}

/// Visits the members of a set of `slots` slots, ascending. Its first bit has been read.
#[inline(always)]
fn read_set(
    bits: &mut Bits<'_>,
    slots: u32,
    is_plain: bool,
    mut visit: impl FnMut(u32),
) -> Result<(), DecodeError> {
    read_words(bits, slots, is_plain, |first, word| ones(word).for_each(|bit| visit(first + bit)))
}

/// Visits a set in pieces: each is a slot's index, and a bit for it and for some that follow.
#[inline(always)]
fn read_words(
    bits: &mut Bits<'_>,
    slots: u32,
    is_plain: bool,
    mut visit: impl FnMut(u32, u64),
) -> Result<(), DecodeError> {
    const PIECE: u32 = 56;
    let (absent, present) = match is_plain {
        true => (0, 0),
        false => group::RUNS[usize::from(bits.flag())].into(),
    };
    // A plain set is read as one run, whose members have a bit each.
    let mut next = if is_plain { 0 } else { bits.groups(absent) };
    while next < slots.into() {
        let end = if is_plain { slots.into() } else { next + bits.groups(present) + 1 };
        if end > slots.into() {
            return Err(bits.corrupt("run of slots"));
        }
        while next < end {
            let width = PIECE.min((end - next) as u32);
            let word = if is_plain { bits.fixed(width) } else { low_bits(width) };
            bits.check()?;
            visit(next as u32, word);
            next += u64::from(width);
        }
        if next < slots.into() {
            next += bits.groups(absent) + 1;
        }
    }
    if next > slots.into() { Err(bits.corrupt("run of slots")) } else { bits.check() }
}
