//! A function as machine instructions over virtual registers: lowering's output, and the register
//! allocator's input.

mod graph;
mod operands;
mod parts;
mod var;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use rootwise_gcinfo::facts::Conversion;
use rootwise_ir::{self as ir, SignatureRef, SymbolRef, Trap, Type};
use rootwise_lsra::{self as lsra, Operand, RegSet, Value};

pub(crate) use graph::{BlockData, Graph};
pub use operands::Operands;
pub(crate) use operands::{Assign, Collect};
pub use parts::{Base, Bump, BumpSize, Size};
pub use var::Var;

use crate::Target;

/// A call that the function makes or may make.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct CallSite(u32);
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
    pub(crate) stack_words: u32,
    pub(crate) popped: u32,
}

/// An instruction: one that means the same on every target, or one of the target's own.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Inst<I, Test> {
    /// Defines the parameters, and stands for the prolog.
    Entry(Fixed),
    /// The same bits under another GC kind.
    Convert {
        dst: Var,
        src: Var,
        conversion: Conversion,
    },
    /// The same bits under another name.
    Copy {
        dst: Var,
        src: Var,
    },
    /// Through a register, if it has one.
    Call(CallSite, Option<Var>),
    TailCall(CallSite, Option<Var>),
    CallIf(Test, CallSite),
    TrapIf(Test, Trap),
    Bump(Bump),
    ThreadAddress(Var, SymbolRef),
    KeepAlive(Var),
    NoGcBegin,
    NoGcEnd,
    Jump,
    Branch(Test),
    /// Reads the results, and stands for the epilog.
    Return(Fixed),
    Trap(Trap),
    /// Ends a catch. The function goes on at this block.
    Resume(ir::Block),
    /// Follows a call that never returns.
    Halt,
    Isa(I),
    /// A load or store that is its own null check.
    Faulting(I),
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
    pub(crate) graph: Graph,
    pub(crate) insts: Vec<Inst<T::Inst, T::Test>>,
    /// The IR instruction that each comes from.
    pub(crate) sources: Vec<ir::Inst>,
    /// The IR values that the first virtual registers stand for.
    pub(crate) named: Vec<ir::Value>,
    /// For each value that lowering made, its type, and its bits if it is a constant.
    pub(crate) made: Vec<(Type, u64)>,
    /// The bits of the vectors among those constants, which have an index here instead.
    pub(crate) vectors: Vec<u128>,
    pub(crate) calls: PrimaryMap<CallSite, CallData>,
    pub(crate) fixed: Vec<Operand>,
    pub(crate) needs: FrameNeeds,
}

impl<T: Target> Default for MachineFunction<T> {
    fn default() -> Self {
        Self {
            graph: Graph::default(),
            insts: Vec::new(),
            sources: Vec::new(),
            named: Vec::new(),
            made: Vec::new(),
            vectors: Vec::new(),
            calls: PrimaryMap::new(),
            fixed: Vec::new(),
            needs: FrameNeeds::default(),
        }
    }
}

impl<T: Target> MachineFunction<T> {
    pub(crate) fn clear(&mut self) {
        self.graph.clear();
        self.insts.clear();
        self.sources.clear();
        self.named.clear();
        self.made.clear();
        self.vectors.clear();
        self.calls.clear();
        self.fixed.clear();
        self.needs = FrameNeeds::default();
    }

    /// Tabulates the instructions' declarations for the allocator.
    pub(crate) fn collect_operands(&mut self) {
        let mut collect = Collect::new(&mut self.graph.operands, &self.calls, &self.fixed);
        for inst in &mut self.insts {
            self.graph.first_operand.push(collect.start_inst());
            Self::visit(inst, &mut collect);
            self.graph.clobbers.push(collect.clobbers());
        }
        self.graph.first_operand.push(collect.start_inst());
    }

    /// Puts the allocator's locations in place of the virtual registers.
    pub(crate) fn assign(&mut self, allocation: &lsra::Allocation) {
        let mut assign = Assign::new(allocation.all_locations(), &self.calls);
        self.insts.iter_mut().for_each(|inst| Self::visit(inst, &mut assign));
    }

    #[inline(always)]
    fn visit(inst: &mut Inst<T::Inst, T::Test>, visit: &mut impl operands::Walk) {
        match inst {
            Inst::Entry(fixed) | Inst::Return(fixed) => visit.fixed(*fixed),
            Inst::Convert { dst, src, conversion: _ } | Inst::Copy { dst, src } => {
                visit.modify(dst, src)
            }
            Inst::Call(site, target) => {
                target.iter_mut().for_each(|target| visit.read(target));
                visit.call(*site);
            }
            // The epilog restores the callee-saved registers, so the target is in none of those.
            Inst::TailCall(site, target) => {
                target.iter_mut().for_each(|target| visit.read_in(target, T::ABI.tail_target));
                visit.call(*site);
            }
            Inst::CallIf(test, site) => {
                T::test_operands(test, visit);
                visit.call(*site);
            }
            Inst::TrapIf(test, _) | Inst::Branch(test) => T::test_operands(test, visit),
            Inst::Bump(bump) => bump.operands(visit),
            Inst::ThreadAddress(dst, _) => {
                visit.write_in(dst, T::ABI.results[0][0]);
                visit.clobber(T::ABI.thread_local_clobbers);
            }
            Inst::KeepAlive(pointer) => visit.read_anywhere(pointer),
            Inst::NoGcBegin | Inst::NoGcEnd | Inst::Jump | Inst::Trap(_) | Inst::Halt => {}
            Inst::Resume(_) => visit.clobber(T::ABI.results[0][0].into()),
            Inst::Isa(inst) | Inst::Faulting(inst) => T::operands(inst, visit),
        }
    }

    /// The bits of a vector that the allocator knows as a constant.
    pub(crate) fn vector(&self, function: &ir::Function, value: Value) -> u128 {
        match value.index().checked_sub(self.named.len()) {
            Some(made) => self.vectors[self.made[made].1 as usize],
            None => function.vector_literal(self.named[value.index()]).expect("it is a constant"),
        }
    }

    /// The type and contents of a scalar that the allocator knows as a constant.
    pub(crate) fn constant(&self, function: &ir::Function, value: Value) -> (Type, ir::Constant) {
        match value.index().checked_sub(self.named.len()) {
            Some(made) => (self.made[made].0, ir::Constant::Bits(self.made[made].1)),
            None => {
                let value = self.named[value.index()];
                (function.ty(value), function.constant(value).expect("only constants are rebuilt"))
            }
        }
    }
}
