//! Input that cannot be checked.

use rootwise_gcinfo::{Arch, DecodeError};

/// Why a function could not be checked at all. Offsets are bytes from the function's start,
/// or [from a funclet's](Self::InFunclet).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The GC info cannot be decoded.
    #[error(transparent)]
    GcInfo(#[from] DecodeError),
    /// The GC info is for an architecture that the verifier cannot decode.
    #[error("the verifier cannot decode {0:?} code")]
    UnsupportedArch(Arch),
    /// The code ends early: before the length in its GC info, inside an instruction, or where
    /// control would run on.
    #[error("the code is cut short at {offset:#x}")]
    Truncated {
        /// Where it ends.
        offset: u32,
    },
    /// Bytes are no instruction, or one whose effects the verifier does not know.
    #[error("the verifier does not know the instruction at {offset:#x}: {text}")]
    UnknownInstruction {
        /// Where they are.
        offset: u32,
        /// Their disassembly.
        text: String,
    },
    /// A jump or a fault leaves its part of the code, or lands inside an instruction, a prolog's
    /// counted loop, a jump of two instructions or a thread-local sequence.
    #[error("the jump at {offset:#x} goes to {target:#x}, where control cannot enter")]
    BadJump {
        /// Where the jump is.
        offset: u32,
        /// Where it goes.
        target: i64,
    },
    /// An instruction lacks a fact that it needs.
    #[error("the instruction at {offset:#x} needs {needs} fact")]
    MissingFact {
        /// Where the instruction is.
        offset: u32,
        /// The fact's name, with its article.
        needs: &'static str,
    },
    /// A fact is out of order, is not at an instruction, or does not suit its instruction.
    #[error("the fact at {offset:#x} fits no instruction there")]
    MisplacedFact {
        /// The fact's offset.
        offset: u32,
    },
    /// The facts contradict themselves or the architecture, in the way described.
    #[error("the facts are malformed: {0}")]
    MalformedFacts(&'static str),
    /// A funclet cannot be checked.
    #[error("in funclet {funclet}, {cause}")]
    InFunclet {
        /// Its index in the GC info.
        funclet: u32,
        /// Why, with offsets from its start.
        cause: Box<Error>,
    },
    /// The analysis took far more steps than the size of the code accounts for.
    #[error("the function is too tangled to check in {steps} steps")]
    TooComplex {
        /// The limit that was reached.
        steps: usize,
    },
}
