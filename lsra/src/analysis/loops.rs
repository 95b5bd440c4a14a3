//! Loops as the scan sees them: runs of blocks from a header to the last hot jump back to it.
//!
//! Only heuristics rely on these, so an odd layout or an irreducible loop costs speed at worst.

use super::{Cfg, Uses};
use crate::program::blocks;
use crate::{Block, Program, RegSet};

#[derive(Clone, Copy)]
pub(crate) struct Loop {
    pub(crate) header: Block,
    pub(crate) last: Block,
    /// The registers that hot instructions in the loop clobber or name.
    pub(crate) claimed: RegSet,
}

#[derive(Default)]
pub(crate) struct Loops {
    /// In order of their headers.
    all: Vec<Loop>,
    open: Vec<usize>,
}

impl Loops {
    pub(super) fn clear(&mut self) {
        self.all.clear();
    }

    pub(super) fn find(&mut self, program: &impl Program, cfg: &Cfg, uses: &Uses) {
        self.all.clear();
        let is_hot = |block: Block| !cfg.blocks[block].is_cold();
        for block in blocks(program) {
            if is_hot(block) {
                let sources = cfg.in_edges(block).map(|(from, _)| from);
                if let Some(last) = sources.filter(|&from| from >= block && is_hot(from)).last() {
                    self.open.push(self.all.len());
                    self.all.push(Loop { header: block, last, claimed: RegSet::EMPTY });
                }
            }
            // A loop stays open, and grows, for as long as one inside it does.
            let mut claimed = uses.claimed(block);
            while let Some(&index) = self.open.last() {
                let innermost = &mut self.all[index];
                innermost.claimed |= claimed;
                if innermost.last > block {
                    break;
                }
                (innermost.last, claimed) = (block, innermost.claimed);
                self.open.pop();
            }
        }
    }

    /// The loop that `block` heads, and the header of the next one in layout order.
    #[inline]
    pub(crate) fn headed_by(&self, block: Block) -> Option<(Loop, Option<Block>)> {
        let index = self.all.binary_search_by_key(&block, |found| found.header).ok()?;
        Some((self.all[index], self.all.get(index + 1).map(|next| next.header)))
    }
}
