//! Places compiled code in memory, ready to run.
//!
//! An [`Image`] is one mapping, so that every symbol in it is within reach of every function:
//!
//! ```text
//! | functions, veneers | read-only data | writable data |
//!   read + execute       read             read + write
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

use crate::Code;

/// `jmp [rip]`, which the address follows. It reaches anywhere, and overwrites no register.
const VENEER: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];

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
    /// The image is so large that the first symbol, a function, cannot address the second.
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
    /// Loads `functions` and `data`. `import` gives the address of any other function they name.
    pub fn load(
        functions: &[Code],
        data: &[Data<'_>],
        import: &dyn Fn(&Symbol) -> Option<u64>,
    ) -> Result<Self, LoadError> {
        let mut layout = Layout::default();
        for code in functions {
            layout.place(&code.symbol, &code.bytes, Code::ALIGNMENT)?;
        }
        let is_data: HashSet<_> = data.iter().map(|data| data.symbol).collect();
        for code in functions {
            for symbol in code.relocations.iter().map(|relocation| &relocation.symbol) {
                if !layout.offsets.contains_key(symbol) && !is_data.contains(symbol) {
                    let undefined = || LoadError::Undefined(code.symbol.clone(), symbol.clone());
                    let address = import(symbol).ok_or_else(undefined)?.to_le_bytes();
                    layout.place(symbol, &[&VENEER[..], &address].concat(), Code::ALIGNMENT)?;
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

/// The contents of an image. All references within it are relative, so it needs no address yet.
#[derive(Default)]
struct Layout {
    bytes: Vec<u8>,
    offsets: HashMap<Symbol, usize>,
}

impl Layout {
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
            let target = self.offsets[&relocation.symbol] as i64 + i64::from(relocation.addend);
            let applied = relocation.kind.apply(&mut self.bytes[place..], target - place as i64);
            applied
                .map_err(|_| LoadError::OutOfReach(code.symbol.clone(), relocation.symbol.clone()))
        })
    }
}
