//! One function, written in a single pass.
//!
//! Every instruction is charged, when it is emitted, for as many times as it can run. Loops have
//! fixed bounds and routines call only earlier ones, so the total bounds every execution.

mod atomics;
mod calls;
mod control;
mod endings;
mod failures;
mod frame;
mod handlers;
mod locals;
mod loops;
mod observe;
mod pins;
mod places;
mod pointers;
mod regions;
mod relays;
mod scalars;
mod statements;
mod structs;
mod throws;
mod traps;
mod vectors;

use super::choices::Choices;
use super::interface::Interface;
use super::world::{Run, World};
use crate::{Binary, Block, Builder, Slot, Symbol, Type, Value, Variable};
use locals::Local;
use regions::Region;
pub(super) use relays::relays;

/// How deep operands nest.
const OPERAND_DEPTH: usize = 3;

pub(super) struct Body<'a, 'input, 'data> {
    world: &'a World,
    choices: &'a mut Choices<'input, 'data>,
    name: &'a Symbol,
    interface: &'a Interface,
    /// For constants, variables and blocks. Instructions go through [`Body::emit`].
    builder: Builder,
    /// The checksum of all that this activation has observed.
    sum: Variable,
    /// The variables in scope, oldest first.
    locals: Vec<Local>,
    /// The parts of slots that byrefs may point to.
    slot_runs: Vec<(Slot, Run)>,
    /// The blocks that go round or leave the enclosing loops, each with its region's depth.
    exits: Vec<(Block, usize)>,
    region: Region,
    /// Whether exceptions may escape it.
    throws: bool,
    /// Whether it neither calls nor allocates, and so may have no frame.
    is_leaf: bool,
    /// Whether it has few variables, and little to do.
    is_tiny: bool,
    /// The most instructions that run up to here, and the number to aim for.
    steps: u64,
    budget: u64,
    /// The most stores and loads that the builder adds for variables, if there is any handler.
    homing: u64,
    /// The most times that an exception escapes a cleanup up to here. See [`regions`].
    restarts: u64,
    /// Each instruction has a source position of its own, for stack traces to show.
    position: u32,
    /// The most times that the current block runs.
    repeats: u64,
    statement_depth: usize,
    operand_depth: usize,
}

impl<'a, 'input, 'data> Body<'a, 'input, 'data> {
    /// A function with a smaller budget is tiny.
    pub(super) const TINY_STEPS: u64 = 6;

    pub(super) fn new(
        world: &'a World,
        choices: &'a mut Choices<'input, 'data>,
        name: &'a Symbol,
        interface: &'a Interface,
        budget: u64,
    ) -> Self {
        let mut builder = Builder::new(name, interface.signature.clone());
        let (sum, first) = (builder.variable("sum", Type::I64), builder.i64(1));
        builder.set(sum, first);
        Self {
            world,
            choices,
            name,
            interface,
            builder,
            sum,
            locals: Vec::new(),
            slot_runs: Vec::new(),
            exits: Vec::new(),
            region: Region::default(),
            throws: false,
            is_leaf: false,
            is_tiny: budget < Self::TINY_STEPS,
            steps: 0,
            budget,
            homing: 1,
            restarts: 0,
            position: 0,
            repeats: 1,
            statement_depth: 0,
            operand_depth: 0,
        }
    }

    /// The builder, to add one instruction.
    fn emit(&mut self) -> &mut Builder {
        self.steps += self.repeats;
        self.position += 1;
        self.builder.set_position(self.position);
        &mut self.builder
    }

    fn set(&mut self, variable: Variable, value: Value) {
        self.homing += self.repeats;
        self.builder.set(variable, value);
    }

    /// How many more instructions the budget allows in the current block.
    fn room(&self) -> u64 {
        self.budget.saturating_sub(self.steps) / self.repeats
    }

    /// Makes an operand with `make`, or with `simple` if enough has been said.
    fn operand(
        &mut self,
        simple: impl FnOnce(&mut Self) -> Value,
        make: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        if self.choices.below(OPERAND_DEPTH + 1) <= self.operand_depth {
            return self.simply(simple);
        }
        self.operand_depth += 1;
        let value = make(self);
        self.operand_depth -= 1;
        value
    }

    /// Runs `make` so that all its operands are simple.
    fn simply<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> T {
        let depth = std::mem::replace(&mut self.operand_depth, OPERAND_DEPTH);
        let made = make(self);
        self.operand_depth = depth;
        made
    }

    fn type_of(&self, value: Value) -> Type {
        self.builder.ty(value).expect("every value came from this builder")
    }

    /// `a` combined with a constant.
    fn with(&mut self, op: Binary, a: Value, constant: i64) -> Value {
        let constant = self.builder.bits(self.type_of(a), constant as u64);
        self.emit().binary(op, a, constant)
    }
}
