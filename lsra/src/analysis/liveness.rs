//! Where each value is defined, and which values are live into each block.
//!
//! Most values die in the block that defines them. Only the others, the *globals*, get a bit in the
//! live sets, numbered as they are met so that the sets stay clustered.
//!
//! The same walk validates the program. In layout order a definition precedes its uses, and one
//! that fails to dominate a use shows up as a value that is live into the entry.

use super::{Cfg, shape};
use crate::program::blocks;
use crate::support::{Dataflow, Table, Word, refill, span};
use crate::{Block, Cause, Constraint, Error, Inst, Program, RegSet, Role, Value, ValueInfo};

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(crate) struct ValueFacts {
    pub(crate) info: ValueInfo,
    /// The defining block, or `NONE`.
    block: u32,
    /// The value's bit in the live sets, or `NONE`.
    global: u32,
}

impl ValueFacts {
    #[inline]
    pub(crate) fn global(self) -> Option<u32> {
        (self.global != NONE).then_some(self.global)
    }

    /// The defining block. A constant has none.
    #[inline]
    pub(crate) fn block(self) -> Option<Block> {
        (self.block != NONE).then(|| Block::from_u32(self.block))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct InstFacts {
    /// It clobbers nothing, and has only early uses and at most one late definition, none fixed.
    pub(crate) is_plain: bool,
    /// One of its operands has a GC kind.
    pub(crate) has_pointers: bool,
}

#[derive(Default)]
pub(crate) struct Liveness {
    pub(crate) values: Table<Value, ValueFacts>,
    pub(crate) insts: Vec<InstFacts>,
    /// Numbers all operands in one sequence: where each instruction's start, and the last one's end.
    pub(crate) first_operand: Vec<u32>,
    globals: Vec<Value>,
    sets: Dataflow,
    claims: Vec<(u32, usize)>,
}

impl Liveness {
    pub(crate) fn compute(
        &mut self,
        program: &impl Program,
        allocatable: RegSet,
        cfg: &Cfg,
    ) -> Result<(), Error> {
        self.values.reset_with(program.num_values(), |value| ValueFacts {
            info: program.value(value),
            block: NONE,
            global: NONE,
        });
        self.insts.clear();
        refill(&mut self.first_operand, 1, 0);
        self.globals.clear();
        self.sets.clear();

        let mut operands = 0;
        for block in blocks(program) {
            let info = cfg.blocks[block];
            self.visit_parameters(program, block).map_err(|c| c.at(Inst::from_u32(info.start)))?;
            for inst in info.insts() {
                self.visit_inst(program, allocatable, block, inst).map_err(|c| c.at(inst))?;
                operands += program.operands(inst).len() as u32;
                self.first_operand.push(operands);
            }
            let terminator = info.terminator();
            self.visit_exits(program, block, terminator).map_err(|c| c.at(terminator))?;
        }

        self.sets.solve(&cfg.graph);
        match self.sets.live_in(0).first() {
            Some(word) => {
                let value = self.global_value(word.chunk * 64 + word.bits.trailing_zeros());
                Err(Cause::Undefined(value).at(self.undominated_use(program, cfg, value)))
            }
            None => Ok(()),
        }
    }

    #[inline]
    fn visit_parameters(&mut self, program: &impl Program, block: Block) -> Result<(), Cause> {
        let parameters = program.parameters(block);
        if block.as_u32() == 0 && !parameters.is_empty() {
            return Err(Cause::BadArguments(block));
        }
        parameters.iter().try_for_each(|&value| self.define(block, value).map(drop))
    }

    #[inline]
    fn visit_inst(
        &mut self,
        program: &impl Program,
        allocatable: RegSet,
        block: Block,
        inst: Inst,
    ) -> Result<(), Cause> {
        let operands = program.operands(inst);
        let (mut is_plain, mut has_pointers) = (true, false);
        for operand in operands {
            if let Some(value) = operand.used() {
                has_pointers |= self.read(block, value)?.kind.is_some();
                is_plain &= operand.role() == Role::Use && operand.is_unconstrained();
            }
        }
        let mut results = 0;
        for operand in operands.iter().filter(|operand| operand.used().is_none()) {
            results += 1;
            is_plain &= operand.role() == Role::Def && results == 1;
            let Some(value) = operand.value() else { continue };
            let info = self.define(block, value)?;
            has_pointers |= info.kind.is_some();
            is_plain &= match operand.constraint() {
                Constraint::Reg => true,
                Constraint::Tied(to) => operands.get(usize::from(to)).is_some_and(|source| {
                    source.constraint() == Constraint::Reg
                        && source.used().is_some_and(|v| self.values[v].info.class == info.class)
                }),
                _ => false,
            };
        }
        if !is_plain {
            shape::validate(program, allocatable, inst, &mut self.claims)?;
        }
        is_plain &= (program.clobbers(inst) & allocatable).is_empty();
        self.insts.push(InstFacts { is_plain, has_pointers });
        Ok(())
    }

    #[inline]
    fn visit_exits(
        &mut self,
        program: &impl Program,
        block: Block,
        last: Inst,
    ) -> Result<(), Cause> {
        if let Some(value) = program.operands(last).iter().find_map(|operand| operand.defined()) {
            return Err(Cause::DefinedByTerminator(value));
        }
        for (index, &to) in program.successors(block).iter().enumerate() {
            let (arguments, parameters) = (program.arguments(block, index), program.parameters(to));
            if arguments.len() != parameters.len() {
                return Err(Cause::BadArguments(to));
            }
            for (&argument, &parameter) in arguments.iter().zip(parameters) {
                if self.read(block, argument)?.pool() != self.facts(parameter)?.info.pool() {
                    return Err(Cause::BadArguments(to));
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn facts(&mut self, value: Value) -> Result<&mut ValueFacts, Cause> {
        self.values.get_mut(value).ok_or(Cause::UnknownValue(value))
    }

    #[inline]
    fn define(&mut self, block: Block, value: Value) -> Result<ValueInfo, Cause> {
        let facts = self.facts(value)?;
        if facts.block != NONE || facts.info.is_constant {
            return Err(Cause::Redefined(value));
        }
        facts.block = block.as_u32();
        Ok(facts.info)
    }

    #[inline(always)]
    fn read(&mut self, block: Block, value: Value) -> Result<ValueInfo, Cause> {
        let mut facts = *self.facts(value)?;
        if facts.block != block.as_u32() && !facts.info.is_constant {
            if facts.global == NONE {
                facts.global = self.make_global(value)?;
            }
            self.sets.read(block.as_u32(), facts.global);
        }
        Ok(facts.info)
    }

    fn make_global(&mut self, value: Value) -> Result<u32, Cause> {
        let facts = &mut self.values[value];
        let block = facts.block().ok_or(Cause::Undefined(value))?;
        facts.global = self.globals.len() as u32;
        self.globals.push(value);
        self.sets.write(block.as_u32(), facts.global);
        Ok(facts.global)
    }

    /// Finds a use of `value` that the entry reaches without passing its definition.
    #[cold]
    fn undominated_use(&self, program: &impl Program, cfg: &Cfg, value: Value) -> Inst {
        let mut seen = vec![false; program.num_blocks()];
        let mut pending = vec![Block::from_u32(0)];
        while let Some(block) = pending.pop() {
            let visited = std::mem::replace(&mut seen[block.as_u32() as usize], true);
            if visited || self.values[value].block() == Some(block) {
                continue;
            }
            let (info, successors) = (cfg.blocks[block], program.successors(block));
            let reads =
                |&inst: &Inst| program.operands(inst).iter().any(|o| o.used() == Some(value));
            if let Some(inst) = info.insts().find(reads) {
                return inst;
            }
            if (0..successors.len()).any(|index| program.arguments(block, index).contains(&value)) {
                return info.terminator();
            }
            pending.extend(successors);
        }
        unreachable!("{value} is live into the entry, so a path leads to a use")
    }

    pub(crate) fn num_globals(&self) -> usize {
        self.globals.len()
    }

    #[inline]
    pub(crate) fn global_value(&self, global: u32) -> Value {
        self.globals[global as usize]
    }

    /// The positions of an instruction's operands in the sequence of all.
    #[inline]
    pub(crate) fn operand_span(&self, inst: Inst) -> std::ops::Range<usize> {
        span(&self.first_operand, inst.as_u32() as usize)
    }

    /// The globals that are live into `block`. Its parameters are not among them.
    #[inline]
    pub(crate) fn live_in(&self, block: Block) -> &[Word] {
        self.sets.live_in(block.as_u32())
    }

    /// Whether `value` is in a set from [`live_in`](Self::live_in).
    #[inline]
    pub(crate) fn contains(&self, set: &[Word], value: Value) -> bool {
        // A value that is not global asks for a chunk that no set has.
        let wanted = Word::of(self.values[value].global);
        let found = set.binary_search_by_key(&wanted.chunk, |word| word.chunk);
        found.is_ok_and(|index| set[index].bits & wanted.bits != 0)
    }
}
