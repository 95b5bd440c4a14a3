//! Reading objects out of heap words.

use std::cell::Cell;
use std::ops::Range;

use crate::reference::{PointerKind, Pointers, Shape, ShapeTable, Tagging};

/// Heap memory.
pub(super) type Words = [Cell<u64>];

pub(super) fn address_of(words: &Words) -> u64 {
    words.as_ptr() as u64
}

/// The index of the word that holds the byte before `pointer`; out of range if none does.
///
/// For a ref, that is its header. For a byref, even one past the end, it is a word of its object.
pub(super) fn index_before(words: &Words, pointer: u64) -> usize {
    (pointer.wrapping_sub(1).wrapping_sub(address_of(words)) / 8) as usize
}

/// The index of a field among the words of its object.
pub(super) fn word_at(offset: u32) -> usize {
    offset as usize / 8 + 1
}

/// The ref of the copy, if a header has been replaced by one. Headers are odd.
pub(super) fn forwarded(header: &Cell<u64>) -> Option<u64> {
    Some(header.get()).filter(|word| word % 2 == 0)
}

/// What it takes to read objects.
#[derive(Clone, Copy)]
pub(super) struct Model<'a> {
    pub shapes: &'a ShapeTable,
    pub tagging: Tagging,
}

impl<'a> Model<'a> {
    /// The object whose header is the first of `words`, unless it is corrupt.
    #[inline(always)]
    pub(super) fn object<'w>(self, words: &'w Words) -> Option<Object<'w, 'a>> {
        let shape = self.shapes.get(words.first()?.get())?;
        let length = match &shape.tail {
            Some(tail) => words.get(word_at(tail.length_offset))?.get().try_into().ok()?,
            None => 0,
        };
        Some(Object { shape, words: words.get(..(shape.allocation_size(length) / 8) as usize)? })
    }

    /// The ref in a field, possibly null, unless the field holds an immediate.
    #[inline(always)]
    pub(super) fn pointer(self, word: u64, kind: PointerKind) -> Option<u64> {
        match kind {
            PointerKind::Ref => Some(word),
            PointerKind::Tagged => self.tagging.pointer(word),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Object<'w, 'a> {
    shape: &'a Shape,
    /// The header, then the fields.
    pub words: &'w Words,
}

impl<'w, 'a> Object<'w, 'a> {
    pub(super) fn reference(self) -> u64 {
        address_of(self.words) + 8
    }

    /// Copies the object to as many words, and leaves the copy's ref in place of its header.
    #[inline(always)]
    pub(super) fn move_to<'t>(self, words: &'t Words) -> Object<'t, 'a> {
        // Most objects are tiny, and a loop prepares for long ones.
        match (self.words, words) {
            ([a, b], [x, y]) => [(a, x), (b, y)].iter().for_each(|(from, to)| to.set(from.get())),
            ([a, b, c], [x, y, z]) => {
                [(a, x), (b, y), (c, z)].iter().for_each(|(from, to)| to.set(from.get()));
            }
            _ => self.words.iter().zip(words).for_each(|(from, to)| to.set(from.get())),
        }
        let copy = Object { shape: self.shape, words };
        self.words[0].set(copy.reference());
        copy
    }

    /// Visits each pointer field.
    #[inline(always)]
    pub(super) fn for_each_pointer(self, visit: impl FnMut(&'w Cell<u64>, PointerKind)) {
        self.for_each_pointer_in(0..self.words.len(), visit);
    }

    /// Visits the pointer fields among some of the object's words.
    ///
    /// `visit` is called from three places, so a closure that must be fast asks to be inlined.
    #[inline(always)]
    pub(super) fn for_each_pointer_in(
        self,
        indices: Range<usize>,
        mut visit: impl FnMut(&'w Cell<u64>, PointerKind),
    ) {
        let words = &self.words[..indices.end.min(self.words.len())];
        let among = |start: usize, count: usize| {
            words.get(start.max(indices.start)..words.len().min(start + count)).unwrap_or_default()
        };
        for run in &self.shape.pointers {
            for field in among(word_at(run.offset), run.count as usize) {
                visit(field, run.kind);
            }
        }
        let Some(tail) = &self.shape.tail else { return };
        let (first, stride) = (word_at(self.shape.size), tail.element_size as usize / 8);
        match tail.pointers[..] {
            [] => {}
            [Pointers { count, kind, .. }] if count as usize == stride => {
                for field in among(first, words.len()) {
                    visit(field, kind);
                }
            }
            ref runs => {
                let skipped = indices.start.saturating_sub(first) / stride * stride;
                for element in (first + skipped..words.len()).step_by(stride) {
                    for run in runs {
                        for field in among(element + run.offset as usize / 8, run.count as usize) {
                            visit(field, run.kind);
                        }
                    }
                }
            }
        }
    }
}
