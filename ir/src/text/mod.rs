//! The `.rw` text form. [`parse`] reads it, and a [`Module`] or a [`Function`](crate::Function)
//! displays as it. `docs/ir.md` gives the syntax.
//!
//! ```
//! let module = rootwise_ir::text::parse("func double(x: i64) -> i64 { return (add x, x) }")?;
//! let again = rootwise_ir::text::parse(&module.to_string())?;
//! assert_eq!(again.to_string(), module.to_string());
//! # Ok::<(), rootwise_ir::text::ParseError>(())
//! ```

mod error;
mod lexer;
mod literal;
mod parse;
pub(crate) mod print;
mod quoting;
mod vector;

pub use error::ParseError;

use crate::Module;

/// Reads and validates a module.
///
/// Each instruction's [position](crate::Function::position) is its byte offset in `source`, so
/// [`ParseError::locate`] can show where a later phase found a fault.
pub fn parse(source: &str) -> Result<Module, ParseError> {
    parse::module(source).map_err(|fault| fault.in_source(source))
}
