//! The collector of stress runs, which makes every mistake in a GC map matter at once.
//!
//! The objects that may move occupy one stretch of a ring. Each collection copies them all to the stretch that
//! follows and poisons the one they left, so an address is not used again for a whole lap. No
//! pointer is followed before it is checked against a table of object starts.
//!
//! An allocation by the runtime always collects. Compiled code gets room for its inline path only
//! when every stopping place collects anyway, and then not every time, so that both paths run. The
//! room goes to the thread that collected, so no two have any at once.
//!
//! Code cannot know the age of what it stores, so every pointer stored in a survivor of the last
//! collection must have marked its card. That holds a store and its barrier together even when
//! each instruction collects. New objects start on a card of their own, lest stores to them hide a
//! missed barrier.
//!
//! Pinned objects stay behind as [`Islands`], and later stretches pass them by. They are checked
//! like any survivor. The first collection to find one unpinned moves it and poisons its place.

mod mover;

use std::cell::Cell;
use std::ops::Range;
use std::{mem, ptr};

use rootwise_gcinfo::Kind;

use super::cards::CARD;
use super::islands::{Island, Islands};
use super::object::{Model, Object, Words, address_of, index_before};
use super::region::Region;
use super::{Block, Shared, Target};
use crate::reference::{Cause, Context, Hole, Tagging};
use crate::vm::Slot;
use mover::{Moved, move_all};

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
    /// The rings that this one outgrew, kept so that stale pointers into them still find poison.
    /// Each is at most half of the next.
    outgrown: Vec<Region>,
    /// The stretch that holds the objects, but for the islands.
    stretch: Range<usize>,
    /// For each word of the stretch, whether it is a header.
    headers: Vec<bool>,
    spare_headers: Vec<bool>,
    objects: usize,
    /// The stretch as the last collection left it.
    survivors: Vec<u64>,
    /// What the last collection found pinned, and the words of each as it left them.
    islands: Islands,
    island_words: Vec<Vec<u64>>,
    /// The room that the last collection made for one object.
    room: usize,
    /// Decides which collections leave compiled code room, if any may.
    dice: Option<u64>,
    /// The address of the context whose code is allocating inline, and the words that it has.
    lent: Option<(usize, Range<usize>)>,
    /// Whether the next collection leaves a word free before each copy.
    spread: bool,
}

impl Ring {
    pub(super) fn new(lends_room: bool) -> Result<Self, Cause> {
        Ok(Self {
            region: Region::new(MIN_RING)?,
            outgrown: Vec::new(),
            stretch: 0..0,
            headers: Vec::new(),
            spare_headers: Vec::new(),
            objects: 0,
            survivors: Vec::new(),
            islands: Islands::default(),
            island_words: Vec::new(),
            room: 0,
            dice: lends_room.then_some(0),
            lent: None,
            spread: false,
        })
    }

    pub(super) fn memory(&self) -> impl Iterator<Item = Range<u64>> {
        self.outgrown.iter().chain([&self.region]).map(Region::addresses)
    }

    fn used(&self) -> &Words {
        &self.region.words()[self.stretch.clone()]
    }

    /// The words for an object, if a collection has just made room for it.
    pub(super) fn allocate(&mut self, bytes: u64) -> Option<Block> {
        let len = bytes as usize / 8;
        if mem::take(&mut self.room) < len {
            return None;
        }
        let start = self.stretch.end.next_multiple_of(CARD_WORDS);
        self.add_object(start..start + len);
        Some(Block { region: self.region.clone(), start, dirty: start..start + len })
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
            self.lent = Some((ptr::from_ref(context).addr(), start..start + INLINE_ROOM));
        }
    }

    /// Takes a thread's room back, with the objects that its code has made there, which must be whole.
    pub(super) fn reclaim_room(
        &mut self,
        shared: &Shared<'_>,
        context: &Context,
    ) -> Result<(), Hole> {
        context.limit.set(0);
        let cursor = context.cursor.take();
        let end = index_before(self.region.words(), cursor);
        let own = self.lent.take_if(|(holder, _)| *holder == ptr::from_ref(context).addr());
        let mut next = match own.map(|(_, words)| words) {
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

    #[cfg(feature = "watch")]
    pub(super) fn is_in_island(&self, pointer: u64) -> bool {
        self.islands.around(pointer).is_some()
    }

    /// The object that a ref or a byref points into.
    pub(super) fn object_around<'a>(
        &self,
        model: Model<'a>,
        pointer: u64,
    ) -> Option<Object<'_, 'a>> {
        let index = index_before(self.used(), pointer);
        if index >= self.stretch.len() {
            return self.islands.object_around(model, pointer);
        }
        let header = self.headers[..=index].iter().rposition(|&is_header| is_header)?;
        let object = model.object(&self.used()[header..])?;
        (pointer >= object.reference() && index < header + object.words.len()).then_some(object)
    }

    pub(super) fn collect(
        &mut self,
        shared: &Shared<'_>,
        context: &Context,
        roots: &[Slot<'_>],
        room_for: Option<u64>,
        moved: &mut u64,
    ) -> Result<(), Cause> {
        let targets = roots.iter().filter_map(|slot| self.target(shared, slot).transpose());
        let targets = targets.collect::<Result<Vec<_>, _>>()?;
        let pinned =
            self.islands.pinned_by(&targets, shared.model, &[(&self.region, self.used())])?;

        let wanted = room_for.unwrap_or(0);
        let released =
            self.islands.all().iter().filter(|it| pinned.around(it.reference()).is_none());
        let released: usize = released.map(|island| island.words().len() + MAX_GAP).sum();
        let copies = self.stretch.len() + MAX_GAP * self.objects + released;
        let needed = copies + wanted as usize / 8 + INLINE_ROOM + 2 * CARD_WORDS;
        let (region, start) = match self.next_start(needed) {
            Some(start) => (self.region.clone(), start),
            None => (Region::new(8 * (8 * needed).max(2 * self.region.words().len()) as u64)?, 0),
        };

        let mut headers = mem::take(&mut self.spare_headers);
        headers.clear();
        headers.resize(copies, false);
        let to = &region.words()[start..start + copies];
        let Moved { objects, used, gaps } =
            move_all(self, shared, &targets, &pinned, to, &mut headers)?;
        shared.cards.fill(address_of(to)..address_of(to) + 8 * used as u64, false);
        self.poison_all_but(shared, pinned);

        if region != self.region {
            self.outgrown.push(mem::replace(&mut self.region, region));
        }
        headers.truncate(used);
        self.spare_headers = mem::replace(&mut self.headers, headers);
        self.stretch = start..start + used;
        self.objects = objects;
        self.survivors.clear();
        self.survivors.extend(self.region.words()[start..start + used].iter().map(Cell::get));
        self.spread = !self.spread;
        *moved += objects as u64;
        shared.check_limit(8 * (used - gaps) as u64 + self.islands.bytes() + wanted)?;
        self.room = wanted as usize / 8;
        if room_for.is_none() {
            self.lend_room(context);
        }
        Ok(())
    }

    /// The next place around the ring for `needed` words, on cards that hold no object now.
    ///
    /// There is none unless four such would fit between the islands, so that no lap is short. The
    /// present stretch is no longer than one of those, so it is in the way of at most two.
    fn next_start(&self, needed: usize) -> Option<usize> {
        let needed = needed.next_multiple_of(CARD_WORDS);
        let cards = |words: Range<usize>| {
            words.start / CARD_WORDS * CARD_WORDS..words.end.next_multiple_of(CARD_WORDS)
        };
        let gaps = || self.region.gaps(self.islands.places_in(&self.region).map(cards));
        if gaps().map(|gap| gap.len() / needed).sum::<usize>() < 4 {
            return None;
        }
        let stretch = cards(self.stretch.clone());
        let after = gaps().map(|gap| gap.start.max(stretch.end)..gap.end);
        let before = gaps().map(|gap| gap.start..gap.end.min(stretch.start));
        after.chain(before).find(|gap| gap.len() >= needed).map(|gap| gap.start)
    }

    /// Poisons wherever objects were before this collection, and makes the pinned ones the islands.
    fn poison_all_but(&mut self, shared: &Shared<'_>, pinned: Islands) {
        let words_of = |island: &Island| island.words().iter().map(Cell::get).collect();
        self.island_words = pinned.all().iter().map(words_of).collect();
        let poison = poison(shared.model.tagging);
        for words in self.islands.all().iter().map(Island::words).chain([self.used()]) {
            words.iter().for_each(|word| word.set(poison));
        }
        for (island, values) in pinned.all().iter().zip(&self.island_words) {
            island.words().iter().zip(values).for_each(|(word, &value)| word.set(value));
            shared.cards.fill(island.addresses(), false);
        }
        self.islands = pinned;
    }

    /// What the last collection left at `address`, if that is in an island.
    #[inline(always)]
    fn island_word(&self, address: u64) -> Option<u64> {
        let island = self.islands.position(address + 8)?;
        let index = index_before(self.islands.all()[island].words(), address + 8);
        Some(self.island_words[island][index])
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
        Ok(Some(Target::new(slot, object.ok_or_else(hole)?)))
    }

    fn is_object(&self, pointer: u64) -> bool {
        is_object(self.used(), &self.headers, pointer) || self.is_island(pointer)
    }

    fn is_island(&self, pointer: u64) -> bool {
        self.islands.around(pointer).is_some_and(|island| island.reference() == pointer)
    }

    /// Whether an address is in memory that holds objects, or once did.
    pub(super) fn holds(&self, pointer: u64) -> bool {
        self.memory().any(|addresses| addresses.contains(&pointer))
    }

    /// Says what is wrong with a pointer that leads to no object.
    #[cold]
    fn hole(&self, shared: &Shared<'_>, place: String, word: u64, pointer: u64) -> Hole {
        let is_current = index_before(self.used(), pointer) < self.stretch.len()
            || self.islands.around(pointer).is_some();
        if word == poison(shared.model.tagging) || self.holds(pointer) && !is_current {
            Hole::Stale { place, word }
        } else {
            Hole::Junk { place, word }
        }
    }
}
