//! The shape of the control flow: who dominates whom, and where the loops are.

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;

use crate::analysis::{Dominators, Grouped};
use crate::{Block, Edge, Function};

/// An edge, and the block that it leaves.
#[derive(Clone, Copy, Debug)]
pub(super) struct Arrival {
    pub(super) from: Block,
    pub(super) edge: Edge,
}

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    /// Its index in the order, and that of the first block after it that it does not dominate.
    place: u32,
    end: u32,
    parent: PackedOption<Block>,
    /// The header of the innermost loop that it is in, apart from one that it heads.
    enclosing: PackedOption<Block>,
    is_header: bool,
    is_tangled: bool,
}

/// A *loop* is a header, and the blocks that it dominates and that lead back to it. Any other cycle
/// is irreducible: it is no loop, and some block of it is *tangled*.
#[derive(Debug, Default)]
pub(super) struct Flow {
    /// Each block comes just before those that it dominates, and after the sources of all its
    /// edges but those that close a cycle.
    order: Vec<Block>,
    nodes: Vec<Node>,
    arrivals: Grouped<Arrival>,
    headers: Vec<Block>,
}

impl Flow {
    /// Also drops the blocks that nothing leads to.
    pub(super) fn compute(&mut self, function: &mut Function) {
        let dominators = Dominators::new(function);
        function.order.retain(|&block| dominators.is_reachable(block));
        self.place_blocks(function, &dominators);
        let edges = self.order.iter().flat_map(|&from| {
            let edges = function.edges(from).iter();
            edges.map(move |edge| (edge, Arrival { from, edge }))
        });
        let edges = edges.map(|(edge, arrival)| (function.target(edge).index(), arrival));
        self.arrivals = Grouped::new(function.block_bound(), edges);
        self.find_loops();
    }

    fn place_blocks(&mut self, function: &Function, dominators: &Dominators) {
        self.nodes.clear();
        self.nodes.resize(function.block_bound(), Node::default());
        self.order.clear();
        self.order.resize(function.order.len(), function.entry());
        // Until its last child is placed, a block's `end` is where the next one goes.
        for &block in dominators.postorder().iter().rev() {
            let parent = dominators.parent(block);
            let place = parent.map_or(0, |parent| {
                let next = &mut self.nodes[parent.index()].end;
                std::mem::replace(next, *next + dominators.subtree(block).len() as u32)
            });
            self.order[place as usize] = block;
            self.nodes[block.index()] =
                Node { place, end: place + 1, parent: parent.into(), ..Node::default() };
        }
    }

    /// Inner loops come first, and each then stands for all its blocks.
    fn find_loops(&mut self) {
        self.headers.clear();
        let (mut outermost, mut pending) = (Vec::<Block>::new(), Vec::new());
        for &header in self.order.iter().rev() {
            for &Arrival { from, .. } in self.arrivals.get(header.index()) {
                if self.dominates(header, from) {
                    pending.push(from);
                } else if self.place(from) > self.place(header) {
                    self.nodes[header.index()].is_tangled = true;
                }
            }
            if pending.is_empty() {
                continue;
            }
            outermost.extend((outermost.len()..self.nodes.len()).map(Block::new));
            self.nodes[header.index()].is_header = true;
            self.headers.push(header);
            while let Some(mut block) = pending.pop() {
                while outermost[block.index()] != block {
                    outermost[block.index()] = outermost[outermost[block.index()].index()];
                    block = outermost[block.index()];
                }
                if block != header {
                    outermost[block.index()] = header;
                    self.nodes[block.index()].enclosing = header.into();
                    pending.extend(self.arrivals.get(block.index()).iter().map(|it| it.from));
                }
            }
        }
    }

    pub(super) fn order(&self) -> &[Block] {
        &self.order
    }

    /// A block's index in the [`order`](Self::order).
    #[inline]
    pub(super) fn place(&self, block: Block) -> u32 {
        self.nodes[block.index()].place
    }

    /// The immediate dominator.
    #[inline]
    pub(super) fn parent(&self, block: Block) -> Option<Block> {
        self.nodes[block.index()].parent.expand()
    }

    /// The blocks whose [`parent`](Self::parent) is `block`.
    pub(super) fn children(&self, block: Block) -> impl Iterator<Item = Block> + Clone {
        let Node { place, end, .. } = self.nodes[block.index()];
        let at = move |place: u32| (place < end).then(|| self.order[place as usize]);
        std::iter::successors(at(place + 1), move |child| at(self.nodes[child.index()].end))
    }

    #[inline]
    pub(super) fn dominates(&self, a: Block, b: Block) -> bool {
        let Node { place, end, .. } = self.nodes[a.index()];
        (place..end).contains(&self.place(b))
    }

    /// The edges into a block, in the order of their sources.
    #[inline]
    pub(super) fn arrivals(&self, block: Block) -> &[Arrival] {
        self.arrivals.get(block.index())
    }

    /// Those from earlier blocks, and those that close a cycle.
    pub(super) fn entries_and_returns(&self, block: Block) -> (&[Arrival], &[Arrival]) {
        let all = self.arrivals(block);
        all.split_at(all.partition_point(|it| self.place(it.from) < self.place(block)))
    }

    /// The headers of the loops, each before that of the loop around it.
    pub(super) fn headers(&self) -> &[Block] {
        &self.headers
    }

    #[inline]
    pub(super) fn is_header(&self, block: Block) -> bool {
        self.nodes[block.index()].is_header
    }

    /// Whether an edge from a later block, which it does not dominate, leads to it.
    #[inline]
    pub(super) fn is_tangled(&self, block: Block) -> bool {
        self.nodes[block.index()].is_tangled
    }

    /// The header of the innermost loop that a block is in.
    #[inline]
    pub(super) fn innermost(&self, block: Block) -> Option<Block> {
        if self.is_header(block) { Some(block) } else { self.enclosing(block) }
    }

    /// The same, apart from a loop that the block heads.
    #[inline]
    pub(super) fn enclosing(&self, block: Block) -> Option<Block> {
        self.nodes[block.index()].enclosing.expand()
    }
}
