//! Places compiled code in memory, ready to run.
//!
//! An [`Image`] is one mapping, so that every symbol in it is within reach of every function:
//!
//! ```text
//! | functions, veneers and cells | read-only data | writable data |
//!   read + execute                 read             read + write
//! ```
//!
//! It is written while none of it is executable, and no page is ever writable and executable.

#![allow(unsafe_code, reason = "page protection is a system call")]

use std::collections::{HashMap, HashSet};
use std::io;
use std::ops::Range;

use memmap2::{MmapMut, MmapRaw};
use rootwise_ir::Symbol;
use rootwise_runtime::vm::{CodeMap, CodeMapError};

use crate::{Code, Relocation, RelocationKind};

/// `jmp [rip+2]; ud2`, which a symbol's cell follows. It reaches anywhere, and overwrites no register.
const VENEER: [u8; 8] = [0xff, 0x25, 2, 0, 0, 0, 0x0f, 0x0b];

/// Bytes that an [`Image`] holds besides code, aligned to 8.
#[derive(Clone, Copy, Debug)]
pub struct Data<'a> {
    /// The symbol of their address.
    pub symbol: &'a Symbol,
    /// Their first contents.
    pub bytes: &'a [u8],
    /// Whether they may be written.
    pub writable: bool,
}

/// Why code could not be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// Two functions or pieces of data have this name.
    #[error("`{0}` is defined twice")]
    Duplicate(Symbol),
    /// The first symbol, a function, refers to the second, which nothing defines.
    #[error("`{0}` refers to `{1}`, which is not defined")]
    Undefined(Symbol, Symbol),
    /// The first symbol, a function, addresses the second as near, but that is imported, or the
    /// image is too large.
    #[error("`{1}` is out of the reach of `{0}`")]
    OutOfReach(Symbol, Symbol),
    /// A function's GC info cannot be read.
    #[error(transparent)]
    GcInfo(#[from] CodeMapError),
    /// The system refused the memory.
    #[error("cannot map memory for code: {0}")]
    Memory(#[from] io::Error),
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
            layout.place(&code.symbol, &code.bytes, Code::ALIGNMENT)?;
        }
        let own: HashSet<_> = (functions.iter().map(|code| &code.symbol))
            .chain(data.iter().map(|data| data.symbol))
            .collect();
        for code in functions {
            for Relocation { symbol, kind, .. } in &code.relocations {
                match (own.contains(symbol), *kind) {
                    (true, RelocationKind::CellRelative32) => layout.add_veneer(symbol, None),
                    (true, _) => {}
                    (false, RelocationKind::CellRelative32 | RelocationKind::X64Call) => {
                        let undefined =
                            || LoadError::Undefined(code.symbol.clone(), symbol.clone());
                        layout.add_veneer(symbol, Some(import(symbol).ok_or_else(undefined)?));
                    }
                    (false, _) => {
                        return Err(LoadError::OutOfReach(code.symbol.clone(), symbol.clone()));
                    }
                }
            }
        }
        let code_end = layout.end_section();
        for data in data.iter().filter(|data| !data.writable) {
            layout.place(data.symbol, data.bytes, 8)?;
        }
        let read_only_end = layout.end_section();
        for data in data.iter().filter(|data| data.writable) {
            layout.place(data.symbol, data.bytes, 8)?;
        }
        functions.iter().try_for_each(|code| layout.relocate(code))?;

        let mut memory = MmapMut::map_anon(layout.bytes.len())?;
        layout.fill_cells(memory.as_ptr() as u64);
        memory.copy_from_slice(&layout.bytes);
        let mut image =
            Self { memory: memory.into(), offsets: layout.offsets, code_map: CodeMap::new() };
        image.protect(0..code_end, libc::PROT_READ | libc::PROT_EXEC)?;
        image.protect(code_end..read_only_end, libc::PROT_READ)?;
        for code in functions {
            let start = image.memory.as_ptr() as usize + image.offsets[&code.symbol];
            image.code_map.add(&code.symbol.to_string(), start as u64, &code.gc_info)?;
        }
        Ok(image)
    }

    /// The address of a function or of data.
    pub fn address(&self, symbol: &str) -> Option<*mut u8> {
        self.offsets.get(symbol).map(|&offset| self.memory.as_mut_ptr().wrapping_add(offset))
    }

    /// The functions and their GC info, for the stack walker.
    pub fn code_map(&self) -> &CodeMap {
        &self.code_map
    }

    fn protect(&self, pages: Range<usize>, protection: libc::c_int) -> io::Result<()> {
        let start = self.memory.as_mut_ptr().wrapping_add(pages.start);
        // SAFETY: these are whole pages of our own mapping, and no Rust reference points into it.
        match unsafe { libc::mprotect(start.cast(), pages.len(), protection) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

/// The contents of an image, before it has an address.
#[derive(Default)]
struct Layout {
    bytes: Vec<u8>,
    offsets: HashMap<Symbol, usize>,
    /// Where each veneer is, and its symbol's address if that is imported.
    veneers: HashMap<Symbol, (usize, Option<u64>)>,
}

impl Layout {
    fn add_veneer(&mut self, symbol: &Symbol, imported: Option<u64>) {
        self.veneers.entry(symbol.clone()).or_insert_with(|| {
            let start = self.bytes.len().next_multiple_of(Code::ALIGNMENT);
            self.bytes.resize(start, 0);
            self.bytes.extend([VENEER, [0; 8]].as_flattened());
            (start, imported)
        });
    }

    fn fill_cells(&mut self, base: u64) {
        for (symbol, &(veneer, imported)) in &self.veneers {
            let address = imported.unwrap_or_else(|| base + self.offsets[symbol] as u64);
            self.bytes[veneer + VENEER.len()..][..8].copy_from_slice(&address.to_le_bytes());
        }
    }

    fn place(&mut self, symbol: &Symbol, bytes: &[u8], alignment: usize) -> Result<(), LoadError> {
        self.bytes.resize(self.bytes.len().next_multiple_of(alignment), 0);
        if self.offsets.insert(symbol.clone(), self.bytes.len()).is_some() {
            return Err(LoadError::Duplicate(symbol.clone()));
        }
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn end_section(&mut self) -> usize {
        // SAFETY: `sysconf` only reads a setting.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        self.bytes.resize(self.bytes.len().next_multiple_of(page), 0);
        self.bytes.len()
    }

    fn relocate(&mut self, code: &Code) -> Result<(), LoadError> {
        let start = self.offsets[&code.symbol];
        code.relocations.iter().try_for_each(|relocation| {
            let place = start + relocation.offset as usize;
            let veneer = || self.veneers[&relocation.symbol].0;
            let target = match relocation.kind {
                RelocationKind::CellRelative32 => veneer() + VENEER.len(),
                _ => self.offsets.get(&relocation.symbol).copied().unwrap_or_else(veneer),
            };
            let target = target as i64 + i64::from(relocation.addend);
            let applied = relocation.kind.apply(&mut self.bytes[place..], target - place as i64);
            applied
                .map_err(|_| LoadError::OutOfReach(code.symbol.clone(), relocation.symbol.clone()))
        })
    }
}
