//! A compact copy of the control-flow graph, numbered by a depth-first walk.
//!
//! An edge *retreats* if it leads to a node that the walk was still inside. Every cycle has such
//! an edge, reducible or not, and the other edges form an acyclic graph.

use std::ops::Range;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use rootwise_ir::{Block, Function};

/// A block, numbered in the order in which the walk first reached them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Node(u32);
entity_impl!(Node, "node");

impl Node {
    pub(super) const ENTRY: Self = Self(0);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Edge(u32);
entity_impl!(Edge, "edge");

#[derive(Debug)]
struct NodeData {
    block: Block,
    edges: Range<u32>,
    /// The start of the list of the edges that lead to it.
    first_in: PackedOption<Edge>,
    /// The last node that the walk reached from it.
    last_descendant: Node,
    /// Its forward edges that have yet to [`arrive`](Flow::arrive).
    waiting: u32,
    heads_loop: bool,
}

#[derive(Debug)]
struct EdgeData {
    source: Node,
    target: Node,
    next_in: PackedOption<Edge>,
}

#[derive(Debug, Default)]
pub(super) struct Flow {
    nodes: PrimaryMap<Node, NodeData>,
    edges: PrimaryMap<Edge, EdgeData>,
    node_of: Vec<PackedOption<Node>>,
    postorder: Vec<Node>,
    /// The open nodes, each with its edges that have not been followed.
    stack: Vec<(Node, rootwise_ir::Edges, u32)>,
}

/// The last descendant of a node that the walk is still inside.
const OPEN: Node = Node(u32::MAX - 1);

impl Flow {
    pub(super) fn compute(&mut self, function: &Function) {
        self.nodes.clear();
        self.edges.clear();
        self.postorder.clear();
        self.node_of.clear();
        self.node_of.resize(function.block_bound(), None.into());

        self.enter(function, function.entry());
        while let Some((source, edges, followed)) = self.stack.last_mut() {
            let (source, index) = (*source, *followed);
            if index as usize == edges.len() {
                self.nodes[source].last_descendant = Node::new(self.nodes.len() - 1);
                self.postorder.push(source);
                self.stack.pop();
                continue;
            }
            *followed += 1;
            let block = function.target(edges.get(index as usize));
            let known = self.node(block);
            let target = known.unwrap_or_else(|| self.enter(function, block));
            let edge = Edge(self.nodes[source].edges.start + index);
            let data = &mut self.nodes[target];
            match known.is_some() && data.last_descendant == OPEN {
                true => data.heads_loop = true,
                false => data.waiting += 1,
            }
            let next_in = std::mem::replace(&mut data.first_in, edge.into());
            self.edges[edge] = EdgeData { source, target, next_in };
        }
    }

    fn enter(&mut self, function: &Function, block: Block) -> Node {
        let (node, edges, start) = (self.nodes.next_key(), function.edges(block), self.edges.len());
        for _ in 0..edges.len() {
            self.edges.push(EdgeData { source: node, target: node, next_in: None.into() });
        }
        self.nodes.push(NodeData {
            block,
            edges: start as u32..self.edges.len() as u32,
            first_in: None.into(),
            last_descendant: OPEN,
            waiting: 0,
            heads_loop: false,
        });
        self.node_of[block.index()] = node.into();
        self.stack.push((node, edges, 0));
        node
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Each node comes after its ancestors in the walk.
    #[inline]
    pub(super) fn preorder(&self) -> impl DoubleEndedIterator<Item = Node> + use<> {
        self.nodes.keys()
    }

    /// Each node comes after the targets of its forward edges.
    #[inline]
    pub(super) fn postorder(&self) -> impl DoubleEndedIterator<Item = Node> {
        self.postorder.iter().copied()
    }

    #[inline]
    pub(super) fn node(&self, block: Block) -> Option<Node> {
        self.node_of[block.index()].expand()
    }

    #[inline]
    pub(super) fn block(&self, node: Node) -> Block {
        self.nodes[node].block
    }

    /// In the terminator's order.
    #[inline]
    pub(super) fn edges(&self, node: Node) -> impl ExactSizeIterator<Item = Edge> + use<> {
        self.nodes[node].edges.clone().map(Edge)
    }

    #[inline]
    pub(super) fn target(&self, edge: Edge) -> Node {
        self.edges[edge].target
    }

    #[inline]
    pub(super) fn predecessors(&self, node: Node) -> impl Iterator<Item = Node> {
        let next = |&edge: &Edge| self.edges[edge].next_in.expand();
        std::iter::successors(self.nodes[node].first_in.expand(), next)
            .map(|edge| self.edges[edge].source)
    }

    /// Whether the walk reached `source` from `target`, so that an edge between them retreats.
    #[inline]
    pub(super) fn retreats(&self, source: Node, target: Node) -> bool {
        (target..=self.nodes[target].last_descendant).contains(&source)
    }

    /// Whether an edge retreats to `node`.
    #[inline]
    pub(super) fn heads_loop(&self, node: Node) -> bool {
        self.nodes[node].heads_loop
    }

    /// Counts off a forward edge into `node`, and says whether that was the last.
    #[inline]
    pub(super) fn arrive(&mut self, node: Node) -> bool {
        self.nodes[node].waiting -= 1;
        self.nodes[node].waiting == 0
    }
}
