//! One walk down the dominator tree that folds, simplifies and numbers values, and removes the loads,
//! stores, checks and branches whose outcome is known.
//!
//! Doing these together lets each feed the others: a forwarded load may be a constant, which decides
//! a branch, which leaves a parameter with one argument. The walk meets every definition before its
//! uses, so a value that equals an earlier one just gets an *alias*, which its uses then take.

mod algebra;
mod control;
mod division;
mod facts;
mod induction;
mod joins;
mod memory;
mod numbering;
mod range;

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use hashbrown::HashMap;

use self::facts::Facts;
use self::range::Range;
use super::alias::{Classes, Reach};
use super::flow::Flow;
use crate::host::TagScheme;
use crate::interpret::arithmetic;
use crate::{Block, Constant, Function, Inst, Op, Trap, Type, Value};

/// What became of the control flow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Edges {
    Kept,
    Removed,
}

/// How the walk stood at the end of a block.
#[derive(Clone, Copy, Debug, Default)]
struct Ending {
    is_reached: bool,
    facts: facts::Mark,
    history: u32,
    /// What may be written from the end of its immediate dominator to here.
    written: Classes,
    /// The place of the first block whose values may be reused here: the one after the last `try`.
    floor: u32,
}

#[derive(Debug, Default)]
pub(super) struct Buffers {
    /// What each value stands for: mostly itself.
    aliases: Vec<Value>,
    constants: HashMap<(Type, Constant), Value>,
    /// The results that were made in a no-GC region. Their operands may not be used elsewhere.
    confined: EntitySet<Value>,
    scheduled: EntitySet<Inst>,
    endings: Vec<Ending>,
    is_taken: Vec<bool>,
    facts: Facts,
    numbers: numbering::Table,
    history: memory::History,
}

struct Walk<'a> {
    function: &'a mut Function,
    flow: &'a Flow,
    reach: &'a mut Reach,
    tags: TagScheme,
    buffers: &'a mut Buffers,
    written_by_loops: SecondaryMap<Block, Classes>,
    block: Block,
    ending: Ending,
    /// The instruction being simplified, whose position new ones take.
    current: Inst,
    open_regions: u32,
    edges: Edges,
}

/// What becomes of an instruction.
enum Outcome {
    Stays,
    /// It is replaced by this, which is simplified in turn.
    Becomes(Op),
    /// Its result is this value.
    Equals(Value),
    /// It does nothing, and has no result.
    Goes,
    /// It always traps, so its block ends there.
    Traps(Trap),
}

pub(super) fn run(
    function: &mut Function,
    flow: &Flow,
    reach: &mut Reach,
    tags: TagScheme,
    buffers: &mut Buffers,
) -> Edges {
    buffers.reset(function);
    let mut walk = Walk {
        written_by_loops: reach.written_by_loops(function, flow),
        block: function.entry(),
        current: function.insts(function.entry())[0],
        function,
        flow,
        reach,
        tags,
        buffers,
        ending: Ending::default(),
        open_regions: 0,
        edges: Edges::Kept,
    };
    for &block in flow.order() {
        if walk.enter(block) {
            walk.rewrite_block();
        }
    }
    walk.drop_dead_stores();
    walk.edges
}

impl Buffers {
    /// Forgets the last function.
    pub(super) fn clear(&mut self) {
        self.aliases.clear();
        self.constants.clear();
    }

    /// Whether the last walk found a way to `block`.
    pub(super) fn has_reached(&self, block: Block) -> bool {
        self.endings[block.index()].is_reached
    }

    fn reset(&mut self, function: &Function) {
        self.confined.clear();
        self.scheduled.clear();
        self.endings.clear();
        self.endings.resize(function.block_bound(), Ending::default());
        self.is_taken.clear();
        self.is_taken.resize(function.edges.len(), false);
        self.facts.reset(function);
        self.numbers.clear();
        self.history.clear();
        self.enter_new_values(function);
        for &constant in self.constants.values() {
            self.facts.define_constant(function, constant);
        }
    }

    /// Equal constants are made one value, so that comparing values is enough.
    fn enter_new_values(&mut self, function: &Function) {
        let new = (self.aliases.len()..function.value_bound()).map(Value::new);
        self.aliases.extend(new.map(|value| match function.constant(value) {
            Some(constant) => {
                *self.constants.entry((function.ty(value), constant)).or_insert(value)
            }
            None => value,
        }));
    }
}

impl Walk<'_> {
    /// Writes the block anew, at the end of the schedule.
    fn rewrite_block(&mut self) {
        let start = self.function.schedule.len() as u32;
        for index in self.function.blocks[self.block].insts.clone() {
            self.current = self.function.schedule[index as usize];
            self.function.map_operands_of(self.current, |it| self.buffers.aliases[it.index()]);
            if let Err(trap) = self.visit(self.current) {
                self.function.schedule_trap(start, self.current, trap);
                (self.open_regions, self.edges) = (0, Edges::Removed);
                break;
            }
        }
        self.function.blocks[self.block].insts = start..self.function.schedule.len() as u32;
        for edge in self.function.edges(self.block).iter() {
            self.buffers.is_taken[edge.index()] = true;
        }
        self.ending.facts = self.buffers.facts.mark();
        self.ending.history = self.buffers.history.len();
        self.buffers.endings[self.block.index()] = self.ending;
    }

    /// Simplifies an instruction, and schedules what is left of it.
    fn visit(&mut self, inst: Inst) -> Result<(), Trap> {
        loop {
            match self.simplify(inst) {
                Outcome::Stays => break,
                Outcome::Becomes(op) => self.function.insts[inst].op = op,
                Outcome::Equals(value) => {
                    self.alias(self.function.results(inst).get(0), value);
                    return Ok(());
                }
                Outcome::Goes => return Ok(()),
                Outcome::Traps(trap) => return Err(trap),
            }
        }
        self.function.schedule.push(inst);
        if let Some(result) = self.function.result(inst).filter(|_| self.open_regions > 0) {
            self.buffers.confined.insert(result);
        }
        self.buffers.scheduled.insert(inst);
        self.learn_from(inst);
        self.remember(inst);
        Ok(())
    }

    fn simplify(&mut self, inst: Inst) -> Outcome {
        let op = *self.function.op(inst);
        match op {
            _ if self.function.is_impossible(&op) => Outcome::Traps(Trap::Unreachable),
            Op::Unary(..)
            | Op::Binary(..)
            | Op::Checked(..)
            | Op::Divide { .. }
            | Op::Compare(..)
            | Op::Convert(..)
            | Op::Tag(..)
            | Op::Select(..)
            | Op::Vector { .. }
            | Op::Distance(..)
            | Op::ThreadAddress(_) => self.compute(inst, op),
            Op::Load(..)
            | Op::Store(..)
            | Op::Atomic { .. }
            | Op::AddressOf(_)
            | Op::HeapConstant(_) => self.access(inst, op),
            Op::CheckNull(_)
            | Op::CheckBounds(..)
            | Op::TrapIf(..)
            | Op::CallIf(..)
            | Op::Branch(..)
            | Op::Switch(..) => self.control(op),
            Op::NoGcBegin => {
                self.open_regions += 1;
                Outcome::Stays
            }
            Op::NoGcEnd => {
                self.open_regions -= 1;
                Outcome::Stays
            }
            Op::Fence(_)
            | Op::New(..)
            | Op::Copy(..)
            | Op::Clear(..)
            | Op::KeepAlive(_)
            | Op::Poll
            | Op::Exception
            | Op::Call(_)
            | Op::Bump { .. }
            | Op::Jump(_)
            | Op::Return(_)
            | Op::TailCall(_)
            | Op::Trap(_)
            | Op::Try(..)
            | Op::Leave(_)
            | Op::EndFinally
            | Op::EndFilter(_)
            | Op::Throw(_)
            | Op::Rethrow => Outcome::Stays,
        }
    }

    /// What an operand stands for, so far.
    #[inline]
    fn meant(&self, value: Value) -> Value {
        self.buffers.aliases[value.index()]
    }

    fn alias(&mut self, old: Value, new: Value) {
        self.buffers.aliases[old.index()] = new;
    }

    /// The value of an operation that cannot trap, which is scheduled if it is needed.
    fn emit(&mut self, op: Op, ty: Type) -> Value {
        let inst = self.function.add_inst(op, &[ty], self.function.insts[self.current].position);
        self.buffers.enter_new_values(self.function);
        self.visit(inst).expect("it cannot trap");
        self.meant(self.function.results(inst).get(0))
    }

    fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let constant =
            Constant::Bits(if ty == Type::V128 { bits } else { arithmetic::wrap(ty, bits) });
        self.buffers.constants.get(&(ty, constant)).copied().unwrap_or_else(|| {
            let value = self.function.add_constant(ty, constant);
            self.buffers.enter_new_values(self.function);
            self.buffers.facts.define_constant(self.function, value);
            value
        })
    }

    fn int(&mut self, ty: Type, value: i64) -> Value {
        self.constant(ty, value as u64)
    }

    #[inline]
    fn range(&self, value: Value) -> Range {
        self.buffers.facts.range(self.function, value)
    }

    /// The operation that made `value`, if its operands may be used here.
    #[inline]
    fn source(&self, value: Value) -> Option<Op> {
        self.function.defining(value).copied().filter(|_| !self.buffers.confined.contains(value))
    }
}
