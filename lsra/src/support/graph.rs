//! A directed graph, stored flat in both directions.

use super::{refill, span};

/// An edge, seen from its target: successor number `index` of the node `from`.
#[derive(Clone, Copy, Default)]
pub(crate) struct InEdge {
    pub(crate) from: u32,
    pub(crate) index: u32,
}

#[derive(Default)]
pub(crate) struct Graph {
    first_out: Vec<u32>,
    targets: Vec<u32>,
    first_in: Vec<u32>,
    in_edges: Vec<InEdge>,
}

impl Graph {
    pub(crate) fn clear(&mut self) {
        refill(&mut self.first_out, 1, 0);
        self.targets.clear();
    }

    /// Adds the next node.
    #[inline]
    pub(crate) fn push(&mut self, successors: impl IntoIterator<Item = u32>) {
        self.targets.extend(successors);
        self.first_out.push(self.targets.len() as u32);
    }

    /// Derives the predecessors, by a counting sort, once every node is added.
    pub(crate) fn finish(&mut self) {
        let len = self.len();
        refill(&mut self.first_in, len + 2, 0);
        refill(&mut self.in_edges, self.targets.len(), InEdge::default());
        for &to in &self.targets {
            self.first_in[to as usize + 2] += 1;
        }
        for node in 2..len + 2 {
            self.first_in[node] += self.first_in[node - 1];
        }
        for from in 0..len {
            for (index, &to) in (0..).zip(&self.targets[span(&self.first_out, from)]) {
                let cursor = &mut self.first_in[to as usize + 1];
                self.in_edges[*cursor as usize] = InEdge { from: from as u32, index };
                *cursor += 1;
            }
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.first_out.len() - 1
    }

    /// The edges into `node`, in increasing order of their source.
    #[inline]
    pub(crate) fn in_edges(&self, node: u32) -> &[InEdge] {
        &self.in_edges[span(&self.first_in, node as usize)]
    }
}
