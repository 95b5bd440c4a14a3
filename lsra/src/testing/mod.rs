//! Programs for fuzzers and tests.
//!
//! A fuzz target is one line: take a [`Case`], and call [`Case::run`].

mod function;
mod generate;
mod instruction;

pub use function::Function;

use crate::{Allocator, Options, Reg, RegSet, RegisterFile, check};

/// A valid, satisfiable allocation problem. Its `Arbitrary` implementation makes random ones.
#[derive(Clone, Debug)]
pub struct Case {
    /// The program.
    pub function: Function,
    /// The allocatable registers, in order of preference.
    pub preference: Vec<Reg>,
    /// The callee-saved registers.
    pub callee_saved: RegSet,
    /// The registers that hold no wide value.
    pub narrow: RegSet,
    /// The allocator's settings.
    pub options: Options,
}

impl Case {
    /// The register file.
    pub fn registers(&self) -> RegisterFile<'_> {
        let allocatable = RegSet::of(&self.preference);
        RegisterFile {
            allocatable,
            callee_saved: self.callee_saved,
            narrow: self.narrow,
            preference: &self.preference,
        }
    }

    /// Allocates and checks.
    ///
    /// # Errors
    ///
    /// A description of the failure, which is a bug in this crate.
    pub fn run(&self, allocator: &mut Allocator) -> Result<(), String> {
        let registers = self.registers();
        let allocation = allocator
            .run(&self.function, &registers, self.options)
            .map_err(|error| format!("{error}\n{self:?}"))?;
        check(&self.function, &registers, allocation)
            .map_err(|error| format!("{error}\n{self:?}\n{}", self.function.listing(allocation)))
    }
}
