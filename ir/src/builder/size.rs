//! Refusing a function as it grows past its limits, before it takes the memory.

use super::Builder;
use crate::limits;

/// What a function has a limited number of.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Part {
    Instruction,
    Block,
    BlockParameter,
    Slot,
    Variable,
    Assignment,
    Argument,
}

/// How many of each [`Part`] a function has so far.
#[derive(Debug, Default)]
pub(crate) struct Size([usize; Part::Argument as usize + 1]);

impl Size {
    /// Counts some more parts, and says so if they are too many.
    #[inline]
    pub(crate) fn add(&mut self, part: Part, count: usize) -> Result<(), String> {
        self.0[part as usize] += count;
        if self.0[part as usize] <= part.limit() { Ok(()) } else { Err(part.excess()) }
    }
}

impl Part {
    fn limit(self) -> usize {
        if matches!(self, Self::Argument) { limits::ARGUMENTS } else { limits::FUNCTION_PARTS }
    }

    #[cold]
    fn excess(self) -> String {
        let parts = match self {
            Self::Instruction => "instructions",
            Self::Block => "blocks",
            Self::BlockParameter => "block parameters",
            Self::Slot => "slots",
            Self::Variable => "variables",
            Self::Assignment => "assignments",
            Self::Argument => "arguments and cases",
        };
        let limit = self.limit();
        format!("the function passes the limit of {limit} {parts}; split it into smaller functions")
    }
}

impl Builder {
    /// Counts some more parts, and tells whether they fit.
    #[inline]
    pub(super) fn grow(&mut self, part: Part, count: usize) -> bool {
        self.size.add(part, count).map_err(|cause| self.fail(cause)).is_ok()
    }
}
