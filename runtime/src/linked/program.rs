//! What the reference runtime must know about a linked program, besides its GC info.

use crate::reference::{GcStress, Shape, SourceMap, Tagging, Variable};

/// A program for the reference runtime. `A` is an address: a symbol before linking, and then a
/// number.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program<A> {
    /// The encoding of tagged words.
    pub tagging: Tagging,
    /// The stress mode, unless the environment chooses another.
    pub stress: Option<GcStress>,
    /// The function to run.
    pub main: A,
    /// Its parameters, which are integers.
    pub parameters: Vec<Number>,
    /// Its results.
    pub results: Vec<Number>,
    /// The shapes, in the order of their headers.
    pub shapes: Vec<Shape>,
    /// Each global, and where it is.
    pub globals: Vec<(A, Variable)>,
    /// Each thread-local, and a C function that gives its address on the calling thread.
    pub thread_locals: Vec<(A, Variable)>,
    /// Each heap constant, and the cell for its ref.
    pub constants: Vec<(A, Constant)>,
    /// The places of the positions in its GC info.
    pub source: SourceMap,
}

/// The type of a parameter or a result of `main`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "they are the IR's types")]
pub enum Number {
    I32,
    I64,
    F32,
    F64,
}

/// An object that is allocated at the start of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constant {
    /// The index of its shape.
    pub shape: u32,
    /// The bytes of its elements.
    pub tail: Vec<u8>,
}
