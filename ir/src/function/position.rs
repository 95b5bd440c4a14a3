//! Where each instruction was written.

use super::Function;
use crate::{InlinedRef, Inst, Symbol};

/// Where an instruction was written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Source {
    /// The position that the front end gave it.
    pub position: Option<u32>,
    /// The inlined call that it lies in, if any. The position is then one of that callee's.
    pub inlined: Option<InlinedRef>,
}

/// A call whose callee's body has taken its place. A stack trace shows it as a frame.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inlined {
    /// The function that was called.
    pub callee: Symbol,
    /// Where the call was. Any inlined call around it has a lower index.
    pub call: Source,
}

/// A [`Source`] in four bytes: zero, a position plus one, or an index into the function's list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Position(u32);

const LISTED: u32 = 1 << 31;

impl Function {
    /// Where an instruction was written.
    #[inline]
    pub fn source(&self, inst: Inst) -> Source {
        self.unpack(self.insts[inst].position)
    }

    /// The source position that the front end gave an instruction.
    #[inline]
    pub fn position(&self, inst: Inst) -> Option<u32> {
        self.source(inst).position
    }

    /// `source`, and then the place of each inlined call that it lies in, from the inside out.
    pub fn outward(&self, source: Source) -> impl Iterator<Item = Source> {
        std::iter::successors(Some(source), |inner| Some(self[inner.inlined?].call))
    }

    /// The name of the function that `source` is a place in.
    pub(crate) fn owner(&self, source: Source) -> &Symbol {
        source.inlined.map_or(&self.name, |inlined| &self[inlined].callee)
    }

    #[inline]
    pub(crate) fn unpack(&self, Position(packed): Position) -> Source {
        match packed.checked_sub(LISTED) {
            Some(index) => self.sources[index as usize],
            None => Source { position: packed.checked_sub(1), inlined: None },
        }
    }

    #[inline]
    pub(crate) fn pack(&mut self, source: Source) -> Position {
        match (source.position, source.inlined) {
            (None, None) => Position(0),
            (Some(position), None) if position < LISTED - 1 => Position(position + 1),
            _ => {
                if self.sources.last() != Some(&source) {
                    self.sources.push(source);
                }
                Position(LISTED + (self.sources.len() as u32 - 1))
            }
        }
    }
}
