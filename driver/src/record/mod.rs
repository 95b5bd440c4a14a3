//! Recording compilations, so that they can be repeated without their runtime.
//!
//! A recording holds each function, its options and every answer that its host gave. `rootwise replay`
//! compiles them all again, and `rootwise diff` shows what has changed.
//!
//! ```
//! use rootwise::ir::{host::NoRuntime, text};
//! use rootwise::record::{Recorder, Recording};
//! use rootwise::{Compiler, Options};
//!
//! # let path = std::env::temp_dir().join(format!("rootwise-{}.rwrec", std::process::id()));
//! let module = text::parse("func square(n: i64) -> i64 { return (mul n, n) }")?;
//! let (function, options) = (&module.functions[0], Options::default());
//!
//! let recorder = Recorder::open(&path)?;
//! let witness = recorder.witness(function, options, &NoRuntime);
//! let code = Compiler::new(options).compile(function, &witness)?;
//! witness.finish()?;
//!
//! for recorded in Recording::open(&path)? {
//!     let recorded = recorded?;
//!     let host = recorded.host();
//!     let again = Compiler::new(recorded.options()).compile(recorded.function(), &host);
//!     assert_eq!(host.missing(), None);
//!     assert_eq!(again?, code);
//! }
//! # std::fs::remove_file(path)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod container;
mod enrich;
mod options;
mod questions;
mod recorder;
mod recording;

use std::io;

pub use questions::RecordedHost;
pub use recorder::{Recorder, Witness};
pub use recording::{Recorded, Recording};

/// What the `rootwise` command needs besides. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use super::container::{Entries, Entry, Format, digest};
    pub use super::questions::Notebook;
    pub use super::recording::RECORDING;
}

/// Why a file cannot be read or added to. Entries count from 1.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It is another kind of file.
    #[error("it is not {expected}")]
    #[non_exhaustive]
    Foreign {
        /// What it should have been.
        expected: &'static str,
    },
    /// It, or one of its entries, needs a later release.
    #[error("it was written by a newer version of Rootwise: {cause}")]
    #[non_exhaustive]
    Newer {
        /// What shows that.
        cause: String,
    },
    /// It ends within an entry, as it may if its writer was killed.
    #[error("it is truncated, after {whole} whole {}", if *.whole == 1 { "entry" } else { "entries" })]
    #[non_exhaustive]
    Truncated {
        /// How many come before that one.
        whole: u64,
    },
    /// Some bytes are not those that were written.
    #[error("it is corrupt: {cause}")]
    #[non_exhaustive]
    Corrupt {
        /// Where, and what is wrong there.
        cause: String,
    },
}
