//! Memory, as separate regions: one for each object, stack slot and symbol.
//!
//! An address is a region's number above an offset. So a pointer always knows its owner, though it
//! is only 64 bits, and an address works the same as an `i64`. Region 0 is null. A number is used
//! again only when nothing points to it, so a `byref` into a dead frame never finds a new owner.

use std::rc::Rc;

use hashbrown::{HashMap, HashSet};

use super::Cause;
use super::collect::Budget;
use super::region::{Kind, Region};
use super::stop::fault;
use super::tags::Tags;
use crate::{Layout, Storage};

/// Enough for the largest layout with the longest tail.
pub(super) const OFFSET_BITS: u32 = 36;
pub(super) const REGION_BITS: u32 = 64 - OFFSET_BITS;

#[inline]
pub(super) fn region_of(address: u64) -> usize {
    (address >> OFFSET_BITS) as usize
}

#[inline]
pub(super) fn offset_of(address: u64) -> u64 {
    address & ((1 << OFFSET_BITS) - 1)
}

#[derive(Debug)]
pub(super) struct Memory<'m> {
    pub(super) regions: Vec<Region<'m>>,
    /// The numbers of the free regions.
    pub(super) free: Vec<u32>,
    pub(super) budget: Budget,
    tags: Tags,
    /// The addresses of the pinned slots.
    pins: HashSet<u64>,
    /// For each struct that has been copied, which of its bytes belong to no field.
    pub(super) paddings: HashMap<&'m Layout, Rc<[bool]>>,
}

/// Making and ending regions.
impl<'m> Memory<'m> {
    pub(super) fn new(heap_bytes: u64, tags: Tags) -> Self {
        let (regions, budget) =
            (vec![Region::new(Kind::Null, Vec::new())], Budget::new(heap_bytes));
        Self {
            regions,
            free: Vec::new(),
            budget,
            tags,
            pins: HashSet::new(),
            paddings: HashMap::new(),
        }
    }

    /// Makes a region, and gives its address.
    #[inline]
    pub(super) fn add(&mut self, kind: Kind<'m>, bytes: Vec<u8>) -> Result<u64, Cause> {
        let region = Region::new(kind, bytes);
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

    pub(super) fn add_slot(&mut self, layout: &'m Layout, is_pinned: bool) -> Result<u64, Cause> {
        let address = self.add(Kind::Slot(layout), vec![0; layout.padded_size() as usize])?;
        self.pins.extend(is_pinned.then_some(address));
        Ok(address)
    }

    pub(super) fn end_slot(&mut self, address: u64) {
        self.pins.remove(&address);
        let region = &mut self.regions[region_of(address)];
        if let Kind::Slot(layout) = region.kind {
            *region = Region::new(Kind::DeadSlot(layout), Vec::new());
        }
    }
}

#[inline]
pub(super) fn object_size(layout: &Layout, length: u64) -> u64 {
    let element = layout.tail().map_or(0, |tail| tail.element.bytes());
    u64::from(layout.padded_size()) + length * u64::from(element)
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
            kind @ Kind::Object(_) if !in_no_gc_region && !self.is_pinned(address) => {
                fault!("an i64 points into {kind}, which nothing keeps from moving")
            }
            _ => self.advance(address, 0),
        }
    }

    fn is_pinned(&self, object: u64) -> bool {
        self.pins.iter().any(|&pin| {
            let mut found = false;
            self.regions[region_of(pin)].for_each_pointer(|ty, bits| {
                found |= self.tags.region(ty, bits) == Some(region_of(object));
            });
            found
        })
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
        self.regions[region_of(address)].write(span.start, &bits.to_le_bytes()[..span.len()])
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
