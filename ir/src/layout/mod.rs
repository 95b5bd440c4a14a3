//! Where the fields, and so the pointers, of an object, a stack slot or a struct are.

mod builder;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub use builder::{LayoutBuilder, LayoutError};

use crate::{Storage, Symbol};

/// What a field or a tail is made of.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    /// One value.
    Value(Storage),
    /// A struct: a layout with no tail.
    Struct(Layout),
}

impl Element {
    /// The distance from one to the next.
    pub fn bytes(&self) -> u32 {
        match self {
            Self::Value(storage) => storage.bytes(),
            Self::Struct(layout) => layout.size(),
        }
    }

    /// What its offset is a multiple of, unless a layout says otherwise.
    pub fn alignment(&self) -> u32 {
        match self {
            Self::Value(storage) => storage.bytes(),
            Self::Struct(layout) => layout.alignment(),
        }
    }

    /// The pointers in one, as in [`Layout::pointers`].
    pub fn pointers(&self) -> &[Pointers] {
        const fn word(storage: Storage) -> [Pointers; 1] {
            [Pointers { offset: 0, words: 1, storage }]
        }
        match self {
            Self::Value(Storage::Ref) => &const { word(Storage::Ref) },
            Self::Value(Storage::Byref) => &const { word(Storage::Byref) },
            Self::Value(Storage::Tagged) => &const { word(Storage::Tagged) },
            Self::Value(_) => &[],
            Self::Struct(layout) => layout.pointers(),
        }
    }

    /// Whether any part of it is a pointer.
    pub fn has_pointers(&self) -> bool {
        match self {
            Self::Value(storage) => storage.is_pointer(),
            Self::Struct(layout) => layout.has_pointers(),
        }
    }
}

impl From<Storage> for Element {
    fn from(storage: Storage) -> Self {
        Self::Value(storage)
    }
}

impl From<&Layout> for Element {
    fn from(layout: &Layout) -> Self {
        Self::Struct(layout.clone())
    }
}

/// `count` adjacent elements in a [`Layout`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Field {
    /// Its name.
    pub name: Symbol,
    /// Where the first element starts.
    pub offset: u32,
    /// What each is.
    pub element: Element,
    /// How many there are; at least one.
    pub count: u32,
}

impl Field {
    /// The offset just past the last element.
    pub fn end(&self) -> u32 {
        self.offset + self.count * self.element.bytes()
    }
}

/// The elements after an object's fields. Their number is chosen when it is allocated.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Tail {
    /// Its name.
    pub name: Symbol,
    /// What each element is.
    pub element: Element,
    /// The offset of the `i64` field that allocation sets to the number of elements.
    pub length_offset: u32,
}

/// Adjacent words that hold one kind of pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointers {
    /// Where the first is; a multiple of 8.
    pub offset: u32,
    /// How many there are.
    pub words: u32,
    /// What each holds.
    pub storage: Storage,
}

impl Pointers {
    fn bytes(&self) -> Range<u64> {
        self.offset.into()..u64::from(self.offset) + 8 * u64::from(self.words)
    }
}

/// One value of a small struct, however deep in its fields and arrays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leaf {
    /// Where it starts.
    pub offset: u32,
    /// What it is.
    pub storage: Storage,
}

impl Leaf {
    /// The offset just past it.
    pub fn end(self) -> u32 {
        self.offset + self.storage.bytes()
    }

    /// Whether its offset is a multiple of its size.
    pub fn is_aligned(self) -> bool {
        self.offset.is_multiple_of(self.storage.bytes())
    }
}

/// The shape of an object, a stack slot or a struct. Cheap to clone.
///
/// Offsets count from the address that a `ref` holds. A header is the host's business: it lies
/// before that address, or the front end declares it as a field.
#[derive(Clone, PartialEq, Eq)]
pub struct Layout(Arc<Contents>);

struct Contents {
    name: Symbol,
    fields: Vec<Field>,
    /// The indices of the fields that hold pointers, by ascending offset.
    holders: Vec<usize>,
    tail: Option<Tail>,
    size: u32,
    alignment: u32,
    /// How many layouts lie one within another here, this one included.
    depth: usize,
    /// One bit for each [`Storage`] of a value in it.
    held: u16,
    overlaps: bool,
    leaves: Option<Vec<Leaf>>,
    /// At least as many as there are `pointers`, which are listed only if someone asks.
    runs: u64,
    pointers: OnceLock<Vec<Pointers>>,
}

impl PartialEq for Contents {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.fields, &self.tail) == (&other.name, &other.fields, &other.tail)
    }
}

impl Eq for Contents {}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Layout")
            .field(self.name())
            .field(&self.0.fields)
            .field(&self.0.tail)
            .finish()
    }
}

/// Hashing every field would make each use of a large layout slow.
impl Hash for Layout {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.0.name, self.0.size).hash(state);
    }
}

impl Layout {
    /// The most bytes in a layout that lists its [`leaves`](Self::leaves).
    pub const SMALL: u32 = 128;

    /// Starts a layout with no fields.
    pub fn builder(name: impl Into<Symbol>) -> LayoutBuilder {
        LayoutBuilder::new(name.into())
    }

    /// Its name.
    pub fn name(&self) -> &Symbol {
        &self.0.name
    }

    /// The fields, as they were declared.
    pub fn fields(&self) -> &[Field] {
        &self.0.fields
    }

    /// The elements that follow the fields, if any do.
    pub fn tail(&self) -> Option<&Tail> {
        self.0.tail.as_ref()
    }

    /// The size of the fields, rounded up to the alignment, as C's `sizeof` is. A tail starts here.
    pub fn size(&self) -> u32 {
        self.0.size
    }

    /// The size in whole words, which is what a slot or an object takes.
    pub fn padded_size(&self) -> u32 {
        self.0.size.next_multiple_of(8)
    }

    /// That of the widest value. A layout that misaligns a field is *packed*: its alignment is 1, or
    /// 8 if it has a pointer or a tail.
    pub fn alignment(&self) -> u32 {
        self.0.alignment
    }

    /// The offset of the field or tail called `name`.
    pub fn offset_of(&self, name: &str) -> Option<u32> {
        let field = self.fields().iter().find(|field| field.name.as_str() == name);
        let tail = || self.tail().filter(|tail| tail.name.as_str() == name).map(|_| self.size());
        field.map(|field| field.offset).or_else(tail)
    }

    /// Whether any value in it is stored as `storage`.
    pub fn holds(&self, storage: Storage) -> bool {
        self.0.held & (1 << storage as u16) != 0
    }

    /// Whether any value in it is a pointer.
    pub fn has_pointers(&self) -> bool {
        [Storage::Ref, Storage::Byref, Storage::Tagged].into_iter().any(|kind| self.holds(kind))
    }

    /// Whether two fields share bytes, here or in a struct within, as in a C union.
    pub fn overlaps(&self) -> bool {
        self.0.overlaps
    }

    /// The distinct values in the fields, by ascending offset, if the layout is [small](Self::SMALL).
    pub fn leaves(&self) -> Option<&[Leaf]> {
        self.0.leaves.as_deref()
    }

    /// The fields that hold pointers, by ascending offset.
    pub(crate) fn pointer_fields(&self) -> impl Iterator<Item = &Field> {
        self.0.holders.iter().map(|&index| &self.0.fields[index])
    }

    /// The pointers in the fields, by ascending offset. Each run is as long as it can be.
    pub fn pointers(&self) -> &[Pointers] {
        self.0.pointers.get_or_init(|| {
            let mut runs = Vec::new();
            for Field { offset, element, count, .. } in self.pointer_fields() {
                match *element.pointers() {
                    [all] if 8 * all.words == element.bytes() => {
                        runs.push(Pointers { offset: *offset, words: all.words * count, ..all });
                    }
                    ref some => runs.extend((0..*count).flat_map(|index| {
                        let start = offset + index * element.bytes();
                        some.iter().map(move |&run| Pointers { offset: start + run.offset, ..run })
                    })),
                }
            }
            runs.dedup_by(|next, run| {
                let joins = (run.storage, run.bytes().end) == (next.storage, next.offset.into());
                run.words += if joins { next.words } else { 0 };
                joins
            });
            runs
        })
    }

    /// The kind of pointer that the byte at `offset` is part of, if any. A tail counts as endless.
    pub fn pointer_at(&self, offset: u64) -> Option<Storage> {
        let (runs, offset) = match (self.tail(), offset.checked_sub(self.size().into())) {
            (Some(Tail { element, .. }), Some(past)) => {
                (element.pointers(), past % u64::from(element.bytes()))
            }
            _ => (self.pointers(), offset),
        };
        let next = runs.get(runs.partition_point(|run| run.bytes().end <= offset))?;
        next.bytes().contains(&offset).then_some(next.storage)
    }

    /// Whether an access at `offset` keeps pointers and scalars apart: a pointer moves whole,
    /// through a word of its own kind, and a scalar touches no pointer.
    #[doc(hidden)]
    pub fn admits(&self, offset: u64, access: Storage) -> bool {
        if access.is_pointer() {
            return offset.is_multiple_of(8) && self.pointer_at(offset) == Some(access);
        }
        let words = offset / 8..offset.saturating_add(access.bytes().into()).div_ceil(8);
        !self.has_pointers() || words.into_iter().all(|word| self.pointer_at(8 * word).is_none())
    }

    /// Whether a struct of layout `inner` fits the fields at `offset`, with its pointers, and only
    /// those, where these have theirs.
    pub(crate) fn admits_struct(&self, offset: u64, inner: &Layout) -> bool {
        let (runs, end) = (self.pointers(), offset + u64::from(inner.size()));
        let runs = runs[runs.partition_point(|run| run.bytes().end <= offset)..].iter();
        let clipped = runs.take_while(|run| run.bytes().start < end).map(|run| {
            let Range { start: first, end: last } = run.bytes();
            (first.max(offset) - offset..last.min(end) - offset, run.storage)
        });
        end <= self.padded_size().into()
            && (offset.is_multiple_of(8) || !inner.has_pointers())
            && clipped.eq(inner.pointers().iter().map(|run| (run.bytes(), run.storage)))
    }
}
