//! Where each value is defined, and which values are live into each block.
//!
//! Most values die in the block that defines them. Only the others, the *globals*, get a bit in the
//! live sets. Solving costs a step for each block in which any of 64 neighbours is live, so globals
//! are numbered next to others that start near them and last about as long.
//!
//! The same walk validates the program. In layout order a definition precedes its uses, and one
//! that fails to dominate a use shows up as a value that is live before it is defined.

use super::{Cfg, shape};
use crate::program::blocks;
use crate::support::{Dataflow, LiveSets, Table, members, refill, span};
use crate::{
    Block, Cause, Constraint, Error, Inst, Operand, Program, RegisterFile, Role, Value, ValueInfo,
};

const NONE: u32 = u32::MAX;
/// Ranges of fewer blocks than this count as equally long.
const SHORT_RANGE: u32 = 128;

#[derive(Clone, Copy)]
pub(crate) struct ValueFacts {
    pub(crate) info: ValueInfo,
    /// The defining block, or `NONE`.
    block: u32,
    /// The value's bit in the live sets, or `NONE`.
    global: u32,
    /// The last block so far that defines or reads it, or `NONE`.
    last_block: u32,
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
    pub(crate) sets: LiveSets,
    globals: Vec<Value>,
    /// The blocks that read each global, other than its own.
    reads: Vec<(Block, Value)>,
    dataflow: Dataflow,
    claims: Vec<(u32, usize)>,
}

impl Liveness {
    pub(crate) fn compute(
        &mut self,
        program: &impl Program,
        registers: &RegisterFile<'_>,
        cfg: &Cfg,
    ) -> Result<(), Error> {
        self.values.reset_with(program.num_values(), |value| ValueFacts {
            info: program.value(value),
            block: NONE,
            global: NONE,
            last_block: NONE,
        });
        self.insts.clear();
        refill(&mut self.first_operand, 1, 0);
        let insts = blocks(program).next_back().map_or(0, |last| cfg.blocks[last].end as usize);
        self.insts.reserve(insts);
        self.first_operand.reserve(insts);
        self.globals.clear();
        self.reads.clear();

        let mut num_operands = 0;
        for block in blocks(program) {
            let info = cfg.blocks[block];
            self.visit_parameters(program, block).map_err(|c| c.at(Inst::from_u32(info.start)))?;
            for inst in info.insts() {
                let operands = program.operands(inst);
                let mut facts = self.visit_operands(block, operands).map_err(|c| c.at(inst))?;
                if !facts.is_plain {
                    let claims = &mut self.claims;
                    shape::validate(program, registers, inst, claims).map_err(|c| c.at(inst))?;
                }
                facts.is_plain &= (program.clobbers(inst) & registers.allocatable).is_empty();
                num_operands += operands.len() as u32;
                self.insts.push(facts);
                self.first_operand.push(num_operands);
            }
            let terminator = info.terminator();
            self.visit_exits(program, block, terminator).map_err(|c| c.at(terminator))?;
        }

        self.solve(cfg);
        self.check_dominance(program, cfg)
    }

    #[inline]
    fn visit_parameters(&mut self, program: &impl Program, block: Block) -> Result<(), Cause> {
        let parameters = program.parameters(block);
        if block.as_u32() == 0 && !parameters.is_empty() {
            return Err(Cause::BadArguments(block));
        }
        parameters.iter().try_for_each(|&value| self.define(block, value).map(drop))
    }

    #[inline(always)]
    fn visit_operands(&mut self, block: Block, operands: &[Operand]) -> Result<InstFacts, Cause> {
        let (mut is_plain, mut has_pointers) = (true, false);
        let mut result = None;
        for operand in operands {
            if let Some(value) = operand.used() {
                has_pointers |= self.read(block, value)?.kind.is_some();
                is_plain &= operand.role() == Role::Use && operand.is_unconstrained();
            } else {
                is_plain &= operand.role() == Role::Def && result.replace(*operand).is_none();
            }
        }

        if !is_plain {
            for value in operands.iter().filter_map(|operand| operand.defined()) {
                has_pointers |= self.define(block, value)?.kind.is_some();
            }
        } else if let Some(result) = result
            && let Some(value) = result.value()
        {
            let info = self.define(block, value)?;
            has_pointers |= info.kind.is_some();
            is_plain = match result.constraint() {
                Constraint::Reg => true,
                Constraint::Tied(to) => operands.get(usize::from(to)).is_some_and(|source| {
                    source.constraint() == Constraint::Reg
                        && source.used().is_some_and(|v| info.ties_to(self.values[v].info))
                }),
                _ => false,
            };
        }
        Ok(InstFacts { is_plain, has_pointers })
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
        (facts.block, facts.last_block) = (block.as_u32(), block.as_u32());
        Ok(facts.info)
    }

    #[inline(always)]
    fn read(&mut self, block: Block, value: Value) -> Result<ValueInfo, Cause> {
        let facts = self.values.get_mut(value).ok_or(Cause::UnknownValue(value))?;
        if facts.last_block != block.as_u32() && !facts.info.is_constant {
            if facts.last_block == facts.block {
                facts.block().ok_or(Cause::Undefined(value))?;
                self.globals.push(value);
            }
            facts.last_block = block.as_u32();
            self.reads.push((block, value));
        }
        Ok(facts.info)
    }

    fn solve(&mut self, cfg: &Cfg) {
        let Self { values, globals, reads, dataflow, sets, .. } = self;
        if cfg.blocks.len() > 8 * SHORT_RANGE as usize {
            globals.sort_unstable_by_key(|&value| {
                let ValueFacts { block, last_block, .. } = values[value];
                (((last_block - block) / SHORT_RANGE).checked_ilog2(), block, value)
            });
        }
        dataflow.clear();
        for (global, &value) in (0..).zip(&*globals) {
            values[value].global = global;
        }
        for &(block, value) in &*reads {
            dataflow.read(block.as_u32(), values[value].global);
        }
        for (global, &value) in (0..).zip(&*globals) {
            dataflow.write(values[value].block, global);
        }
        dataflow.solve(&cfg.graph, sets);
    }

    /// In layout order, each global must be live out of its own block before it is live into any.
    fn check_dominance(&self, program: &impl Program, cfg: &Cfg) -> Result<(), Error> {
        for chunk in 0..self.sets.num_chunks() {
            let mut defined = 0;
            for change in self.sets.changes_of(chunk) {
                if let Some(global) = members(chunk, change.live_in & !defined).next() {
                    let (value, block) = (self.global_value(global), Block::from_u32(change.block));
                    return Err(match self.undominated_use(program, cfg, value) {
                        Some(inst) => Cause::Undefined(value).at(inst),
                        None => Cause::BeforeDominator(block)
                            .at(Inst::from_u32(cfg.blocks[block].start)),
                    });
                }
                defined |= change.live_out;
            }
        }
        Ok(())
    }

    /// Finds a use of `value` that the entry reaches without passing its definition.
    #[cold]
    fn undominated_use(&self, program: &impl Program, cfg: &Cfg, value: Value) -> Option<Inst> {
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
                return Some(inst);
            }
            if (0..successors.len()).any(|index| program.arguments(block, index).contains(&value)) {
                return Some(info.terminator());
            }
            pending.extend(successors);
        }
        None
    }

    pub(super) fn release_solver(&mut self) {
        (self.reads, self.dataflow) = Default::default();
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

    /// Whether `value` is live into `block`. Constants and the block's parameters are not.
    #[inline]
    pub(crate) fn is_live_in(&self, block: Block, value: Value) -> bool {
        self.values[value]
            .global()
            .is_some_and(|global| self.sets.is_live_in(block.as_u32(), global))
    }
}
