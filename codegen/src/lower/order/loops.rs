//! The loop forest.
//!
//! A loop is a header, and those of its descendants in the walk that lead back to it. Inner loops
//! are found first and each is merged into its header, so every edge is followed once. A second way
//! into an irreducible loop is ignored: only estimates depend on this.

use cranelift_entity::EntityRef;

use super::flow::{Flow, Node};

#[derive(Clone, Copy, Debug)]
struct Member {
    /// The header of the innermost loop that holds it and that it does not head; or else itself.
    outer: Node,
    /// The same, or some loop further out.
    merged_into: Node,
    level: u32,
}

#[derive(Debug, Default)]
pub(super) struct Loops {
    members: Vec<Member>,
    pending: Vec<Node>,
}

impl Loops {
    pub(super) fn compute(&mut self, flow: &Flow) {
        self.members.clear();
        self.members.extend(flow.preorder().map(|it| Member {
            outer: it,
            merged_into: it,
            level: 0,
        }));
        for header in flow.preorder().rev().filter(|&node| flow.heads_loop(node)) {
            self.pending.extend(flow.predecessors(header));
            while let Some(node) = self.pending.pop() {
                let node = self.outermost(node);
                if node != header && flow.retreats(node, header) {
                    self.members[node.index()] =
                        Member { outer: header, merged_into: header, level: 0 };
                    self.pending.extend(flow.predecessors(node));
                }
            }
        }
        for node in flow.preorder() {
            self.members[node.index()].level = self.outer(node).map_or(0, |it| self.level(it) + 1);
        }
    }

    /// The header of the outermost loop so far that holds `node`, or else `node`.
    fn outermost(&mut self, mut node: Node) -> Node {
        loop {
            let next = self.members[node.index()].merged_into;
            if next == node {
                return node;
            }
            let beyond = self.members[next.index()].merged_into;
            self.members[node.index()].merged_into = beyond;
            node = beyond;
        }
    }

    /// The header of the innermost loop around `node`, not counting one that it heads.
    #[inline]
    pub(super) fn outer(&self, node: Node) -> Option<Node> {
        Some(self.members[node.index()].outer).filter(|&outer| outer != node)
    }

    /// How many such loops there are.
    #[inline]
    pub(super) fn level(&self, node: Node) -> u32 {
        self.members[node.index()].level
    }
}
