//! Decides whether each spilled value is stored at its evictions or once, at its definition.
//!
//! A value never changes and its slot is its own, so one store at the definition serves every
//! eviction. That wins when the evictions are many or hot; it loses when they are cold, or outside
//! the loop that defines the value. If they are as frequent as the definition, it is smaller.

use std::ops::Range;

use super::{Edges, Scanned};
use crate::moves::{Move, Moves, Place};
use crate::scan::Birth;
use crate::support::Table;
use crate::{Block, Effort, Program, Reg, Value};

/// A store of `value` from `reg`, ahead of anything else that precedes the instruction `before`.
#[derive(Clone, Copy)]
pub(super) struct Store {
    pub(super) before: u32,
    pub(super) reg: Reg,
    pub(super) value: Value,
}

#[derive(Default)]
pub(super) struct Stores {
    /// In layout order.
    pub(super) at_definitions: Vec<Store>,
    /// The weight of each value's tentative stores; zero for those that are dropped.
    weights: Table<Value, f32>,
}

impl Stores {
    pub(super) fn place<P: Program>(
        &mut self,
        scanned: &Scanned<'_, P>,
        edges: &Edges,
        moves: &Moves,
    ) {
        let Scanned { program, analysis, plan, .. } = *scanned;
        let cfg = &analysis.cfg;
        self.at_definitions.clear();
        if plan.spilled.is_empty() || scanned.effort == Effort::Low {
            return;
        }

        self.weights.reset(program.num_values(), 0.0);
        let mut weigh = |range: &Range<u32>, weight: u64| {
            let moves = moves.done[range.start as usize..range.end as usize].iter();
            for store in moves.filter(|candidate| candidate.to == Place::Home) {
                let total = &mut self.weights[store.value];
                // Each store after the first counts a little more, for its bytes.
                *total += weight as f32 * if *total > 0.0 { 1.5 } else { 1.0 };
            }
        };
        let mut block = Block::from_u32(0);
        for (at, range) in &plan.preludes {
            while cfg.blocks[block].end <= *at {
                block = Block::from_u32(block.as_u32() + 1);
            }
            weigh(range, cfg.blocks[block].weight);
        }
        for edge in edges.all.iter().filter(|edge| !edge.moves.is_empty()) {
            weigh(&edge.moves, cfg.edge_weight(edge.from, edge.to));
        }

        for &value in &plan.spilled {
            if let Birth::Reg { reg, before } = plan.values[value].birth
                && let Some(block) = analysis.liveness.values[value].block()
                && self.weights[value] > cfg.blocks[block].weight as f32
            {
                self.at_definitions.push(Store { before, reg, value });
                self.weights[value] = 0.0;
            }
        }
        self.at_definitions.sort_unstable_by_key(|store| (store.before, store.reg));
    }

    /// The moves of `range` that are still needed.
    #[inline]
    pub(super) fn needed<'a>(
        &'a self,
        moves: &'a Moves,
        range: &Range<u32>,
    ) -> impl DoubleEndedIterator<Item = &'a Move> + use<'a> {
        let moves = moves.done[range.start as usize..range.end as usize].iter();
        let are_all = self.at_definitions.is_empty();
        moves.filter(move |it| are_all || it.to != Place::Home || self.weights[it.value] > 0.0)
    }
}
