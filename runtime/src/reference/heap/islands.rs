//! Pinning: the objects that collections have left where they were.
//!
//! Neither collector allocates around a pinned object. Each moves everything else away and carries
//! on in other memory, so the object is left as an *island*, which keeps its region mapped. Memory
//! that is being allocated in therefore never has a hole, and allocation knows nothing of pins.
//!
//! An object bears no mark. Each collection reads the pins afresh from the roots, before it moves
//! anything, so an unpinned root or a field that reaches the object first cannot move it. An island
//! that is no longer pinned is one more place to copy from, and its region goes with its last
//! island.
//!
//! The islands are disjoint and sorted by address. Between collections, none lies among the objects
//! that a collector keeps in any other way.

use std::ops::Range;

use super::Target;
use super::object::{Model, Object, Words, address_of, index_before};
use super::region::Region;
use crate::reference::Hole;

/// One object, left in place.
#[derive(Clone)]
pub(super) struct Island {
    region: Region,
    /// Where its words are among the region's.
    place: Range<usize>,
}

impl Island {
    /// The header, then the fields.
    pub(super) fn words(&self) -> &Words {
        &self.region.words()[self.place.clone()]
    }

    pub(super) fn addresses(&self) -> Range<u64> {
        let start = address_of(self.words());
        start..start + 8 * self.place.len() as u64
    }

    pub(super) fn reference(&self) -> u64 {
        address_of(self.words()) + 8
    }

    pub(super) fn object<'a>(&self, model: Model<'a>) -> Result<Object<'_, 'a>, Hole> {
        model.object(self.words()).ok_or(Hole::Corrupt { address: self.reference() })
    }
}

#[derive(Default)]
pub(super) struct Islands {
    all: Vec<Island>,
    bytes: u64,
}

impl Islands {
    fn new(mut all: Vec<Island>) -> Self {
        all.sort_by_key(Island::reference);
        all.dedup_by_key(|island| island.reference());
        Self { bytes: all.iter().map(|island| 8 * island.place.len() as u64).sum(), all }
    }

    /// The objects that `targets` pin. Each is one of these islands, or else lies in the given
    /// words of some region.
    pub(super) fn pinned_by(
        &self,
        targets: &[Target<'_>],
        model: Model<'_>,
        elsewhere: &[(&Region, &Words)],
    ) -> Result<Self, Hole> {
        let strand = |reference: u64, &(region, used): &(&Region, &Words)| {
            let object = model.object(used.get(index_before(used, reference)..)?)?;
            let start = index_before(region.words(), reference);
            Some(Island { region: region.clone(), place: start..start + object.words.len() })
        };
        let pinned =
            targets.iter().filter(|target| target.pinned).map(|&Target { object, .. }| {
                (self.around(object).cloned())
                    .or_else(|| elsewhere.iter().find_map(|place| strand(object, place)))
                    .ok_or(Hole::Corrupt { address: object })
            });
        pinned.collect::<Result<_, _>>().map(Self::new)
    }

    pub(super) fn add(&mut self, more: Self) {
        if !more.all.is_empty() {
            *self = Self::new(self.all.drain(..).chain(more.all).collect());
        }
    }

    pub(super) fn all(&self) -> &[Island] {
        &self.all
    }

    /// The sum of their sizes.
    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The index of the island that holds the byte before `pointer`.
    #[inline(always)]
    pub(super) fn position(&self, pointer: u64) -> Option<usize> {
        if self.all.is_empty() { None } else { self.search(pointer) }
    }

    #[cold] // Keeps it out of the copying loops of programs that pin nothing.
    fn search(&self, pointer: u64) -> Option<usize> {
        let index = self.all.partition_point(|island| island.addresses().end < pointer);
        (self.all.get(index)?.addresses().start < pointer).then_some(index)
    }

    /// The island that holds the byte before `pointer`.
    #[inline(always)]
    pub(super) fn around(&self, pointer: u64) -> Option<&Island> {
        self.position(pointer).map(|index| &self.all[index])
    }

    /// The object that a ref or a byref points into.
    pub(super) fn object_around<'a>(
        &self,
        model: Model<'a>,
        pointer: u64,
    ) -> Option<Object<'_, 'a>> {
        self.around(pointer).filter(|island| pointer >= island.reference())?.object(model).ok()
    }

    /// Where those in `region` are among its words, in order.
    pub(super) fn places_in(&self, region: &Region) -> impl Iterator<Item = Range<usize>> {
        let own = self.all.iter().filter(move |island| island.region == *region);
        own.map(|island| island.place.clone())
    }

    /// The addresses of each region that they keep.
    pub(super) fn memory(&self) -> impl Iterator<Item = Range<u64>> {
        self.by_region().map(|islands| islands[0].region.addresses())
    }

    /// Gives back the pages between them. Their regions must hold nothing else.
    pub(super) fn discard_surroundings(&self) {
        for islands in self.by_region() {
            let places = islands.iter().map(|island| island.place.clone());
            islands[0].region.discard_all_but(places);
        }
    }

    fn by_region(&self) -> impl Iterator<Item = &[Island]> {
        self.all.chunk_by(|a, b| a.region == b.region)
    }
}
