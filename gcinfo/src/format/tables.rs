//! The tables that an unwinder reads.

use crate::{Handler, HandlerKind};

/// The sections of a part's tables, in order. A funclet's end with the positions, so funclets cannot
/// nest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TableId {
    /// Start, length, first handler.
    Protected,
    /// Instruction, stub.
    Faults,
    /// Return address, position.
    Positions,
    /// A [`HandlerRow`] for each.
    Handlers,
    /// Start of the code, and end of the map in [`Self::FuncletMaps`].
    Funclets,
    /// No table: the funclets' maps, end to end.
    FuncletMaps,
}

/// Height, funclet, `next` + 1, `outer` + 1, kind, and two words of what that kind needs.
///
/// A handler is higher than its `next` and its `outer`, so one look shows that they lead to no cycle.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HandlerRow(pub(crate) [u32; 7]);

impl HandlerRow {
    const CATCH_ALL: u32 = 0;
    const FAULT: u32 = 1;
    const CATCH: u32 = 2;
    const FILTER: u32 = 3;

    #[cfg(feature = "alloc")]
    pub(crate) fn new(handler: &Handler, height: u32) -> Self {
        let link = |index: Option<u32>| index.map_or(0, |index| index + 1);
        let (kind, operand) = match handler.kind {
            HandlerKind::Catch { class: None } => (Self::CATCH_ALL, 0),
            HandlerKind::Fault => (Self::FAULT, 0),
            HandlerKind::Catch { class: Some(class) } => (Self::CATCH, class << 1 ^ class >> 63),
            HandlerKind::Filter { filter } => (Self::FILTER, filter.into()),
        };
        let (low, high) = (operand as u32, (operand >> 32) as u32);
        Self([height, handler.funclet, link(handler.next), link(handler.outer), kind, low, high])
    }

    pub(crate) fn height(self) -> u32 {
        self.0[0]
    }

    pub(crate) fn handler(self) -> Option<Handler> {
        let [_, funclet, next, outer, kind, low, high] = self.0;
        let zigzag = u64::from(high) << 32 | u64::from(low);
        let class = (zigzag >> 1) as i64 ^ -i64::from(low & 1);
        let kind = match kind {
            Self::CATCH_ALL => HandlerKind::Catch { class: None },
            Self::FAULT => HandlerKind::Fault,
            Self::CATCH => HandlerKind::Catch { class: Some(class) },
            Self::FILTER => HandlerKind::Filter { filter: low },
            _ => return None,
        };
        Some(Handler { kind, funclet, next: next.checked_sub(1), outer: outer.checked_sub(1) })
    }
}
