//! The simplest [`Program`]: vectors, filled in by hand or at random.

use std::fmt::{self, Write};
use std::ops::Range;

use cranelift_entity::PrimaryMap;

use crate::{Allocation, Block, Inst, Operand, Program, RegSet, Step, Value, ValueInfo};

#[derive(Clone)]
struct BlockData {
    insts: Range<u32>,
    parameters: Vec<Value>,
    successors: Vec<Block>,
    arguments: Vec<Vec<Value>>,
    loop_depth: u32,
    is_cold: bool,
}

/// A program that is built in layout order. Nothing is validated.
#[derive(Clone, Default)]
pub struct Function {
    values: PrimaryMap<Value, ValueInfo>,
    blocks: PrimaryMap<Block, BlockData>,
    insts: PrimaryMap<Inst, (Vec<Operand>, RegSet)>,
}

impl Function {
    /// Adds a value.
    pub fn add_value(&mut self, info: ValueInfo) -> Value {
        self.values.push(info)
    }

    /// Starts the next block.
    pub fn add_block(&mut self, parameters: &[Value], loop_depth: u32, is_cold: bool) -> Block {
        let start = self.insts.len() as u32;
        self.blocks.push(BlockData {
            insts: start..start,
            parameters: parameters.to_vec(),
            successors: Vec::new(),
            arguments: Vec::new(),
            loop_depth,
            is_cold,
        })
    }

    /// Adds an instruction to the last block.
    pub fn add_inst(&mut self, operands: &[Operand], clobbers: RegSet) -> Inst {
        self.last_block().insts.end += 1;
        self.insts.push((operands.to_vec(), clobbers))
    }

    /// Adds a successor to the last block.
    pub fn add_edge(&mut self, to: Block, arguments: &[Value]) {
        let block = self.last_block();
        block.successors.push(to);
        block.arguments.push(arguments.to_vec());
    }

    /// An instruction's operands and clobbers, for a test to alter.
    pub fn inst_mut(&mut self, inst: Inst) -> (&mut Vec<Operand>, &mut RegSet) {
        let (operands, clobbers) = &mut self.insts[inst];
        (operands, clobbers)
    }

    /// A block's successors, for a test to alter.
    pub fn successors_mut(&mut self, block: Block) -> &mut [Block] {
        &mut self.blocks[block].successors
    }

    fn last_block(&mut self) -> &mut BlockData {
        self.blocks.last_mut().expect("a block has been started").1
    }

    /// An allocation of this function, with its root changes, for people to read.
    pub fn listing(&self, allocation: &Allocation) -> String {
        let mut text = String::new();
        let mut changes = allocation.root_changes().iter().peekable();
        for block in allocation.blocks() {
            _ = writeln!(text, "{block}: {:?}", allocation.origin(block));
            for at in allocation.block_steps(block) {
                while let Some(change) = changes.next_if(|change| change.step as usize == at) {
                    let (sign, root) =
                        (if change.live { '+' } else { '-' }, allocation.root(change.root));
                    _ = writeln!(text, "        {sign}{:?} {:?}", root.location, root.kind);
                }
                _ = match allocation.steps()[at] {
                    Step::Inst(inst) => {
                        writeln!(text, "{at:5} {inst} {:?}", allocation.locations(inst))
                    }
                    step => writeln!(text, "{at:5} {step:?}"),
                };
            }
        }
        text
    }
}

impl Program for Function {
    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn num_values(&self) -> usize {
        self.values.len()
    }

    fn insts(&self, block: Block) -> Range<u32> {
        self.blocks[block].insts.clone()
    }

    fn successors(&self, block: Block) -> &[Block] {
        &self.blocks[block].successors
    }

    fn arguments(&self, block: Block, successor: usize) -> &[Value] {
        &self.blocks[block].arguments[successor]
    }

    fn parameters(&self, block: Block) -> &[Value] {
        &self.blocks[block].parameters
    }

    fn frequency(&self, block: Block) -> f32 {
        let BlockData { loop_depth, is_cold, .. } = self.blocks[block];
        if is_cold { 0.0 } else { 8f32.powi(loop_depth.cast_signed()) }
    }

    fn operands(&self, inst: Inst) -> &[Operand] {
        &self.insts[inst].0
    }

    fn clobbers(&self, inst: Inst) -> RegSet {
        self.insts[inst].1
    }

    fn value(&self, value: Value) -> ValueInfo {
        self.values[value]
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (value, info) in &self.values {
            write!(f, "\n{value}: {info:?}")?;
        }
        for (block, data) in &self.blocks {
            let cold = if data.is_cold { ", cold" } else { "" };
            write!(f, "\n{block}{:?}: depth {}{cold}", data.parameters, data.loop_depth)?;
            for inst in data.insts.clone().map(Inst::from_u32) {
                write!(
                    f,
                    "\n    {inst} {:?} clobbers {:?}",
                    self.operands(inst),
                    self.clobbers(inst)
                )?;
            }
            for (to, arguments) in data.successors.iter().zip(&data.arguments) {
                write!(f, "\n    -> {to}{arguments:?}")?;
            }
        }
        writeln!(f)
    }
}
