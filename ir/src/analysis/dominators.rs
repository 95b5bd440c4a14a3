//! The dominator tree, by the Semi-NCA algorithm (Georgiadis, Tarjan and Werneck).
//!
//! The better-known iterative algorithm is quadratic on a common shape: a long run of checks that
//! all branch to one exit. Inside this module a block is its depth-first preorder number.

use std::ops::Range;

use cranelift_entity::EntityRef;

use super::{DepthFirst, Grouped};
use crate::{Block, Function};

#[derive(Debug)]
pub(crate) struct Dominators {
    walk: DepthFirst,
    parents: Vec<u32>,
    /// Each block's place in a preorder of the dominator tree, and the size of its subtree.
    subtrees: Vec<(u32, u32)>,
}

impl Dominators {
    pub(crate) fn new(function: &Function) -> Self {
        let mut walk = DepthFirst::default();
        walk.compute(function);
        let count = walk.preorder().len();
        let edges = walk.preorder().iter().enumerate().flat_map(|(from, &(block, _))| {
            let targets = function.edges(block).iter().map(|edge| function.target(edge));
            targets.filter_map(|target| walk.number(target)).map(move |to| (to, from as u32))
        });
        let predecessors = Grouped::new(count, edges);

        let mut parents: Vec<u32> = walk.preorder().iter().map(|&(_, parent)| parent).collect();
        let semi = semidominators(&parents, &predecessors);
        for block in 1..count {
            while parents[block] > semi[block] {
                parents[block] = parents[parents[block] as usize];
            }
        }

        // A dominator precedes what it dominates, so two sweeps size and place every subtree.
        let mut subtrees = vec![(0, 1); count];
        for block in (1..count).rev() {
            subtrees[parents[block] as usize].1 += subtrees[block].1;
        }
        let mut next_child = vec![1; count];
        for block in 1..count {
            let start = next_child[parents[block] as usize];
            next_child[parents[block] as usize] += subtrees[block].1;
            subtrees[block].0 = start;
            next_child[block] = start + 1;
        }
        Self { walk, parents, subtrees }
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

/// Each block's semidominator, given the parents in the depth-first tree.
fn semidominators(parents: &[u32], predecessors: &Grouped<u32>) -> Vec<u32> {
    let mut semi: Vec<u32> = (0..parents.len() as u32).collect();
    // A forest over the finished blocks, with the least semidominator on each compressed path.
    let mut ancestor = parents.to_vec();
    let mut least = semi.clone();
    let mut path = Vec::new();
    for block in (1..parents.len()).rev() {
        for &predecessor in predecessors.get(block) {
            let mut top = predecessor as usize;
            while ancestor[top] as usize > block {
                path.push(top);
                top = ancestor[top] as usize;
            }
            while let Some(below) = path.pop() {
                least[below] = least[below].min(least[top]);
                ancestor[below] = ancestor[top];
                top = below;
            }
            semi[block] = semi[block].min(least[predecessor as usize]);
        }
        least[block] = semi[block];
    }
    semi
}
