//! The order of blocks in the code.
//!
//! The allocator needs each block after its dominators. Any topological order of the edges that do
//! not close a cycle gives that; among those we keep as close to the front end's order as we can,
//! and then move the cold blocks to the end. A hot block always has a hot predecessor before it, so
//! its dominators are hot too, and the move keeps the property. So does taking the blocks of
//! one part alone.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::EntityRef;
use rootwise_ir::analysis::DepthFirst;
use rootwise_ir::{Block, Function, Op};

use crate::parts::Parts;

/// A block, in its place.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placed {
    pub(crate) block: Block,
    pub(super) loop_depth: u32,
    pub(super) cold: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    /// Among the blocks that are ready, the least goes first.
    rank: u32,
    /// The forward edges into the block whose sources are not placed yet.
    waiting: u32,
    has_hot_predecessor: bool,
    /// The place of the last block that jumps back to this one.
    last_latch: Option<u32>,
    place: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Order {
    walk: DepthFirst,
    nodes: Vec<Node>,
    ready: BinaryHeap<Reverse<(u32, Block)>>,
    loops_ending: Vec<u32>,
    cold: Vec<Placed>,
    placed: Vec<Placed>,
    /// Where each part ends in that.
    part_ends: Vec<usize>,
}

impl Order {
    pub(crate) fn compute(&mut self, function: &Function, parts: &Parts, stress: Option<u64>) {
        self.walk.compute(function);
        self.nodes.clear();
        self.nodes.resize(function.block_bound(), Node::default());
        let mut shuffle = stress.map(fastrand::Rng::with_seed);
        for (&block, rank) in function.blocks().iter().zip(0..) {
            self.nodes[block.index()].rank = shuffle.as_mut().map_or(rank, |rng| rng.u32(..));
            for edge in function.edges(block).iter().filter(|&edge| !self.walk.retreats(edge)) {
                self.nodes[function.target(edge).index()].waiting += 1;
            }
        }
        self.sort(function);
        self.measure_loops();

        self.cold.extend(self.placed.extract_if(.., |placed| placed.cold));
        self.placed.append(&mut self.cold);
        self.part_ends.clear();
        if function.has_handlers() {
            self.placed.sort_by_key(|placed| parts.owner(placed.block));
        }
        let mut end = 0;
        for part in self.placed.chunk_by(|a, b| parts.owner(a.block) == parts.owner(b.block)) {
            part.iter().zip(0..).for_each(|(it, place)| self.nodes[it.block.index()].place = place);
            end += part.len();
            self.part_ends.push(end);
        }
    }

    fn sort(&mut self, function: &Function) {
        self.placed.clear();
        self.ready.push(Reverse((0, function.entry())));
        while let Some(Reverse((_, block))) = self.ready.pop() {
            let rare = function.is_cold(block)
                || matches!(function.terminator(block), Op::Trap(_))
                || !self.nodes[block.index()].has_hot_predecessor;
            let cold = rare && block != function.entry();
            for edge in function.edges(block).iter() {
                let target = function.target(edge);
                let node = &mut self.nodes[target.index()];
                if self.walk.retreats(edge) {
                    node.last_latch = Some(self.placed.len() as u32);
                    continue;
                }
                node.has_hot_predecessor |= !cold;
                node.waiting -= 1;
                if node.waiting == 0 {
                    self.ready.push(Reverse((node.rank, target)));
                }
            }
            self.placed.push(Placed { block, loop_depth: 0, cold });
        }
    }

    /// Takes a loop to be everything from its header to its last latch. That needs no loop forest
    /// and holds up on irreducible graphs; a block caught in between only gets too high a weight.
    fn measure_loops(&mut self) {
        self.loops_ending.clear();
        self.loops_ending.resize(self.placed.len(), 0);
        let mut depth = 0;
        for (place, placed) in self.placed.iter_mut().enumerate() {
            if let Some(latch) = self.nodes[placed.block.index()].last_latch {
                self.loops_ending[latch as usize] += 1;
                depth += 1;
            }
            placed.loop_depth = depth;
            depth -= self.loops_ending[place];
        }
    }

    /// The blocks of each part.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &[Placed]> {
        let starts = [0].into_iter().chain(self.part_ends.iter().copied());
        starts.zip(&self.part_ends).map(|(start, &end)| &self.placed[start..end])
    }

    /// A block's index in its part.
    pub(super) fn place(&self, block: Block) -> u32 {
        self.nodes[block.index()].place
    }
}
