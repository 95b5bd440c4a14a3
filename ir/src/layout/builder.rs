//! Placing fields, and refusing a layout whose pointers the collector could not trust.

use std::sync::{Arc, OnceLock};

use hashbrown::HashSet;

use super::{Contents, Element, Field, Layout, Leaf, Tail};
use crate::{Storage, Symbol, limits};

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

/// Lists the fields of a [`Layout`]. Each is a [`Storage`] or another layout.
#[derive(Clone, Debug)]
pub struct LayoutBuilder {
    name: Symbol,
    members: Vec<(Symbol, Element, u32, Option<u32>)>,
    tail: Option<(Symbol, Element, Symbol)>,
}

impl LayoutBuilder {
    pub(super) fn new(name: Symbol) -> Self {
        Self { name, members: Vec::new(), tail: None }
    }

    /// Adds one element, at the first aligned offset past the fields so far.
    pub fn field(self, name: impl Into<Symbol>, element: impl Into<Element>) -> Self {
        self.array(name, element, 1)
    }

    /// Adds `count` elements there.
    pub fn array(
        mut self,
        name: impl Into<Symbol>,
        element: impl Into<Element>,
        count: u32,
    ) -> Self {
        self.members.push((name.into(), element.into(), count, None));
        self
    }

    /// Adds `count` elements at `offset`. Scalars may overlap one another, and be misaligned.
    pub fn array_at(
        mut self,
        name: impl Into<Symbol>,
        element: impl Into<Element>,
        count: u32,
        offset: u32,
    ) -> Self {
        self.members.push((name.into(), element.into(), count, Some(offset)));
        self
    }

    /// Ends the layout with as many elements as the `i64` field called `length` says.
    pub fn tail(
        mut self,
        name: impl Into<Symbol>,
        element: impl Into<Element>,
        length: impl Into<Symbol>,
    ) -> Self {
        self.tail = Some((name.into(), element.into(), length.into()));
        self
    }

    /// Places the fields.
    pub fn finish(self) -> Result<Layout, LayoutError> {
        let mut seen = HashSet::new();
        let members = self.members.iter().map(|member| (&member.0, &member.1));
        let (mut held, mut depth) = (0, 1);
        for (name, element) in members.chain(self.tail.iter().map(|tail| (&tail.0, &tail.1))) {
            if !seen.insert(name) {
                return Err(self.fault(name, "is declared twice"));
            }
            match element {
                Element::Value(storage) => held |= 1 << *storage as u16,
                Element::Struct(inner) => {
                    check_nested(inner).map_err(|cause| self.fault(name, cause))?;
                    (held, depth) = (held | inner.0.held, depth.max(inner.0.depth + 1));
                }
            }
        }

        let (fields, runs) = self.place()?;
        let tail = self.tail.as_ref().map(|tail| self.find_length(tail, &fields)).transpose()?;
        let overlaps = self.check_overlaps(&fields, tail.as_ref())?;
        let is_packed = fields.iter().any(|f| !f.offset.is_multiple_of(f.element.alignment()));
        let needs_words = tail.is_some() || runs > 0;
        let alignment = (fields.iter().filter(|_| !is_packed))
            .map(|field| field.element.alignment())
            .fold(if needs_words { 8 } else { 1 }, u32::max);
        let size = fields.iter().map(Field::end).max().unwrap_or(0).next_multiple_of(alignment);
        let leaves = (size <= Layout::SMALL).then(|| leaves(&fields));
        let mut holders: Vec<_> =
            (0..fields.len()).filter(|&index| fields[index].element.has_pointers()).collect();
        holders.sort_unstable_by_key(|&index| fields[index].offset);
        drop(seen);
        Ok(Layout(Arc::new(Contents {
            name: self.name,
            fields,
            holders,
            tail,
            size,
            alignment,
            depth,
            held,
            overlaps,
            leaves,
            runs,
            pointers: OnceLock::new(),
        })))
    }

    /// Gives the fields, and a bound on their runs of pointers.
    fn place(&self) -> Result<(Vec<Field>, u64), LayoutError> {
        let (mut fields, mut end, mut runs) = (Vec::with_capacity(self.members.len()), 0u32, 0);
        for (name, element, count, offset) in &self.members {
            let offset = offset.unwrap_or(end.next_multiple_of(element.alignment()));
            let wide_end = u64::from(offset) + u64::from(*count) * u64::from(element.bytes());
            runs += match element {
                Element::Value(storage) => storage.is_pointer().into(),
                Element::Struct(inner) if inner.is_one_run() => 1,
                Element::Struct(inner) => inner.0.runs * u64::from(*count),
            };
            let cause = if *count == 0 {
                "has no elements".to_owned()
            } else if element.has_pointers() && !offset.is_multiple_of(8) {
                "holds a pointer, so it must be aligned to 8 bytes".to_owned()
            } else if wide_end > limits::LAYOUT_BYTES.into() {
                format!("ends past the limit of {} bytes", limits::LAYOUT_BYTES)
            } else if runs > limits::POINTER_RUNS.into() {
                format!("passes the limit of {} runs of pointers", limits::POINTER_RUNS)
            } else {
                end = end.max(wide_end as u32);
                let (name, element) = (name.clone(), element.clone());
                fields.push(Field { name, offset, element, count: *count });
                continue;
            };
            return Err(self.fault(name, cause));
        }
        Ok((fields, runs))
    }

    fn find_length(
        &self,
        (name, element, length): &(Symbol, Element, Symbol),
        fields: &[Field],
    ) -> Result<Tail, LayoutError> {
        let is_word =
            |f: &&Field| (&f.element, f.count, f.offset % 8) == (&Storage::I64.into(), 1, 0);
        match fields.iter().find(|field| field.name == *length).filter(is_word) {
            Some(field) => Ok(Tail {
                name: name.clone(),
                element: element.clone(),
                length_offset: field.offset,
            }),
            None => Err(self.fault(name, format!("needs an i64 field `{length}` for its length"))),
        }
    }

    /// Says whether any scalars overlap. The words that the collector reads may not.
    fn check_overlaps(&self, fields: &[Field], tail: Option<&Tail>) -> Result<bool, LayoutError> {
        let mut sorted: Vec<_> = fields.iter().collect();
        sorted.sort_by_key(|field| field.offset);
        let mut overlaps = fields.iter().any(|field| match &field.element {
            Element::Value(_) => false,
            Element::Struct(inner) => inner.overlaps(),
        });
        // A field that overlaps any earlier one overlaps the one that reaches furthest.
        let mut furthest: Option<&Field> = None;
        for field in sorted {
            if let Some(other) = furthest.filter(|other| field.offset < other.end()) {
                let is_length = |f: &Field| tail.is_some_and(|tail| tail.length_offset == f.offset);
                let cause = if field.element.has_pointers() || other.element.has_pointers() {
                    "a field that holds a pointer may overlap nothing"
                } else if is_length(field) || is_length(other) {
                    "a tail's length may overlap nothing"
                } else {
                    ""
                };
                if !cause.is_empty() {
                    let cause = format!("overlaps `{}`, but {cause}", other.name);
                    return Err(self.fault(&field.name, cause));
                }
                overlaps = true;
            }
            furthest = furthest.filter(|other| other.end() >= field.end()).or(Some(field));
        }
        Ok(overlaps)
    }

    fn fault(&self, field: &Symbol, cause: impl Into<String>) -> LayoutError {
        LayoutError { layout: self.name.clone(), field: field.clone(), cause: cause.into() }
    }
}

fn check_nested(inner: &Layout) -> Result<(), String> {
    inner.check_struct().map_err(|cause| format!("is no struct: {cause}"))?;
    match inner.0.depth < limits::NESTING {
        true => Ok(()),
        false => Err(format!("nests more than {} layouts", limits::NESTING)),
    }
}

impl Layout {
    /// Whether it is nothing but pointers of one kind. That is cheap to ask only of a few runs.
    fn is_one_run(&self) -> bool {
        self.0.runs <= 64 && matches!(*self.pointers(), [all] if 8 * all.words == self.size())
    }

    /// Checks that this can be the layout of a struct.
    pub(crate) fn check_struct(&self) -> Result<(), String> {
        match self.tail() {
            Some(_) => Err(format!("`{}` has a tail", self.name())),
            None if self.fields().is_empty() => Err(format!("`{}` has no fields", self.name())),
            None => Ok(()),
        }
    }
}

fn leaves(fields: &[Field]) -> Vec<Leaf> {
    let mut leaves = Vec::new();
    for field in fields {
        for start in (field.offset..field.end()).step_by(field.element.bytes() as usize) {
            match &field.element {
                &Element::Value(storage) => leaves.push(Leaf { offset: start, storage }),
                Element::Struct(inner) => leaves.extend(
                    (inner.leaves().expect("it lies in a small layout").iter())
                        .map(|&leaf| Leaf { offset: start + leaf.offset, ..leaf }),
                ),
            }
        }
    }
    leaves.sort_unstable_by_key(|leaf| (leaf.offset, leaf.storage as u8));
    leaves.dedup();
    leaves
}
