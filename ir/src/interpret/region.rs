//! The bytes of one object, stack slot or symbol, and the accesses that they allow.

use std::fmt;
use std::ops::Range;

use super::Cause;
use super::stop::fault;
use crate::{Element, Layout, Pointers, Storage, Symbol, Tail, Type};

/// How far past null a `byref` may point: every host leaves the first page unmapped.
const NULL_BYTES: u64 = 4095;

/// What a region is.
#[derive(Clone, Copy, Debug)]
pub(super) enum Kind<'m> {
    /// Its number is not in use.
    Free,
    Null,
    Object(&'m Layout),
    Slot(&'m Layout),
    /// A slot whose function has returned.
    DeadSlot(&'m Layout),
    Global(&'m Symbol, Storage),
    /// The cell of a heap constant.
    Cell(&'m Symbol),
    Data(&'m Symbol),
    Function(&'m Symbol),
    Extern(&'m Symbol),
}

impl fmt::Display for Kind<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Free => f.write_str("unmapped memory"),
            Self::Null => f.write_str("null"),
            Self::Object(layout) => write!(f, "a `{}` object", layout.name()),
            Self::Slot(layout) | Self::DeadSlot(layout) => write!(f, "a `{}` slot", layout.name()),
            Self::Global(name, _) => write!(f, "the global `{name}`"),
            Self::Cell(name) => write!(f, "the cell of `{name}`"),
            Self::Data(name) => write!(f, "the data `{name}`"),
            Self::Function(name) => write!(f, "the function `{name}`"),
            Self::Extern(name) => write!(f, "the extern `{name}`"),
        }
    }
}

#[derive(Debug)]
pub(super) struct Region<'m> {
    pub(super) kind: Kind<'m>,
    pub(super) bytes: Box<[u8]>,
    /// Which bytes hold nothing that may be read. It is empty if there have never been any.
    pub(super) unwritten: Box<[bool]>,
}

impl<'m> Region<'m> {
    pub(super) fn new(kind: Kind<'m>, bytes: Vec<u8>) -> Self {
        let flags = if let Kind::Slot(_) = kind { bytes.len() } else { 0 };
        Self { kind, bytes: bytes.into(), unwritten: vec![true; flags].into() }
    }

    /// The greatest offset that a `byref` may have.
    #[inline]
    pub(super) fn size(&self) -> u64 {
        match self.kind {
            Kind::Null => NULL_BYTES,
            _ => self.bytes.len() as u64,
        }
    }

    /// The `length` bytes at `offset`, if they exist.
    #[inline]
    pub(super) fn span(&self, offset: u64, length: u64) -> Result<Range<usize>, Cause> {
        let (kind, size) = (self.kind, self.size());
        match kind {
            Kind::Null => fault!("an access through null, which no check has caught"),
            Kind::Extern(_) => Err(Cause::needs_host(kind)),
            _ if offset.saturating_add(length) > size => {
                fault!("{length} bytes at offset {offset} reach outside {kind}, which has {size}")
            }
            _ => Ok(offset as usize..(offset + length) as usize),
        }
    }

    #[inline]
    pub(super) fn admits(&self, offset: u64, access: Storage) -> bool {
        match self.kind {
            Kind::Object(layout) | Kind::Slot(layout) => layout.admits(offset, access),
            Kind::Global(_, held) if held.is_pointer() => access == held,
            Kind::Cell(_) => access == Storage::Ref,
            _ => !access.is_pointer(),
        }
    }

    /// The bytes of one access, if it keeps pointers and scalars apart.
    #[inline]
    pub(super) fn access(&self, offset: u64, access: Storage) -> Result<Range<usize>, Cause> {
        let span = self.span(offset, access.bytes().into())?;
        match self.admits(offset, access) {
            true => Ok(span),
            false => fault!("offset {offset} of {} does not hold {access}", self.kind),
        }
    }

    #[inline]
    pub(super) fn check_written(&self, span: Range<usize>) -> Result<(), Cause> {
        if self.unwritten.get(span.clone()).is_some_and(|flags| flags.contains(&true)) {
            return fault!("offset {} of {} is read before it is written", span.start, self.kind);
        }
        Ok(())
    }

    /// Puts `new` at an offset where it is known to fit.
    #[inline]
    pub(super) fn write(&mut self, start: usize, new: &[u8]) -> Result<(), Cause> {
        let (kind, span) = (self.kind, start..start + new.len());
        if let Kind::Data(_) | Kind::Cell(_) = kind {
            return fault!("{kind} is read-only");
        }
        self.check_length_stays(span.clone(), |at| self.bytes[at] != new[at - start])?;
        self.unwritten.get_mut(span.clone()).unwrap_or_default().fill(false);
        self.bytes[span].copy_from_slice(new);
        Ok(())
    }

    /// Says which of the bytes from `start` on are `unwritten`.
    pub(super) fn forget(&mut self, start: usize, unwritten: &[bool]) -> Result<(), Cause> {
        let span = start..start + unwritten.len();
        self.check_length_stays(span.clone(), |at| unwritten[at - start])?;
        if self.unwritten.is_empty() {
            self.unwritten = vec![false; self.bytes.len()].into();
        }
        self.unwritten[span].copy_from_slice(unwritten);
        Ok(())
    }

    #[inline]
    fn check_length_stays(
        &self,
        span: Range<usize>,
        changes: impl Fn(usize) -> bool,
    ) -> Result<(), Cause> {
        if let Kind::Object(layout) = self.kind
            && let Some(length) = layout.tail().map(|tail| tail.length_offset as usize)
            && (span.start.max(length)..span.end.min(length + 8)).any(changes)
        {
            return fault!("the length of {} is changed", self.kind);
        }
        Ok(())
    }

    /// The value at an offset that is known to be good.
    #[inline]
    pub(super) fn read(&self, offset: usize, storage: Storage) -> u64 {
        fn take<const N: usize>(bytes: &[u8]) -> [u8; N] {
            *bytes.first_chunk().expect("the access was checked")
        }
        let bytes = &self.bytes[offset..];
        match storage {
            Storage::I8 => (bytes[0] as i8 as u32).into(),
            Storage::U8 => bytes[0].into(),
            Storage::I16 => (i16::from_le_bytes(take(bytes)) as u32).into(),
            Storage::U16 => u16::from_le_bytes(take(bytes)).into(),
            Storage::I32 | Storage::F32 => u32::from_le_bytes(take(bytes)).into(),
            Storage::I64 | Storage::F64 | Storage::Ref | Storage::Byref | Storage::Tagged => {
                u64::from_le_bytes(take(bytes))
            }
            Storage::V128 => unreachable!("a vector is read in halves"),
        }
    }

    /// Visits the type and the bits of each word that the collector must see.
    pub(super) fn for_each_pointer(&self, mut visit: impl FnMut(Type, u64)) {
        let mut words = |runs: &[Pointers], start: usize| {
            for &Pointers { offset, words, storage } in runs {
                for word in 0..words as usize {
                    visit(storage.ty(), self.read(start + offset as usize + 8 * word, storage));
                }
            }
        };
        match self.kind {
            Kind::Object(layout) | Kind::Slot(layout) => {
                words(layout.pointers(), 0);
                if let Some(Tail { element, .. }) = layout.tail()
                    && element.has_pointers()
                {
                    let starts = layout.size() as usize..self.bytes.len();
                    (starts.step_by(element.bytes() as usize))
                        .for_each(|start| words(element.pointers(), start));
                }
            }
            Kind::Global(_, storage) => words(Element::from(storage).pointers(), 0),
            Kind::Cell(_) => words(Element::from(Storage::Ref).pointers(), 0),
            Kind::Free
            | Kind::Null
            | Kind::DeadSlot(_)
            | Kind::Data(_)
            | Kind::Function(_)
            | Kind::Extern(_) => {}
        }
    }
}
