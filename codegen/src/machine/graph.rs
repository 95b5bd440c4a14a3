//! A machine function as the register allocator sees it. It names no target, so all of them share
//! one compiled copy of the allocator.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap};
use rootwise_ir as ir;
use rootwise_lsra::{
    self as lsra, Allocation, Allocator, Block, Operand, RegSet, RegisterFile, Value, ValueInfo,
};

use crate::Options;

#[derive(Clone, Debug)]
pub(crate) struct BlockData {
    pub(crate) source: ir::Block,
    pub(crate) insts: Range<u32>,
    /// The block's stretch of `successors` and `arguments`.
    pub(crate) edges: Range<u32>,
    /// The block's stretch of `value_lists`.
    pub(crate) params: Range<u32>,
    pub(crate) frequency: f32,
    /// Whether a catch resumes there.
    pub(crate) is_resume: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Graph {
    pub(crate) blocks: PrimaryMap<Block, BlockData>,
    pub(crate) successors: Vec<Block>,
    /// Each edge's stretch of `value_lists`.
    pub(crate) arguments: Vec<Range<u32>>,
    pub(crate) value_lists: Vec<Value>,
    pub(crate) values: Vec<ValueInfo>,
    /// Every instruction's operands end to end, where each one's start, and its clobbers.
    pub(super) operands: Vec<Operand>,
    pub(super) first_operand: Vec<u32>,
    pub(super) clobbers: Vec<RegSet>,
}

impl Graph {
    pub(super) fn clear(&mut self) {
        self.blocks.clear();
        self.successors.clear();
        self.arguments.clear();
        self.value_lists.clear();
        self.values.clear();
        self.operands.clear();
        self.first_operand.clear();
        self.clobbers.clear();
    }

    /// Frees what only the allocator reads.
    pub(crate) fn release(&mut self) {
        let (blocks, values) = (std::mem::take(&mut self.blocks), std::mem::take(&mut self.values));
        *self = Self { blocks, values, ..Self::default() };
    }

    pub(crate) fn allocate<'a>(
        &self,
        allocator: &'a mut Allocator,
        registers: &RegisterFile<'_>,
        options: &Options,
    ) -> Result<&'a Allocation, String> {
        let mut settings = lsra::Options::default();
        (settings.effort, settings.stress) = (options.effort, options.stress);
        let allocation = allocator
            .run(self, registers, settings)
            .map_err(|error| format!("its registers cannot be allocated: {error}"))?;
        if options.check {
            lsra::check(self, registers, allocation)
                .map_err(|error| format!("compiler bug: wrong register allocation: {error}"))?;
        }
        Ok(allocation)
    }
}

#[inline]
fn stretch<'a, T>(items: &'a [T], range: &Range<u32>) -> &'a [T] {
    &items[range.start as usize..range.end as usize]
}

impl lsra::Program for Graph {
    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn num_values(&self) -> usize {
        self.values.len()
    }

    #[inline]
    fn insts(&self, block: Block) -> Range<u32> {
        self.blocks[block].insts.clone()
    }

    #[inline]
    fn successors(&self, block: Block) -> &[Block] {
        stretch(&self.successors, &self.blocks[block].edges)
    }

    #[inline]
    fn arguments(&self, block: Block, successor: usize) -> &[Value] {
        let edge = self.blocks[block].edges.start as usize + successor;
        stretch(&self.value_lists, &self.arguments[edge])
    }

    #[inline]
    fn parameters(&self, block: Block) -> &[Value] {
        stretch(&self.value_lists, &self.blocks[block].params)
    }

    #[inline]
    fn frequency(&self, block: Block) -> f32 {
        self.blocks[block].frequency
    }

    #[inline]
    fn is_landing(&self, block: Block) -> bool {
        self.blocks[block].is_resume
    }

    #[inline]
    fn operands(&self, inst: lsra::Inst) -> &[Operand] {
        let index = inst.index();
        stretch(&self.operands, &(self.first_operand[index]..self.first_operand[index + 1]))
    }

    #[inline]
    fn clobbers(&self, inst: lsra::Inst) -> RegSet {
        self.clobbers[inst.index()]
    }

    #[inline]
    fn value(&self, value: Value) -> ValueInfo {
        self.values[value.index()]
    }
}
