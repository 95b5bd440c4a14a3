//! A symbolic checker, which shares no reasoning with the allocator.
//!
//! It trusts only the program's declarations. [`structure`] checks what needs no execution: the
//! shape of the schedule, and each operand's constraint. [`execution`] runs the schedule on all
//! paths with values as symbols, and with a collection before every step.

mod execution;
mod structure;
#[cfg(test)]
mod tests;

use crate::{Allocation, Program, RegisterFile};

/// A fault that [`check()`] found.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("step {step}: {message}")]
#[non_exhaustive]
pub struct CheckError {
    /// The index of the step at fault.
    pub step: usize,
    /// What is wrong there.
    pub message: String,
}

/// Proves an allocation right, for a program that the allocator accepted.
///
/// On every path, each use gets its value under its constraints. Before every step, each reported
/// root holds a value of its kind, and no pointer that is unreported is read later.
///
/// This is for tests: it keeps a full state for each block.
///
/// # Errors
///
/// The first fault found.
pub fn check(
    program: &impl Program,
    registers: &RegisterFile<'_>,
    allocation: &Allocation,
) -> Result<(), CheckError> {
    structure::check(program, registers, allocation)?;
    execution::check(program, allocation)
}

/// Fails at `step` with the message, unless the condition holds.
macro_rules! ensure {
    ($step:expr, $condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::CheckError { step: $step, message: format!($($message)+) });
        }
    };
}
use ensure;
