//! Memory, as separate regions: one for each object, stack slot and symbol.
//!
//! An address is a region's number above an offset. So a pointer always knows its owner, though it
//! is only 64 bits, and an address works the same as an `i64`. Region 0 is null. A number is used
//! again only when nothing points to it, so a `byref` into a dead frame never finds a new owner.

use std::fmt;
use std::ops::Range;

use super::Cause;
use super::collect::Budget;
use super::stop::fault;
use crate::{Layout, Storage, Symbol};

/// Enough for the largest layout with the longest tail.
pub(super) const OFFSET_BITS: u32 = 36;
pub(super) const REGION_BITS: u32 = 64 - OFFSET_BITS;

/// How far past null a `byref` may point: every host leaves the first page unmapped.
const NULL_BYTES: u64 = 4095;

#[inline]
pub(super) fn region_of(address: u64) -> usize {
    (address >> OFFSET_BITS) as usize
}

#[inline]
pub(super) fn offset_of(address: u64) -> u64 {
    address & ((1 << OFFSET_BITS) - 1)
}

/// What a region is.
#[derive(Clone, Copy, Debug)]
pub(super) enum Kind<'m> {
    /// Its number is not in use.
    Free,
    Null,
    Object(&'m Layout),
    /// The bytes are followed by as many flags, which say whether each has been written.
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
}

impl Region<'_> {
    /// The greatest offset that a `byref` may have.
    #[inline]
    fn size(&self) -> u64 {
        match self.kind {
            Kind::Null => NULL_BYTES,
            Kind::Slot(layout) => layout.size().into(),
            _ => self.bytes.len() as u64,
        }
    }

    /// The `length` bytes at `offset`, if they exist.
    #[inline]
    fn span(&self, offset: u64, length: u64) -> Result<Range<usize>, Cause> {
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
    fn admits(&self, offset: u64, access: Storage) -> bool {
        match self.kind {
            Kind::Object(layout) | Kind::Slot(layout) => layout.admits(offset, access),
            Kind::Global(_, held) if held.is_pointer() => access == held,
            Kind::Cell(_) => access == Storage::Ref,
            _ => !access.is_pointer(),
        }
    }

    /// The bytes of one access, if it keeps pointers and scalars apart.
    #[inline]
    fn access(&self, offset: u64, access: Storage) -> Result<Range<usize>, Cause> {
        let span = self.span(offset, access.bytes().into())?;
        match self.admits(offset, access) {
            true => Ok(span),
            false => fault!("offset {offset} of {} does not hold {access}", self.kind),
        }
    }

    #[inline]
    fn check_written(&self, span: Range<usize>) -> Result<(), Cause> {
        if let Kind::Slot(layout) = self.kind
            && self.bytes[layout.size() as usize..][span.clone()].contains(&0)
        {
            return fault!("offset {} of {} is read before it is written", span.start, self.kind);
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
}

#[derive(Debug)]
pub(super) struct Memory<'m> {
    pub(super) regions: Vec<Region<'m>>,
    /// The numbers of the free regions.
    pub(super) free: Vec<u32>,
    pub(super) budget: Budget,
}

/// Making and ending regions.
impl<'m> Memory<'m> {
    pub(super) fn new(heap_bytes: u64) -> Self {
        let null = Region { kind: Kind::Null, bytes: Box::default() };
        Self { regions: vec![null], free: Vec::new(), budget: Budget::new(heap_bytes) }
    }

    /// Makes a region, and gives its address.
    #[inline]
    pub(super) fn add(&mut self, kind: Kind<'m>, bytes: Vec<u8>) -> Result<u64, Cause> {
        let region = Region { kind, bytes: bytes.into() };
        self.budget.charge(&region);
        let number = self.free.pop().map_or(self.regions.len(), |number| number as usize);
        match self.regions.get_mut(number) {
            Some(free) => *free = region,
            None if number >> REGION_BITS == 0 => self.regions.push(region),
            None => return Err(Cause::HeapExhausted),
        }
        Ok((number as u64) << OFFSET_BITS)
    }

    /// Makes a zeroed object with `length` elements in its tail.
    #[inline]
    pub(super) fn add_object(&mut self, layout: &'m Layout, length: u64) -> Result<u64, Cause> {
        let size = object_size(layout, length);
        if !self.budget.has_room(size) {
            return Err(Cause::HeapExhausted);
        }
        let mut bytes = vec![0; size as usize];
        if let Some(tail) = layout.tail() {
            bytes[tail.length_offset as usize..][..8].copy_from_slice(&length.to_le_bytes());
        }
        self.add(Kind::Object(layout), bytes)
    }

    pub(super) fn add_slot(&mut self, layout: &'m Layout) -> Result<u64, Cause> {
        self.add(Kind::Slot(layout), vec![0; 2 * layout.size() as usize])
    }

    pub(super) fn end_slot(&mut self, address: u64) {
        let region = &mut self.regions[region_of(address)];
        if let Kind::Slot(layout) = region.kind {
            *region = Region { kind: Kind::DeadSlot(layout), bytes: Box::default() };
        }
    }
}

#[inline]
pub(super) fn object_size(layout: &Layout, length: u64) -> u64 {
    let element = layout.tail().map_or(0, |tail| tail.element.bytes());
    u64::from(layout.size()) + length * u64::from(element)
}

/// Using addresses.
impl<'m> Memory<'m> {
    /// The region that `address` points into, which must still exist.
    #[inline]
    pub(super) fn owner(&self, address: u64) -> Result<&Region<'m>, Cause> {
        match self.regions.get(region_of(address)) {
            None | Some(Region { kind: Kind::Free, .. }) => {
                fault!("the address {address:#x} points to nothing")
            }
            Some(Region { kind: kind @ Kind::DeadSlot(_), .. }) => {
                fault!("a byref into {kind} has outlived its frame")
            }
            Some(region) => Ok(region),
        }
    }

    /// `pointer + delta`, which must stay between its owner's start and one past its end.
    #[inline]
    pub(super) fn advance(&self, pointer: u64, delta: i64) -> Result<u64, Cause> {
        let (region, offset) =
            (self.owner(pointer)?, offset_of(pointer).wrapping_add_signed(delta));
        match region.kind {
            _ if offset <= region.size() => Ok(pointer.wrapping_add_signed(delta)),
            kind @ Kind::Extern(_) => Err(Cause::needs_host(kind)),
            Kind::Null => fault!("offset {} is too far from null", offset as i64),
            kind => fault!(
                "offset {} lies outside {kind}, which has {} bytes",
                offset as i64,
                region.size()
            ),
        }
    }

    /// Checks an address that is held as an integer, which the collector would not update.
    #[inline]
    pub(super) fn check_raw(&self, address: u64, in_no_gc_region: bool) -> Result<u64, Cause> {
        match self.owner(address)?.kind {
            kind @ (Kind::Object(_) | Kind::Slot(_)) if !in_no_gc_region => {
                fault!("an i64 points into {kind}, outside a no-GC region")
            }
            _ => self.advance(address, 0),
        }
    }

    /// Checks that whether two byrefs are equal does not depend on where their owners lie. Objects
    /// are kept apart by the host, but one slot may end where another starts.
    pub(super) fn check_distinguishable(&self, a: u64, b: u64) -> Result<(), Cause> {
        let (first, second) = (self.owner(a)?, self.owner(b)?);
        let abuts = |end, owner: &Region<'_>, start| {
            offset_of(end) == owner.size() && offset_of(start) == 0
        };
        match (first.kind, second.kind) {
            (Kind::Slot(_), Kind::Slot(_))
                if region_of(a) != region_of(b) && (abuts(a, first, b) || abuts(b, second, a)) =>
            {
                fault!("the end of one slot is compared with the start of another")
            }
            _ => Ok(()),
        }
    }

    /// Checks that `what` is given two byrefs with one owner.
    pub(super) fn check_related(&self, what: &str, a: u64, b: u64) -> Result<(), Cause> {
        let (first, second) = (self.owner(a)?.kind, self.owner(b)?.kind);
        match region_of(a) == region_of(b) {
            true => Ok(()),
            false => fault!("`{what}` is given byrefs with two owners: {first} and {second}"),
        }
    }

    /// Checks that an access lies in its region, and keeps pointers and scalars apart.
    pub(super) fn check_access(&self, address: u64, storage: Storage) -> Result<(), Cause> {
        self.owner(address)?.access(offset_of(address), storage).map(drop)
    }

    #[inline]
    pub(super) fn load(&self, address: u64, storage: Storage) -> Result<u64, Cause> {
        let region = self.owner(address)?;
        let span = region.access(offset_of(address), storage)?;
        if !storage.is_pointer() {
            region.check_written(span.clone())?;
        }
        Ok(region.read(span.start, storage))
    }

    #[inline]
    pub(super) fn store(&mut self, address: u64, storage: Storage, bits: u64) -> Result<(), Cause> {
        if storage == Storage::Byref {
            self.owner(bits)?;
        }
        let span = self.owner(address)?.access(offset_of(address), storage)?;
        let Region { kind, bytes } = &mut self.regions[region_of(address)];
        let new = &bits.to_le_bytes()[..span.len()];
        match *kind {
            Kind::Data(_) | Kind::Cell(_) => return fault!("{kind} is read-only"),
            Kind::Slot(layout) => bytes[layout.size() as usize..][span.clone()].fill(1),
            Kind::Object(layout) if let Some(tail) = layout.tail() => {
                let length = tail.length_offset as usize..tail.length_offset as usize + 8;
                let changes = |(at, &byte)| length.contains(&at) && bytes[at] != byte;
                if span.start < length.end && span.clone().zip(new).any(changes) {
                    return fault!("the length of {kind} is changed");
                }
            }
            _ => {}
        }
        bytes[span].copy_from_slice(new);
        Ok(())
    }

    /// The `length` bytes at `address`, which must be written scalars.
    pub(super) fn scalars(&self, address: u64, length: u64) -> Result<&[u8], Cause> {
        if length == 0 {
            return Ok(&[]);
        }
        let region = self.owner(address)?;
        let span = region.span(offset_of(address), length)?;
        if let Some(at) = span.clone().find(|&at| !region.admits(at as u64, Storage::U8)) {
            return fault!("offset {at} of {} is read as a byte, but is a pointer", region.kind);
        }
        region.check_written(span.clone())?;
        Ok(&region.bytes[span])
    }
}
