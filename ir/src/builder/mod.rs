//! Making a function, one instruction at a time.

mod instructions;
mod size;
mod terminators;
mod variables;

use std::hash::Hash;
use std::sync::Arc;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use hashbrown::HashMap;
use smallvec::SmallVec;

pub(crate) use size::{Part, Size};
pub use terminators::{Destination, Handler};

use crate::analysis::Dominators;
use crate::function::{BlockData, Names, Position, SlotKind};
use crate::ssa::Variables;
use crate::validate::{self, result_types};
use crate::{
    Block, Constant, Effect, Error, Function, Inst, Layout, LayoutRef, Op, Signature, SignatureRef,
    Slot, Source, StructRef, Symbol, SymbolRef, Type, Value, ValueList, Values, VectorRef,
};

/// Growing each table from nothing would take a good part of the time to build a small function.
const TYPICAL_INSTS: usize = 24;

/// Makes a [`Function`].
///
/// Instructions go to the end of the current block, which starts as the entry. Use SSA values and
/// block parameters, or [`Variable`](crate::Variable)s, or both; blocks need no sealing.
///
/// No method fails or panics. The first mistake is kept, with its place, and
/// [`finish`](Self::finish) returns it. To pass one of the [`limits`](crate::limits) is such a mistake.
#[derive(Debug)]
pub struct Builder {
    function: Function,
    names: Names,
    contents: SecondaryMap<Block, Contents>,
    current: Block,
    position: Position,
    variables: Variables,
    constants: HashMap<(Type, Constant), Value>,
    symbols: HashMap<Symbol, SymbolRef>,
    signatures: HashMap<Arc<Signature>, SignatureRef>,
    layouts: HashMap<Layout, LayoutRef>,
    vectors: HashMap<u128, VectorRef>,
    structs: HashMap<Layout, StructRef>,
    size: Size,
    error: Option<Error>,
}

#[derive(Clone, Debug, Default)]
struct Contents {
    insts: SmallVec<[Inst; 12]>,
    /// Whether the block has its place in the function's order.
    started: bool,
    ended: bool,
}

impl Builder {
    /// Starts the function `name`.
    pub fn new(name: impl Into<Symbol>, signature: impl Into<Arc<Signature>>) -> Self {
        let signature = signature.into();
        let mut function = Function::empty(name.into(), signature.clone());
        function.reserve(TYPICAL_INSTS);
        let entry = function.blocks.push(BlockData::default());
        let mut builder = Self {
            error: validate::own_signature(&function).err(),
            function,
            names: Names::default(),
            contents: SecondaryMap::with_capacity(TYPICAL_INSTS / 4),
            current: entry,
            position: Position::default(),
            variables: Variables::default(),
            constants: HashMap::with_capacity(TYPICAL_INSTS / 2),
            symbols: HashMap::new(),
            signatures: HashMap::new(),
            layouts: HashMap::new(),
            structs: HashMap::new(),
            vectors: HashMap::new(),
            size: Size::default(),
        };
        builder.grow(Part::Block, 1);
        builder.switch_to(entry);
        for param in &signature.params {
            let Some(layout) = &param.layout else {
                builder.function.add_param(entry, param.ty);
                continue;
            };
            let slot = builder.function.add_slot(layout, SlotKind::Plain);
            let (address, function) = (builder.slot_address(slot), &mut builder.function);
            function.blocks[entry].params.push(address, &mut function.lists);
        }
        builder
    }

    /// Turns variables into SSA values, drops unreachable blocks and validates the rest.
    pub fn finish(self) -> Result<Function, Error> {
        if let Some(error) = self.error {
            return Err(error);
        }
        let mut function = self.function;
        function.names = Arc::new(self.names);
        function.schedule.reserve(function.insts.len());
        for (block, data) in function.blocks.iter_mut() {
            let start = function.schedule.len() as u32;
            function.schedule.extend_from_slice(&self.contents[block].insts);
            data.insts = start..function.schedule.len() as u32;
        }
        check_ended(&function, &self.contents)?;

        let has_placeholders = self.variables.has_placeholders();
        // A lone block can only use what it has already defined.
        if function.blocks.len() > 1 || !function.edges.is_empty() || has_placeholders {
            let dominators = Dominators::new(&function);
            if dominators.postorder().len() < function.order.len() {
                function.drop_unreachable(&dominators);
            }
            validate::flow(&function, &dominators)?;
            self.variables.resolve_with_handlers(&mut function, &dominators)?;
        }
        validate::built(&function, has_placeholders)?;
        Ok(function)
    }

    /// The function's parameter at `index`. A struct arrives in a slot, and this is its address.
    pub fn param(&mut self, index: usize) -> Value {
        let params = self.function.params(self.entry());
        match params.get(index) {
            Some(&param) => param,
            None => self.fail(format!("there is no parameter {index}; there are {}", params.len())),
        }
    }

    /// The first block.
    pub fn entry(&self) -> Block {
        self.function.entry()
    }

    /// Makes an empty block.
    pub fn block(&mut self) -> Block {
        self.grow(Part::Block, 1);
        self.function.blocks.push(BlockData::default())
    }

    /// Gives a block one more parameter.
    pub fn block_param(&mut self, block: Block, ty: Type) -> Value {
        if block == self.entry() {
            return self.fail("the entry block's parameters come from the signature");
        }
        match self.knows_block(block) && self.grow(Part::BlockParameter, 1) {
            true => self.function.add_param(block, ty),
            false => self.zero(ty),
        }
    }

    /// Says that a block runs rarely, which moves it out of line.
    pub fn set_cold(&mut self, block: Block) {
        if self.knows_block(block) {
            self.function.blocks[block].cold = true;
        }
    }

    /// Makes `block` current. Blocks are laid out in the order of their first turn, as far as
    /// control flow allows.
    pub fn switch_to(&mut self, block: Block) {
        if self.knows_block(block) {
            self.current = block;
            if !std::mem::replace(&mut self.contents[block].started, true) {
                self.function.order.push(block);
            }
        }
    }

    /// Whether the current block has its terminator.
    pub fn is_ended(&self) -> bool {
        self.contents[self.current].ended
    }

    /// Gives the instructions that follow a position in the front end's source, for errors and
    /// stack traces.
    pub fn set_position(&mut self, position: u32) {
        self.position = self.function.pack(Source { position: Some(position), inlined: None });
    }

    /// Reserves stack memory. Its pointer words start as zero.
    pub fn slot(&mut self, layout: &Layout) -> Slot {
        self.add_slot(layout, SlotKind::Plain)
    }

    /// Reserves a slot that keeps whatever it points to from moving.
    pub fn pinned_slot(&mut self, layout: &Layout) -> Slot {
        self.add_slot(layout, SlotKind::Pinned)
    }

    /// Reserves a slot that the runtime may read wherever the thread is stopped. It stays in memory,
    /// and the compiled code says where.
    pub fn exposed_slot(&mut self, layout: &Layout) -> Slot {
        self.add_slot(layout, SlotKind::Exposed)
    }

    /// The slot whose address a value is, if it is such a constant.
    pub(crate) fn slot_of(&self, value: Value) -> Option<Slot> {
        let Constant::Slot(slot) = self.function.constant(value)? else { return None };
        Some(slot)
    }

    fn add_slot(&mut self, layout: &Layout, kind: SlotKind) -> Slot {
        if layout.tail().is_some() {
            self.fail(format!("a slot needs a fixed size, but `{}` has a tail", layout.name()));
        }
        self.grow(Part::Slot, 1);
        self.function.add_slot(layout, kind)
    }

    /// A value's type, unless the value belongs to another function.
    pub fn ty(&self, value: Value) -> Option<Type> {
        self.function.types.get(value).copied()
    }

    /// Names a value, for listings and errors.
    pub fn name_value(&mut self, value: Value, name: impl Into<Symbol>) {
        if self.knows_value(value) && self.function.constant(value).is_none() {
            self.names.values.set(value, &name.into());
        }
    }

    /// Names a block, for listings and errors.
    pub fn name_block(&mut self, block: Block, name: impl Into<Symbol>) {
        if self.knows_block(block) {
            self.names.blocks.set(block, &name.into());
        }
    }

    /// Names a slot, for listings and errors.
    pub fn name_slot(&mut self, slot: Slot, name: impl Into<Symbol>) {
        if self.knows(self.function.slots.is_valid(slot), slot) {
            self.names.slots.set(slot, &name.into());
        }
    }

    /// The first mistake so far.
    pub fn error(&self) -> Option<&Error> {
        self.error.as_ref()
    }
}

/// Constants. Equal ones are one value, usable in any block.
impl Builder {
    /// An `i32`.
    pub fn i32(&mut self, value: i32) -> Value {
        self.bits(Type::I32, value as u64)
    }

    /// An `i64`.
    pub fn i64(&mut self, value: i64) -> Value {
        self.bits(Type::I64, value as u64)
    }

    /// An `f32`.
    pub fn f32(&mut self, value: f32) -> Value {
        self.bits(Type::F32, value.to_bits().into())
    }

    /// An `f64`.
    pub fn f64(&mut self, value: f64) -> Value {
        self.bits(Type::F64, value.to_bits())
    }

    /// A `v128`. [`Lanes::build`](crate::Lanes::build) puts its bits together.
    pub fn v128(&mut self, bits: u128) -> Value {
        let constant = u64::try_from(bits).map(Constant::Bits).unwrap_or_else(|_| {
            Constant::Vector(intern(&mut self.vectors, &mut self.function.vectors, &bits))
        });
        self.constant(Type::V128, constant)
    }

    /// The value of `ty` whose bits are all zero: null, for a `ref` or `byref`.
    pub fn zero(&mut self, ty: Type) -> Value {
        self.constant(ty, Constant::Bits(0))
    }

    /// The value of `ty` with the low bits of `bits`. A `tagged` constant is an immediate.
    pub fn bits(&mut self, ty: Type, bits: u64) -> Value {
        if matches!(ty, Type::Ref | Type::Byref) && bits != 0 {
            self.fail(format!("the only constant {ty} is null, since objects move"));
            return self.zero(ty);
        }
        self.constant(ty, Constant::Bits(bits & (u64::MAX >> 64u32.saturating_sub(ty.bits()))))
    }

    /// The address of a function, a global or data, as an `i64`.
    pub fn symbol(&mut self, symbol: impl Into<Symbol>) -> Value {
        let symbol = intern(&mut self.symbols, &mut self.function.symbols, &symbol.into());
        self.constant(Type::I64, Constant::Symbol(symbol))
    }

    /// The address of a slot, as a `byref`.
    pub fn slot_address(&mut self, slot: Slot) -> Value {
        match self.knows(self.function.slots.is_valid(slot), slot) {
            true => self.constant(Type::Byref, Constant::Slot(slot)),
            false => self.zero(Type::Byref),
        }
    }

    /// The address of the host's per-thread context, as an `i64`.
    pub fn context(&mut self) -> Value {
        self.constant(Type::I64, Constant::Context)
    }

    fn constant(&mut self, ty: Type, constant: Constant) -> Value {
        let add = || self.function.add_constant(ty, constant);
        *self.constants.entry((ty, constant)).or_insert_with(add)
    }
}

impl Builder {
    /// Appends an instruction, unless it is wrong.
    fn append(&mut self, op: Op) -> Option<Values> {
        let mut foreign = None;
        op.for_each_operand(&self.function.lists, |value| {
            foreign = foreign.or((!self.function.types.is_valid(value)).then_some(value));
        });
        if foreign.is_some_and(|value| !self.knows_value(value))
            || !self.is_open()
            || !self.grow(Part::Instruction, 1)
        {
            return None;
        }
        let types = result_types(&self.function, &op).map_err(|cause| self.fail(cause)).ok()?;
        let inst = self.function.add_inst(op, &types, self.position);
        let contents = &mut self.contents[self.current];
        contents.insts.push(inst);
        contents.ended = op.effect() == Effect::EndsBlock;
        Some(self.function.results(inst))
    }

    /// The arguments of a call or a return; none, if they pass the limit.
    fn add_list(&mut self, values: &[Value]) -> ValueList {
        let fits = self.grow(Part::Argument, values.len());
        self.function.add_list(if fits { values } else { &[] })
    }

    /// Appends an instruction with one result.
    fn value(&mut self, op: Op) -> Value {
        match self.append(op) {
            Some(results) => results.get(0),
            None => self.zero(Type::I64),
        }
    }

    /// Records a mistake at the current place, and gives a value to carry on with.
    fn fail(&mut self, cause: impl Into<String>) -> Value {
        if self.error.is_none() {
            self.function.names = Arc::new(self.names.clone());
            let index = self.contents[self.current].insts.len();
            let error = Error::in_block(&self.function, self.current, Some(index), cause);
            self.error = Some(error.at_packed(&self.function, self.position));
        }
        self.zero(Type::I64)
    }

    fn is_open(&mut self) -> bool {
        if self.is_ended() {
            self.fail("the block has already ended with a terminator");
        }
        !self.is_ended()
    }

    fn knows(&mut self, is_valid: bool, entity: impl std::fmt::Display) -> bool {
        if !is_valid {
            self.fail(format!("`{entity}` belongs to another function"));
        }
        is_valid
    }

    fn knows_block(&mut self, block: Block) -> bool {
        self.knows(self.function.blocks.is_valid(block), block)
    }

    fn knows_value(&mut self, value: Value) -> bool {
        self.knows(self.function.types.is_valid(value), value)
    }
}

fn intern<K: EntityRef, V: Clone + Eq + Hash>(
    index: &mut HashMap<V, K>,
    table: &mut PrimaryMap<K, V>,
    item: &V,
) -> K {
    if let Some(&known) = index.get(item) {
        return known;
    }
    *index.entry(item.clone()).or_insert(table.push(item.clone()))
}

/// Every block that has instructions, or that control can enter, needs a terminator.
fn check_ended(function: &Function, contents: &SecondaryMap<Block, Contents>) -> Result<(), Error> {
    let filled = function.order.iter().copied().filter(|&block| !function.insts(block).is_empty());
    let entered = function.edges.values().map(|edge| edge.target).chain([function.entry()]);
    match filled.chain(entered).find(|&block| !contents[block].ended) {
        Some(block) => {
            let cause = "the block does not end with a jump, a return or another terminator";
            let last = function.insts(block).last().and_then(|&inst| function.position(inst));
            Err(Error::in_block(function, block, None, cause).at_position(last))
        }
        None => Ok(()),
    }
}
