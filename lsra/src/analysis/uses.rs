//! One backward walk, which tells the scan about the future.
//!
//! Each use learns whether its value dies there, which is exact, and where the value's next use is
//! in layout order, which is only a guide: that use may be on another path. On the way, the walk
//! tells [`Affinity`] which values would like to share a register, and which registers are claimed
//! while a value is live.

use std::ops::Range;

use super::{Affinity, Cfg, Liveness};
use crate::program::blocks;
use crate::support::{BitSet, Table, refill};
use crate::{Block, Constraint, Inst, Program, RegSet, Value};

/// The position of a use that does not exist.
pub(crate) const NEVER: u32 = u32::MAX;

/// A constant is not worth keeping in a register for a use that is further off than this.
const CONSTANT_REACH: u32 = 48;

#[derive(Clone, Copy)]
pub(crate) struct UseNote {
    /// The instruction with the value's next use in layout order.
    pub(crate) next: u32,
    /// The value is not needed after this instruction. Said of a constant, it is only advice.
    pub(crate) dies: bool,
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
    live_out: BitSet,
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
        refill(&mut self.notes, operands, UseNote { next: NEVER, dies: false });
        self.outlooks.reset(program.num_values(), Outlook { next: NEVER, end: 0 });
        self.blocks.reset(program.num_blocks(), BlockUses::default());
        self.arguments.clear();
        self.live_out.reset(liveness.num_globals());
        for block in blocks(program).rev() {
            let info = cfg.blocks[block];
            let (end, is_hot) = (info.end, !info.is_cold());
            let mut walk = Walk { uses: self, affinity, program, liveness, block, end, is_hot };
            walk.exits();
            info.insts().rev().for_each(|inst| walk.inst(inst));
            walk.entry();
        }
        affinity.flatten();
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
    uses: &'a mut Uses,
    affinity: &'a mut Affinity,
    program: &'a P,
    liveness: &'a Liveness,
    block: Block,
    end: u32,
    is_hot: bool,
}

impl<P: Program> Walk<'_, P> {
    #[inline]
    fn exits(&mut self) {
        let uses = &mut *self.uses;
        let start = uses.arguments.len() as u32;
        uses.live_out.clear();
        for (index, &to) in self.program.successors(self.block).iter().enumerate() {
            let live_in = self.liveness.live_in(to);
            uses.live_out.add_all(live_in);
            let arguments = self.program.arguments(self.block, index);
            for (&argument, &parameter) in arguments.iter().zip(self.program.parameters(to)) {
                let outlook = &mut uses.outlooks[argument];
                let facts = self.liveness.values[argument];
                if outlook.next >= self.end {
                    uses.arguments.push((argument, outlook.next));
                    *outlook = Outlook { next: self.end - 1, end: self.end };
                    if facts.block().is_some_and(|home| home != self.block) {
                        uses.dying.push(argument);
                    }
                }
                if !facts.info.is_constant && !self.liveness.contains(live_in, argument) {
                    self.affinity.unite(argument, parameter);
                }
            }
        }
        uses.blocks[self.block].arguments = start..uses.arguments.len() as u32;
    }

    #[inline]
    fn inst(&mut self, inst: Inst) {
        let (at, operands) = (inst.as_u32(), self.program.operands(inst));
        let first = self.liveness.operand_span(inst).start;
        let mut has_tie = false;
        for (index, operand) in operands.iter().enumerate().rev() {
            if let Some(value) = operand.used() {
                self.uses.notes[first + index] = self.read(value, at);
            } else if let Some(value) = operand.value() {
                self.define(value);
                has_tie |= matches!(operand.constraint(), Constraint::Tied(_));
            }
        }
        if has_tie || !self.liveness.insts[at as usize].is_plain {
            self.constraints(inst, first);
        }
    }

    #[inline]
    fn read(&mut self, value: Value, at: u32) -> UseNote {
        let facts = self.liveness.values[value];
        let outlook = &mut self.uses.outlooks[value];
        let next = std::mem::replace(&mut outlook.next, at);
        if facts.info.is_constant {
            return UseNote { next, dies: next - at > CONSTANT_REACH };
        }
        if next >= self.end {
            let lives_on = facts.global().is_some_and(|global| self.uses.live_out.contains(global));
            outlook.end = if lives_on { self.end } else { at };
            if !lives_on && facts.block() != Some(self.block) {
                self.uses.dying.push(value);
            }
        }
        UseNote { next, dies: outlook.end == at }
    }

    #[inline]
    fn define(&mut self, value: Value) {
        let outlook = self.uses.outlooks[value];
        if outlook.next != NEVER {
            self.affinity
                .lives_until(value, if outlook.next < self.end { outlook.end } else { self.end });
            if let Some(global) = self.liveness.values[value].global() {
                self.affinity.gather_crossings(value, global);
            }
        }
    }

    #[inline]
    fn constraints(&mut self, inst: Inst, first: usize) {
        let operands = self.program.operands(inst);
        let dying = |index: usize| {
            let value = operands[index].used().filter(|_| self.uses.notes[first + index].dies)?;
            (!self.liveness.values[value].info.is_constant).then_some(value)
        };
        let mut claimed = self.program.clobbers(inst);
        for (index, operand) in operands.iter().enumerate() {
            match operand.constraint() {
                Constraint::Fixed(reg) if self.is_hot => {
                    claimed = claimed.with(reg);
                    if let Some(value) = dying(index) {
                        self.affinity.set_hint(value, reg);
                    }
                }
                Constraint::Tied(to) => {
                    if let (Some(source), Some(result)) = (dying(to.into()), operand.value()) {
                        self.affinity.unite(source, result);
                    }
                }
                _ => {}
            }
        }
        if self.is_hot && !claimed.is_empty() {
            self.affinity.claim(inst.as_u32(), claimed);
        }
    }

    #[inline]
    fn entry(&mut self) {
        for &parameter in self.program.parameters(self.block) {
            self.define(parameter);
        }
        let uses = &mut *self.uses;
        while let Some(value) = uses.dying.pop() {
            self.affinity.lives_until(value, uses.outlooks[value].end);
        }
        let through = self.liveness.live_in(self.block).iter();
        let through = through.map(|&word| uses.live_out.intersect(word));
        uses.blocks[self.block].claimed = self.affinity.finish_block(through);
    }
}
