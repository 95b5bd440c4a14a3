//! What morph must be told about the machine: how its conventions take structs and vectors apart.

use crate::Signature;

/// A target's rules for signatures. Each `rootwise-codegen` target has one.
pub trait Platform {
    /// Rewrites a signature that [is not flat](Signature::is_flat), or says why it cannot be called.
    fn flatten(&self, signature: &Signature) -> Result<Flattened, String>;

    /// Whether it has registers for `v128`.
    fn has_vectors(&self) -> bool;
}

/// A signature of scalars that travels just as one with structs or vectors does.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Flattened {
    /// It names no layout, and has a `v128` only where that travels whole in a register.
    pub signature: Signature,
    /// What each of its parameters is.
    pub params: Vec<Piece>,
    /// What each of its results is.
    pub results: Vec<Piece>,
}

impl Flattened {
    /// `signature`, with a piece for each of its parameters and results.
    pub fn new(signature: Signature, params: Vec<Piece>, results: Vec<Piece>) -> Self {
        Self { signature, params, results }
    }
}

/// A parameter or result of a [`Flattened`] signature, in terms of those of the original.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Piece {
    /// The one with this index, unchanged.
    Whole(usize),
    /// Some bytes of a struct, or a half of a vector. A pointer is a piece of its own, under its own
    /// type. Other bytes are a float or a vector of just their size, or the low end of an `i64`.
    Bytes {
        /// The index of the struct or vector.
        of: usize,
        /// Where the bytes start.
        offset: u32,
        /// How many there are.
        bytes: u32,
    },
    /// The address of a copy, which the caller makes, of the struct with this index.
    Copy(usize),
    /// The address of the *return buffer*, to which the callee writes its struct result.
    Buffer,
    /// An `i64` that only aligns what follows.
    Padding,
}

impl Piece {
    /// The index of the parameter or result that it comes from, if it comes from one.
    pub(crate) fn whole(self) -> Option<usize> {
        match self {
            Self::Whole(of) | Self::Bytes { of, .. } | Self::Copy(of) => Some(of),
            Self::Buffer | Self::Padding => None,
        }
    }
}
