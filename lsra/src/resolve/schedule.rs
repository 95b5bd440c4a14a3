//! Lays out instructions and moves as one list of steps.
//!
//! An edge's moves go at the start of its target if that has no other edge, or else at the end of
//! its source if that only jumps, or if they may come [early](super::early). Any other edge with
//! moves gets a block. That block follows the source, unless the target is much colder: then it
//! precedes the target, out of the hot path.

use std::ops::Range;

use super::early::Early;
use super::{Edges, Scanned, Slots, Stores};
use crate::moves::{Move, Moves, Place};
use crate::program::blocks;
use crate::support::{Table, refill};
use crate::{Allocation, Block, Effort, GcKind, Inst, Location, Origin, OutBlock, Program, Step};

/// A block for an edge. The order of these is their layout.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Split {
    /// The number of the input block that it precedes.
    before: u32,
    /// It leads to that block, so it should be last, and fall into it.
    falls_through: bool,
    edge: u32,
}

#[derive(Clone)]
struct Layout {
    out: OutBlock,
    /// Edge moves at the start of the block, and before its terminator.
    head: Range<u32>,
    tail: Range<u32>,
}

#[derive(Default)]
pub(super) struct Schedule {
    /// The GC kind of each step that is a move or a constant.
    pub(super) move_kinds: Vec<Option<GcKind>>,
    layouts: Table<Block, Layout>,
    splits: Vec<Split>,
}

impl Schedule {
    pub(super) fn lay_out<P: Program>(
        &mut self,
        scanned: &Scanned<'_, P>,
        edges: &Edges,
        stores: &Stores,
        moves: &Moves,
        output: &mut Allocation,
    ) {
        self.place_edges(edges, &Early { scanned, stores, moves, locations: &output.locations });
        self.number_blocks(scanned.program, edges, output);
    }

    pub(super) fn write<P: Program>(
        &mut self,
        scanned: &Scanned<'_, P>,
        slots: &Slots,
        edges: &Edges,
        stores: &Stores,
        moves: &Moves,
        output: &mut Allocation,
    ) {
        self.move_kinds.clear();
        output.steps.clear();
        let added = moves.done.len() + stores.at_definitions.len() + self.splits.len();
        output.steps.reserve(scanned.analysis.liveness.insts.len() + added);
        output.first_step.clear();
        let Allocation { steps, first_step, origins, .. } = output;
        let mut writer =
            Writer { scanned, slots, stores, moves, steps, kinds: &mut self.move_kinds };
        let mut splits = self.splits.iter();
        let mut preludes = scanned.plan.preludes.as_slice();
        let mut at_definitions = stores.at_definitions.as_slice();

        for &origin in origins.values() {
            first_step.push(writer.steps.len() as u32);
            let block = match origin {
                Origin::Block(block) => block,
                Origin::Edge { to, .. } => {
                    let split = splits.next().expect("each edge block has a split");
                    writer.moves(&edges.all[split.edge as usize].moves);
                    writer.steps.push(Step::Jump(self.layouts[to].out));
                    continue;
                }
            };
            let (info, layout) = (scanned.analysis.cfg.blocks[block], &self.layouts[block]);
            writer.moves(&layout.head);
            let mut at = info.start;
            loop {
                while let [store, rest @ ..] = at_definitions
                    && store.before == at
                {
                    writer.step(Move {
                        value: store.value,
                        from: Place::Reg(store.reg),
                        to: Place::Home,
                    });
                    at_definitions = rest;
                }
                if let [(before, range), rest @ ..] = preludes
                    && *before == at
                {
                    writer.moves(range);
                    preludes = rest;
                }
                if at == info.end - 1 {
                    break;
                }
                let next_store = at_definitions.first().map_or(u32::MAX, |store| store.before);
                let next_prelude = preludes.first().map_or(u32::MAX, |(before, _)| *before);
                let stop = next_store.min(next_prelude).min(info.end - 1);
                writer.steps.extend((at..stop).map(|inst| Step::Inst(Inst::from_u32(inst))));
                at = stop;
            }
            writer.moves(&layout.tail);
            writer.steps.push(Step::Inst(info.terminator()));
        }
        first_step.push(writer.steps.len() as u32);
    }

    fn place_edges<P: Program>(&mut self, edges: &Edges, early: &Early<'_, P>) {
        let Early { scanned, stores, moves, .. } = *early;
        let has_moves = |range: &Range<u32>| stores.needed(moves, range).next().is_some();
        let (program, cfg) = (scanned.program, &scanned.analysis.cfg);
        let blank = Layout { out: OutBlock::from_u32(0), head: 0..0, tail: 0..0 };
        self.layouts.reset(program.num_blocks(), blank);
        self.splits.clear();
        for (number, edge) in (0..).zip(&edges.all).filter(|(_, edge)| has_moves(&edge.moves)) {
            let (source, target) = (cfg.blocks[edge.from], cfg.blocks[edge.to]);
            let only_jumps = program.successors(edge.from).len() == 1
                && program.operands(source.terminator()).is_empty()
                && program.clobbers(source.terminator()).is_empty();
            let is_colder = 2 * target.weight <= source.weight && edge.to > edge.from;
            let may_be_early = scanned.effort == Effort::Full
                && !is_colder
                && edge.to.as_u32() != edge.from.as_u32() + 1
                && self.layouts[edge.from].tail.is_empty();
            let other = || edges.other(program, number as usize);
            if cfg.in_edges(edge.to).len() == 1 {
                self.layouts[edge.to].head = edge.moves.clone();
            } else if only_jumps
                || (may_be_early && other().is_some_and(|it| early.suits(edge, it)))
            {
                self.layouts[edge.from].tail = edge.moves.clone();
            } else {
                let before = if is_colder { edge.to.as_u32() } else { edge.from.as_u32() + 1 };
                let falls_through = before == edge.to.as_u32();
                self.splits.push(Split { before, falls_through, edge: number });
            }
        }
        self.splits.sort_unstable();
    }

    /// Numbers the output blocks, and points each edge at the right one.
    fn number_blocks(&mut self, program: &impl Program, edges: &Edges, output: &mut Allocation) {
        output.origins.clear();
        refill(&mut output.first_edge, 1, 0);
        let mut splits = self.splits.iter().peekable();
        let mut num_edges = 0;
        for block in blocks(program) {
            self.layouts[block].out = output.origins.push(Origin::Block(block));
            while let Some(split) = splits.next_if(|split| split.before == block.as_u32() + 1) {
                let edge = &edges.all[split.edge as usize];
                output.origins.push(Origin::Edge { from: edge.from, to: edge.to });
            }
            num_edges += program.successors(block).len() as u32;
            output.first_edge.push(num_edges);
        }

        let targets = &mut output.edge_targets;
        targets.clear();
        targets.extend(edges.all.iter().map(|edge| self.layouts[edge.to].out));
        if !self.splits.is_empty() {
            for (earlier, split) in (0..).zip(&self.splits) {
                targets[split.edge as usize] = OutBlock::from_u32(split.before + earlier);
            }
            for (number, edge) in edges.all.iter().enumerate() {
                targets[number] = targets[edge.twin.map_or(number, |twin| twin as usize)];
            }
        }
    }
}

/// Turns moves into steps.
struct Writer<'a, P> {
    scanned: &'a Scanned<'a, P>,
    slots: &'a Slots,
    stores: &'a Stores,
    moves: &'a Moves,
    steps: &'a mut Vec<Step>,
    kinds: &'a mut Vec<Option<GcKind>>,
}

impl<P> Writer<'_, P> {
    #[inline]
    fn moves(&mut self, range: &Range<u32>) {
        if !range.is_empty() {
            self.stores.needed(self.moves, range).for_each(|&needed| self.step(needed));
        }
    }

    fn step(&mut self, Move { value, from, to }: Move) {
        let info = self.scanned.analysis.liveness.values[value].info;
        let home = || self.slots.home(self.scanned.plan, value);
        let locate =
            |place: Place| place.locate(home, self.moves.first_scratch_slot(self.slots.len()));
        self.steps.push(match (locate(from), locate(to)) {
            (Some(from), Some(to)) => {
                Step::Move { from, to, class: info.class, is_wide: info.is_wide }
            }
            (None, Some(Location::Reg(to))) => Step::Constant { value, to },
            _ => unreachable!("a constant is only produced in a register"),
        });
        self.kinds.push(info.kind);
    }
}
