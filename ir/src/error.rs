//! What is wrong with some IR, and where.

use std::fmt;

use crate::function::Position;
use crate::{Block, Function, Inst, Source, Symbol};

/// A fault in a function or a module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    item: Symbol,
    place: Option<String>,
    position: Option<u32>,
    cause: String,
}

impl Error {
    /// A fault in the function or declaration `item` as a whole.
    pub fn in_item(item: &Symbol, cause: impl Into<String>) -> Self {
        let item = item.clone();
        Self(Box::new(Details { item, place: None, position: None, cause: cause.into() }))
    }

    /// A fault in one instruction.
    pub fn at_inst(function: &Function, inst: Inst, cause: impl Into<String>) -> Self {
        let place = function.blocks().iter().find_map(|&block| {
            let index = function.insts(block).iter().position(|&other| other == inst)?;
            Some((block, index))
        });
        let error = match place {
            Some((block, index)) => Self::in_block(function, block, Some(index), cause),
            None => Self::in_item(function.name(), cause),
        };
        error.at_source(function, function.source(inst))
    }

    /// A fault in a block, or in the instruction at `index` of it.
    pub(crate) fn in_block(
        function: &Function,
        block: Block,
        index: Option<usize>,
        cause: impl Into<String>,
    ) -> Self {
        let block = function.describe_block(block);
        let mut error = Self::in_item(function.name(), cause);
        error.0.place = Some(match index {
            Some(index) => format!("block {block}, instruction {}", index + 1),
            None => format!("block {block}"),
        });
        error
    }

    pub(crate) fn at_position(mut self, position: Option<u32>) -> Self {
        self.0.position = position;
        self
    }

    /// A fault in inlined code is its callee's, since the position is.
    pub(crate) fn at_source(mut self, function: &Function, source: Source) -> Self {
        if source.inlined.is_some() {
            self.0.item = function.owner(source).clone();
            self.0.place = Some(format!("inlined into `{}`", function.name()));
        }
        self.at_position(source.position)
    }

    pub(crate) fn at_packed(self, function: &Function, position: Position) -> Self {
        self.at_source(function, function.unpack(position))
    }

    /// The function or declaration at fault.
    pub fn item(&self) -> &Symbol {
        &self.0.item
    }

    /// The source position that [`Builder::set_position`](crate::Builder::set_position) gave the
    /// instruction at fault.
    pub fn position(&self) -> Option<u32> {
        self.0.position
    }

    /// What is wrong, without the place.
    pub fn cause(&self) -> &str {
        &self.0.cause
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "in `{}`", self.0.item)?;
        if let Some(place) = &self.0.place {
            write!(f, ", {place}")?;
        }
        write!(f, ": {}", self.0.cause)
    }
}
