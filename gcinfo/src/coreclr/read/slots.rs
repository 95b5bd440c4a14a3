//! Reading the slot table: registers, tracked stack words, then untracked ones.

use super::Blob;
use crate::coreclr::format::{Slot, group};
use crate::format::WORD;
use crate::read::bits::Bits;
use crate::{Base, DecodeError, RegSet};

/// A position between two entries of the table.
#[derive(Clone, Copy)]
pub(super) struct Slots<'a> {
    bits: Bits<'a>,
    allowed: RegSet,
    has_frame_register: bool,
    /// The indices at which the three groups end.
    registers: u32,
    pub(super) tracked: u32,
    pub(super) all: u32,
    index: u32,
    previous: Slot,
}

impl<'a> Slots<'a> {
    /// Reads the counts that open the table.
    #[inline(always)]
    pub(super) fn new(blob: &Blob<'a>, mut bits: Bits<'a>) -> Result<Self, DecodeError> {
        let registers = if bits.flag() { bits.groups(blob.target.register_count_group) } else { 0 };
        let (mut tracked, mut all) = (registers, registers);
        if bits.flag() {
            tracked += bits.groups(group::TRACKED_STACK_COUNT);
            all = tracked + bits.groups(group::UNTRACKED_COUNT);
        }
        bits.check()?;
        Ok(Self {
            bits,
            allowed: blob.target.slots,
            has_frame_register: blob.frame_register.is_some(),
            registers: registers as u32,
            tracked: tracked as u32,
            all: all.try_into().map_err(|_| DecodeError::Corrupt("slot count"))?,
            index: 0,
            previous: Slot::default(),
        })
    }

    /// The next entry, which must exist.
    #[inline(always)]
    pub(super) fn read(&mut self) -> Result<Slot, DecodeError> {
        let opens_group = [0, self.registers, self.tracked].contains(&self.index);
        let is_full = opens_group || self.previous.kind != 0;
        let (bits, previous) = (&mut self.bits, i64::from(self.previous.position));
        bits.refill();
        let (base, position, is_valid);
        if self.index < self.registers {
            base = Slot::REGISTER;
            position = match is_full {
                true => bits.groups(group::REGISTER) as i64,
                false => previous + 1 + bits.groups(group::REGISTER_STEP) as i64,
            };
            is_valid = position < 32 && self.allowed.0 >> position & 1 != 0;
        } else {
            base = bits.fixed(2) as u8;
            position = match is_full {
                true => bits.signed_groups(group::STACK_WORD),
                false => previous + bits.groups(group::STACK_STEP) as i64,
            };
            let has_base = |&base| base != Base::FramePointer || self.has_frame_register;
            is_valid = Slot::BASES.get(usize::from(base)).is_some_and(has_base)
                && i32::try_from(position * i64::from(WORD)).is_ok();
        }
        let kind = if is_full { bits.fixed(2) as u8 } else { 0 };
        bits.check()?;
        if !is_valid {
            return Err(DecodeError::Corrupt("slot"));
        }
        self.index += 1;
        self.previous = Slot { position: position as i32, base, kind };
        Ok(self.previous)
    }

    /// Visits the remaining entries, and gives what follows the table.
    #[inline(always)]
    pub(super) fn finish(mut self, mut visit: impl FnMut(Slot)) -> Result<Bits<'a>, DecodeError> {
        while self.index < self.all {
            visit(self.read()?);
        }
        Ok(self.bits)
    }
}

/// The tracked slots, for a lookup. The live set comes after the table, so the first slots are
/// kept on the way there; the rest, which few methods have, are read again.
pub(super) struct Tracked<'a> {
    kept: [Slot; KEPT],
    rest: Option<Slots<'a>>,
}

const KEPT: usize = 32;

impl<'a> Tracked<'a> {
    #[inline(always)]
    pub(super) fn read(slots: &mut Slots<'a>) -> Result<Self, DecodeError> {
        let mut tracked = Self { kept: [Slot::default(); KEPT], rest: None };
        for slot in tracked.kept.iter_mut().take(slots.tracked as usize) {
            *slot = slots.read()?;
        }
        if slots.index < slots.tracked {
            tracked.rest = Some(*slots);
            while slots.index < slots.tracked {
                slots.read()?;
            }
        }
        Ok(tracked)
    }

    /// The slot with this index. The indices that are asked for must ascend.
    #[inline(always)]
    pub(super) fn get(&mut self, index: u32) -> Slot {
        self.kept.get(index as usize).copied().unwrap_or_else(|| self.read_again(index))
    }

    #[cold]
    fn read_again(&mut self, index: u32) -> Slot {
        let rest = self.rest.as_mut().expect("the table has more slots than were kept");
        while rest.index <= index && rest.read().is_ok() {}
        rest.previous
    }
}
