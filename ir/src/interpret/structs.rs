//! Copying, clearing and passing structs.

use std::rc::Rc;

use super::Cause;
use super::memory::{Memory, offset_of, region_of};
use super::stop::fault;
use crate::{Element, Layout, Storage, Trap};

/// A struct on its way.
#[derive(Debug)]
pub(super) struct Struct {
    bytes: Vec<u8>,
    /// Which bytes mean nothing: its padding, and what was never written.
    unwritten: Vec<bool>,
}

impl Struct {
    pub(super) fn zero(layout: &Layout) -> Self {
        let size = layout.size() as usize;
        Self { bytes: vec![0; size], unwritten: vec![false; size] }
    }
}

impl<'m> Memory<'m> {
    /// Checks that a struct fits at `address`, with its pointers on words of their own kinds.
    pub(super) fn check_struct(&self, address: u64, layout: &Layout) -> Result<(), Cause> {
        if address == 0 {
            return Err(Trap::NullReference.into());
        }
        let (region, start) = (self.owner(address)?, offset_of(address));
        region.span(start, layout.size().into())?;
        let step = if start.is_multiple_of(8) { 8 } else { 1 };
        for offset in (0..layout.size().into()).step_by(step) {
            let storage = layout.pointer_at(offset).unwrap_or(Storage::U8);
            if !region.admits(start + offset, storage) {
                let (kind, name) = (region.kind, layout.name());
                return fault!("offset {start} of {kind} does not have the pointers of `{name}`");
            }
        }
        Ok(())
    }

    pub(super) fn read_struct(
        &mut self,
        address: u64,
        layout: &'m Layout,
    ) -> Result<Struct, Cause> {
        self.check_struct(address, layout)?;
        let mut unwritten = self.padding(layout).to_vec();
        let (region, start) = (self.owner(address)?, offset_of(address) as usize);
        let flags = region.unwritten.get(start..).unwrap_or_default();
        unwritten.iter_mut().zip(flags).for_each(|(own, &flag)| *own |= flag);
        Ok(Struct { bytes: region.bytes[start..][..unwritten.len()].to_vec(), unwritten })
    }

    pub(super) fn write_struct(
        &mut self,
        address: u64,
        layout: &Layout,
        Struct { bytes, unwritten }: &Struct,
    ) -> Result<(), Cause> {
        self.check_struct(address, layout)?;
        for run in layout.pointers().iter().filter(|run| run.storage == Storage::Byref) {
            for word in bytes[run.offset as usize..].as_chunks().0.iter().take(run.words as usize) {
                self.owner(u64::from_le_bytes(*word))?;
            }
        }
        let (region, start) = (&mut self.regions[region_of(address)], offset_of(address) as usize);
        region.write(start, bytes)?;
        if unwritten.contains(&true) {
            region.forget(start, unwritten)?;
        }
        Ok(())
    }

    /// Which of a struct's bytes belong to no field.
    fn padding(&mut self, layout: &'m Layout) -> Rc<[bool]> {
        if let Some(known) = self.paddings.get(layout) {
            return known.clone();
        }
        let mut padding = vec![true; layout.size() as usize];
        for field in layout.fields() {
            let own = &mut padding[field.offset as usize..field.end() as usize];
            match &field.element {
                Element::Value(_) => own.fill(false),
                Element::Struct(inner) => {
                    let inner = self.padding(inner);
                    own.iter_mut().zip(inner.iter().cycle()).for_each(|(own, &it)| *own &= it);
                }
            }
        }
        self.paddings.entry(layout).or_insert(padding.into()).clone()
    }
}

/// Checks that a struct is not copied onto a part of itself.
pub(super) fn check_apart(to: u64, from: u64, layout: &Layout) -> Result<(), Cause> {
    match to != from && to.abs_diff(from) < layout.size().into() {
        true => fault!("a `{}` is copied onto a part of itself", layout.name()),
        false => Ok(()),
    }
}
