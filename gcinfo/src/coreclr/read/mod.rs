//! Reading a blob in place.
//!
//! As with our own format, nothing but [`decode`] allocates, nothing panics, and every loop consumes
//! input. A lookup searches the safepoints or walks the ranges, reads the whole slot table, whose
//! entries differ in length, and then goes straight to the live set.

#[cfg(feature = "alloc")]
mod decode;
mod header;
mod numbers;
#[cfg(feature = "alloc")]
mod shape;
mod slots;
mod states;

use core::ops::Range;

#[cfg(feature = "alloc")]
pub use self::decode::{Decoded, decode};
use self::slots::{Slots, Tracked};
use self::states::{Chunks, Snapshots};
use super::Header;
use super::format::{CHUNK, Target, group, is_callees, safepoint_width};
use crate::read::bits::{Bits, Section};
use crate::{Activation, Arch, DecodeError, Reg, Root};

/// One method's blob, read in place with no allocator.
#[derive(Clone, Copy, Debug)]
pub struct Blob<'a> {
    bytes: &'a [u8],
    target: &'static Target,
    header: Header,
    #[cfg_attr(not(feature = "alloc"), expect(dead_code))]
    is_fat: bool,
    code_units: u32,
    frame_register: Option<Reg>,
    /// One of these two counts is zero.
    safepoints: u32,
    ranges: u32,
    /// The position of the safepoints or the ranges.
    stops: u64,
}

impl<'a> Blob<'a> {
    /// Reads the header of the blob at the start of `bytes`. Other data may follow the blob.
    #[inline(always)]
    pub fn parse(arch: Arch, bytes: &'a [u8]) -> Result<Self, DecodeError> {
        header::read(Target::of(arch), bytes)
    }

    /// The length of the code, funclets included, in bytes.
    pub fn code_len(&self) -> u32 {
        self.code_units * self.target.code_unit
    }

    /// If `offset` is a stopping place, calls `visit` for each root that the runtime would report
    /// there. Returns whether it is one. Damage may give an error after some roots were visited.
    ///
    /// A [caller](Activation::Caller) gets no scratch register.
    #[inline(always)]
    pub fn lookup(
        &self,
        offset: u32,
        activation: Activation,
        mut visit: impl FnMut(Root),
    ) -> Result<bool, DecodeError> {
        let shift = self.target.code_unit.ilog2();
        let units = offset >> shift;
        if units << shift != offset {
            return Ok(false);
        }
        let mut bits = self.bits_from(self.stops);
        // The index of the safepoint, or the place among all the interruptible units.
        let (mut place, mut interruptible) = (None, 0);
        if self.ranges == 0 {
            bits.take(u64::from(self.safepoints) * u64::from(safepoint_width(self.code_units)));
            bits.check()?;
            place = self.find_safepoint(units);
        } else {
            self.read_ranges(&mut bits, |range| {
                if range.contains(&units) {
                    place = Some(interruptible + (units - range.start));
                }
                interruptible += range.end - range.start;
            })?;
        }
        let Some(place) = place else { return Ok(false) };

        let mut slots = Slots::new(self, bits)?;
        let mut tracked = Tracked::read(&mut slots)?;
        let count = slots.tracked;
        let bits = slots.finish(|slot| visit(slot.root()))?;
        if count == 0 {
            return Ok(true);
        }
        let report = |index| {
            let root = tracked.get(index).root();
            let is_ignored = activation == Activation::Caller
                && is_callees(root.location, self.target, self.header.outgoing_area_size);
            if !is_ignored {
                visit(root);
            }
        };
        if self.ranges == 0 {
            Snapshots::read(self, bits, count)?.visit(place, report)?;
        } else {
            Chunks::read(self, bits, count, interruptible.div_ceil(CHUNK))?.visit(place, report)?;
        }
        Ok(true)
    }

    #[inline(always)]
    fn bits_from(&self, start: u64) -> Bits<'a> {
        Bits::new(self.bytes, Section::rest(self.bytes, start))
    }

    /// The offset of a safepoint, in code units.
    #[inline(always)]
    fn safepoint(&self, index: u32) -> u32 {
        let width = safepoint_width(self.code_units);
        self.bits_from(self.stops + u64::from(index) * u64::from(width)).fixed(width) as u32
    }

    #[inline(always)]
    fn find_safepoint(&self, units: u32) -> Option<u32> {
        // Halving whatever the comparison says leaves no branch to mispredict.
        let (mut low, mut len) = (0, self.safepoints);
        while len > 1 {
            let middle = low + len / 2;
            low = core::hint::select_unpredictable(self.safepoint(middle) <= units, middle, low);
            len -= len / 2;
        }
        (len == 1 && self.safepoint(low) == units).then_some(low)
    }

    /// Visits each interruptible range, in code units.
    #[inline(always)]
    fn read_ranges(
        &self,
        bits: &mut Bits<'a>,
        mut visit: impl FnMut(Range<u32>),
    ) -> Result<(), DecodeError> {
        let mut end = 0;
        for _ in 0..self.ranges {
            let start = end + bits.groups(group::RANGE);
            end = start + bits.groups(group::RANGE) + 1;
            bits.check()?;
            if end > self.code_units.into() {
                return Err(DecodeError::Corrupt("range"));
            }
            visit(start as u32..end as u32);
        }
        Ok(())
    }
}
