//! Places compiled code in memory, ready to run.
//!
//! | | For |
//! |---|---|
//! | [`Loader`] | A VM that compiles as it runs: functions come and go, from any thread |
//! | [`Image`] | A whole program at once, with direct calls and its data beside it |
//!
//! Neither ever has a page that is both writable and executable.

mod image;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]
mod loader;
mod system;
mod veneer;

use std::io;

pub use image::{Data, Image};
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]
pub use loader::{Loader, LoaderOptions};
use rootwise_ir::Symbol;
use rootwise_runtime::vm::CodeMapError;

/// Why code could not be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// Two functions, imports or pieces of data have this name.
    #[error("`{0}` is defined twice")]
    Duplicate(Symbol),
    /// This function was compiled for another target than the rest, or than a loader's machine.
    #[error("`{0}` is for another target")]
    WrongTarget(Symbol),
    /// The first symbol, a function, refers to the second, which nothing defines.
    #[error("`{0}` refers to `{1}`, which is not defined")]
    Undefined(Symbol, Symbol),
    /// The first symbol, a function, addresses the second as near, but that is imported, or the
    /// image is too large.
    #[error("`{1}` is out of the reach of `{0}`")]
    OutOfReach(Symbol, Symbol),
    /// The first symbol, a function, finds the second by a sequence that only a linker can complete.
    #[error("`{0}` needs a linker for `{1}`; the host must keep thread-locals in a block")]
    ThreadLocal(Symbol, Symbol),
    /// A loader has no room left for this symbol.
    #[error("there is no room left for `{0}`")]
    Full(Symbol),
    /// A loader was asked for more than this capacity, which is the most that it can have.
    #[error("a loader can hold at most {0} bytes")]
    Capacity(usize),
    /// A function's GC info cannot be read.
    #[error(transparent)]
    GcInfo(#[from] CodeMapError),
    /// The file of names for `perf` could not be written.
    #[error("cannot write the names for perf: {0}")]
    PerfMap(#[source] io::Error),
    /// The system refused the memory.
    #[error("cannot map memory for code: {0}")]
    Memory(#[from] io::Error),
}
