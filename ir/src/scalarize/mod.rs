//! Scalar expansion, for a target with no vectors: each `v128` becomes two `i64`s.
//!
//! Blocks are rewritten dominators first, so the halves of an operand are known at each use. Only
//! a block's parameters can be named earlier, by an edge, and they are split beforehand. The pass
//! adds no block and no edge.

mod lanes;
mod words;

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::analysis::DepthFirst;
use crate::function::Position;
use crate::{
    Address, Binary, Block, Constant, Definition, Error, Function, Inst, Op, Signature, Storage,
    Type, Value, ValueList,
};

/// A vector's lower and upper half.
type Halves = [Value; 2];

/// What stands in for a value.
#[derive(Clone, Copy, Debug, Default)]
enum Standin {
    #[default]
    Itself,
    Scalar(Value),
    Vector(Halves),
}

/// The pass that removes vectors. Keep one to reuse its buffers.
#[derive(Debug, Default)]
pub struct Scalarize {
    walk: DepthFirst,
    schedule: Vec<Inst>,
    standins: SecondaryMap<Value, Standin>,
    list: Vec<Value>,
}

impl Scalarize {
    /// Leaves `function` with no `v128`. No signature may have one; [`Morph`](crate::Morph) sees to
    /// that. After an error the function is of no further use.
    pub fn run(&mut self, function: &mut Function) -> Result<(), Error> {
        if !function.has_vectors() {
            return Ok(());
        }
        check_signatures(function)?;
        self.standins.clear();
        self.schedule.clear();
        self.walk.compute(function);
        let order: Vec<Block> = self.walk.preorder().iter().map(|&(block, _)| block).collect();

        let mut expander = Expander { function, buffers: self, position: Position::default() };
        expander.split_constants();
        order.iter().for_each(|&block| expander.split_params(block));
        order.iter().for_each(|&block| expander.block(block));
        std::mem::swap(&mut function.schedule, &mut self.schedule);
        // None of these is mentioned now.
        function.types.values_mut().filter(|ty| **ty == Type::V128).for_each(|ty| *ty = Type::I64);
        Ok(())
    }
}

/// Morph has taken every vector out of the signatures, but for those in fixed registers.
fn check_signatures(function: &Function) -> Result<(), Error> {
    const CAUSE: &str = "a `v128` needs a register here, and this target has none for vectors";
    let calls = function.schedule.iter().filter_map(|&inst| function.op(inst).call());
    let mut signatures = calls.map(|call| &function[call.signature]).chain([&*function.signature]);
    let has_vector = |signature: &Signature| {
        signature.param_types().chain(signature.result_types()).any(|ty| ty == Type::V128)
    };
    match signatures.any(has_vector) {
        true => Err(Error::in_item(function.name(), CAUSE)),
        false => Ok(()),
    }
}

/// The state of one sweep. It appends each block's new instructions to `buffers.schedule`.
struct Expander<'a> {
    function: &'a mut Function,
    buffers: &'a mut Scalarize,
    /// That of the instruction being rewritten, which its expansion inherits.
    position: Position,
}

impl Expander<'_> {
    fn split_constants(&mut self) {
        for value in (0..self.function.value_bound()).map(Value::new) {
            if let Some(bits) = self.function.vector_literal(value) {
                let halves = [bits as u64, (bits >> 64) as u64].map(|half| self.word(half));
                self.buffers.standins[value] = Standin::Vector(halves);
                self.function.definitions.set(value, Definition::Constant(Constant::Bits(0)));
            }
        }
    }

    fn split_params(&mut self, block: Block) {
        for index in 0..self.function.params(block).len() {
            let param = self.function.params(block)[index];
            if self.function.ty(param) == Type::V128 {
                // Both are new, since a half must never be taken for the vector itself.
                let halves =
                    [(); 2].map(|()| self.function.add_value(Type::I64, Definition::Param(block)));
                self.buffers.standins[param] = Standin::Vector(halves);
            }
        }
        self.function.blocks[block].params = self.flatten(self.function.blocks[block].params);
    }

    /// The list with each value replaced by what stands in for it.
    fn flatten(&mut self, values: ValueList) -> ValueList {
        let Scalarize { list, standins, .. } = self.buffers;
        list.clear();
        for &value in self.function.list(values) {
            match standins[value] {
                Standin::Itself => list.push(value),
                Standin::Scalar(scalar) => list.push(scalar),
                Standin::Vector(halves) => list.extend(halves),
            }
        }
        if list == self.function.list(values) { values } else { self.function.add_list(list) }
    }

    fn block(&mut self, block: Block) {
        let start = self.buffers.schedule.len() as u32;
        for index in self.function.blocks[block].insts.clone() {
            self.inst(self.function.schedule[index as usize]);
        }
        self.function.blocks[block].insts = start..self.buffers.schedule.len() as u32;
    }

    fn inst(&mut self, inst: Inst) {
        let data = &mut self.function.insts[inst];
        data.op.map_operands(&mut self.function.lists, |value| {
            match self.buffers.standins[value] {
                Standin::Scalar(scalar) => scalar,
                Standin::Itself | Standin::Vector(_) => value,
            }
        });
        self.position = data.position;
        let standin = match data.op {
            Op::Vector { op, lanes, operands } => {
                let list = self.function.list(operands);
                let operands = std::array::from_fn(|at| list[at.min(list.len() - 1)]);
                self.vector(op, lanes, operands)
            }
            Op::Select(condition, a, b)
                if matches!(self.buffers.standins[a], Standin::Vector(_)) =>
            {
                let (a, b) = (self.halves(a), self.halves(b));
                Standin::Vector([0, 1].map(|half| self.select(condition, a[half], b[half])))
            }
            Op::Load(Storage::V128, address) => {
                let both = self.both_words(address);
                Standin::Vector(both.map(|at| self.emit(Op::Load(Storage::I64, at), Type::I64)))
            }
            Op::Store(Storage::V128, address, value) => {
                for (at, half) in self.both_words(address).into_iter().zip(self.halves(value)) {
                    let store = Op::Store(Storage::I64, at, half);
                    self.buffers.schedule.push(self.function.add_inst(store, &[], self.position));
                }
                return;
            }
            op => {
                for edge in op.edges().iter() {
                    self.function.edges[edge].args = self.flatten(self.function.edges[edge].args);
                }
                return self.buffers.schedule.push(inst);
            }
        };
        self.buffers.standins[self.function.results(inst).get(0)] = standin;
    }

    fn halves(&self, vector: Value) -> Halves {
        match self.buffers.standins[vector] {
            Standin::Vector(halves) => halves,
            Standin::Itself | Standin::Scalar(_) => unreachable!("definitions come first"),
        }
    }

    /// The addresses of a vector's two halves.
    fn both_words(&mut self, address: Address) -> [Address; 2] {
        let upper = match address.offset.checked_add(8) {
            Some(offset) => Address { offset, ..address },
            None => {
                let index = address.index.expand().unwrap_or_else(|| self.word(0));
                let next = self.with(Binary::Add, index, 8 >> address.scale.log2());
                address.indexed(next, address.scale)
            }
        };
        [address, upper]
    }
}
