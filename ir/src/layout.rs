//! Where the fields, and so the pointers, of an object or a stack slot are.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use hashbrown::HashSet;

use crate::{Storage, Symbol, limits};

/// `count` adjacent values in a [`Layout`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Field {
    /// Its name.
    pub name: Symbol,
    /// Where the first value starts.
    pub offset: u32,
    /// What each value is.
    pub storage: Storage,
    /// How many there are; at least one.
    pub count: u32,
}

impl Field {
    /// The offset just past the last value.
    pub fn end(&self) -> u32 {
        self.offset + self.count * self.storage.bytes()
    }
}

/// The elements after an object's fields. Their number is chosen when it is allocated.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Tail {
    /// Its name.
    pub name: Symbol,
    /// What each element is.
    pub element: Storage,
    /// The offset of the `i64` field that allocation sets to the number of elements.
    pub length_offset: u32,
}

/// The shape of an object or a stack slot. Cheap to clone.
///
/// Offsets count from the address that a `ref` holds. A header is the host's business: it lies
/// before that address, or the front end declares it as a field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout(Arc<Contents>);

#[derive(Debug, PartialEq, Eq)]
struct Contents {
    name: Symbol,
    fields: Vec<Field>,
    tail: Option<Tail>,
    size: u32,
    /// One bit for each [`Storage`] of a field or an element.
    held: u16,
}

/// Hashing every field would make each use of a large layout slow.
impl Hash for Layout {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.0.name, self.0.size).hash(state);
    }
}

impl Layout {
    /// Starts a layout with no fields.
    pub fn builder(name: impl Into<Symbol>) -> LayoutBuilder {
        LayoutBuilder { name: name.into(), members: Vec::new(), tail: None }
    }

    /// Its name.
    pub fn name(&self) -> &Symbol {
        &self.0.name
    }

    /// The fields, in ascending order. None overlaps another.
    pub fn fields(&self) -> &[Field] {
        &self.0.fields
    }

    /// The elements that follow the fields, if any do.
    pub fn tail(&self) -> Option<&Tail> {
        self.0.tail.as_ref()
    }

    /// The size of the fields, rounded up to 8 bytes. The tail starts here.
    pub fn size(&self) -> u32 {
        self.0.size
    }

    /// The offset of the field or tail called `name`.
    pub fn offset_of(&self, name: &str) -> Option<u32> {
        let field = self.fields().iter().find(|field| field.name.as_str() == name);
        let tail = || self.tail().filter(|tail| tail.name.as_str() == name).map(|_| self.size());
        field.map(|field| field.offset).or_else(tail)
    }

    /// What holds the byte at `offset`, if it is not padding. A tail counts as endless.
    pub fn storage_at(&self, offset: u64) -> Option<Storage> {
        if offset >= self.size().into() {
            return self.tail().map(|tail| tail.element);
        }
        let next = self.fields().partition_point(|field| u64::from(field.end()) <= offset);
        let field = self.fields().get(next).filter(|field| u64::from(field.offset) <= offset)?;
        Some(field.storage)
    }

    /// Whether an access at `offset` keeps pointers and scalars apart: a pointer moves whole,
    /// through a word of its own kind, and a scalar touches no pointer.
    pub fn admits(&self, offset: u64, access: Storage) -> bool {
        if access.is_pointer() {
            return offset.is_multiple_of(8) && self.storage_at(offset) == Some(access);
        }
        // Pointers are aligned words, so an access that touches one does so with an end.
        let last = offset.saturating_add(u64::from(access.bytes()) - 1);
        ![offset, last]
            .into_iter()
            .any(|byte| self.storage_at(byte).is_some_and(Storage::is_pointer))
    }

    /// Whether any field or element is stored as `storage`.
    pub fn holds(&self, storage: Storage) -> bool {
        self.0.held & (1 << storage as u16) != 0
    }
}

/// Why a [`LayoutBuilder`] describes no layout.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("in layout `{layout}`: `{field}` {cause}")]
#[non_exhaustive]
pub struct LayoutError {
    /// The layout.
    pub layout: Symbol,
    /// The field at fault.
    pub field: Symbol,
    /// What is wrong with it, as the rest of a sentence.
    pub cause: String,
}

/// Lists the fields of a [`Layout`] in ascending order.
#[derive(Clone, Debug)]
pub struct LayoutBuilder {
    name: Symbol,
    members: Vec<(Symbol, Storage, u32, Option<u32>)>,
    tail: Option<(Symbol, Storage, Symbol)>,
}

impl LayoutBuilder {
    /// Adds one value at the next aligned offset.
    pub fn field(self, name: impl Into<Symbol>, storage: Storage) -> Self {
        self.array(name, storage, 1)
    }

    /// Adds `count` values at the next aligned offset.
    pub fn array(mut self, name: impl Into<Symbol>, storage: Storage, count: u32) -> Self {
        self.members.push((name.into(), storage, count, None));
        self
    }

    /// Adds `count` values at `offset`.
    pub fn array_at(
        mut self,
        name: impl Into<Symbol>,
        storage: Storage,
        count: u32,
        offset: u32,
    ) -> Self {
        self.members.push((name.into(), storage, count, Some(offset)));
        self
    }

    /// Ends the layout with as many elements as the `i64` field called `length` says.
    pub fn tail(
        mut self,
        name: impl Into<Symbol>,
        element: Storage,
        length: impl Into<Symbol>,
    ) -> Self {
        self.tail = Some((name.into(), element, length.into()));
        self
    }

    /// Places the fields.
    pub fn finish(self) -> Result<Layout, LayoutError> {
        let fault = |field: &Symbol, cause: &str| LayoutError {
            layout: self.name.clone(),
            field: field.clone(),
            cause: cause.to_owned(),
        };
        let mut seen = HashSet::new();
        let mut names = self.members.iter().map(|m| &m.0).chain(self.tail.iter().map(|t| &t.0));
        if let Some(name) = names.find(|&name| !seen.insert(name)) {
            return Err(fault(name, "is declared twice"));
        }

        let mut fields = Vec::with_capacity(self.members.len());
        let mut end = 0u32;
        for &(ref name, storage, count, offset) in &self.members {
            let offset = offset.unwrap_or(end.next_multiple_of(storage.bytes()));
            let wide_end = u64::from(offset) + u64::from(count) * u64::from(storage.bytes());
            if count == 0 {
                return Err(fault(name, "has no elements"));
            } else if offset < end {
                return Err(fault(name, "starts before the previous field ends"));
            } else if !offset.is_multiple_of(storage.bytes()) {
                return Err(fault(name, &format!("is not aligned to {} bytes", storage.bytes())));
            } else if wide_end > limits::LAYOUT_BYTES.into() {
                let cause = format!("ends past the limit of {} bytes", limits::LAYOUT_BYTES);
                return Err(fault(name, &cause));
            }
            end = wide_end as u32;
            fields.push(Field { name: name.clone(), offset, storage, count });
        }

        let tail = self.tail.as_ref().map(|(name, element, length)| {
            let is_length = |f: &&Field| (&f.name, f.storage, f.count) == (length, Storage::I64, 1);
            let missing = || fault(name, &format!("needs an i64 field `{length}` for its length"));
            let length_offset = fields.iter().find(is_length).ok_or_else(missing)?.offset;
            Ok(Tail { name: name.clone(), element: *element, length_offset })
        });
        let (tail, size) = (tail.transpose()?, end.next_multiple_of(8));
        let storages = fields.iter().map(|f| f.storage).chain(tail.iter().map(|t| t.element));
        let held = storages.fold(0, |held, storage| held | (1 << storage as u16));
        Ok(Layout(Arc::new(Contents { name: self.name, fields, tail, size, held })))
    }
}
