//! A function as machine instructions over virtual registers: lowering's output, and the register
//! allocator's input.

mod operands;
mod parts;
mod var;

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use rootwise_gcinfo::facts::Conversion;
use rootwise_ir::{self as ir, SignatureRef, SymbolRef, Trap, Type};
use rootwise_lsra::{self as lsra, Block, Operand, RegSet, Value, ValueInfo};

pub use operands::Operands;
pub(crate) use operands::{Assign, Collect};
pub use parts::{Base, Bump, BumpSize};
pub use var::Var;

use crate::Target;

/// A call that the function makes or may make.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct CallSite(u32);
entity_impl!(CallSite, "site");

/// A stretch of `MachineFunction::fixed`: operands that a convention has placed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fixed {
    pub(crate) start: u32,
    pub(crate) end: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct CallData {
    pub(crate) signature: SignatureRef,
    /// The callee, unless the call is indirect.
    pub(crate) symbol: Option<SymbolRef>,
    pub(crate) operands: Fixed,
    pub(crate) clobbers: RegSet,
    pub(crate) results: RegSet,
    pub(crate) popped: u32,
}

/// An instruction: one that means the same on every target, or one of the target's own.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Inst<I> {
    /// Defines the parameters, and stands for the prolog.
    Entry(Fixed),
    /// The same bits under another GC kind.
    Convert {
        dst: Var,
        src: Var,
        conversion: Conversion,
    },
    Call(CallSite),
    IndirectCall(CallSite, Var),
    NoGcBegin,
    NoGcEnd,
    Jump,
    /// Reads the results, and stands for the epilog.
    Return(Fixed),
    Trap(Trap),
    Isa(I),
}

#[derive(Clone, Debug)]
pub(crate) struct BlockData {
    pub(crate) source: ir::Block,
    pub(crate) insts: Range<u32>,
    /// The block's stretch of `successors` and `arguments`.
    pub(crate) edges: Range<u32>,
    /// The block's stretch of `value_lists`.
    pub(crate) params: Range<u32>,
    pub(crate) loop_depth: u32,
    pub(crate) cold: bool,
}

/// What the function's code asks of its frame.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FrameNeeds {
    /// Whether it calls anything, a trap routine included.
    pub(crate) calls: bool,
    /// Whether it calls something that could call on without end.
    pub(crate) recurses: bool,
    pub(crate) incoming_bytes: u32,
    pub(crate) popped: u32,
    pub(crate) outgoing_bytes: u32,
}

pub(crate) struct MachineFunction<T: Target> {
    pub(crate) blocks: PrimaryMap<Block, BlockData>,
    pub(crate) insts: Vec<Inst<T::Inst>>,
    pub(crate) successors: Vec<Block>,
    /// Each edge's stretch of `value_lists`.
    pub(crate) arguments: Vec<Range<u32>>,
    pub(crate) value_lists: Vec<Value>,
    /// The IR's values keep their numbers; those that lowering made follow.
    pub(crate) values: Vec<ValueInfo>,
    /// For each value that lowering made, its type, and its bits if it is a constant.
    pub(crate) made: Vec<(Type, u64)>,
    pub(crate) calls: PrimaryMap<CallSite, CallData>,
    pub(crate) fixed: Vec<Operand>,
    pub(crate) needs: FrameNeeds,
    /// Every instruction's operands end to end, where each one's start, and its clobbers.
    operands: Vec<Operand>,
    first_operand: Vec<u32>,
    clobbers: Vec<RegSet>,
}

impl<T: Target> Default for MachineFunction<T> {
    fn default() -> Self {
        Self {
            blocks: PrimaryMap::new(),
            insts: Vec::new(),
            successors: Vec::new(),
            arguments: Vec::new(),
            value_lists: Vec::new(),
            values: Vec::new(),
            made: Vec::new(),
            calls: PrimaryMap::new(),
            fixed: Vec::new(),
            needs: FrameNeeds::default(),
            operands: Vec::new(),
            first_operand: Vec::new(),
            clobbers: Vec::new(),
        }
    }
}

impl<T: Target> MachineFunction<T> {
    pub(crate) fn clear(&mut self) {
        self.blocks.clear();
        self.insts.clear();
        self.successors.clear();
        self.arguments.clear();
        self.value_lists.clear();
        self.values.clear();
        self.made.clear();
        self.calls.clear();
        self.fixed.clear();
        self.needs = FrameNeeds::default();
        self.operands.clear();
        self.first_operand.clear();
        self.clobbers.clear();
    }

    /// Tabulates the instructions' declarations for the allocator.
    pub(crate) fn collect_operands(&mut self) {
        let mut collect = Collect::new(&mut self.operands, &self.calls, &self.fixed);
        for inst in &mut self.insts {
            self.first_operand.push(collect.start_inst());
            Self::visit(inst, &mut collect);
            self.clobbers.push(collect.clobbers());
        }
        self.first_operand.push(collect.start_inst());
    }

    /// Puts the allocator's locations in place of the virtual registers.
    pub(crate) fn assign(&mut self, allocation: &lsra::Allocation) {
        let mut assign = Assign::new(allocation.all_locations(), &self.calls);
        self.insts.iter_mut().for_each(|inst| Self::visit(inst, &mut assign));
    }

    #[inline(always)]
    fn visit(inst: &mut Inst<T::Inst>, visit: &mut impl operands::Walk) {
        match inst {
            Inst::Entry(fixed) | Inst::Return(fixed) => visit.fixed(*fixed),
            Inst::Convert { dst, src, conversion: _ } => visit.modify(dst, src),
            Inst::Call(site) => visit.call(*site),
            Inst::IndirectCall(site, target) => {
                visit.read(target);
                visit.call(*site);
            }
            Inst::NoGcBegin | Inst::NoGcEnd | Inst::Jump | Inst::Trap(_) => {}
            Inst::Isa(inst) => T::operands(inst, visit),
        }
    }

    /// The type and contents of a value that the allocator knows as a constant.
    pub(crate) fn constant(&self, function: &ir::Function, value: Value) -> (Type, ir::Constant) {
        match value.index().checked_sub(function.value_bound()) {
            Some(made) => (self.made[made].0, ir::Constant::Bits(self.made[made].1)),
            None => {
                let value = ir::Value::new(value.index());
                (function.ty(value), function.constant(value).expect("only constants are rebuilt"))
            }
        }
    }
}

#[inline]
fn stretch<'a, T>(items: &'a [T], range: &Range<u32>) -> &'a [T] {
    &items[range.start as usize..range.end as usize]
}

impl<T: Target> lsra::Program for MachineFunction<T> {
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
    fn loop_depth(&self, block: Block) -> u32 {
        self.blocks[block].loop_depth
    }

    #[inline]
    fn is_cold(&self, block: Block) -> bool {
        self.blocks[block].cold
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
