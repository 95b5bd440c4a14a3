//! Why a program cannot be allocated.

use crate::{Block, Inst, Reg, RegClass, Value};

/// A malformed or unsatisfiable program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{inst}: {cause}")]
#[non_exhaustive]
pub struct Error {
    /// The instruction at fault. A block's parameters count as part of its first instruction, and
    /// its edges as part of its terminator.
    pub inst: Inst,
    /// What is wrong with it.
    pub cause: Cause,
}

/// What is wrong with an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Cause {
    #[error("{0} is missing or empty, or does not start where the block before it ends")]
    BadBlock(Block),
    #[error("{0} is unreachable")]
    Unreachable(Block),
    #[error("{0} comes before a block that dominates it")]
    BeforeDominator(Block),
    #[error("{0} cannot be a successor: it is the entry or does not exist")]
    BadSuccessor(Block),
    #[error("the arguments for {0} differ from its parameters in number, class or GC kind")]
    BadArguments(Block),
    #[error("{0} is past the program's last value")]
    UnknownValue(Value),
    #[error("{0} is defined twice, or is a constant and has a definition")]
    Redefined(Value),
    #[error("{0} is used where its definition does not dominate")]
    Undefined(Value),
    #[error("a terminator cannot define {0}")]
    DefinedByTerminator(Value),
    #[error("the constraint of operand {0} does not suit its role, class or position")]
    BadConstraint(usize),
    #[error("{0:?} is not allocatable")]
    NotAllocatable(Reg),
    #[error("operand {0} needs a location that another operand or a clobber takes")]
    Conflict(usize),
    #[error("it needs more {0:?} registers than there are")]
    OutOfRegisters(RegClass),
}

impl Cause {
    pub(crate) fn at(self, inst: Inst) -> Error {
        Error { inst, cause: self }
    }
}
