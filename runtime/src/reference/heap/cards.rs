//! The card table: which parts of old objects may have been written.
//!
//! A card is chosen by the low 32 bits of an address, so the barrier needs no range check and may
//! be given any address. Addresses 4 GiB apart share a card, which costs only a false alarm.

use std::cell::Cell;
use std::ops::Range;

use super::region::Region;
use crate::reference::{Cause, Context};

/// The bytes that a card covers.
pub(super) const CARD: u64 = 1 << Context::CARD_SHIFT;

pub(super) struct Cards(Region);

impl Cards {
    pub(super) fn new() -> Result<Self, Cause> {
        Region::new((1 << 32) / CARD).map(Self)
    }

    pub(super) fn addresses(&self) -> Range<u64> {
        self.0.addresses()
    }

    /// The card of an address: zero if clean.
    pub(super) fn of(&self, address: u64) -> &Cell<u8> {
        &self.0.bytes()[index(address)]
    }

    /// Sets every card that covers any of the addresses.
    pub(super) fn fill(&self, addresses: Range<u64>, dirty: bool) {
        for address in (addresses.start / CARD * CARD..addresses.end).step_by(CARD as usize) {
            self.of(address).set(dirty.into());
        }
    }

    /// The parts of a range that lie on dirty cards.
    pub(super) fn dirty(
        &self,
        Range { start, end }: Range<u64>,
    ) -> impl Iterator<Item = Range<u64>> {
        let cards = (start / CARD..end.div_ceil(CARD)).map(|card| card * CARD);
        let dirty = cards.filter(|&card| self.of(card).get() != 0);
        dirty.map(move |card| card.max(start)..end.min(card + CARD))
    }

    /// Cleans the dirty cards of a range that starts on a page, and visits what each covers.
    pub(super) fn drain(&self, addresses: Range<u64>, mut visit: impl FnMut(Range<u64>)) {
        for group in addresses.clone().step_by(8 * CARD as usize) {
            let eight = &self.0.words()[index(group) / 8];
            if eight.get() == 0 {
                continue;
            }
            let starts = (group..addresses.end).step_by(CARD as usize);
            for (card, start) in eight.take().to_ne_bytes().into_iter().zip(starts) {
                if card != 0 {
                    visit(start..addresses.end.min(start + CARD));
                }
            }
        }
    }
}

fn index(address: u64) -> usize {
    (address as u32 >> Context::CARD_SHIFT) as usize
}
