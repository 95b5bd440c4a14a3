//! The control-flow graph, the weight of each block, and the order in which to scan them.

use crate::program::blocks;
use crate::support::{Graph, Table};
use crate::{Block, Cause, Error, Inst, Program};

/// The weight of a block that runs once for each call. That of a cold one is 1.
const UNIT_WEIGHT: f32 = 256.0;
/// The least and greatest weights of the others.
const HOT_WEIGHT: u64 = 8;
const HIGHEST_WEIGHT: u64 = 1 << 56;

#[derive(Clone, Copy, Default)]
pub(crate) struct BlockInfo {
    /// The block's instructions are `start..end`.
    pub(crate) start: u32,
    pub(crate) end: u32,
    pub(crate) weight: u64,
}

impl BlockInfo {
    #[inline]
    pub(crate) fn is_cold(self) -> bool {
        self.weight < HOT_WEIGHT
    }

    #[inline]
    pub(crate) fn insts(self) -> impl DoubleEndedIterator<Item = Inst> {
        (self.start..self.end).map(Inst::from_u32)
    }

    #[inline]
    pub(crate) fn terminator(self) -> Inst {
        Inst::from_u32(self.end - 1)
    }
}

#[derive(Default)]
pub(crate) struct Cfg {
    pub(crate) blocks: Table<Block, BlockInfo>,
    pub(crate) graph: Graph,
    /// Layout order, except that a block waits for one of its predecessors.
    pub(crate) scan_order: Vec<Block>,
    reached: Table<Block, bool>,
}

impl Cfg {
    pub(crate) fn build(&mut self, program: &impl Program) -> Result<(), Error> {
        let len = program.num_blocks();
        if len == 0 {
            return Err(Cause::BadBlock(Block::from_u32(0)).at(Inst::from_u32(0)));
        }
        self.blocks.reset(len, BlockInfo::default());
        self.graph.clear();
        let mut start = 0;
        for block in blocks(program) {
            let insts = program.insts(block);
            if insts.start != start || insts.is_empty() {
                return Err(Cause::BadBlock(block).at(Inst::from_u32(start)));
            }
            let weight = match program.frequency(block) {
                0.0 => 1,
                frequency => ((frequency * UNIT_WEIGHT) as u64).clamp(HOT_WEIGHT, HIGHEST_WEIGHT),
            };
            self.blocks[block] = BlockInfo { start, end: insts.end, weight };
            start = insts.end;

            let successors = program.successors(block);
            if let Some(&bad) = successors.iter().find(|to| !(1..len as u32).contains(&to.as_u32()))
            {
                return Err(Cause::BadSuccessor(bad).at(self.blocks[block].terminator()));
            }
            self.graph.push(successors.iter().map(|to| to.as_u32()));
        }
        self.graph.finish();
        self.order(program)
    }

    fn order(&mut self, program: &impl Program) -> Result<(), Error> {
        self.reached.reset_with(self.blocks.len(), |block| block.as_u32() == 0);
        self.scan_order.clear();
        let mut done = 0;
        for turn in blocks(program) {
            if self.reached[turn] {
                self.scan_order.push(turn);
            }
            while let Some(&block) = self.scan_order.get(done) {
                done += 1;
                for &next in program.successors(block) {
                    let missed_its_turn = !self.reached[next] && next < turn;
                    self.reached[next] = true;
                    if missed_its_turn {
                        self.scan_order.push(next);
                    }
                }
            }
        }
        match blocks(program).find(|&block| !self.reached[block]) {
            Some(lost) => Err(Cause::Unreachable(lost).at(Inst::from_u32(self.blocks[lost].start))),
            None => Ok(()),
        }
    }

    /// The edges into `block`: each one's source, and its index among the source's successors.
    #[inline]
    pub(crate) fn in_edges(&self, block: Block) -> impl ExactSizeIterator<Item = (Block, usize)> {
        let edges = self.graph.in_edges(block.as_u32()).iter();
        edges.map(|edge| (Block::from_u32(edge.from), edge.index as usize))
    }

    /// How often an edge is thought to be taken.
    #[inline]
    pub(crate) fn edge_weight(&self, from: Block, to: Block) -> u64 {
        self.blocks[from].weight.min(self.blocks[to].weight)
    }
}
