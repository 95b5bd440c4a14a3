//! The collector of stress runs, which makes every mistake in a GC map matter at once.
//!
//! The objects occupy one stretch of a ring. Each collection copies them all to the stretch that
//! follows and poisons the one they left, so an address is not used again for a whole lap. No
//! pointer is followed before it is checked against a table of object starts.
//!
//! An allocation by the runtime always collects. Compiled code gets room for its inline path only
//! when every stopping place collects anyway, and then not every time, so that both paths run.
//!
//! Code cannot know the age of what it stores, so every pointer stored in a survivor of the last
//! collection must have marked its card. That holds a store and its barrier together even when
//! each instruction collects. New objects start on a card of their own, lest stores to them hide a
//! missed barrier.

use std::cell::Cell;
use std::mem;
use std::ops::Range;

use rootwise_gcinfo::Kind;

use super::cards::CARD;
use super::object::{Model, Object, Words, address_of, forwarded, index_before};
use super::region::Region;
use super::{Shared, Target};
use crate::reference::{Cause, Context, Hole, PointerKind, ShapeTable, Tagging};
use crate::vm::Slot;

const MIN_RING: u64 = 4 << 20;
const CARD_WORDS: usize = CARD as usize / 8;

/// The most words that may be left free before a copy.
const MAX_GAP: usize = 2;

/// The words in which compiled code may allocate between two collections.
const INLINE_ROOM: usize = 48;

/// What is left where an object was. It is no address, and as a tagged word it is a ref.
fn poison(tagging: Tagging) -> u64 {
    0xdead_dead_dead_dead & !tagging.mask() | tagging.tag()
}

/// Whether `pointer` is a ref, given which of some words are headers.
#[inline(always)]
fn is_object(words: &Words, headers: &[bool], pointer: u64) -> bool {
    pointer.is_multiple_of(8) && headers.get(index_before(words, pointer)) == Some(&true)
}

/// Positions and lengths are in words.
pub(super) struct Ring {
    region: Region,
    /// The ring that this one outgrew, kept so that stale pointers into it still find poison.
    outgrown: Option<Region>,
    /// The stretch that holds the objects.
    stretch: Range<usize>,
    /// For each word of the stretch, whether it is a header.
    headers: Vec<bool>,
    spare_headers: Vec<bool>,
    objects: usize,
    /// The stretch as the last collection left it.
    survivors: Vec<u64>,
    /// The room that the last collection made for one object.
    room: usize,
    /// Decides which collections leave compiled code room, if any may.
    dice: Option<u64>,
    /// The words that compiled code is allocating in.
    lent: Option<Range<usize>>,
    /// Whether the next collection leaves a word free before each copy.
    spread: bool,
}

impl Ring {
    pub(super) fn new(lends_room: bool) -> Result<Self, Cause> {
        Ok(Self {
            region: Region::new(MIN_RING)?,
            outgrown: None,
            stretch: 0..0,
            headers: Vec::new(),
            spare_headers: Vec::new(),
            objects: 0,
            survivors: Vec::new(),
            room: 0,
            dice: lends_room.then_some(0),
            lent: None,
            spread: false,
        })
    }

    pub(super) fn memory(&self) -> [Range<u64>; 2] {
        [self.region.addresses(), self.outgrown.as_ref().map_or(0..0, Region::addresses)]
    }

    fn used(&self) -> &Words {
        &self.region.words()[self.stretch.clone()]
    }

    /// Zeroed words for an object, if a collection has just made room for it.
    pub(super) fn allocate(&mut self, bytes: u64) -> Option<&Words> {
        let len = bytes as usize / 8;
        if mem::take(&mut self.room) < len {
            return None;
        }
        let start = self.stretch.end.next_multiple_of(CARD_WORDS);
        self.add_object(start..start + len);
        let words = &self.region.words()[start..start + len];
        words.iter().for_each(|word| word.set(0));
        Some(words)
    }

    fn add_object(&mut self, words: Range<usize>) {
        self.stretch.end = words.end;
        self.headers.resize(self.stretch.len(), false);
        self.headers[words.start - self.stretch.start] = true;
        self.objects += 1;
    }

    /// Gives compiled code room three times in four, in no rhythm that a loop could fall in with.
    fn lend_room(&mut self, context: &Context) {
        let Some(dice) = &mut self.dice else { return };
        *dice = dice.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(0x1405_7b7e_f767_814f);
        if *dice >> 62 != 0 {
            let start = self.stretch.end.next_multiple_of(CARD_WORDS);
            let words = &self.region.words()[start..start + INLINE_ROOM];
            words.iter().for_each(|word| word.set(0));
            context.cursor.set(address_of(words) + 8);
            context.limit.set(address_of(words) + 8 + 8 * INLINE_ROOM as u64);
            self.lent = Some(start..start + INLINE_ROOM);
        }
    }

    /// Takes the room back, with the objects that compiled code has made in it, which must be whole.
    pub(super) fn reclaim_room(&mut self, shared: &Shared<'_>) -> Result<(), Hole> {
        shared.context.limit.set(0);
        let cursor = shared.context.cursor.take();
        let end = index_before(self.region.words(), cursor);
        let mut next = match self.lent.take() {
            None if cursor == 0 => return Ok(()),
            Some(lent) if cursor.is_multiple_of(8) && (lent.start..=lent.end).contains(&end) => {
                lent.start
            }
            _ => return Err(Hole::Stale { place: "the allocation cursor".into(), word: cursor }),
        };
        while next < end {
            let words = &self.region.words()[next..end];
            let corrupt = Hole::Corrupt { address: address_of(words) + 8 };
            let len = shared.model.object(words).ok_or(corrupt)?.words.len();
            self.add_object(next..next + len);
            next += len;
        }
        Ok(())
    }

    /// The object that a ref or a byref points into.
    pub(super) fn object_around<'a>(
        &self,
        model: Model<'a>,
        pointer: u64,
    ) -> Option<Object<'_, 'a>> {
        let index = index_before(self.used(), pointer);
        let header = self.headers.get(..=index)?.iter().rposition(|&is_header| is_header)?;
        let object = model.object(&self.used()[header..])?;
        (pointer >= object.reference() && index < header + object.words.len()).then_some(object)
    }

    pub(super) fn collect(
        &mut self,
        shared: &Shared<'_>,
        roots: &[Slot<'_>],
        room_for: Option<u64>,
        moved: &mut u64,
    ) -> Result<(), Cause> {
        self.reclaim_room(shared)?;
        let targets = roots.iter().filter_map(|slot| self.target(shared, slot).transpose());
        let targets = targets.collect::<Result<Vec<_>, _>>()?;

        // A ring four times what is needed has room for it either after the stretch or before.
        let wanted = room_for.unwrap_or(0);
        let copies = self.stretch.len() + MAX_GAP * self.objects;
        let needed = copies + wanted as usize / 8 + INLINE_ROOM + 2 * CARD_WORDS;
        let capacity = self.region.words().len();
        let larger =
            (4 * needed > capacity).then(|| Region::new(8 * 8 * needed as u64)).transpose()?;
        let after = self.stretch.end.next_multiple_of(CARD_WORDS);
        let start = if larger.is_none() && after + needed <= capacity { after } else { 0 };

        let mut headers = mem::take(&mut self.spare_headers);
        headers.clear();
        headers.resize(copies, false);
        let mut mover = Mover {
            ring: self,
            shared,
            model: shared.model,
            from: self.used(),
            from_headers: &self.headers,
            to: &larger.as_ref().unwrap_or(&self.region).words()[start..start + copies],
            headers: &mut headers,
            used: 0,
            gaps: 0,
            last_distance: 0,
            queue: Vec::with_capacity(self.objects),
        };
        mover.run(&targets)?;
        let (used, live, objects) = (mover.used, mover.used - mover.gaps, mover.queue.len());
        let base = address_of(mover.to);

        let poison = poison(shared.model.tagging);
        self.used().iter().for_each(|word| word.set(poison));
        shared.cards.fill(base..base + 8 * used as u64, false);
        if let Some(larger) = larger {
            self.outgrown = Some(mem::replace(&mut self.region, larger));
        }
        headers.truncate(used);
        self.spare_headers = mem::replace(&mut self.headers, headers);
        self.stretch = start..start + used;
        self.objects = objects;
        self.survivors.clear();
        self.survivors.extend(self.region.words()[start..start + used].iter().map(Cell::get));
        self.spread = !self.spread;
        *moved += objects as u64;
        shared.check_limit(8 * live as u64 + wanted)?;
        self.room = wanted as usize / 8;
        if room_for.is_none() {
            self.lend_room(&shared.context);
        }
        Ok(())
    }

    /// Checks a root, and finds the object that it keeps alive.
    fn target<'r>(
        &self,
        shared: &Shared<'_>,
        slot: &Slot<'r>,
    ) -> Result<Option<Target<'r>>, Cause> {
        let Some(pointer) = shared.pointer_in(slot).filter(|&pointer| pointer != 0) else {
            return Ok(None);
        };
        let object = match slot.kind {
            Kind::Ref | Kind::Tagged => self.is_object(pointer).then_some(pointer),
            // Any address outside the heap will do, but the upper half holds none of ours.
            Kind::Interior if !self.holds(pointer) && pointer < 1 << 56 => return Ok(None),
            Kind::Interior => self.object_around(shared.model, pointer).map(Object::reference),
        };
        let hole = || self.hole(shared, slot.owner.to_string(), slot.word.get(), pointer);
        Target::new(slot, object.ok_or_else(hole)?).map(Some)
    }

    fn is_object(&self, pointer: u64) -> bool {
        is_object(self.used(), &self.headers, pointer)
    }

    /// Whether an address is in memory that holds objects, or once did.
    pub(super) fn holds(&self, pointer: u64) -> bool {
        self.memory().iter().any(|addresses| addresses.contains(&pointer))
    }

    /// Says what is wrong with a pointer that leads to no object.
    #[cold]
    fn hole(&self, shared: &Shared<'_>, place: String, word: u64, pointer: u64) -> Hole {
        let is_current = index_before(self.used(), pointer) < self.stretch.len();
        if word == poison(shared.model.tagging) || self.holds(pointer) && !is_current {
            Hole::Stale { place, word }
        } else {
            Hole::Junk { place, word }
        }
    }
}

/// One collection in progress.
struct Mover<'a> {
    ring: &'a Ring,
    shared: &'a Shared<'a>,
    model: Model<'a>,
    from: &'a Words,
    from_headers: &'a [bool],
    to: &'a Words,
    headers: &'a mut [bool],
    /// The words of `to` that are taken, and those among them that are gaps.
    used: usize,
    gaps: usize,
    last_distance: u64,
    /// Every copy so far, with the distance that it moved.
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
            object.for_each_pointer(|field, kind| {
                if self.update(distance, field, kind).is_none() {
                    failed = Some((field, kind));
                }
            });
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
        let words = &self.from[index_before(self.from, reference)..];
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
            if !is_object(self.from, self.from_headers, pointer)
                || self.misses_barrier(distance, field)
            {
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
        before.is_some_and(|&word| word != field.get()) && self.shared.cards.of(address).get() == 0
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
