//! A compiled function.

use rootwise_gcinfo::facts::Facts;
use rootwise_ir::Symbol;

use crate::Listing;

/// Machine code with its GC info. It runs at any address that is a multiple of
/// [`Code::ALIGNMENT`], once its relocations are applied.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Code {
    /// The function's name.
    pub symbol: Symbol,
    /// The instructions, then the read-only data that they address.
    pub bytes: Vec<u8>,
    /// The encoded GC map and frame description.
    pub gc_info: Vec<u8>,
    /// The places in `bytes` that need a symbol's address, in ascending order.
    pub relocations: Vec<Relocation>,
    /// What a verifier needs, if [`Options::facts`](crate::Options::facts) asked for it.
    pub facts: Option<Facts>,
    /// Annotated assembly, if [`Options::listing`](crate::Options::listing) asked for it.
    pub listing: Option<Listing>,
}

impl Code {
    /// What the address of the first byte must be a multiple of.
    pub const ALIGNMENT: usize = 16;
}

/// A place in the code that needs an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where it is, from the start of the code.
    pub offset: u32,
    /// How the address is written.
    pub kind: RelocationKind,
    /// Whose address.
    pub symbol: Symbol,
    /// What to add to the address.
    pub addend: i32,
}

/// How an address is written into code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RelocationKind {
    /// Its 32-bit distance from the place itself.
    Relative32,
    /// The same for a cell that holds the address, as in a global offset table. The addend is added
    /// to the cell's address.
    CellRelative32,
    /// Its 32-bit distance in an x64 call, which may go to a veneer instead.
    X64Call,
}

/// An address is too far from the code that names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfReach;

impl RelocationKind {
    /// Writes an address, addend included, that lies `distance` bytes past the start of `place`.
    ///
    /// # Panics
    ///
    /// If `place` is shorter than the field.
    pub fn apply(self, place: &mut [u8], distance: i64) -> Result<(), OutOfReach> {
        match self {
            Self::Relative32 | Self::CellRelative32 | Self::X64Call => {
                let distance = i32::try_from(distance).map_err(|_| OutOfReach)?;
                place[..4].copy_from_slice(&distance.to_le_bytes());
            }
        }
        Ok(())
    }
}
