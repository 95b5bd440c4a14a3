//! The shape of the control flow: who dominates whom, and where the loops are.

use std::mem::take;

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;

use crate::analysis::{Arrival, Dominators};
use crate::{Block, Function};

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    /// Its index in the order, and that of the first block after it that it does not dominate.
    place: u32,
    end: u32,
    parent: PackedOption<Block>,
    /// The header of the innermost loop that it is in, apart from one that it heads.
    enclosing: PackedOption<Block>,
    /// How many of the edges into it close a cycle.
    returns: u32,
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
    dominators: Dominators,
    headers: Vec<Block>,
    /// The outermost header found so far for each block, by way of others.
    outermost: Vec<Block>,
    pending: Vec<Block>,
}

impl Flow {
    /// Also drops the blocks that nothing leads to.
    pub(super) fn compute(&mut self, function: &mut Function) {
        self.dominators.compute(function);
        function.order.retain(|&block| self.dominators.is_reachable(block));
        self.place_blocks(function);
        self.find_loops();
    }

    fn place_blocks(&mut self, function: &Function) {
        let dominators = &self.dominators;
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
        let (mut outermost, mut pending) = (take(&mut self.outermost), take(&mut self.pending));
        outermost.clear();
        for &header in self.order.iter().rev() {
            for &Arrival { from, .. } in self.dominators.arrivals(header).iter().rev() {
                if self.place(from) < self.place(header) {
                    break;
                }
                self.nodes[header.index()].returns += 1;
                match self.dominates(header, from) {
                    true => pending.push(from),
                    false => self.nodes[header.index()].is_tangled = true,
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
                    pending.extend(self.arrivals(block).iter().map(|it| it.from));
                }
            }
        }
        (self.outermost, self.pending) = (outermost, pending);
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

    /// The edges into a block.
    #[inline]
    pub(super) fn arrivals(&self, block: Block) -> &[Arrival] {
        self.dominators.arrivals(block)
    }

    /// Those from earlier blocks, and those that close a cycle.
    #[inline]
    pub(super) fn entries_and_returns(&self, block: Block) -> (&[Arrival], &[Arrival]) {
        let all = self.arrivals(block);
        all.split_at(all.len() - self.nodes[block.index()].returns as usize)
    }

    pub(super) fn is_acyclic(&self) -> bool {
        self.nodes.iter().all(|node| node.returns == 0)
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
