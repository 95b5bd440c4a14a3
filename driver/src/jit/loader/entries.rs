//! The entry of each symbol: a veneer, the cell that it jumps through, and a cell for the symbol's
//! address. A function's address is its veneer's.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use rootwise_ir::Symbol;

use super::TARGET;
use super::pages::{self, Pages};
use crate::jit::{LoadError, veneer};

#[derive(Debug)]
pub(super) struct Entries {
    by_symbol: HashMap<Symbol, Entry>,
    veneers: Range<u64>,
    /// How many veneers have been written.
    written: usize,
    /// Those of them that no symbol has.
    spare: Vec<usize>,
}

#[derive(Debug)]
struct Entry {
    index: usize,
    /// The versions that define or name the symbol, and the loader itself for an import.
    holders: usize,
    is_import: bool,
}

impl Entries {
    pub(super) fn new(veneers: Range<u64>) -> Self {
        Self { by_symbol: HashMap::new(), veneers, written: 0, spare: Vec::new() }
    }

    pub(super) fn import(
        &mut self,
        symbol: &Symbol,
        address: u64,
        pages: &mut Pages,
    ) -> Result<(), LoadError> {
        if self.by_symbol.contains_key(symbol) {
            return Err(LoadError::Duplicate(symbol.clone()));
        }
        self.hold(symbol, pages)?;
        let entry = self.by_symbol.get_mut(symbol).expect("it is held");
        entry.is_import = true;
        cells(entry.index, pages).iter().for_each(|cell| cell.store(address, Ordering::Release));
        Ok(())
    }

    /// Keeps the symbol's entry until a matching `release`. A new one leads nowhere.
    pub(super) fn hold(&mut self, symbol: &Symbol, pages: &mut Pages) -> Result<(), LoadError> {
        if let Some(entry) = self.by_symbol.get_mut(symbol) {
            entry.holders += 1;
            return Ok(());
        }
        if self.spare.is_empty() {
            self.write_veneers(pages)?;
        }
        let index = self.spare.pop().ok_or_else(|| LoadError::Full(symbol.clone()))?;
        cells(index, pages)[1].store(self.veneer_at(index), Ordering::Release);
        self.by_symbol.insert(symbol.clone(), Entry { index, holders: 1, is_import: false });
        Ok(())
    }

    pub(super) fn release(&mut self, symbol: &Symbol) {
        let entry = self.by_symbol.get_mut(symbol).expect("it is held");
        entry.holders -= 1;
        if entry.holders == 0 {
            self.spare.push(entry.index);
            self.by_symbol.remove(symbol);
        }
    }

    /// Sends every call of the symbol to `code`.
    pub(super) fn redirect(&self, symbol: &Symbol, code: u64, pages: &Pages) {
        cells(self.by_symbol[symbol].index, pages)[0].store(code, Ordering::Release);
    }

    pub(super) fn is_import(&self, symbol: &Symbol) -> bool {
        self.by_symbol.get(symbol).is_some_and(|entry| entry.is_import)
    }

    pub(super) fn veneer(&self, symbol: &Symbol) -> u64 {
        self.veneer_at(self.by_symbol[symbol].index)
    }

    pub(super) fn address_cell(&self, symbol: &Symbol, pages: &Pages) -> u64 {
        cells(self.by_symbol[symbol].index, pages)[1].as_ptr() as u64
    }

    fn veneer_at(&self, index: usize) -> u64 {
        self.veneers.start + (index * veneer::BYTES) as u64
    }

    /// Writes many at once, if there is room. Their range is a multiple of so many.
    fn write_veneers(&mut self, pages: &mut Pages) -> Result<(), LoadError> {
        let new = self.written..self.written + pages::least_unit() / veneer::BYTES;
        if self.veneer_at(new.end) <= self.veneers.end {
            let bytes = new.clone().flat_map(|index| {
                let cell = cells(index, pages)[0].as_ptr() as u64;
                veneer::through(TARGET.arch(), self.veneer_at(index), cell)
            });
            let bytes = bytes.collect();
            pages.write(&mut [(self.veneer_at(new.start), bytes)])?;
            self.written = new.end;
            self.spare.extend(new.rev());
        }
        Ok(())
    }
}

/// Where an entry's veneer jumps, and its symbol's address.
fn cells(index: usize, pages: &Pages) -> &[AtomicU64; 2] {
    &pages.cells().as_chunks().0[index]
}
