//! The collector of ordinary runs: a nursery and an old space, both emptied by Cheney's algorithm.
//!
//! A minor collection promotes every survivor, so afterwards no old object points at a young one
//! and every card can be cleaned. Once the old space has passed its threshold, a major collection
//! copies both spaces to a new old space and sets the threshold to twice what survived. The old
//! space always has room beyond its threshold for a whole nursery, so copying never runs out.
//!
//! The nursery is handed to compiled code a granule at a time. Each is zeroed just before it is
//! used, while it will stay in the cache, and the slow path sees every object that crosses into
//! one, which is all that [`Space`] needs to find the object around a byref.

use std::cell::Cell;
use std::ops::Range;

use rootwise_gcinfo::Kind;

use super::cards::CARD;
use super::object::{Model, Object, Words, address_of, forwarded, index_before};
use super::space::Space;
use super::{Shared, Target};
use crate::reference::{Cause, Hole, PointerKind};
use crate::vm::Slot;

const NURSERY_GRANULE: u64 = 16 << 10;
const MIN_NURSERY: u64 = 128 << 10;
const MAX_NURSERY: u64 = 16 << 20;

/// An object of more bytes than this starts in the old space.
const LARGE: u64 = 64 << 10;

/// Sizes are in bytes.
pub(super) struct Generational {
    nursery: Space,
    nursery_size: u64,
    old: Space,
    threshold: u64,
}

impl Generational {
    pub(super) fn new(shared: &Shared<'_>) -> Result<Self, Cause> {
        let nursery_size =
            (shared.limit / 4).clamp(MIN_NURSERY, MAX_NURSERY).next_multiple_of(NURSERY_GRANULE);
        let threshold = threshold(shared, nursery_size, 0);
        let nursery = Space::new(nursery_size, NURSERY_GRANULE)?;
        let old = Space::new(threshold + nursery_size, CARD)?;
        let heap = Self { nursery, nursery_size, old, threshold };
        heap.lend_nursery(shared);
        Ok(heap)
    }

    pub(super) fn memory(&self) -> [Range<u64>; 2] {
        [self.nursery.addresses(), self.old.addresses()]
    }

    /// Tells compiled code where it may allocate. Both bounds are refs, a word past a header.
    fn lend_nursery(&self, shared: &Shared<'_>) {
        let first = address_of(self.nursery.words()) + 8;
        shared.context.cursor.set(first + self.nursery.used_bytes());
        shared.context.limit.set(first + 8 * self.nursery.reached() as u64);
    }

    /// Learns what compiled code has allocated.
    fn read_cursor(&self, shared: &Shared<'_>) {
        self.nursery.set_used(index_before(self.nursery.words(), shared.context.cursor.get()));
    }

    /// Zeroed words for an object, if there is room.
    pub(super) fn allocate(&mut self, shared: &Shared<'_>, bytes: u64) -> Option<&Words> {
        let len = bytes as usize / 8;
        if bytes > LARGE {
            // An old space is never reused, so it is still zero.
            let words =
                (self.old.used_bytes() + bytes <= self.threshold).then(|| self.old.bump(len))?;
            // Stores to a fresh object have no barrier.
            shared.cards.fill(address_of(words)..address_of(words) + bytes, true);
            return Some(words);
        }
        self.read_cursor(shared);
        let zeroed = self.nursery.reached();
        let fits = self.nursery.used_bytes() + bytes <= self.nursery_size;
        let words = fits.then(|| self.nursery.bump(len))?;
        self.nursery.words()[zeroed..self.nursery.reached()].iter().for_each(|word| word.set(0));
        self.lend_nursery(shared);
        Some(words)
    }

    /// The object that a ref or a byref points into.
    pub(super) fn object_around<'a>(
        &self,
        shared: &Shared<'a>,
        pointer: u64,
    ) -> Option<Object<'_, 'a>> {
        self.read_cursor(shared);
        [&self.nursery, &self.old]
            .into_iter()
            .find_map(|space| space.object_at(shared.model, index_before(space.words(), pointer)))
    }

    pub(super) fn collect(
        &mut self,
        shared: &Shared<'_>,
        roots: &[Slot<'_>],
        room_for: Option<u64>,
        moved: &mut u64,
    ) -> Result<(), Cause> {
        self.read_cursor(shared);
        let is_minor =
            room_for.is_some_and(|bytes| bytes <= LARGE) && self.old.used_bytes() <= self.threshold;
        if is_minor {
            *moved += self.evacuate(shared, roots, None)?;
        } else {
            let wanted = room_for.unwrap_or(0);
            let at_most = self.old.used_bytes() + self.nursery.used_bytes();
            let room = threshold(shared, self.nursery_size, at_most + wanted) + self.nursery_size;
            let new = Space::new(room.max(at_most), CARD)?;
            *moved += self.evacuate(shared, roots, Some(&new))?;
            self.old = new;
            self.threshold = threshold(shared, self.nursery_size, self.old.used_bytes() + wanted);
        }
        self.nursery.clear();
        self.lend_nursery(shared);
        if is_minor {
            Ok(())
        } else {
            shared.check_limit(self.old.used_bytes() + room_for.unwrap_or(0))
        }
    }

    /// Copies what is alive in both spaces to `new`; or without it, what is alive in the nursery to
    /// the old space. Returns the number of objects.
    fn evacuate(
        &self,
        shared: &Shared<'_>,
        roots: &[Slot<'_>],
        new: Option<&Space>,
    ) -> Result<u64, Cause> {
        let mut copier = Copier {
            model: shared.model,
            from: [self.nursery.used(), if new.is_some() { self.old.used() } else { &[] }],
            to: new.unwrap_or(&self.old),
            moved: 0,
            corrupt: None,
        };
        let mut targets = Vec::with_capacity(roots.len());
        for slot in roots {
            let Some(pointer) = shared.pointer_in(slot).filter(|&to| copier.source(to).is_some())
            else {
                continue;
            };
            let object = match slot.kind {
                Kind::Ref | Kind::Tagged => Some(pointer),
                Kind::Interior => self.object_around(shared, pointer).map(Object::reference),
            };
            targets.push(Target::new(slot, object.ok_or(Hole::Corrupt { address: pointer })?)?);
        }

        let before = copier.to.used();
        for target in targets {
            target.moved_to(copier.forward(target.object));
        }
        let base = address_of(before);
        shared.cards.drain(base..base + 8 * before.len() as u64, |card| {
            copier.scan_card((card.start - base) as usize / 8..(card.end - base) as usize / 8);
        });
        copier.scan_from(before.len());
        copier.corrupt.map_or(Ok(copier.moved), |address| Err(Hole::Corrupt { address }.into()))
    }
}

/// The size of the old space that calls for a major collection, after one that left `live` bytes.
fn threshold(shared: &Shared<'_>, nursery_size: u64, live: u64) -> u64 {
    (2 * live.max(nursery_size)).min(shared.limit)
}

/// One collection in progress.
struct Copier<'a> {
    model: Model<'a>,
    from: [&'a Words; 2],
    to: &'a Space,
    moved: u64,
    /// The ref of an object that could not be read.
    corrupt: Option<u64>,
}

impl<'a> Copier<'a> {
    /// The words from the one before `pointer` onwards, if that is being evacuated.
    #[inline(always)]
    fn source(&self, pointer: u64) -> Option<&'a Words> {
        self.from.into_iter().find_map(|space| {
            let index = index_before(space, pointer);
            (index < space.len()).then(|| &space[index..])
        })
    }

    #[inline(always)]
    fn object(&mut self, words: &'a Words) -> Option<Object<'a, 'a>> {
        let object = self.model.object(words);
        if object.is_none() {
            self.corrupt = Some(address_of(words) + 8);
        }
        object
    }

    /// Where an object will be after the collection.
    #[inline(always)]
    fn forward(&mut self, reference: u64) -> u64 {
        let Some(words) = self.source(reference) else { return reference };
        if let Some(copy) = forwarded(&words[0]) {
            return copy;
        }
        let Some(object) = self.object(words) else { return reference };
        self.moved += 1;
        object.move_to(self.to.bump(object.words.len())).reference()
    }

    #[inline(always)]
    fn update(&mut self, field: &Cell<u64>, kind: PointerKind) {
        if let Some(reference) = self.model.pointer(field.get(), kind) {
            field.set(self.forward(reference) | field.get() ^ reference);
        }
    }

    /// Updates the fields among these words of the old space.
    fn scan_card(&mut self, card: Range<usize>) {
        let mut position = self.to.header_near(card.start);
        while position < card.end {
            let Some(object) = self.object(&self.to.used()[position..]) else { return };
            let indices = card.start.saturating_sub(position)..card.end - position;
            object.for_each_pointer_in(indices, |field, kind| self.update(field, kind));
            position += object.words.len();
        }
    }

    /// Updates the copies from `position` on, and those that this adds.
    fn scan_from(&mut self, mut position: usize) {
        while position < self.to.used().len() {
            let Some(object) = self.object(&self.to.used()[position..]) else { return };
            object.for_each_pointer(|field, kind| self.update(field, kind));
            position += object.words.len();
        }
    }
}
