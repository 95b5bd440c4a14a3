//! A whole program, loaded at once.
//!
//! An [`Image`] is one mapping, so that every symbol in it is within reach of every function:
//!
//! ```text
//! | functions, veneers and cells | read-only data | writable data |
//!   read + execute                 read             read + write
//! ```
//!
//! It is written while none of it is executable, and no page is ever writable and executable.
//! Code for another machine is placed in the same way, for an emulator, but stays unexecutable.

mod layout;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use memmap2::{MmapMut, MmapRaw};
use rootwise_ir::Symbol;
use rootwise_runtime::vm::CodeMap;

use self::layout::Layout;
use super::{LoadError, system};
use crate::{Code, Reach, Relocation, Target};

/// Bytes that an [`Image`] holds besides code, aligned to 8.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Data<'a> {
    /// The symbol of their address.
    pub symbol: &'a Symbol,
    /// Their first contents.
    pub bytes: &'a [u8],
    /// Whether they may be written.
    pub writable: bool,
}

impl<'a> Data<'a> {
    /// Bytes that code may only read.
    pub fn read_only(symbol: &'a Symbol, bytes: &'a [u8]) -> Self {
        Self { symbol, bytes, writable: false }
    }

    /// Bytes that code may also write.
    pub fn writable(symbol: &'a Symbol, bytes: &'a [u8]) -> Self {
        Self { symbol, bytes, writable: true }
    }
}

/// Functions and data in memory. Dropping it frees them.
#[derive(Debug)]
pub struct Image {
    memory: MmapRaw,
    offsets: HashMap<Symbol, usize>,
    code_map: CodeMap,
}

impl Image {
    /// Loads `functions` and `data`. `import` gives the address of any other symbol they name; the
    /// host must not have called such a symbol [near](rootwise_ir::host::Host::is_near).
    pub fn load(
        functions: &[Code],
        data: &[Data<'_>],
        import: &dyn Fn(&Symbol) -> Option<u64>,
    ) -> Result<Self, LoadError> {
        let mut layout = Layout::default();
        for code in functions {
            if code.arch != functions[0].arch {
                return Err(LoadError::WrongTarget(code.symbol.clone()));
            }
            layout.place(&code.symbol, &code.bytes, Code::ALIGNMENT)?;
        }
        let own: HashSet<_> = (functions.iter().map(|code| &code.symbol))
            .chain(data.iter().map(|data| data.symbol))
            .collect();
        for code in functions {
            for Relocation { symbol, kind, .. } in &code.relocations {
                match (own.contains(symbol), kind.reach()) {
                    (_, Reach::ThreadLocal) => {
                        return Err(LoadError::ThreadLocal(code.symbol.clone(), symbol.clone()));
                    }
                    (true, Reach::Cell) => layout.add_veneer(code.arch, symbol, None),
                    (true, _) => {}
                    (false, Reach::Cell | Reach::Call) => {
                        let undefined =
                            || LoadError::Undefined(code.symbol.clone(), symbol.clone());
                        layout.add_veneer(
                            code.arch,
                            symbol,
                            Some(import(symbol).ok_or_else(undefined)?),
                        );
                    }
                    (false, _) => {
                        return Err(LoadError::OutOfReach(code.symbol.clone(), symbol.clone()));
                    }
                }
            }
        }
        let code_end = layout.align(system::page_size());
        for data in data.iter().filter(|data| !data.writable) {
            layout.place(data.symbol, data.bytes, 8)?;
        }
        let read_only_end = layout.align(system::page_size());
        for data in data.iter().filter(|data| data.writable) {
            layout.place(data.symbol, data.bytes, 8)?;
        }
        functions.iter().try_for_each(|code| layout.relocate(code))?;

        let mut memory = MmapMut::map_anon(layout.bytes.len())?;
        layout.fill_cells(memory.as_ptr() as u64);
        memory.copy_from_slice(&layout.bytes);
        let image =
            Self { memory: memory.into(), offsets: layout.offsets, code_map: CodeMap::new() };
        let is_native =
            functions.iter().all(|code| Target::HOST.map(Target::arch) == Some(code.arch));
        system::seal(&image.memory, 0..code_end, is_native)?;
        system::seal(&image.memory, code_end..read_only_end, false)?;
        for code in functions {
            let start = image.memory.as_ptr() as usize + image.offsets[&code.symbol];
            image.code_map.add(&code.symbol.to_string(), start as u64, &code.gc_info)?;
        }
        Ok(image)
    }

    /// The address of a function or of data.
    pub fn address(&self, symbol: &str) -> Option<u64> {
        self.offsets.get(symbol).map(|&offset| self.memory().start + offset as u64)
    }

    /// The functions and their GC info, for the stack walker.
    pub fn code_map(&self) -> &CodeMap {
        &self.code_map
    }

    /// The whole mapping. It starts on a page.
    pub fn memory(&self) -> Range<u64> {
        let start = self.memory.as_ptr() as u64;
        start..start + self.memory.len() as u64
    }
}
