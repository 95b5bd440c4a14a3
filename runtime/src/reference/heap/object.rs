//! Reading objects out of heap words.

use std::cell::Cell;
use std::ops::Range;

use crate::reference::{PointerKind, Shape, ShapeTable, Tagging};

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
        self.for_each_pointer_in(0..usize::MAX, visit);
    }

    /// Visits the pointer fields among some of the object's words.
    #[inline(always)]
    pub(super) fn for_each_pointer_in(
        self,
        indices: Range<usize>,
        mut visit: impl FnMut(&'w Cell<u64>, PointerKind),
    ) {
        let indices = indices.start..indices.end.min(self.words.len());
        let among = |start: usize, end: usize| {
            self.words.get(start.max(indices.start)..end.min(indices.end)).unwrap_or_default()
        };
        // One loop for the fixed part and each element, so that `visit` is called from one place,
        // and inlined. A part starts `base` words after the ref.
        let (mut runs, mut base, mut repeats) = (&self.shape.pointers, 0, 1);
        let mut next = None;
        loop {
            for run in runs {
                let start = base + word_at(run.offset);
                for field in among(start, start + repeats * run.count as usize) {
                    visit(field, run.kind);
                }
            }
            let Some(tail) = self.shape.tail.as_ref().filter(|tail| !tail.pointers.is_empty())
            else {
                return;
            };
            let (first, stride) = (self.shape.size as usize / 8, tail.element_size as usize / 8);
            base = next.unwrap_or_else(|| {
                first + indices.start.saturating_sub(first + 1) / stride * stride
            });
            if base + 1 >= indices.end {
                return;
            }
            // Elements of one word make a single run.
            repeats = if stride == 1 { self.words.len() } else { 1 };
            (runs, next) = (&tail.pointers, Some(base + repeats * stride));
        }
    }
}
