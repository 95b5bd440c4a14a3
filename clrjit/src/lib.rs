//! Rootwise as an alternative JIT compiler for .NET 10 on Linux x64. `docs/dotnet.md` says how to run it.
//!
//! The runtime offers each method, and gives its own compiler those that are declined here.
//!
//! | Module | Job |
//! |---|---|
//! | `runtime` | The runtime's interface. All that is `unsafe` is here |
//! | `cil` | Decoding a method's instructions and its protected regions |
//! | `types` | The runtime's types and signatures, as layouts and signatures of the IR |
//! | `knowledge` | What is kept of those, and of callees, from one method to the next |
//! | `import` | From CIL to IR |
//! | `host` | The answers to the compiler's questions |
//! | `install` | Handing over the code, with its unwind data, clauses and GC info |
//! | `method` | Those steps in order, and what to do if one fails |

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]
#![deny(unsafe_code)]

mod cil;
mod host;
mod import;
mod install;
mod knowledge;
mod log;
mod method;
mod outcome;
mod record;
mod runtime;
mod settings;
mod types;

/// Importing makes many small tables, for which the system's allocator would take a sixth of the time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
