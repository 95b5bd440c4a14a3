//! Writes compiled code as a position-independent ELF object, for any runtime.
//!
//! | Section | Holds |
//! |---|---|
//! | `.text` | The functions |
//! | `.rodata`, `.data`, `.tdata` | The data |
//! | `.eh_frame` | How to unwind from every instruction |
//! | `rootwise_gc` | Each function's name and GC info, for [`CodeMap::add_section`] |
//!
//! Unless [told otherwise](Object::link), a symbol that the object defines is its own, and one that
//! it lacks must be linked into the same executable or shared library. So no call goes through a
//! procedure linkage table, whose lazy binding keeps only the registers that C needs.
//!
//! ```
//! use rootwise::object::{Linkage, Object};
//! use rootwise::reference::{ReferenceHost, RunOptions};
//! use rootwise::{Compiler, Options};
//!
//! let module = rootwise::ir::text::parse("c func square(n: i64) -> i64 { return (mul n, n) }")?;
//! let host = ReferenceHost::new(&module, &RunOptions::default())?;
//! let mut options = Options::default();
//! options.unwind = true;
//! let code = Compiler::new(options).compile(&module.functions[0], &host)?;
//!
//! let mut object = Object::new(options.target);
//! object.add_function(&code);
//! object.link(&code.symbol, "my_square", Linkage::Public);
//! assert!(object.write()?.starts_with(b"\x7fELF"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`CodeMap::add_section`]: rootwise_runtime::vm::CodeMap::add_section

mod eh_frame;
mod elf;
mod mapping;
mod relocations;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]
mod symbol_file;

use std::collections::HashMap;

use rootwise_ir::Symbol;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]
pub(crate) use symbol_file::symbol_file;

use crate::{Code, Target};

/// Functions and data, on their way to a file. The same calls give the same bytes.
#[derive(Debug)]
pub struct Object<'a> {
    target: Target,
    functions: Vec<&'a Code>,
    data: Vec<Data<'a>>,
    links: HashMap<Symbol, (Symbol, Linkage)>,
}

/// Bytes that an [`Object`] holds besides code, aligned to 8.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Data<'a> {
    /// The symbol of their address.
    pub symbol: &'a Symbol,
    /// Their first contents.
    pub bytes: &'a [u8],
    /// Where they go.
    pub section: Section,
    /// The offset of each four-byte field that is to hold the signed distance from itself to a
    /// symbol. Unlike an address, that needs no relocation at load time.
    pub distances: &'a [(usize, Symbol)],
}

impl<'a> Data<'a> {
    /// Bytes that refer to nothing.
    pub fn new(symbol: &'a Symbol, bytes: &'a [u8], section: Section) -> Self {
        Self { symbol, bytes, section, distances: &[] }
    }
}

/// Where [`Data`] goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Section {
    /// It is never written.
    ReadOnly,
    /// All threads share it.
    Writable,
    /// Each thread has a copy.
    ThreadLocal,
}

/// How the linker sees a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Linkage {
    /// Only this object sees it, so its name collides with nothing.
    Local,
    /// It lies in the same executable or shared library as this object, and only that sees it.
    Hidden,
    /// It may lie in, or be used from, another shared library. Such a call may be bound lazily, so
    /// the function must have no fixed registers and no list of clobbers. The object's own calls
    /// and near addresses always reach its own definition.
    Public,
    /// As `Public`, but another definition takes its place, and it is null if there is none.
    Weak,
}

/// Why an object cannot be written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ObjectError {
    /// Two functions or pieces of data have this symbol, or share this name outside the object.
    #[error("`{0}` is defined twice")]
    Duplicate(Symbol),
    /// This symbol cannot be in the object, for this reason.
    #[error("`{0}`: {1}")]
    Refused(Symbol, &'static str),
    /// The parts of the object could not reach each other.
    #[error("the object would pass the limit of 2 GiB")]
    TooLarge,
}

impl<'a> Object<'a> {
    /// An empty object.
    pub fn new(target: Target) -> Self {
        Self { target, functions: Vec::new(), data: Vec::new(), links: HashMap::new() }
    }

    /// Adds a function that was compiled with [`Options::unwind`](crate::Options::unwind).
    pub fn add_function(&mut self, code: &'a Code) {
        self.functions.push(code);
    }

    /// Adds data.
    pub fn add_data(&mut self, data: Data<'a>) {
        self.data.push(data);
    }

    /// Gives a symbol, defined here or not, the name and the linkage that the linker sees.
    pub fn link(&mut self, symbol: impl Into<Symbol>, name: impl Into<Symbol>, linkage: Linkage) {
        self.links.insert(symbol.into(), (name.into(), linkage));
    }

    /// The contents of the file.
    pub fn write(&self) -> Result<Vec<u8>, ObjectError> {
        elf::write(self)
    }
}
