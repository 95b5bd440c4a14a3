//! Iterated dominance frontiers, found without listing any block's frontier.
//!
//! Such lists are quadratic on deep loop nests and on ladders of cleanups. Instead, note that an
//! edge leads into the frontier of `b` exactly when `b` dominates its source, and its target's
//! immediate dominator, its *anchor*, lies above `b`. With blocks numbered in a preorder of the
//! dominator tree and edges sorted by source, that asks for the edges in one range whose anchor is
//! less than `b`. A tree of minima finds each in logarithmic time.

use std::cmp::Reverse;

use super::Dominators;
use crate::{Block, Function};

/// The anchor of an edge that must not be found.
const HIDDEN: u32 = u32::MAX;

pub(crate) struct Frontiers<'a> {
    dominators: &'a Dominators,
    /// The anchor and target of each edge that is not in the dominator tree, by source.
    edges: Vec<(u32, Block)>,
    /// For each place in the preorder, how many edges start before it.
    starts: Vec<usize>,
    /// Node `n` is the least of nodes `2n` and `2n + 1`. The second half holds the anchors.
    minima: Vec<u32>,
    /// The edges that are still in scope, by descending anchor.
    in_scope: Vec<usize>,
    taken: Vec<usize>,
}

impl<'a> Frontiers<'a> {
    pub(crate) fn new(function: &Function, dominators: &'a Dominators) -> Self {
        let (mut edges, mut starts) = (Vec::with_capacity(function.blocks().len()), vec![0]);
        starts.reserve(function.blocks().len());
        for (source, place) in dominators.tree_order().into_iter().zip(0..) {
            let targets = function.edges(source).iter().map(|edge| function.target(edge));
            let anchored = targets.map(|target| (dominators.parent_place(target), target));
            edges.extend(anchored.filter(|&(anchor, _)| anchor != place));
            starts.push(edges.len());
        }
        let mut minima = vec![HIDDEN; edges.len()];
        minima.extend(edges.iter().map(|&(anchor, _)| anchor));
        for node in (1..edges.len()).rev() {
            minima[node] = minima[2 * node].min(minima[2 * node + 1]);
        }
        let mut in_scope: Vec<_> = (0..edges.len()).collect();
        in_scope.sort_unstable_by_key(|&edge| Reverse(edges[edge].0));
        Self { dominators, edges, starts, minima, in_scope, taken: Vec::new() }
    }

    /// Starts a search from blocks that `scope` dominates, for those that it strictly dominates.
    /// Successive scopes must not go backward in the preorder.
    pub(crate) fn start(&mut self, scope: Block) {
        while let Some(edge) = self.taken.pop() {
            self.set(edge, self.edges[edge].0);
        }
        let scope = self.dominators.subtree(scope).start;
        while let Some(edge) = self.in_scope.pop_if(|edge| self.edges[*edge].0 < scope) {
            self.set(edge, HIDDEN);
        }
    }

    /// The target of an edge into the frontier of `block`. One search gives each edge once.
    pub(crate) fn take(&mut self, block: Block) -> Option<Block> {
        let (subtree, leaves) = (self.dominators.subtree(block), self.edges.len());
        let holds_one = |node: usize| self.minima[node] < subtree.start;
        let mut low = leaves + self.starts[subtree.start as usize];
        let mut high = leaves + self.starts[subtree.end as usize];
        let mut node = loop {
            if low >= high {
                return None;
            } else if low % 2 == 1 && holds_one(low) {
                break low;
            } else if high % 2 == 1 && holds_one(high - 1) {
                break high - 1;
            }
            (low, high) = (low.div_ceil(2), high / 2);
        };
        while node < leaves {
            node = 2 * node + usize::from(!holds_one(2 * node));
        }
        let edge = node - leaves;
        self.set(edge, HIDDEN);
        self.taken.push(edge);
        Some(self.edges[edge].1)
    }

    fn set(&mut self, edge: usize, anchor: u32) {
        let (mut node, mut least) = (self.edges.len() + edge, anchor);
        while std::mem::replace(&mut self.minima[node], least) != least && node > 1 {
            least = least.min(self.minima[node ^ 1]);
            node /= 2;
        }
    }
}
