//! A depth-first walk of the control-flow graph.

use cranelift_entity::EntityRef;

use crate::{Block, Edge, Function};

/// The result of a depth-first walk from the entry.
///
/// An edge *retreats* if it leads to a block that the walk was still inside. Every cycle has such
/// an edge, reducible or not, and the other edges form an acyclic graph.
#[derive(Debug, Default)]
pub struct DepthFirst {
    /// The blocks as first reached, each with the index of the block it was reached from.
    preorder: Vec<(Block, u32)>,
    postorder: Vec<Block>,
    visits: Vec<Visit>,
    retreating: Vec<bool>,
    /// The open blocks, each with how many of its edges have been followed.
    stack: Vec<(Block, u32)>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Visit {
    number: u32,
    reached: bool,
    open: bool,
    heads_loop: bool,
}

impl DepthFirst {
    /// Walks `function`.
    pub fn compute(&mut self, function: &Function) {
        self.preorder.clear();
        self.postorder.clear();
        self.preorder.reserve(function.order.len());
        self.postorder.reserve(function.order.len());
        self.stack.reserve(function.order.len().min(64));
        self.visits.clear();
        self.visits.resize(function.block_bound(), Visit::default());
        self.retreating.clear();
        self.retreating.resize(function.edges.len(), false);

        self.enter(function.entry(), 0);
        while let Some((block, followed)) = self.stack.last_mut() {
            let (block, edges) = (*block, function.edges(*block));
            if *followed as usize == edges.len() {
                self.visits[block.index()].open = false;
                self.postorder.push(block);
                self.stack.pop();
                continue;
            }
            let edge = edges.get(*followed as usize);
            *followed += 1;
            let target = function.target(edge);
            let visit = &mut self.visits[target.index()];
            if visit.open {
                visit.heads_loop = true;
                self.retreating[edge.index()] = true;
            } else if !visit.reached {
                self.enter(target, self.visits[block.index()].number);
            }
        }
    }

    fn enter(&mut self, block: Block, parent: u32) {
        let number = self.preorder.len() as u32;
        self.visits[block.index()] = Visit { number, reached: true, open: true, heads_loop: false };
        self.preorder.push((block, parent));
        self.stack.push((block, 0));
    }

    /// Whether `edge` closes a cycle.
    #[inline]
    pub fn retreats(&self, edge: Edge) -> bool {
        self.retreating[edge.index()]
    }

    /// Whether a retreating edge leads to `block`.
    #[inline]
    pub fn heads_loop(&self, block: Block) -> bool {
        self.visits[block.index()].heads_loop
    }

    /// A block's index in the preorder, if it is reachable.
    pub(crate) fn number(&self, block: Block) -> Option<usize> {
        let visit = self.visits[block.index()];
        visit.reached.then_some(visit.number as usize)
    }

    pub(crate) fn postorder(&self) -> &[Block] {
        &self.postorder
    }

    pub(crate) fn preorder(&self) -> &[(Block, u32)] {
        &self.preorder
    }
}
