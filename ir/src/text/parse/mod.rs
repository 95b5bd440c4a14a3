//! From text to a module, in two passes, so that a name may be used above its declaration.
//!
//! The first pass reads the `items`, and takes an `outline` of each function: its labels, slots
//! and variables. The second reads each `body` and hands it straight to a [`Builder`](crate::Builder).
//! There is no syntax tree, and the only recursion is into parentheses and layouts, which have a
//! limit.

mod body;
mod call;
mod items;
mod layouts;
mod operand;
mod operation;
mod outline;
mod scope;
mod signature;

use items::Items;

use super::error::{Fault, Parsed};
use crate::{Module, Symbol, validate_module};

pub(super) fn module(source: &str) -> Parsed<Module> {
    let Items { mut module, declarations, definitions } = Items::read(source)?;
    for definition in definitions {
        module.functions.push(body::function(definition, &declarations)?);
    }
    validate_module(&module).map_err(|error| {
        Fault::from_ir(&error, || declaration_of(error.item(), source).unwrap_or(0))
    })?;
    Ok(module)
}

/// The offset at which `source` declares `symbol`.
pub(super) fn declaration_of(symbol: &Symbol, source: &str) -> Option<usize> {
    Some(Items::read(source).ok()?.declarations.symbols.find(symbol.as_str())?.at)
}
