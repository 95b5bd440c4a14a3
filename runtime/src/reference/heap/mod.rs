//! The heap: one object model and one card table, under either of two collectors.
//!
//! Heap memory is handled as slices of `Cell<u64>`, so a corrupt heap cannot make a collector touch
//! anything else. The only `unsafe` is in [`region`], which makes those slices.
//!
//! Each thread allocates inline from a buffer of its own, between the cursor and the limit of its
//! [`Context`]. All else happens under the heap's lock. Every buffer is taken back before a
//! collection.

mod cards;
mod generational;
mod islands;
mod object;
mod region;
mod space;
mod stress;

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{Ordering, fence};

use rootwise_gcinfo::Kind;

use super::{Cause, Context, GcStress, RunOptions, ShapeTable, Stats, Trap};
use crate::vm::Slot;
use cards::Cards;
use generational::Generational;
use object::{Model, address_of};
use region::Region;
use stress::Ring;

pub(super) struct Heap<'a> {
    shared: Shared<'a>,
    collector: Collector,
    pub stats: Stats,
}

/// What both collectors work with.
struct Shared<'a> {
    model: Model<'a>,
    cards: Cards,
    limit: u64,
}

enum Collector {
    Generational(Generational),
    Stress(Ring),
}

/// An object to be allocated.
pub(super) struct Request {
    header: u64,
    /// The index of the length among the object's words, and its value.
    length: Option<(usize, u64)>,
    pub bytes: u64,
}

/// The words for an object, which are one thread's alone. It must initialise them before its next
/// stopping place, and needs no lock to.
pub(super) struct Block {
    region: Region,
    /// Where the header goes, among the region's words.
    start: usize,
    /// What is not yet zero of the object, and of the buffer that follows it.
    dirty: Range<usize>,
}

impl Block {
    /// Returns the ref of the new object.
    pub(super) fn initialise(self, request: &Request) -> u64 {
        self.region.words()[self.dirty].iter().for_each(|word| word.set(0));
        let words = &self.region.words()[self.start..];
        words[0].set(request.header);
        if let Some((index, length)) = request.length {
            words[index].set(length);
        }
        // A thread that gets an object of this buffer, even by a race, must not see older contents.
        fence(Ordering::Release);
        address_of(words) + 8
    }
}

impl<'a> Heap<'a> {
    pub(super) fn new(shapes: &'a ShapeTable, options: &RunOptions) -> Result<Self, Cause> {
        let shared = Shared {
            model: Model { shapes, tagging: options.tagging },
            cards: Cards::new()?,
            limit: options.heap_limit.min(RunOptions::MAX_HEAP_LIMIT),
        };
        let collector = match options.stress {
            None => Collector::Generational(Generational::new(&shared)?),
            Some(stress) => Collector::Stress(Ring::new(stress == GcStress::Instruction)?),
        };
        Ok(Self { shared, collector, stats: Stats::default() })
    }

    /// The address of the card table.
    pub(super) fn cards(&self) -> u64 {
        self.shared.cards.addresses().start
    }

    /// The pages that compiled code may touch.
    pub(super) fn memory(&self) -> Vec<Range<u64>> {
        let shared = [self.shared.cards.addresses()].into_iter();
        match &self.collector {
            Collector::Generational(heap) => shared.chain(heap.memory()).collect(),
            Collector::Stress(ring) => shared.chain(ring.memory()).collect(),
        }
    }

    pub(super) fn request(&self, header: u64, length: u64) -> Result<Request, Cause> {
        let Some(shape) = self.shared.model.shapes.get(header) else {
            return Err(Cause::UnknownShape(header));
        };
        if shape.tail.is_some() && length >= 1 << 31 {
            return Err(Trap::BadLength.into());
        }
        let bytes = shape.allocation_size(length as u32);
        self.shared.check_limit(bytes)?;
        let length = shape.tail.as_ref().map(|tail| (object::word_at(tail.length_offset), length));
        Ok(Request { header, length, bytes })
    }

    /// Room for an object of the thread with this context, unless a collection must make some first.
    pub(super) fn allocate(&mut self, context: &Context, request: &Request) -> Option<Block> {
        match &mut self.collector {
            Collector::Generational(heap) => heap.allocate(&self.shared, context, request.bytes),
            Collector::Stress(ring) => ring.allocate(request.bytes),
        }
    }

    /// Collects enough that an object of `bytes` can be allocated next, or else everything. No
    /// thread may have a buffer. That of this context may be given one.
    pub(super) fn collect(
        &mut self,
        context: &Context,
        roots: &[Slot<'_>],
        bytes: Option<u64>,
    ) -> Result<(), Cause> {
        self.stats.collections += 1;
        let moved = &mut self.stats.objects_moved;
        match &mut self.collector {
            Collector::Generational(heap) => heap.collect(&self.shared, roots, bytes, moved),
            Collector::Stress(ring) => ring.collect(&self.shared, context, roots, bytes, moved),
        }
    }

    /// Makes the objects that a thread has allocated inline known to [`fields`](Self::fields).
    pub(super) fn settle(&mut self, context: &Context) -> Result<(), Cause> {
        match &mut self.collector {
            Collector::Generational(_) => Ok(()),
            Collector::Stress(ring) => Ok(ring.reclaim_room(&self.shared, context)?),
        }
    }

    /// The same, and leaves the thread no buffer.
    pub(super) fn take_buffer(&mut self, context: &Context) -> Result<(), Cause> {
        match &mut self.collector {
            Collector::Generational(heap) => heap.trim(context),
            Collector::Stress(ring) => ring.reclaim_room(&self.shared, context)?,
        }
        context.cursor.set(0);
        context.limit.set(0);
        Ok(())
    }

    pub(super) fn fields(&self, reference: u64) -> Option<&[Cell<u64>]> {
        let object = match &self.collector {
            Collector::Generational(heap) => heap.object_around(&self.shared, reference),
            Collector::Stress(ring) => ring.object_around(self.shared.model, reference),
        }?;
        (object.reference() == reference).then(|| &object.words[1..])
    }

    /// What a word would hold if it were a root. Only the stress collector can tell.
    #[cfg(feature = "watch")]
    pub(super) fn held(&self, word: &Cell<u64>, kind: Kind) -> Option<super::watch::Held> {
        use super::watch::Held;
        let Collector::Stress(ring) = &self.collector else { return None };
        Some(match self.shared.pointer_in(&Slot::of_vm(word, kind)) {
            None => Held::Immediate,
            Some(0) => Held::Null,
            Some(pointer) if kind == Kind::Interior && ring.is_in_island(pointer) => Held::Pinned,
            Some(pointer) => match ring.object_around(self.shared.model, pointer) {
                Some(object) if object.reference() == pointer => Held::Object,
                Some(_) => Held::Inside,
                None if ring.holds(pointer) => Held::Stale,
                None => Held::Outside,
            },
        })
    }

    /// Does the write barrier for every field of an object.
    pub(super) fn mark_cards_of(&self, object: u64) {
        self.fields(object).into_iter().flatten().for_each(|field| self.write_barrier(field));
    }

    pub(super) fn write_barrier(&self, field: &Cell<u64>) {
        self.shared.cards.of(field.as_ptr() as u64).set(1);
    }
}

impl Shared<'_> {
    fn check_limit(&self, live: u64) -> Result<(), Cause> {
        if live > self.limit { Err(Cause::HeapExhausted(self.limit)) } else { Ok(()) }
    }

    /// The address that a root holds, unless it holds an immediate.
    fn pointer_in(&self, slot: &Slot<'_>) -> Option<u64> {
        match slot.kind {
            Kind::Ref | Kind::Interior => Some(slot.word.get()),
            Kind::Tagged => self.model.tagging.pointer(slot.word.get()),
        }
    }
}

/// A root that points into an object that will move, unless it is pinned.
///
/// Collectors read every root before they move anything: finding the object around a byref needs
/// intact headers, and a word that is reported twice is then simply given the same value twice.
struct Target<'a> {
    word: &'a Cell<u64>,
    object: u64,
    /// What the word adds to the ref: a tag, or a byref's offset.
    excess: u64,
    pinned: bool,
}

impl<'a> Target<'a> {
    fn new(slot: &Slot<'a>, object: u64) -> Self {
        let excess = slot.word.get().wrapping_sub(object);
        Self { word: slot.word, object, excess, pinned: slot.pinned }
    }

    fn moved_to(&self, copy: u64) {
        self.word.set(copy.wrapping_add(self.excess));
    }
}
