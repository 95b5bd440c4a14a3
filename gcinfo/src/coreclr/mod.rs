//! The GC info of the .NET runtime: CoreCLR's version 4, which .NET 10 uses.
//!
//! One *blob* covers a method and its funclets. It holds roots and stopping places, but no frames
//! and no handlers, and it does not name its architecture. `docs/gc-info-coreclr.md` describes the
//! format, what it cannot say, and which targets have met real blobs.
//!
//! ```
//! use rootwise_gcinfo::{Activation, Arch, Change, GcMap, Kind, Reg, RegSet, Root, Safepoint};
//! use rootwise_gcinfo::coreclr::{self, Blob, Encoder, Header};
//!
//! // rbx holds a reference across a call that returns to offset 12.
//! let rbx = Root::reg(Reg::new(3), Kind::Ref);
//! let mut map = GcMap::new(Arch::X64);
//! map.code_len = 20;
//! map.changes.push(Change { offset: 12, root: rbx, live: true });
//! map.safepoints.push(Safepoint { offset: 12, results: RegSet::EMPTY });
//! let mut bytes = Vec::new();
//! Encoder::default().encode(&map, &Header::default(), &mut bytes)?;
//!
//! let mut roots = Vec::new();
//! Blob::parse(Arch::X64, &bytes)?.lookup(12, Activation::Caller, |root| roots.push(root))?;
//! assert_eq!(roots, [rbx]);
//! assert_eq!(coreclr::decode(Arch::X64, &bytes)?.map, map);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "alloc")]
mod catches;
mod format;
#[cfg(feature = "arbitrary")]
mod generate;
mod header;
#[cfg(feature = "ready-to-run")]
pub mod image;
mod read;
#[cfg(feature = "alloc")]
mod write;

#[cfg(feature = "arbitrary")]
pub use self::generate::Sample;
pub use self::header::{ContextKind, EditAndContinue, GenericsContext, Header};
pub use self::read::Blob;
#[cfg(feature = "alloc")]
pub use self::{
    read::{Decoded, decode},
    write::Encoder,
};
