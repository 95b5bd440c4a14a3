//! A function as machine instructions over virtual registers: lowering's output, and the register
//! allocator's input.

mod graph;
mod operands;
mod parts;
mod var;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use rootwise_gcinfo::facts::Conversion;
use rootwise_ir::{self as ir, SignatureRef, SymbolRef, Trap, Type};
use rootwise_lsra::{self as lsra, Operand, RegSet, Value, ValueInfo};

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
    /// Whether its size matters more than its speed: it is out of line, or in no loop.
    pub(crate) is_rare: bool,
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
    /// Of the address that lies at this offset.
    CallThrough(CallSite, Base, i32),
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
    /// Whether it calls anything in line.
    pub(crate) calls: bool,
    /// How many prologs and epilogs it would take, at most, for each other call to make a frame.
    pub(crate) aside_edges: u32,
    /// Whether it calls something that could call on without end.
    pub(crate) recurses: bool,
    pub(crate) incoming_bytes: u32,
    pub(crate) popped: u32,
    pub(crate) outgoing_bytes: u32,
}

/// What a virtual register stands for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    Named(ir::Value),
    /// The constant with this index in [`MachineFunction::made`].
    Made(u32),
    Temporary,
}

pub(crate) struct MachineFunction<T: Target> {
    pub(crate) graph: Graph,
    pub(crate) insts: Vec<Inst<T::Inst, T::Test>>,
    /// The IR instruction that each comes from.
    pub(crate) origins: Vec<ir::Inst>,
    /// What each virtual register stands for.
    pub(crate) sources: Vec<Source>,
    /// The type and bits of each constant that lowering made.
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
            origins: Vec::new(),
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
        self.origins.clear();
        self.made.clear();
        self.vectors.clear();
        self.calls.clear();
        self.fixed.clear();
        self.needs = FrameNeeds::default();
    }

    /// Makes room for about so many instructions. A table that grew instead would leave its old
    /// memory behind, touched.
    pub(crate) fn reserve(&mut self, insts: usize) {
        self.insts.reserve(insts);
        self.origins.reserve(insts);
        self.sources.reserve(insts);
        self.graph.values.reserve(insts);
    }

    #[inline]
    pub(crate) fn add_value(&mut self, info: ValueInfo, source: Source) -> Value {
        self.graph.values.push(info);
        self.sources.push(source);
        Value::new(self.sources.len() - 1)
    }

    /// Tabulates the instructions' declarations for the allocator.
    pub(crate) fn collect_operands(&mut self) {
        self.graph.operands.reserve(3 * self.insts.len());
        self.graph.first_operand.reserve(self.insts.len() + 1);
        self.graph.clobbers.reserve(self.insts.len());
        let mut collect = Collect::new(&mut self.graph.operands, &self.calls, &self.fixed);
        for inst in &mut self.insts {
            self.graph.first_operand.push(collect.start_inst());
            Self::visit(inst, &mut collect);
            self.graph.clobbers.push(collect.clobbers());
        }
        self.graph.first_operand.push(collect.start_inst());
    }

    /// An instruction, with the allocator's locations in place of its virtual registers.
    #[inline(always)]
    pub(crate) fn assigned(
        &self,
        inst: lsra::Inst,
        allocation: &lsra::Allocation,
    ) -> Inst<T::Inst, T::Test> {
        let mut assigned = self.insts[inst.index()];
        Self::visit(&mut assigned, &mut Assign::new(allocation.locations(inst), &self.calls));
        assigned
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
            Inst::CallThrough(site, base, _) => {
                base.read(visit);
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
        match self.sources[value.index()] {
            Source::Made(made) => self.vectors[self.made[made as usize].1 as usize],
            Source::Named(value) => function.vector_literal(value).expect("it is a constant"),
            Source::Temporary => unreachable!("only constants are rebuilt"),
        }
    }

    /// The type and contents of a scalar that the allocator knows as a constant.
    pub(crate) fn constant(&self, function: &ir::Function, value: Value) -> (Type, ir::Constant) {
        match self.sources[value.index()] {
            Source::Made(made) => {
                let (ty, bits) = self.made[made as usize];
                (ty, ir::Constant::Bits(bits))
            }
            Source::Named(value) => {
                (function.ty(value), function.constant(value).expect("it is a constant"))
            }
            Source::Temporary => unreachable!("only constants are rebuilt"),
        }
    }
}
