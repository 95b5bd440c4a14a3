//! A compiler back end for garbage-collected languages: typed IR in, machine code with exact GC
//! maps out.
//!
//! Build a function with [`ir::Builder`], describe your runtime with an [`ir::host::Host`], and give
//! both to a [`Compiler`], or a whole module to a [`ParallelCompiler`]. [`jit`] loads the [`Code`],
//! and [`runtime::vm`] calls it and walks its stacks. [`mod@object`] writes it for a linker instead.
//! [`mod@reference`] does all of that for a small runtime of our own.
//!
//! ```
//! use rootwise::reference::{self, ReferenceHost, RunOptions};
//! use rootwise::{Compiler, Options};
//!
//! let module = rootwise::ir::text::parse("func main(n: i64) -> i64 { return (mul n, n) }")?;
//! let host = ReferenceHost::new(&module, &RunOptions::default())?;
//! let code = Compiler::new(Options::default()).compile_module(&module, &host)?;
//!
//! let mut output = Vec::new();
//! # #[cfg(target_os = "linux")] {
//! // SAFETY: the program touches no memory.
//! unsafe { reference::run(&module, &host, &code, &[12], &mut output) }.result?;
//! assert_eq!(output, b"144\n");
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Features
//!
//! All are on by default.
//!
//! | Feature | Gives |
//! |---|---|
//! | `x64`, `arm64`, `riscv64` | The code generator for that [`Target`]. At least one is needed |
//! | `verify` | `Options::verify`, and the verifier by itself |
//! | `record` | The `record` module, which records compilations for `rootwise replay` |
//! | `html` | The `html` module, a page that shows how functions are compiled |
//! | `cli` | The `rootwise` command |

#![deny(unsafe_code)]

mod backend;
mod compiler;
#[cfg(feature = "html")]
pub mod html;
#[cfg(unix)]
pub mod jit;
pub mod object;
mod options;
mod parallel;
mod passes;
#[cfg(feature = "record")]
pub mod record;
pub mod reference;
mod target;

pub use compiler::{CompileError, Compiler};
pub use options::{Opt, Options};
pub use parallel::ParallelCompiler;
pub use passes::Pass;
pub use rootwise_codegen::{
    CallerValue, Code, Feature, Features, Highlight, Listing, OutOfReach, Reach, Relocation,
    RelocationKind, Unwind, UnwindStep,
};
pub use rootwise_ir::Interruptible;
#[cfg(feature = "verify")]
pub use rootwise_verify as verify;
pub use target::{Target, UnknownTarget};
pub use {rootwise_gcinfo as gcinfo, rootwise_ir as ir, rootwise_runtime as runtime};

/// Runs the programs in the manual.
#[cfg(all(doctest, target_os = "linux"))]
#[doc = concat!(include_str!("../../README.md"), include_str!("../../docs/embedding.md"))]
struct Manual;
