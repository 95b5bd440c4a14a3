//! The reference runtime as a static library, for the objects that `rootwise build` writes.
//!
//! An object holds its code, its GC info in a [section](rootwise_gcinfo::section), and a
//! [`Program`] that says the rest. The library finds both through symbols that the linker resolves,
//! and gives C one function:
//!
//! ```c
//! int rootwise_main(int argc, char **argv);
//! ```
//!
//! C's `main`, which calls that, is in the object. Here it would also reach every Rust program that
//! depends on this crate, and could take the place of a `main` from another archive.
//!
//! The symbols are defined in assembly and not with `no_mangle`. So they can be hidden, which keeps
//! calls to them out of a procedure linkage table, and a Rust `cdylib` does not export them.

mod encoding;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]
mod entry;
mod program;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]
mod run;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]
mod settings;
mod symbols;

pub use encoding::{Encoded, ProgramError, VERSION};
pub use program::{Constant, Number, Program};
pub use symbols::{ENTRY, PROGRAM, link_name};
