//! Cheney's algorithm, from some spaces and islands to the end of one space.
//!
//! While it runs, a pinned object is forwarded to itself. So the copying loop never asks whether an
//! object is pinned: it finds one already moved, by no distance.

use std::cell::Cell;
use std::ops::Range;

use crate::reference::heap::Target;
use crate::reference::heap::cards::Cards;
use crate::reference::heap::islands::Islands;
use crate::reference::heap::object::{Model, Object, Words, address_of, forwarded, index_before};
use crate::reference::heap::space::Space;
use crate::reference::{Hole, PointerKind};

/// The objects that a collection moves or frees, unless they are pinned.
#[derive(Clone, Copy)]
pub(super) struct Condemned<'a> {
    spaces: [&'a Words; 2],
    islands: &'a Islands,
}

impl<'a> Condemned<'a> {
    pub(super) fn new(spaces: [&'a Words; 2], islands: &'a Islands) -> Self {
        Self { spaces, islands }
    }

    /// The words from the one before `pointer` onwards, if that is condemned.
    #[inline(always)]
    pub(super) fn source(&self, pointer: u64) -> Option<&'a Words> {
        let within = |words: &'a Words| {
            let index = index_before(words, pointer);
            (index < words.len()).then(|| &words[index..])
        };
        match self.spaces.into_iter().find_map(within) {
            None => within(self.islands.around(pointer)?.words()),
            found => found,
        }
    }
}

/// One collection in progress.
pub(super) struct Copier<'a> {
    model: Model<'a>,
    from: Condemned<'a>,
    to: &'a Space,
    moved: u64,
    /// The ref of an object that could not be read.
    corrupt: Option<u64>,
}

impl<'a> Copier<'a> {
    pub(super) fn new(model: Model<'a>, from: Condemned<'a>, to: &'a Space) -> Self {
        Self { model, from, to, moved: 0, corrupt: None }
    }

    /// Copies all but the `pinned` objects that can be reached from the roots, or from dirty cards
    /// of the destination and of the `spared` islands. Returns the number of copies.
    pub(super) fn run(
        mut self,
        roots: &[Target<'_>],
        pinned: &Islands,
        spared: &Islands,
        cards: &Cards,
    ) -> Result<u64, Hole> {
        // Islands may share cards with each other and with the old space, so read before cleaning.
        let mut written = Vec::new();
        for island in spared.all() {
            let object = island.object(self.model)?;
            written.extend(cards.dirty(island.addresses()).map(|part| (object, part)));
        }
        let held = pinned.all().iter().map(|island| island.object(self.model));
        let held = held.collect::<Result<Vec<_>, _>>()?;
        let headers: Vec<_> = held.iter().map(|it| it.words[0].replace(it.reference())).collect();

        let before = self.to.used();
        for root in roots {
            root.moved_to(self.forward(root.object));
        }
        let base = address_of(before);
        cards.drain(base..base + 8 * before.len() as u64, |card| {
            self.scan_card(indices(before, card));
        });
        for (object, part) in written {
            cards.of(part.start).set(0);
            self.scan(object, indices(object.words, part));
        }
        held.iter().for_each(|&object| self.scan(object, 0..object.words.len()));
        self.scan_from(before.len());

        held.iter().zip(headers).for_each(|(object, header)| object.words[0].set(header));
        self.corrupt.map_or(Ok(self.moved), |address| Err(Hole::Corrupt { address }))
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
        let Some(words) = self.from.source(reference) else { return reference };
        if let Some(copy) = forwarded(&words[0]) {
            return copy;
        }
        let Some(object) = self.object(words) else { return reference };
        self.moved += 1;
        object.move_to(self.to.bump(object.words.len())).reference()
    }

    #[inline(always)]
    fn update(&mut self, field: &Cell<u64>, kind: PointerKind) {
        if let Some(reference) = self.model.pointer(field.get(), kind).filter(|&to| to != 0) {
            field.set(self.forward(reference) | field.get() ^ reference);
        }
    }

    /// Updates the fields among these words of the old space.
    fn scan_card(&mut self, card: Range<usize>) {
        let mut position = self.to.header_near(card.start);
        while position < card.end {
            let Some(object) = self.object(&self.to.used()[position..]) else { return };
            let indices = card.start.saturating_sub(position)..card.end - position;
            self.scan(object, indices);
            position += object.words.len();
        }
    }

    /// Updates the fields among these words of an object.
    #[inline(always)]
    fn scan(&mut self, object: Object<'_, '_>, indices: Range<usize>) {
        object.for_each_pointer_in(
            indices,
            #[inline(always)]
            |field, kind| self.update(field, kind),
        );
    }

    /// Updates the copies from `position` on, and those that this adds.
    #[inline(always)]
    fn scan_from(&mut self, mut position: usize) {
        while position < self.to.used().len() {
            let Some(object) = self.object(&self.to.used()[position..]) else { return };
            self.scan(object, 0..object.words.len());
            position += object.words.len();
        }
    }
}

/// Where some addresses are among `words`.
fn indices(words: &Words, addresses: Range<u64>) -> Range<usize> {
    let index = |address: u64| (address - address_of(words)) as usize / 8;
    index(addresses.start)..index(addresses.end)
}
