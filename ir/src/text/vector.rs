//! Vector constants, such as `i32x4(1, 2, 3, 4)`.

use std::fmt::{self, Display};

use super::error::Parsed;
use super::lexer::Cursor;
use super::literal::literal;
use crate::Lanes;

impl Cursor<'_> {
    /// Reads a vector constant, if one is next.
    pub(super) fn vector(&mut self) -> Parsed<Option<u128>> {
        let Some(lanes) = Lanes::from_name(self.text) else { return Ok(None) };
        let start = *self;
        self.advance();
        self.expect("(")?;
        let items = self.list(")", |cursor| cursor.literal()?.bits(lanes.storage()))?;
        let (wanted, found) = (lanes.count(), items.len());
        match found == wanted as usize {
            true => Ok(Some(lanes.build(|at| items[at as usize]))),
            false => Err(start.fault(format!("`{lanes}` has {wanted} lanes, not {found}"))),
        }
    }
}

/// Writes a vector constant, divided into `lanes`.
pub(super) fn vector(lanes: Lanes, bits: u128) -> impl Display {
    fmt::from_fn(move |f| {
        let ty = lanes.scalar();
        write!(f, "{lanes}(")?;
        for at in 0..lanes.count() {
            let comma = if at == 0 { "" } else { ", " };
            write!(f, "{comma}{}", literal(ty, lanes.get(bits, at), Some(ty)))?;
        }
        f.write_str(")")
    })
}
