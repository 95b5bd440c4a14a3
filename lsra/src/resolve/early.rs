//! Moves that are made before a branch, for one of its two edges.
//!
//! That saves the edge a block and a jump, which on a loop's back edge is a good part of each round.
//! The other edge then runs the moves for nothing, so they must be few, or that edge rare. And they
//! must harm neither it nor the branch, so they write only registers that neither reads.

use super::edges::Edge;
use super::{Scanned, Stores};
use crate::moves::{Moves, Place};
use crate::scan::Birth;
use crate::{Location, Program, RegSet};

/// So many moves cost no more than the jump that they save.
const FEW: usize = 2;

pub(super) struct Early<'a, P> {
    pub(super) scanned: &'a Scanned<'a, P>,
    pub(super) stores: &'a Stores,
    pub(super) moves: &'a Moves,
    pub(super) locations: &'a [Location],
}

impl<P: Program> Early<'_, P> {
    /// Whether the moves of `edge` should precede the branch, whose `other` edge leads elsewhere.
    pub(super) fn suits(&self, edge: &Edge, other: &Edge) -> bool {
        let Scanned { program, analysis, .. } = *self.scanned;
        let source = analysis.cfg.blocks[edge.from];
        let (mut written, mut count) = (RegSet::EMPTY, 0);
        for needed in self.stores.needed(self.moves, &edge.moves) {
            let Place::Reg(reg) = needed.to else { return false };
            (written, count) = (written.with(reg), count + 1);
        }
        let branch = source.terminator();
        let operands = &self.locations[analysis.liveness.operand_span(branch)];
        let read: RegSet = operands.iter().filter_map(|operand| operand.reg()).collect();
        let other_is_rare = 2 * analysis.cfg.blocks[other.to].weight <= source.weight;
        (count <= FEW || (edge.to <= edge.from && other_is_rare))
            && program.operands(branch).iter().all(|operand| operand.used().is_some())
            && program.clobbers(branch).is_empty()
            && (written & (read | self.read_along(other))).is_empty()
    }

    /// The registers whose contents matter at the start of `edge`.
    fn read_along(&self, edge: &Edge) -> RegSet {
        let Scanned { program, plan, .. } = *self.scanned;
        let mut regs: RegSet = plan.entry(edge.to).map(|seat| seat.reg).collect();
        for &parameter in program.parameters(edge.to) {
            if let Birth::Reg { reg, .. } = plan.values[parameter].birth {
                regs = regs.with(reg);
            }
        }
        for needed in self.stores.needed(self.moves, &edge.moves).rev() {
            if let Place::Reg(reg) = needed.to {
                regs = regs.without(reg);
            }
            if let Place::Reg(reg) = needed.from {
                regs = regs.with(reg);
            }
        }
        regs
    }
}
