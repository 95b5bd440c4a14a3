//! The heap: one object model and one card table, under either of two collectors.
//!
//! Heap memory is handled as slices of `Cell<u64>`, so a corrupt heap cannot make a collector touch
//! anything else. The only `unsafe` is in [`region`], which makes those slices.

mod cards;
mod generational;
mod islands;
mod object;
mod region;
mod space;
mod stress;

use std::cell::Cell;
use std::ops::{Deref, Range};
use std::rc::Rc;

use rootwise_gcinfo::Kind;

use super::{Cause, Context, Options, ShapeTable, Stats, Stress, Trap};
use crate::vm::Slot;
use cards::Cards;
use generational::Generational;
use object::{Model, address_of};
use stress::Ring;

pub(super) struct Heap<'a> {
    shared: Shared<'a>,
    collector: Collector,
}

/// What both collectors work with.
struct Shared<'a> {
    model: Model<'a>,
    cards: Cards,
    /// Not a `Box`, which would promise that compiled code has no pointer to it.
    context: Rc<ContextPage>,
    limit: u64,
}

/// The context has a page to itself, so that an emulator can expose it and nothing else.
#[derive(Default)]
#[repr(C, align(4096))]
struct ContextPage(Context);

impl Deref for ContextPage {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.0
    }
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

impl<'a> Heap<'a> {
    pub(super) fn new(shapes: &'a ShapeTable, options: &Options) -> Result<Self, Cause> {
        let shared = Shared {
            model: Model { shapes, tagging: options.tagging },
            cards: Cards::new()?,
            context: Rc::default(),
            limit: options.heap_limit.min(Options::MAX_HEAP_LIMIT),
        };
        shared.context.cards.set(shared.cards.addresses().start);
        let collector = match options.stress {
            None => Collector::Generational(Generational::new(&shared)?),
            Some(stress) => Collector::Stress(Ring::new(stress == Stress::Instruction)?),
        };
        Ok(Self { shared, collector })
    }

    pub(super) fn context(&self) -> &Context {
        &self.shared.context
    }

    /// All the pages that compiled code may touch.
    pub(super) fn memory(&self) -> Vec<Range<u64>> {
        let context = Rc::as_ptr(&self.shared.context) as u64;
        let context = context..context + size_of::<ContextPage>() as u64;
        let shared = [context, self.shared.cards.addresses()].into_iter();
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

    /// Returns the ref of a new object, or `None` if a collection must make room first.
    pub(super) fn allocate(&mut self, request: &Request) -> Option<u64> {
        let words = match &mut self.collector {
            Collector::Generational(heap) => heap.allocate(&self.shared, request.bytes),
            Collector::Stress(ring) => ring.allocate(request.bytes),
        }?;
        words[0].set(request.header);
        if let Some((index, length)) = request.length {
            words[index].set(length);
        }
        Some(address_of(words) + 8)
    }

    /// Collects enough that an object of `bytes` can be allocated next, or else everything.
    pub(super) fn collect(
        &mut self,
        roots: &[Slot<'_>],
        bytes: Option<u64>,
        stats: &mut Stats,
    ) -> Result<(), Cause> {
        stats.collections += 1;
        let moved = &mut stats.objects_moved;
        match &mut self.collector {
            Collector::Generational(heap) => heap.collect(&self.shared, roots, bytes, moved),
            Collector::Stress(ring) => ring.collect(&self.shared, roots, bytes, moved),
        }
    }

    /// Makes the objects that compiled code has allocated inline known to [`fields`](Self::fields).
    pub(super) fn settle(&mut self) -> Result<(), Cause> {
        match &mut self.collector {
            Collector::Generational(_) => Ok(()),
            Collector::Stress(ring) => Ok(ring.reclaim_room(&self.shared)?),
        }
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
            Some(pointer) => match ring.object_around(self.shared.model, pointer) {
                Some(object) if object.reference() == pointer => Held::Object,
                Some(_) => Held::Inside,
                None if ring.holds(pointer) => Held::Stale,
                None => Held::Outside,
            },
        })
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
