//! The order of blocks in the code.
//!
//! The allocator needs each block after its dominators. Any topological order of the edges that do
//! not close a cycle gives that, so blocks are placed one by one from among those that are *ready*:
//! whose forward edges all come from placed blocks. [`Claim`] says which goes first.
//!
//! The cold blocks then move to the end. A hot block always has a hot predecessor before it, so
//! its dominators are hot too, and the move keeps the property. So does taking the blocks of
//! one part alone.

mod flow;
mod frequency;
mod loops;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::{EntityRef, SecondaryMap};
use rootwise_ir::{Block, Function};
use rootwise_lsra::Effort;

use self::flow::{Flow, Node};
use self::frequency::Frequencies;
use self::loops::Loops;
use crate::Options;
use crate::parts::Parts;

/// A block, in its place.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placed {
    pub(crate) block: Block,
    /// How often it is thought to run for each call of the function; zero if it is cold.
    pub(super) frequency: f32,
}

/// A ready block's claim to go next. The greatest wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    /// A cold block is got out of the way at once, lest a hot one wait for it.
    is_cold: bool,
    /// How many loops are open around it. So a loop is finished before any exit is placed.
    level: u32,
    /// When its latest predecessor was placed. So a block is followed by a successor, if one is ready...
    turn: u32,
    /// ...the likeliest...
    odds: u8,
    /// ...or else the one that the front end put first.
    rank: Reverse<u32>,
}

#[derive(Debug, Default)]
pub(crate) struct Order {
    flow: Flow,
    loops: Loops,
    frequencies: Frequencies,
    claims: SecondaryMap<Node, Claim>,
    ready: BinaryHeap<(Claim, Node)>,
    cold: Vec<Placed>,
    placed: Vec<Placed>,
    /// Where each part ends in that.
    part_ends: Vec<usize>,
    places: Vec<u32>,
}

impl Order {
    pub(crate) fn compute(&mut self, function: &Function, parts: &Parts, options: &Options) {
        self.flow.compute(function);
        let estimates = options.effort == Effort::Full;
        if estimates {
            self.loops.compute(&self.flow);
            self.frequencies.compute(function, &self.flow, &self.loops);
        }
        self.rank(function, options.stress);
        self.sort(estimates, estimates && options.stress.is_none());
        self.split(function, parts);
    }

    fn rank(&mut self, function: &Function, stress: Option<u64>) {
        let mut shuffle = stress.map(fastrand::Rng::with_seed);
        self.claims.clear();
        self.claims.resize(self.flow.len());
        for (&block, rank) in function.blocks().iter().zip(0..) {
            if let Some(node) = self.flow.node(block) {
                self.claims[node].rank = Reverse(shuffle.as_mut().map_or(rank, |rng| rng.u32(..)));
            }
        }
    }

    /// Unless it `heeds` the estimates, only ranks count.
    fn sort(&mut self, has_estimates: bool, heeds: bool) {
        let Self { flow, loops, frequencies, claims, ready, placed, cold, .. } = self;
        placed.clear();
        ready.push((Claim::default(), Node::ENTRY));
        while let Some((claim, node)) = ready.pop() {
            let frequency = if has_estimates { frequencies.of(node) } else { 1.0 };
            let list = if frequency == 0.0 { &mut *cold } else { &mut *placed };
            list.push(Placed { block: flow.block(node), frequency });
            for edge in flow.edges(node) {
                let target = flow.target(edge);
                if flow.retreats(node, target) {
                    continue;
                }
                let is_cold = heeds && frequencies.of(target) == 0.0;
                if heeds && is_cold >= claim.is_cold {
                    let (level, turn) = (loops.level(target), (placed.len() + cold.len()) as u32);
                    let (odds, rank) = (frequencies.odds(edge), claims[target].rank);
                    claims[target] = Claim { is_cold, level, turn, odds, rank };
                }
                if flow.arrive(target) {
                    ready.push((claims[target], target));
                }
            }
        }
        placed.append(cold);
    }

    fn split(&mut self, function: &Function, parts: &Parts) {
        if function.has_handlers() {
            self.placed.sort_by_key(|placed| parts.owner(placed.block));
        }
        self.part_ends.clear();
        self.places.resize(function.block_bound(), 0);
        let mut end = 0;
        for part in self.placed.chunk_by(|a, b| parts.owner(a.block) == parts.owner(b.block)) {
            part.iter().zip(0..).for_each(|(it, place)| self.places[it.block.index()] = place);
            end += part.len();
            self.part_ends.push(end);
        }
    }

    /// Frees all but the result.
    pub(crate) fn release(&mut self) {
        let Self { placed, part_ends, places, .. } = std::mem::take(self);
        *self = Self { placed, part_ends, places, ..Self::default() };
    }

    /// The blocks of each part.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &[Placed]> {
        let starts = [0].into_iter().chain(self.part_ends.iter().copied());
        starts.zip(&self.part_ends).map(|(start, &end)| &self.placed[start..end])
    }

    /// A block's index in its part.
    #[inline]
    pub(super) fn place(&self, block: Block) -> u32 {
        self.places[block.index()]
    }
}
