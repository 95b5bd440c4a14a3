//! The dominator tree, by the Semi-NCA algorithm (Georgiadis, Tarjan and Werneck).
//!
//! The better-known iterative algorithm is quadratic on a common shape: a long run of checks that
//! all branch to one exit. Inside this module a block is its depth-first preorder number.

use std::ops::Range;

use cranelift_entity::EntityRef;

use super::{DepthFirst, Grouped};
use crate::{Block, Edge, Function};

/// An edge, and the block that it leaves.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Arrival {
    pub(crate) from: Block,
    pub(crate) edge: Edge,
}

#[derive(Debug, Default)]
pub(crate) struct Dominators {
    walk: DepthFirst,
    arrivals: Grouped<Arrival>,
    parents: Vec<u32>,
    /// Each block's place in a preorder of the dominator tree, and the size of its subtree.
    subtrees: Vec<(u32, u32)>,
    forest: Vec<Node>,
    path: Vec<usize>,
}

/// A block in the forest of those that are finished.
#[derive(Clone, Copy, Debug)]
struct Node {
    semidominator: u32,
    /// The top of its compressed path, and the least semidominator on that.
    ancestor: u32,
    least: u32,
}

impl Dominators {
    pub(crate) fn new(function: &Function) -> Self {
        let mut dominators = Self::default();
        dominators.compute(function);
        dominators
    }

    pub(crate) fn compute(&mut self, function: &Function) {
        self.walk.compute(function);
        let edges = self.walk.postorder().iter().rev().flat_map(|&from| {
            let edges = function.edges(from).iter();
            edges.map(move |edge| (function.target(edge).index(), Arrival { from, edge }))
        });
        self.arrivals.refill(function.block_bound(), edges);
        self.parents.clear();
        self.parents.extend(self.walk.preorder().iter().map(|&(_, parent)| parent));
        self.find_semidominators();

        let Self { parents, subtrees, forest, path: next_child, .. } = self;
        let count = parents.len();
        for block in 1..count {
            while parents[block] > forest[block].semidominator {
                parents[block] = parents[parents[block] as usize];
            }
        }

        // A dominator precedes what it dominates, so two sweeps size and place every subtree.
        subtrees.clear();
        subtrees.resize(count, (0, 1));
        for block in (1..count).rev() {
            subtrees[parents[block] as usize].1 += subtrees[block].1;
        }
        next_child.resize(count, 1);
        for block in 1..count {
            let start = next_child[parents[block] as usize];
            next_child[parents[block] as usize] += subtrees[block].1 as usize;
            subtrees[block].0 = start as u32;
            next_child[block] = start + 1;
        }
        next_child.clear();
    }

    /// `parents` are still those of the depth-first tree.
    fn find_semidominators(&mut self) {
        let Self { walk, arrivals, parents, forest, path, .. } = self;
        let alone = |(&ancestor, own)| Node { semidominator: own, ancestor, least: own };
        forest.clear();
        forest.extend(parents.iter().zip(0..).map(alone));
        for block in (1..parents.len()).rev() {
            for arrival in arrivals.get(walk.preorder()[block].0.index()) {
                let predecessor =
                    walk.number(arrival.from).expect("only reached blocks are listed");
                let mut top = predecessor;
                while forest[top].ancestor as usize > block {
                    path.push(top);
                    top = forest[top].ancestor as usize;
                }
                while let Some(below) = path.pop() {
                    forest[below].least = forest[below].least.min(forest[top].least);
                    forest[below].ancestor = forest[top].ancestor;
                    top = below;
                }
                forest[block].semidominator =
                    forest[block].semidominator.min(forest[predecessor].least);
            }
            forest[block].least = forest[block].semidominator;
        }
    }

    /// The edges into a block from those that are reachable. Those that close a cycle come last.
    #[inline]
    pub(crate) fn arrivals(&self, block: Block) -> &[Arrival] {
        self.arrivals.get(block.index())
    }

    pub(crate) fn is_reachable(&self, block: Block) -> bool {
        self.walk.number(block).is_some()
    }

    /// Whether both blocks are reachable, and every path to `b` passes through `a`.
    pub(crate) fn dominates(&self, a: Block, b: Block) -> bool {
        let (Some(a), Some(b)) = (self.walk.number(a), self.walk.number(b)) else { return false };
        let (start, size) = self.subtrees[a];
        (start..start + size).contains(&self.subtrees[b].0)
    }

    /// The reachable blocks, each after all that it leads to but by closing a cycle.
    pub(crate) fn postorder(&self) -> &[Block] {
        self.walk.postorder()
    }

    /// A reachable block's immediate dominator.
    pub(crate) fn parent(&self, block: Block) -> Option<Block> {
        let number = Some(self.number(block)).filter(|&number| number > 0)?;
        Some(self.walk.preorder()[self.parents[number] as usize].0)
    }

    /// The reachable blocks in a preorder of the dominator tree.
    pub(crate) fn tree_order(&self) -> Vec<Block> {
        let mut order = vec![Block::new(0); self.subtrees.len()];
        for (&(block, _), &(place, _)) in self.walk.preorder().iter().zip(&self.subtrees) {
            order[place as usize] = block;
        }
        order
    }

    /// The places in [`tree_order`](Self::tree_order) of a reachable block and all it dominates.
    pub(crate) fn subtree(&self, block: Block) -> Range<u32> {
        let (start, size) = self.subtrees[self.number(block)];
        start..start + size
    }

    /// The place in [`tree_order`](Self::tree_order) of a reachable block's immediate dominator.
    pub(crate) fn parent_place(&self, block: Block) -> u32 {
        self.subtrees[self.parents[self.number(block)] as usize].0
    }

    fn number(&self, block: Block) -> usize {
        self.walk.number(block).expect("the block is reachable")
    }
}
