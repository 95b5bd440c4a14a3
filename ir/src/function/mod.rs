//! A function: a few flat tables, indexed by the types in `entities`.
//!
//! Constants are values that no instruction defines. They belong to no block, so they need no
//! dominance or liveness, and a target folds or rebuilds them wherever they are used.

mod aliases;
mod definition;
mod edit;
mod impossible;
mod names;
mod position;

use std::ops::Range;
use std::sync::Arc;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{ListPool, PrimaryMap};

pub(crate) use self::aliases::Aliases;
use self::definition::Definitions;
pub use self::definition::{Constant, Definition};
pub(crate) use self::names::{Names, Table as NameTable};
pub(crate) use self::position::Position;
pub use self::position::{Inlined, Source};
use crate::{
    Block, BumpPlan, BumpRef, CasesRef, Clause, ClausesRef, Edge, Edges, InlinedRef, Inst, Layout,
    LayoutRef, Op, Signature, SignatureRef, Slot, StructRef, Symbol, SymbolRef, Type, Value,
    ValueList, Values, VectorRef,
};

/// One case of a `switch`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Case {
    /// The value that selects it, sign-extended.
    pub value: i64,
    /// Which of the switch's edges it follows.
    pub edge: u32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct BlockData {
    pub(crate) params: ValueList,
    /// The block's stretch of `Function::schedule`.
    pub(crate) insts: Range<u32>,
    pub(crate) cold: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct InstData {
    pub(crate) op: Op,
    /// Further results are numbered on from this one.
    pub(crate) first_result: PackedOption<Value>,
    pub(crate) position: Position,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct EdgeData {
    pub(crate) target: Block,
    pub(crate) args: ValueList,
}

/// What a slot is for, besides holding its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SlotKind {
    Plain,
    Pinned,
    Exposed,
}

#[derive(Clone, Debug)]
pub(crate) struct SlotData {
    pub(crate) layout: Layout,
    pub(crate) kind: SlotKind,
    /// Whether morph has made variables of it. Nothing uses its address then.
    pub(crate) is_removed: bool,
}

/// A function in SSA form, complete in itself. Only a [`Builder`](crate::Builder) makes one.
///
/// The accessors panic when given an index from another function.
#[derive(Clone, Debug)]
pub struct Function {
    pub(crate) name: Symbol,
    pub(crate) signature: Arc<Signature>,
    /// The reachable blocks as the front end ordered them, entry first.
    pub(crate) order: Vec<Block>,
    pub(crate) blocks: PrimaryMap<Block, BlockData>,
    /// The instructions of every block, end to end. A pass that adds some writes a new schedule.
    pub(crate) schedule: Vec<Inst>,
    pub(crate) insts: PrimaryMap<Inst, InstData>,
    pub(crate) edges: PrimaryMap<Edge, EdgeData>,
    pub(crate) types: PrimaryMap<Value, Type>,
    pub(crate) definitions: Definitions,
    pub(crate) lists: ListPool<Value>,
    pub(crate) slots: PrimaryMap<Slot, SlotData>,
    pub(crate) symbols: PrimaryMap<SymbolRef, Symbol>,
    pub(crate) signatures: PrimaryMap<SignatureRef, Arc<Signature>>,
    pub(crate) layouts: PrimaryMap<LayoutRef, Layout>,
    pub(crate) structs: PrimaryMap<StructRef, Layout>,
    pub(crate) cases: PrimaryMap<CasesRef, Arc<[Case]>>,
    pub(crate) clauses: PrimaryMap<ClausesRef, Arc<[Clause]>>,
    pub(crate) bumps: PrimaryMap<BumpRef, BumpPlan>,
    pub(crate) vectors: PrimaryMap<VectorRef, u128>,
    pub(crate) inlined: PrimaryMap<InlinedRef, Inlined>,
    /// The sources that do not fit in a [`Position`].
    pub(crate) sources: Vec<Source>,
    pub(crate) names: Arc<Names>,
}

impl Function {
    /// Its symbol.
    pub fn name(&self) -> &Symbol {
        &self.name
    }

    /// How it is called.
    pub fn signature(&self) -> &Arc<Signature> {
        &self.signature
    }

    /// The blocks, all reachable, in the front end's order.
    #[inline]
    pub fn blocks(&self) -> &[Block] {
        &self.order
    }

    /// The first block. Its parameters are the function's, and no edge leads to it.
    #[inline]
    pub fn entry(&self) -> Block {
        self.order[0]
    }

    /// A block's parameters. Where the function takes a struct, the entry block has the address of
    /// the slot that it arrives in.
    #[inline]
    pub fn params(&self, block: Block) -> &[Value] {
        self.list(self.blocks[block].params)
    }

    /// A block's instructions. The last is its terminator.
    #[inline]
    pub fn insts(&self, block: Block) -> &[Inst] {
        let Range { start, end } = self.blocks[block].insts;
        &self.schedule[start as usize..end as usize]
    }

    /// A block's last instruction.
    #[inline]
    pub fn terminator(&self, block: Block) -> &Op {
        self.op(self.schedule[self.blocks[block].insts.end as usize - 1])
    }

    /// The edges that leave a block.
    #[inline]
    pub fn edges(&self, block: Block) -> Edges {
        self.terminator(block).edges()
    }

    /// Whether the front end expects a block to run rarely.
    #[inline]
    pub fn is_cold(&self, block: Block) -> bool {
        self.blocks[block].cold
    }

    /// The block that an edge leads to.
    #[inline]
    pub fn target(&self, edge: Edge) -> Block {
        self.edges[edge].target
    }

    /// The values that an edge gives to its target's parameters.
    #[inline]
    pub fn args(&self, edge: Edge) -> &[Value] {
        self.list(self.edges[edge].args)
    }

    /// What an instruction does.
    #[inline]
    pub fn op(&self, inst: Inst) -> &Op {
        &self.insts[inst].op
    }

    /// An instruction's results.
    #[inline]
    pub fn results(&self, inst: Inst) -> Values {
        let InstData { op, first_result, .. } = &self.insts[inst];
        match (first_result.expand(), op) {
            (None, _) => Values::default(),
            (Some(first), Op::Call(call)) => Values::new(first, self[call.signature].results.len()),
            (Some(first), _) => Values::new(first, 1),
        }
    }

    /// An instruction's first result, if it has any.
    #[inline]
    pub fn result(&self, inst: Inst) -> Option<Value> {
        self.insts[inst].first_result.expand()
    }

    /// Visits each value that an instruction reads, the arguments on its edges included.
    #[inline]
    pub fn for_each_operand(&self, inst: Inst, mut visit: impl FnMut(Value)) {
        let op = self.op(inst);
        op.for_each_operand(&self.lists, &mut visit);
        for edge in op.edges().iter() {
            self.args(edge).iter().for_each(|&arg| visit(arg));
        }
    }

    /// The values in a list.
    #[inline]
    pub fn list(&self, list: ValueList) -> &[Value] {
        list.as_slice(&self.lists)
    }

    /// A value's type.
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.types[value]
    }

    /// Where a value comes from.
    #[inline]
    pub fn definition(&self, value: Value) -> Definition {
        self.definitions.get(value)
    }

    /// The operation that a value is a result of, if it is one.
    #[inline]
    pub(crate) fn defining(&self, value: Value) -> Option<&Op> {
        let Definition::Result(inst) = self.definitions.get(value) else { return None };
        Some(self.op(inst))
    }

    /// The constant that a value is, if it is one.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<Constant> {
        match self.definitions.get(value) {
            Definition::Constant(constant) => Some(constant),
            Definition::Result(_) | Definition::Param(_) => None,
        }
    }

    /// A scalar constant's bits, sign-extended from its width.
    #[inline]
    pub fn literal(&self, value: Value) -> Option<i64> {
        let Constant::Bits(bits) = self.constant(value)? else { return None };
        match self.ty(value).bits() {
            32 => Some((bits as i32).into()),
            64 => Some(bits as i64),
            _ => None,
        }
    }

    /// A `v128` constant's bits.
    pub fn vector_literal(&self, value: Value) -> Option<u128> {
        match self.constant(value)? {
            Constant::Bits(bits) if self.ty(value) == Type::V128 => Some(bits.into()),
            Constant::Vector(vector) => Some(self[vector]),
            _ => None,
        }
    }

    /// Whether any value is a `v128`.
    pub fn has_vectors(&self) -> bool {
        // With no early exit, this loop takes many types at a time.
        self.types.values().fold(false, |any, &ty| any | (ty == Type::V128))
    }

    /// Whether it may have a `try`.
    #[inline]
    pub fn has_handlers(&self) -> bool {
        !self.clauses.is_empty()
    }

    /// The symbol whose address a value is, if it is such a constant.
    pub fn symbol_of(&self, value: Value) -> Option<&Symbol> {
        let Constant::Symbol(symbol) = self.constant(value)? else { return None };
        Some(&self[symbol])
    }

    /// The stack slots and their layouts.
    pub fn slots(&self) -> impl Iterator<Item = (Slot, &Layout)> {
        self.slots.iter().filter(|(_, it)| !it.is_removed).map(|(slot, it)| (slot, &it.layout))
    }

    /// Whether the objects that a slot points to stay in place.
    pub fn is_pinned(&self, slot: Slot) -> bool {
        self.slots[slot].kind == SlotKind::Pinned
    }

    /// Whether the runtime may read a slot while the function runs.
    pub fn is_exposed(&self, slot: Slot) -> bool {
        self.slots[slot].kind == SlotKind::Exposed
    }

    /// Whether a slot matters only to the code that has its address.
    pub(crate) fn is_plain(&self, slot: Slot) -> bool {
        self.slots[slot].kind == SlotKind::Plain
    }

    /// The symbols that the function mentions.
    pub fn symbols(&self) -> impl ExactSizeIterator<Item = &Symbol> {
        self.symbols.values()
    }

    /// The layouts that the function allocates.
    pub fn layouts(&self) -> impl ExactSizeIterator<Item = &Layout> {
        self.layouts.values()
    }

    /// How many instructions its blocks hold.
    pub fn inst_count(&self) -> usize {
        self.schedule.len()
    }

    /// One more than the greatest index of a [`Value`], for sizing side tables.
    pub fn value_bound(&self) -> usize {
        self.types.len()
    }

    /// One more than the greatest index of a [`Block`], for sizing side tables.
    pub fn block_bound(&self) -> usize {
        self.blocks.len()
    }

    /// The name that the front end gave a value.
    pub fn value_name(&self, value: Value) -> Option<&Symbol> {
        self.names.values.get(value)
    }

    /// The name that the front end gave a block.
    pub fn block_name(&self, block: Block) -> Option<&Symbol> {
        self.names.blocks.get(block)
    }

    /// The name that the front end gave a slot.
    pub fn slot_name(&self, slot: Slot) -> Option<&Symbol> {
        self.names.slots.get(slot)
    }
}

impl std::ops::Index<Slot> for Function {
    type Output = Layout;

    #[inline]
    fn index(&self, slot: Slot) -> &Layout {
        &self.slots[slot].layout
    }
}

macro_rules! tables {
    ($($index:ident => $table:ident: $item:ty,)*) => {$(
        impl std::ops::Index<$index> for Function {
            type Output = $item;

            #[inline]
            fn index(&self, index: $index) -> &$item {
                &self.$table[index]
            }
        }
    )*};
}

tables! {
    StructRef => structs: Layout,
    SymbolRef => symbols: Symbol,
    SignatureRef => signatures: Signature,
    LayoutRef => layouts: Layout,
    CasesRef => cases: [Case],
    ClausesRef => clauses: [Clause],
    BumpRef => bumps: BumpPlan,
    VectorRef => vectors: u128,
    InlinedRef => inlined: Inlined,
}
