//! The contents of an image, before it has an address.

use std::collections::HashMap;

use rootwise_gcinfo::Arch;
use rootwise_ir::Symbol;

use crate::jit::{LoadError, veneer};
use crate::{Code, Reach};

#[derive(Default)]
pub(super) struct Layout {
    pub(super) bytes: Vec<u8>,
    pub(super) offsets: HashMap<Symbol, usize>,
    /// Where each veneer is, with its cell just after it, and its symbol's address if that is imported.
    veneers: HashMap<Symbol, (usize, Option<u64>)>,
}

impl Layout {
    pub(super) fn add_veneer(&mut self, arch: Arch, symbol: &Symbol, imported: Option<u64>) {
        self.veneers.entry(symbol.clone()).or_insert_with(|| {
            let start = self.bytes.len().next_multiple_of(Code::ALIGNMENT);
            self.bytes.resize(start, 0);
            let code = veneer::through(arch, start as u64, (start + veneer::BYTES) as u64);
            self.bytes.extend(code.into_iter().chain([0; 8]));
            (start, imported)
        });
    }

    pub(super) fn fill_cells(&mut self, base: u64) {
        for (symbol, &(veneer, imported)) in &self.veneers {
            let address = imported.unwrap_or_else(|| base + self.offsets[symbol] as u64);
            self.bytes[veneer + veneer::BYTES..][..8].copy_from_slice(&address.to_le_bytes());
        }
    }

    pub(super) fn place(
        &mut self,
        symbol: &Symbol,
        bytes: &[u8],
        alignment: usize,
    ) -> Result<(), LoadError> {
        let start = self.align(alignment);
        if self.offsets.insert(symbol.clone(), start).is_some() {
            return Err(LoadError::Duplicate(symbol.clone()));
        }
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    /// Pads the bytes, and gives their new length.
    pub(super) fn align(&mut self, alignment: usize) -> usize {
        self.bytes.resize(self.bytes.len().next_multiple_of(alignment), 0);
        self.bytes.len()
    }

    /// Offsets stand for addresses here, since the image will start on a page.
    pub(super) fn relocate(&mut self, code: &Code) -> Result<(), LoadError> {
        let start = self.offsets[&code.symbol];
        code.relocations.iter().try_for_each(|relocation| {
            let place = start + relocation.offset as usize;
            let veneer = || self.veneers[&relocation.symbol].0;
            let target = match relocation.kind.reach() {
                Reach::Cell => veneer() + veneer::BYTES,
                _ => self.offsets.get(&relocation.symbol).copied().unwrap_or_else(veneer),
            };
            let target = (target as u64).wrapping_add_signed(relocation.addend.into());
            let applied = relocation.kind.apply(&mut self.bytes[place..], place as u64, target);
            applied
                .map_err(|_| LoadError::OutOfReach(code.symbol.clone(), relocation.symbol.clone()))
        })
    }
}
