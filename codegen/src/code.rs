//! A compiled function.

use rootwise_gcinfo::facts::Facts;
use rootwise_gcinfo::{Arch, GcMap};
use rootwise_ir::Symbol;

use crate::{Listing, Relocation, Unwind};

/// Machine code with its GC info. It runs at any address that is a multiple of
/// [`Code::ALIGNMENT`], once its relocations are applied.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Code {
    /// The function's name.
    pub symbol: Symbol,
    /// What it runs on.
    pub arch: Arch,
    /// The main part and then each funclet: its instructions, then the veneers and read-only data
    /// that they use.
    pub bytes: Vec<u8>,
    /// The encoded GC map and frame description.
    pub gc_info: Vec<u8>,
    /// The same before it is encoded, if [`Options::gc_map`](crate::Options::gc_map) asked for it.
    pub gc_map: Option<Box<GcMap>>,
    /// The places in `bytes` that need a symbol's address, in ascending order.
    pub relocations: Vec<Relocation>,
    /// Where each [exposed slot](rootwise_ir::Builder::exposed_slot) starts, from the caller's stack
    /// pointer, in the order of their declarations.
    pub exposed_slots: Vec<i32>,
    /// How many moves to and from spill slots the register allocator added.
    pub spills: u32,
    /// How the frame changes, by ascending offset, if [`Options::unwind`](crate::Options::unwind)
    /// asked for it.
    pub unwind: Option<Vec<Unwind>>,
    /// What a verifier needs, if [`Options::facts`](crate::Options::facts) asked for it.
    pub facts: Option<Facts>,
    /// Annotated assembly, if [`Options::listing`](crate::Options::listing) asked for it.
    pub listing: Option<Listing>,
}

impl Code {
    /// What the address of the first byte must be a multiple of.
    pub const ALIGNMENT: usize = 16;

    pub(crate) fn empty(symbol: Symbol, arch: Arch) -> Self {
        let (bytes, gc_info, gc_map, relocations, exposed_slots, spills, unwind, facts, listing) =
            Default::default();
        Self {
            gc_map,
            symbol,
            arch,
            bytes,
            gc_info,
            relocations,
            exposed_slots,
            spills,
            unwind,
            facts,
            listing,
        }
    }
}
