//! One backward walk, which tells the scan about the future.
//!
//! Each use learns whether its value dies there, which is exact, and where the value's next use is
//! in layout order, which is only a guide: that use may be on another path. On the way, the walk
//! tells [`Affinity`] which values would like to share a register, and which registers are claimed
//! while a value is live.

use std::ops::Range;

use super::{Affinity, Cfg, Liveness};
use crate::program::blocks;
use crate::support::{Table, chunk_and_bit, refill};
use crate::{Block, Constraint, Inst, Operand, Program, RegSet, Value};

/// The position of a use that does not exist.
pub(crate) const NEVER: u32 = u32::MAX >> 1;

/// A constant is not worth keeping in a register for a use that is further off than this.
const CONSTANT_REACH: u32 = 48;

#[derive(Clone, Copy)]
pub(crate) struct UseNote(u32);

impl UseNote {
    #[inline]
    fn new(next: u32, dies: bool) -> Self {
        Self(next << 1 | u32::from(dies))
    }

    /// The instruction with the value's next use in layout order.
    #[inline]
    pub(crate) fn next(self) -> u32 {
        self.0 >> 1
    }

    /// Whether the value is not needed after this instruction. Of a constant, it is only advice.
    #[inline]
    pub(crate) fn dies(self) -> bool {
        self.0 & 1 != 0
    }
}

#[derive(Clone, Copy)]
struct Outlook {
    /// The nearest use that the walk has passed; in the end, the first.
    next: u32,
    /// If that use is in the current block: where the value dies, or the block's end.
    end: u32,
}

#[derive(Clone, Default)]
struct BlockUses {
    arguments: Range<u32>,
    claimed: RegSet,
}

#[derive(Default)]
pub(crate) struct Uses {
    /// A note for each operand, meaningful for uses.
    pub(crate) notes: Vec<UseNote>,
    outlooks: Table<Value, Outlook>,
    blocks: Table<Block, BlockUses>,
    arguments: Vec<(Value, u32)>,
    /// The globals that are live out of the current block.
    live_out: Vec<u64>,
    /// The values that enter the current block and die in it.
    dying: Vec<Value>,
}

impl Uses {
    pub(crate) fn compute(
        &mut self,
        program: &impl Program,
        cfg: &Cfg,
        liveness: &Liveness,
        affinity: &mut Affinity,
    ) {
        let operands = liveness.first_operand.last().map_or(0, |&end| end as usize);
        refill(&mut self.notes, operands, UseNote::new(NEVER, false));
        self.outlooks.reset(program.num_values(), Outlook { next: NEVER, end: 0 });
        self.blocks.reset(program.num_blocks(), BlockUses::default());
        self.arguments.clear();
        refill(&mut self.live_out, liveness.sets.num_chunks(), 0);
        for block in blocks(program).rev() {
            let info = cfg.blocks[block];
            let (end, is_hot) = (info.end, !info.is_cold());
            let Self { notes, outlooks, live_out, dying, .. } = self;
            let mut walk = Walk {
                notes,
                outlooks,
                live_out,
                dying,
                affinity,
                program,
                liveness,
                block,
                end,
                is_hot,
            };
            let arguments = walk.exits(&mut self.arguments);
            info.insts().rev().for_each(|inst| walk.inst(inst));
            self.blocks[block] = BlockUses { arguments, claimed: walk.entry() };
        }
    }

    /// A value's first use in layout order.
    #[inline]
    pub(crate) fn first(&self, value: Value) -> u32 {
        self.outlooks[value].next
    }

    /// The values that `block` passes to its successors, each with its next use after that.
    #[inline]
    pub(crate) fn arguments(&self, block: Block) -> &[(Value, u32)] {
        let Range { start, end } = self.blocks[block].arguments;
        &self.arguments[start as usize..end as usize]
    }

    /// The registers that the instructions of a block clobber or name; none if it is cold.
    #[inline]
    pub(crate) fn claimed(&self, block: Block) -> RegSet {
        self.blocks[block].claimed
    }
}

/// The walk through one block.
struct Walk<'a, P> {
    notes: &'a mut [UseNote],
    outlooks: &'a mut Table<Value, Outlook>,
    live_out: &'a mut [u64],
    dying: &'a mut Vec<Value>,
    affinity: &'a mut Affinity,
    program: &'a P,
    liveness: &'a Liveness,
    block: Block,
    end: u32,
    is_hot: bool,
}

impl<P: Program> Walk<'_, P> {
    /// Appends the block's arguments to `passed`, and returns their range.
    #[inline]
    fn exits(&mut self, passed: &mut Vec<(Value, u32)>) -> Range<u32> {
        let start = passed.len() as u32;
        for change in self.liveness.sets.changes_at(self.block.as_u32()) {
            self.live_out[change.chunk as usize] = change.live_out;
        }
        for (index, &to) in self.program.successors(self.block).iter().enumerate() {
            let arguments = self.program.arguments(self.block, index);
            for (&argument, &parameter) in arguments.iter().zip(self.program.parameters(to)) {
                let outlook = &mut self.outlooks[argument];
                let facts = self.liveness.values[argument];
                if outlook.next >= self.end {
                    passed.push((argument, outlook.next));
                    *outlook = Outlook { next: self.end - 1, end: self.end };
                    if facts.block().is_some_and(|home| home != self.block) {
                        self.dying.push(argument);
                    }
                }
                if !facts.info.is_constant && !self.liveness.is_live_in(to, argument) {
                    self.affinity.unite(argument, parameter);
                }
            }
        }
        start..passed.len() as u32
    }

    #[inline]
    fn inst(&mut self, inst: Inst) {
        let (at, operands) = (inst.as_u32(), self.program.operands(inst));
        let first = self.liveness.operand_span(inst).start;
        let mut tie = None;
        for index in (0..operands.len()).rev() {
            let operand = operands[index];
            if let Some(value) = operand.used() {
                self.notes[first + index] = self.read(value, at);
            } else if let Some(value) = operand.value() {
                self.define(value);
                if let Constraint::Tied(to) = operand.constraint() {
                    tie = Some((usize::from(to), value));
                }
            }
        }
        if !self.liveness.insts[at as usize].is_plain {
            self.constraints(inst, first);
        } else if let Some((source, result)) = tie {
            self.tie(operands[source], first + source, result);
        }
    }

    #[inline]
    fn read(&mut self, value: Value, at: u32) -> UseNote {
        let facts = self.liveness.values[value];
        let outlook = &mut self.outlooks[value];
        let next = std::mem::replace(&mut outlook.next, at);
        if facts.info.is_constant {
            return UseNote::new(next, next - at > CONSTANT_REACH);
        }
        if next >= self.end {
            let global = facts.global().map(chunk_and_bit);
            let lives_on = global.is_some_and(|(chunk, bit)| self.live_out[chunk] & bit != 0);
            outlook.end = if lives_on { self.end } else { at };
            if !lives_on && facts.block() != Some(self.block) {
                self.dying.push(value);
            }
        }
        UseNote::new(next, outlook.end == at)
    }

    #[inline(always)]
    fn define(&mut self, value: Value) {
        if self.affinity.has_claims() {
            let Outlook { next, end } = self.outlooks[value];
            if next != NEVER {
                self.affinity.lives_until(value, if next < self.end { end } else { self.end });
            }
        }
    }

    /// The variable that dies at `operand`, which has this number in the sequence of all.
    #[inline]
    fn dying(&self, operand: Operand, number: usize) -> Option<Value> {
        let value = operand.used().filter(|_| self.notes[number].dies())?;
        (!self.liveness.values[value].info.is_constant).then_some(value)
    }

    #[inline]
    fn tie(&mut self, source: Operand, number: usize, result: Value) {
        if let Some(source) = self.dying(source, number) {
            self.affinity.unite(source, result);
        }
    }

    fn constraints(&mut self, inst: Inst, first: usize) {
        let operands = self.program.operands(inst);
        let mut claimed = self.program.clobbers(inst);
        for (index, &operand) in operands.iter().enumerate() {
            match (operand.constraint(), operand.value()) {
                (Constraint::Fixed(reg), _) if self.is_hot => {
                    claimed = claimed.with(reg);
                    if let Some(value) = self.dying(operand, first + index) {
                        self.affinity.set_hint(value, reg);
                    }
                }
                (Constraint::Tied(to), Some(result)) => {
                    self.tie(operands[usize::from(to)], first + usize::from(to), result);
                }
                _ => {}
            }
        }
        if self.is_hot && !claimed.is_empty() {
            self.affinity.claim(inst.as_u32(), claimed);
        }
    }

    /// Returns the block's claims.
    #[inline]
    fn entry(&mut self) -> RegSet {
        for &parameter in self.program.parameters(self.block) {
            self.define(parameter);
        }
        while let Some(value) = self.dying.pop() {
            self.affinity.lives_until(value, self.outlooks[value].end);
        }
        for change in self.liveness.sets.changes_at(self.block.as_u32()) {
            self.live_out[change.chunk as usize] = change.live_in;
        }
        self.affinity.finish_block()
    }
}
