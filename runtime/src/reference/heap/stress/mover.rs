//! The copying of one stress collection, which checks each field on the way.

use std::cell::Cell;

use super::{Ring, is_object};
use crate::reference::heap::islands::Islands;
use crate::reference::heap::object::{Model, Object, Words, address_of, forwarded, index_before};
use crate::reference::heap::{Shared, Target};
use crate::reference::{Hole, PointerKind, ShapeTable};

/// What a collection has put in the next stretch.
pub(super) struct Moved {
    pub objects: usize,
    /// The words that are taken, and those among them that are gaps.
    pub used: usize,
    pub gaps: usize,
}

/// Copies all but the `pinned` objects that the roots reach to `to`, and marks their `headers`.
pub(super) fn move_all(
    ring: &Ring,
    shared: &Shared<'_>,
    roots: &[Target<'_>],
    pinned: &Islands,
    to: &Words,
    headers: &mut [bool],
) -> Result<Moved, Hole> {
    let mut queue = Vec::with_capacity(ring.objects + ring.islands.all().len());
    for island in pinned.all() {
        queue.push((island.object(shared.model)?, 0));
    }
    let mut mover = Mover {
        ring,
        shared,
        model: shared.model,
        from: ring.used(),
        from_headers: &ring.headers,
        pinned,
        to,
        headers,
        used: 0,
        gaps: 0,
        last_distance: 0,
        queue,
    };
    mover.run(roots)?;
    let objects = mover.queue.len() - pinned.all().len();
    Ok(Moved { objects, used: mover.used, gaps: mover.gaps })
}

/// One collection in progress.
struct Mover<'a> {
    ring: &'a Ring,
    shared: &'a Shared<'a>,
    model: Model<'a>,
    from: &'a Words,
    from_headers: &'a [bool],
    pinned: &'a Islands,
    to: &'a Words,
    headers: &'a mut [bool],
    /// The words of `to` that are taken, and those among them that are gaps.
    used: usize,
    gaps: usize,
    last_distance: u64,
    /// The pinned objects and every copy so far, each with the distance that it moved.
    queue: Vec<(Object<'a, 'a>, u64)>,
}

impl<'a> Mover<'a> {
    #[inline(never)] // Apart from its caller, the loop keeps its state in registers.
    fn run(&mut self, targets: &[Target<'_>]) -> Result<(), Hole> {
        for target in targets {
            let copy = self.forward(target.object);
            target.moved_to(copy.ok_or(Hole::Corrupt { address: target.object })?);
        }
        let mut scanned = 0;
        while let Some(&(object, distance)) = self.queue.get(scanned) {
            let mut failed = None;
            object.for_each_pointer(
                #[inline(always)]
                |field, kind| {
                    if self.update(distance, field, kind).is_none() {
                        failed = Some((field, kind));
                    }
                },
            );
            if let Some((field, kind)) = failed {
                return Err(self.explain(object, distance, field, kind));
            }
            scanned += 1;
        }
        Ok(())
    }

    /// Where a checked object will be after the collection, unless it is corrupt.
    ///
    /// Objects are mostly copied in the order they were last time. Adding a gap before each, then
    /// taking it away again, gives all of those different distances. A second gap ensures that
    /// consecutive copies differ in any order.
    #[inline(always)]
    fn forward(&mut self, reference: u64) -> Option<u64> {
        if self.pinned.around(reference).is_some() {
            return Some(reference);
        }
        let index = index_before(self.from, reference);
        let words = if index < self.from.len() {
            &self.from[index..]
        } else {
            self.ring.islands.around(reference)?.words()
        };
        if let Some(copy) = forwarded(&words[0]) {
            // A header that was overwritten by something even is no forwarding address.
            return (index_before(self.to, copy) < self.used).then_some(copy);
        }
        let object = self.model.object(words)?;
        let distance_to =
            |start: usize| (address_of(self.to) + 8 * start as u64).wrapping_sub(address_of(words));
        let mut start = self.used + usize::from(self.ring.spread);
        start += usize::from(distance_to(start) == self.last_distance);
        self.last_distance = distance_to(start);

        let end = start + object.words.len();
        let copy = object.move_to(self.to.get(start..end)?);
        self.headers[start] = true;
        self.gaps += start - self.used;
        self.used = end;
        self.queue.push((copy, self.last_distance));
        Some(copy.reference())
    }

    /// Checks and updates a field of a copy, or leaves it for [`explain`](Self::explain).
    #[inline(always)]
    fn update(&mut self, distance: u64, field: &Cell<u64>, kind: PointerKind) -> Option<()> {
        let word = field.get();
        if let Some(pointer) = self.model.pointer(word, kind).filter(|&to| to != 0) {
            let is_ref =
                is_object(self.from, self.from_headers, pointer) || self.ring.is_island(pointer);
            if !is_ref || self.misses_barrier(distance, field) {
                return None;
            }
            field.set(self.forward(pointer)? | word ^ pointer);
        }
        Some(())
    }

    /// Whether a field of a copy, where it was before, had been changed without marking its card.
    #[inline(always)]
    fn misses_barrier(&self, distance: u64, field: &Cell<u64>) -> bool {
        let address = (field.as_ptr() as u64).wrapping_sub(distance);
        let before = self.ring.survivors.get(index_before(self.from, address + 8));
        let before = before.copied().or_else(|| self.ring.island_word(address));
        before.is_some_and(|word| word != field.get()) && self.shared.cards.of(address).get() == 0
    }

    #[cold]
    fn explain(&self, owner: Object, distance: u64, field: &Cell<u64>, kind: PointerKind) -> Hole {
        let offset = field.as_ptr() as u64 - owner.reference();
        let shape = ShapeTable::index(owner.words[0].get());
        let place = format!("the field at offset {offset} of an object of shape {shape}");
        let pointer = self.model.pointer(field.get(), kind).unwrap_or_default();
        if !self.ring.is_object(pointer) {
            self.ring.hole(self.shared, place, field.get(), pointer)
        } else if self.misses_barrier(distance, field) {
            Hole::MissedBarrier { place }
        } else {
            Hole::Corrupt { address: pointer }
        }
    }
}
