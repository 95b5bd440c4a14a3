//! Writing the tables that an unwinder reads.

use alloc::vec::Vec;

use super::bits::BitWriter;
use crate::format::{HandlerRow, bit_len, order};
use crate::{EncodeError, GcMap, Handler, InlinedCall, Inlining};

/// Whether a part has anything to put in tables.
pub(super) fn has_any(map: &GcMap) -> bool {
    let GcMap { handlers, funclets, protected, faults, positions, unfinished, .. } = map;
    let lens = [handlers.len(), funclets.len(), protected.len(), faults.len(), positions.len()];
    lens != [0; 5] || unfinished.is_some() || map.inlining != Inlining::NONE
}

/// Writes the tables that every part has.
pub(super) fn write_own(bits: &mut BitWriter, map: &GcMap) {
    let units = |bytes| bytes / map.arch.code_unit();
    let protected = map.protected.iter().map(|it| (it.range.start, it.range.end, it.handler));
    table(bits, protected.map(|(start, end, handler)| [units(start), units(end - start), handler]));
    table(bits, map.faults.iter().map(|fault| [units(fault.offset), units(fault.stub)]));
    table(bits, map.positions.iter().map(|call| [units(call.offset), call.position]));
}

/// Writes what follows a part's last table: nothing, if nothing was inlined.
pub(super) fn write_inlining(bits: &mut BitWriter, map: &GcMap) {
    if map.inlining == Inlining::NONE {
        return;
    }
    let (Inlining { stretches, calls, names }, unit) = (&map.inlining, map.arch.code_unit());
    table(bits, stretches.iter().map(|it| [it.offset / unit, it.call.map_or(0, |call| call + 1)]));
    table(bits, calls.iter().map(InlinedCall::row));
    bits.section(|bits| names.bytes().for_each(|byte| bits.fixed(byte.into(), 8)));
}

/// What the main part holds for the whole function.
#[derive(Debug, Default)]
pub(super) struct Shared {
    /// The funclets' maps, and where each ends.
    pub(super) maps: BitWriter,
    pub(super) ends: Vec<u32>,
    /// For each handler, the longest chain of `next` and `outer` that starts there.
    heights: Vec<u32>,
    path: Vec<u32>,
}

impl Shared {
    /// Finds the heights of handlers whose links are in range, by a depth-first search.
    pub(super) fn measure(&mut self, handlers: &[Handler]) -> Result<(), EncodeError> {
        const UNSEEN: u32 = u32::MAX;
        const ON_PATH: u32 = u32::MAX - 1;
        let Self { heights, path, .. } = self;
        heights.clear();
        heights.resize(handlers.len(), UNSEEN);
        path.clear();
        for first in 0..handlers.len() as u32 {
            path.push(first);
            while let Some(&index) = path.last() {
                let Handler { next, outer, .. } = handlers[index as usize];
                let links = || [next, outer].into_iter().flatten();
                heights[index as usize] = ON_PATH;
                match links().find(|&link| heights[link as usize] >= ON_PATH) {
                    Some(link) if heights[link as usize] == UNSEEN => path.push(link),
                    Some(link) => return Err(EncodeError::HandlerCycle(link)),
                    None => {
                        let height = links().map(|link| heights[link as usize] + 1).max();
                        heights[index as usize] = height.unwrap_or(0);
                        path.pop();
                    }
                }
            }
        }
        Ok(())
    }

    pub(super) fn write(&self, bits: &mut BitWriter, map: &GcMap) {
        let handlers = map.handlers.iter().zip(&self.heights);
        table(bits, handlers.map(|(handler, &height)| HandlerRow::new(handler, height).0));
        let funclets = map.funclets.iter().zip(&self.ends);
        table(bits, funclets.map(|(funclet, &end)| [funclet.offset / map.arch.code_unit(), end]));
        bits.section(|bits| bits.append(&self.maps));
    }
}

fn table<const N: usize>(
    bits: &mut BitWriter,
    rows: impl ExactSizeIterator<Item = [u32; N]> + Clone,
) {
    bits.section(|bits| {
        let Some(more) = rows.len().checked_sub(1) else { return };
        let (mut least, mut most) = ([u32::MAX; N], [0; N]);
        for (n, value) in rows.clone().flat_map(|row| row.into_iter().enumerate()) {
            (least[n], most[n]) = (least[n].min(value), most[n].max(value));
        }
        let mut widths: [u32; N] = core::array::from_fn(|n| bit_len((most[n] - least[n]).into()));
        // Several rows take a bit each, even if they are all alike.
        widths[0] += u32::from(more > 0 && least == most);

        bits.number(more as u64, 0);
        for (least, width) in least.into_iter().zip(widths) {
            bits.number(least.into(), order::COLUMN_BASE);
            if more > 0 {
                bits.number(width.into(), order::COLUMN_WIDTH);
            }
        }
        for (n, value) in rows.flat_map(|row| row.into_iter().enumerate()) {
            bits.fixed((value - least[n]).into(), widths[n]);
        }
    });
}
