//! Making and changing a function's tables, for the builder and the passes.

use std::sync::Arc;

use cranelift_entity::{EntityRef, ListPool, PrimaryMap};

use super::{
    BlockData, Constant, Definition, EdgeData, Function, InstData, Position, SlotData, SlotKind,
};
use crate::analysis::{Dominators, Grouped};
use crate::{Block, Edges, Inst, Layout, Op, Signature, Slot, Symbol, Type, Value, ValueList};

impl Function {
    /// Becomes a copy of `source`, keeping the memory of its own large tables.
    #[doc(hidden)]
    pub fn copy_from(&mut self, source: &Self) {
        fn refill<K: EntityRef, V: Clone>(table: &mut PrimaryMap<K, V>, source: &PrimaryMap<K, V>) {
            let mut items: Vec<V> = std::mem::take(table).into();
            items.clear();
            // Room for what the passes add is free until it is used. Moving to find it leaves a hole.
            items.reserve(source.len() * 5 / 2);
            items.extend_from_slice(source.values().as_slice());
            *table = items.into();
        }
        let Self {
            name,
            signature,
            order,
            blocks,
            schedule,
            insts,
            edges,
            types,
            definitions,
            lists,
            slots,
            symbols,
            signatures,
            layouts,
            structs,
            cases,
            clauses,
            bumps,
            vectors,
            inlined,
            sources,
            names,
        } = self;
        name.clone_from(&source.name);
        signature.clone_from(&source.signature);
        order.clone_from(&source.order);
        schedule.clone_from(&source.schedule);
        lists.clone_from(&source.lists);
        names.clone_from(&source.names);
        refill(blocks, &source.blocks);
        refill(insts, &source.insts);
        refill(edges, &source.edges);
        refill(types, &source.types);
        refill(&mut definitions.packed, &source.definitions.packed);
        definitions.long_bits.clone_from(&source.definitions.long_bits);
        refill(slots, &source.slots);
        refill(symbols, &source.symbols);
        refill(signatures, &source.signatures);
        refill(layouts, &source.layouts);
        refill(structs, &source.structs);
        refill(cases, &source.cases);
        refill(clauses, &source.clauses);
        refill(bumps, &source.bumps);
        refill(vectors, &source.vectors);
        refill(inlined, &source.inlined);
        sources.clone_from(&source.sources);
    }

    /// Makes room for about so many instructions.
    pub(crate) fn reserve(&mut self, insts: usize) {
        self.insts.reserve(insts);
        self.types.reserve(2 * insts);
        self.definitions.packed.reserve(2 * insts);
        self.blocks.reserve(insts / 3);
        self.order.reserve(insts / 3);
    }

    pub(crate) fn empty(name: Symbol, signature: Arc<Signature>) -> Self {
        Self {
            name,
            signature,
            order: Vec::new(),
            blocks: PrimaryMap::new(),
            schedule: Vec::new(),
            insts: PrimaryMap::new(),
            edges: PrimaryMap::new(),
            types: PrimaryMap::new(),
            definitions: Default::default(),
            lists: ListPool::new(),
            slots: PrimaryMap::new(),
            symbols: PrimaryMap::new(),
            signatures: PrimaryMap::new(),
            layouts: PrimaryMap::new(),
            structs: PrimaryMap::new(),
            cases: PrimaryMap::new(),
            clauses: PrimaryMap::new(),
            bumps: PrimaryMap::new(),
            vectors: PrimaryMap::new(),
            inlined: PrimaryMap::new(),
            sources: Vec::new(),
            names: Arc::default(),
        }
    }

    #[inline]
    pub(crate) fn add_value(&mut self, ty: Type, definition: Definition) -> Value {
        self.definitions.push(definition);
        self.types.push(ty)
    }

    pub(crate) fn add_constant(&mut self, ty: Type, constant: Constant) -> Value {
        self.add_value(ty, Definition::Constant(constant))
    }

    pub(crate) fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let value = self.add_value(ty, Definition::Param(block));
        self.blocks[block].params.push(value, &mut self.lists);
        value
    }

    /// Gives `to` parameters like those of `from`.
    pub(crate) fn copy_params(&mut self, from: Block, to: Block) -> Vec<Value> {
        let params = self.params(from).to_vec().into_iter();
        params.map(|param| self.add_param(to, self.ty(param))).collect()
    }

    pub(crate) fn slot_bytes(&self) -> u64 {
        self.slots().map(|(_, layout)| u64::from(layout.padded_size())).sum()
    }

    pub(crate) fn add_slot(&mut self, layout: &Layout, kind: SlotKind) -> Slot {
        self.slots.push(SlotData { layout: layout.clone(), kind, is_removed: false })
    }

    pub(crate) fn add_edges<'a>(
        &mut self,
        targets: impl IntoIterator<Item = (Block, &'a [Value])>,
    ) -> Edges {
        let first = self.edges.next_key();
        for (target, args) in targets {
            let args = self.add_list(args);
            self.edges.push(EdgeData { target, args });
        }
        Edges::new(first, self.edges.len() - first.index())
    }

    /// Replaces every operand, the arguments on edges included.
    pub(crate) fn map_operands(&mut self, map: impl Fn(Value) -> Value) {
        for inst in self.insts.values_mut() {
            inst.op.map_operands(&mut self.lists, &map);
        }
        for edge in self.edges.values_mut() {
            edge.args.as_mut_slice(&mut self.lists).iter_mut().for_each(|arg| *arg = map(*arg));
        }
    }

    /// The same, in one block.
    pub(crate) fn map_operands_in(&mut self, block: Block, map: impl Fn(Value) -> Value) {
        for index in self.blocks[block].insts.clone() {
            self.map_operands_of(self.schedule[index as usize], &map);
        }
    }

    /// The same, in one instruction.
    pub(crate) fn map_operands_of(&mut self, inst: Inst, map: impl Fn(Value) -> Value) {
        self.insts[inst].op.map_operands(&mut self.lists, &map);
        for edge in self.op(inst).edges().iter() {
            let args = self.edges[edge].args.as_mut_slice(&mut self.lists);
            args.iter_mut().for_each(|arg| *arg = map(*arg));
        }
    }

    /// Makes an empty block that is as cold as `model`, and is not in the order yet.
    pub(crate) fn add_block_like(&mut self, model: Block) -> Block {
        self.blocks.push(BlockData { cold: self.is_cold(model), ..BlockData::default() })
    }

    /// Gives a block its instructions, at the end of the schedule.
    pub(crate) fn fill_block(&mut self, block: Block, insts: impl IntoIterator<Item = Inst>) {
        let start = self.schedule.len() as u32;
        self.schedule.extend(insts);
        self.blocks[block].insts = start..self.schedule.len() as u32;
    }

    /// Makes a twin of a short block, with values of its own.
    pub(crate) fn duplicate_block(&mut self, block: Block) -> Block {
        let (twin, mut insts) = (self.add_block_like(block), self.insts(block).to_vec());
        let params = self.copy_params(block, twin);
        let mut values: Vec<_> = self.params(block).iter().copied().zip(params).collect();
        for inst in &mut insts {
            let original = std::mem::replace(inst, self.duplicate(*inst));
            values.extend(self.results(original).iter().zip(self.results(*inst).iter()));
        }
        self.fill_block(twin, insts);
        let own = |value| values.iter().find(|it| it.0 == value).map_or(value, |it| it.1);
        self.map_operands_in(twin, own);
        twin
    }

    /// Makes a twin of `inst`, with results, lists and edges of its own, that is in no block yet.
    pub(crate) fn duplicate(&mut self, inst: Inst) -> Inst {
        let InstData { mut op, position, .. } = self.insts[inst];
        if let Some(list) = op.list_mut() {
            *list = list.deep_clone(&mut self.lists);
        }
        if let Some(edges) = op.edges_mut() {
            let first = self.edges.next_key();
            for edge in edges.iter() {
                let EdgeData { target, args } = self.edges[edge];
                self.edges.push(EdgeData { target, args: args.deep_clone(&mut self.lists) });
            }
            *edges = Edges::new(first, edges.len());
        }
        let results: Vec<_> = self.results(inst).iter().map(|result| self.ty(result)).collect();
        self.add_inst(op, &results, position)
    }

    /// Puts each instruction in a block, before the one that now has an index. Those for one place
    /// keep their order.
    pub(crate) fn insert(&mut self, mut added: Vec<(Block, u32, Inst)>) {
        added.sort_by_key(|&(_, index, _)| index);
        let added = added.iter().map(|&(block, index, inst)| (block.index(), (index, inst)));
        let added = Grouped::new(self.block_bound(), added);
        self.reschedule(|function, block, schedule| {
            let (old, mut copied) = (function.insts(block), 0);
            for &(index, inst) in added.get(block.index()) {
                schedule.extend_from_slice(&old[copied..index as usize]);
                schedule.push(inst);
                copied = index as usize;
            }
            schedule.extend_from_slice(&old[copied..]);
        });
    }

    pub(crate) fn drop_unreachable(&mut self, dominators: &Dominators) {
        for &block in self.order.iter().filter(|&&block| !dominators.is_reachable(block)) {
            self.blocks[block].insts = 0..0;
        }
        self.order.retain(|&block| dominators.is_reachable(block));
        self.retain_insts(|_, _| true);
    }

    pub(crate) fn retain_insts(&mut self, keep: impl Fn(&Self, Inst) -> bool) {
        self.reschedule(|function, block, schedule| {
            schedule.extend(function.insts(block).iter().filter(|&&inst| keep(function, inst)));
        });
    }

    /// Writes a new schedule, to which `fill` appends what becomes of each block's instructions.
    fn reschedule(&mut self, mut fill: impl FnMut(&Self, Block, &mut Vec<Inst>)) {
        let mut schedule = Vec::with_capacity(self.schedule.len());
        for &block in &self.order {
            let start = schedule.len() as u32;
            fill(self, block, &mut schedule);
            self.blocks[block].insts = start..schedule.len() as u32;
        }
        self.schedule = schedule;
    }

    #[inline]
    pub(crate) fn add_list(&mut self, values: &[Value]) -> ValueList {
        ValueList::from_slice(values, &mut self.lists)
    }

    /// Makes an instruction that is in no block yet.
    #[inline]
    pub(crate) fn add_inst(&mut self, op: Op, results: &[Type], position: Position) -> Inst {
        let first_result = results.first().map(|_| self.types.next_key()).into();
        let inst = self.insts.push(InstData { op, first_result, position });
        for &ty in results {
            self.add_value(ty, Definition::Result(inst));
        }
        inst
    }

    pub(crate) fn describe_value(&self, value: Value) -> String {
        self.value_name(value).map_or_else(|| format!("`{value}`"), |name| format!("`{name}`"))
    }

    pub(crate) fn describe_block(&self, block: Block) -> String {
        self.block_name(block).map_or_else(|| format!("`{block}`"), |name| format!("`{name}`"))
    }
}
