//! The collector of ordinary runs: a nursery and an old space, both emptied by Cheney's algorithm.
//!
//! A minor collection promotes every survivor, so afterwards no old object points at a young one
//! and every card can be cleaned. Once the old space has passed its threshold, a major collection
//! copies both spaces to a new old space and sets the threshold to twice what survived. The old
//! space always has room beyond its threshold for a whole nursery, so copying never runs out.
//!
//! The nursery is handed to compiled code a granule at a time. Each is zeroed just before it is
//! used, while it will stay in the cache, and the slow path sees every object that crosses into
//! one, which is all that [`Space`] needs to find the object around a byref. A granule belongs to
//! one thread, which fills it from the start. Whatever that leaves at its end counts as used, and
//! stays zero.
//!
//! A space that is emptied of all but pinned objects is given up to those [`Islands`], and a new one
//! is mapped. An island is old, wherever it began: a minor collection reads only its dirty cards,
//! and the first major one to find it unpinned moves it. So an object costs one new space however
//! long it stays pinned.

mod copier;

use std::ops::Range;

use rootwise_gcinfo::Kind;

use super::cards::CARD;
use super::islands::Islands;
use super::object::{Object, address_of, index_before};
use super::space::Space;
use super::{Block, Shared, Target};
use crate::reference::{Cause, Context, Hole};
use crate::vm::Slot;
use copier::{Condemned, Copier};

const NURSERY_GRANULE: u64 = 16 << 10;
const MIN_NURSERY: u64 = 128 << 10;
const MAX_NURSERY: u64 = 16 << 20;

/// An object of more bytes than this starts in the old space.
const LARGE: u64 = 64 << 10;

/// So many nurseries given up to islands bring a major collection as much nearer as one that is
/// promoted whole. This bounds the mappings that brief pins leave behind.
const GIVEN_UP_PER_PROMOTED: u64 = 16;

/// Sizes are in bytes.
pub(super) struct Generational {
    nursery: Space,
    nursery_size: u64,
    old: Space,
    islands: Islands,
    /// The nurseries given up since the last major collection.
    given_up: u64,
    threshold: u64,
}

impl Generational {
    pub(super) fn new(shared: &Shared<'_>) -> Result<Self, Cause> {
        let nursery_size =
            (shared.limit / 4).clamp(MIN_NURSERY, MAX_NURSERY).next_multiple_of(NURSERY_GRANULE);
        let threshold = threshold(shared, nursery_size, 0);
        let nursery = Space::new(nursery_size, NURSERY_GRANULE)?;
        let old = Space::new(threshold + nursery_size, CARD)?;
        let islands = Islands::default();
        Ok(Self { nursery, nursery_size, old, islands, given_up: 0, threshold })
    }

    pub(super) fn memory(&self) -> impl Iterator<Item = Range<u64>> {
        let spaces = [&self.nursery, &self.old].map(|space| space.region().addresses());
        spaces.into_iter().chain(self.islands.memory())
    }

    /// What counts against the threshold. Just after a major collection, it is what is alive.
    fn old_bytes(&self) -> u64 {
        let given_up = self.given_up * self.nursery_size / GIVEN_UP_PER_PROMOTED;
        self.old.used_bytes() + self.islands.bytes() + given_up
    }

    /// The words for an object, if there is room. A small one is the next in the thread's buffer,
    /// which grows or is replaced to hold it.
    pub(super) fn allocate(
        &mut self,
        shared: &Shared<'_>,
        context: &Context,
        bytes: u64,
    ) -> Option<Block> {
        let len = bytes as usize / 8;
        if bytes > LARGE {
            let start = self.old.used().len();
            let words = (self.old_bytes() + bytes <= self.threshold).then(|| self.old.bump(len))?;
            // Stores to a fresh object have no barrier.
            shared.cards.fill(address_of(words)..address_of(words) + bytes, true);
            // An old space is never reused, so it is still zero.
            return Some(Block { region: self.old.region().clone(), start, dirty: 0..0 });
        }
        // Both bounds are refs, a word past a header.
        let (nursery, reached) = (&self.nursery, self.nursery.reached());
        let bound = |index: usize| address_of(nursery.words()) + 8 + 8 * index as u64;
        let (cursor, limit) = (context.cursor.get(), context.limit.get());
        let fits = cursor + bytes <= limit;
        let goes_on = fits || limit == bound(reached);
        let start = if goes_on { index_before(nursery.words(), cursor) } else { reached };
        if !fits {
            if 8 * start as u64 + bytes > self.nursery_size {
                return None;
            }
            nursery.set_used(start);
            nursery.bump(len);
            nursery.set_used(nursery.reached());
            context.limit.set(bound(nursery.reached()));
        }
        context.cursor.set(bound(start + len));
        Some(Block { region: nursery.region().clone(), start, dirty: reached..nursery.reached() })
    }

    /// Ends the nursery where a thread's objects do, if its buffer is the last.
    pub(super) fn trim(&self, context: &Context) {
        let index = |bound: u64| index_before(self.nursery.words(), bound);
        if index(context.limit.get()) == self.nursery.reached() {
            self.nursery.set_used(index(context.cursor.get()));
        }
    }

    /// The object that a ref or a byref points into.
    pub(super) fn object_around<'a>(
        &self,
        shared: &Shared<'a>,
        pointer: u64,
    ) -> Option<Object<'_, 'a>> {
        [&self.nursery, &self.old]
            .into_iter()
            .find_map(|space| space.object_at(shared.model, index_before(space.words(), pointer)))
            .or_else(|| self.islands.object_around(shared.model, pointer))
    }

    pub(super) fn collect(
        &mut self,
        shared: &Shared<'_>,
        roots: &[Slot<'_>],
        room_for: Option<u64>,
        moved: &mut u64,
    ) -> Result<(), Cause> {
        if room_for.is_some_and(|bytes| bytes <= LARGE) && self.old_bytes() <= self.threshold {
            let pinned = self.evacuate(shared, roots, None, moved)?;
            self.given_up += u64::from(!pinned.all().is_empty());
            self.islands.add(pinned);
            return Ok(());
        }
        let wanted = room_for.unwrap_or(0);
        let at_most = self.old_bytes() + self.nursery.used_bytes();
        let room = threshold(shared, self.nursery_size, at_most + wanted) + self.nursery_size;
        let new = Space::new(room.max(at_most), CARD)?;
        self.islands = self.evacuate(shared, roots, Some(&new), moved)?;
        (self.old, self.given_up) = (new, 0);
        self.threshold = threshold(shared, self.nursery_size, self.old_bytes() + wanted);
        shared.check_limit(self.old_bytes() + wanted)
    }

    /// Copies all that is alive to `new`; or without it, what is alive in the nursery to the old
    /// space. Leaves an empty nursery, and returns the objects that had to stay.
    fn evacuate(
        &mut self,
        shared: &Shared<'_>,
        roots: &[Slot<'_>],
        new: Option<&Space>,
        moved: &mut u64,
    ) -> Result<Islands, Cause> {
        let none = Islands::default();
        let from = match new {
            Some(_) => Condemned::new([self.nursery.used(), self.old.used()], &self.islands),
            None => Condemned::new([self.nursery.used(), &[]], &none),
        };
        let targets = self.targets(shared, roots, from)?;
        let spaces = [&self.nursery, &self.old].map(|space| (space.region(), space.used()));
        let pinned = self.islands.pinned_by(&targets, shared.model, &spaces)?;
        // The system may refuse, so ask while the heap is still whole.
        let next_nursery = (pinned.places_in(self.nursery.region()).next())
            .map(|_| Space::new(self.nursery_size, NURSERY_GRANULE))
            .transpose()?;

        let copier = Copier::new(shared.model, from, new.unwrap_or(&self.old));
        let spared = if new.is_some() { &none } else { &self.islands };
        *moved += copier.run(&targets, &pinned, spared, &shared.cards)?;

        pinned.discard_surroundings();
        match next_nursery {
            Some(nursery) => self.nursery = nursery,
            None => self.nursery.clear(),
        }
        Ok(pinned)
    }

    /// The roots that point into condemned objects.
    fn targets<'r>(
        &self,
        shared: &Shared<'_>,
        roots: &[Slot<'r>],
        from: Condemned<'_>,
    ) -> Result<Vec<Target<'r>>, Hole> {
        let mut targets = Vec::with_capacity(roots.len());
        for slot in roots {
            let Some(pointer) = shared.pointer_in(slot).filter(|&to| from.source(to).is_some())
            else {
                continue;
            };
            let object = match slot.kind {
                Kind::Ref | Kind::Tagged => Some(pointer),
                Kind::Interior => self.object_around(shared, pointer).map(Object::reference),
            };
            targets.push(Target::new(slot, object.ok_or(Hole::Corrupt { address: pointer })?));
        }
        Ok(targets)
    }
}

/// The size of the old space that calls for a major collection, after one that left `live` bytes.
fn threshold(shared: &Shared<'_>, nursery_size: u64, live: u64) -> u64 {
    (2 * live.max(nursery_size)).min(shared.limit)
}
