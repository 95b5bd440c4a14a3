//! Random instructions that can be satisfied, often only just.
//!
//! Each operand is dealt a register that proves there is a solution. Some are then fixed to theirs,
//! and the rest leave the allocator to find one.

use arbitrary::Result;

use super::generate::Generator;
use crate::{Constraint, Operand, Program, Reg, RegClass, RegSet, ValueInfo};

/// An instruction in the making, and the registers that its solution takes at each moment.
#[derive(Default)]
struct Draft {
    operands: Vec<Operand>,
    clobbers: RegSet,
    early: RegSet,
    late: RegSet,
    stack_words: u16,
    /// Whether it may have wide operands. Its solution then does without the narrow registers.
    is_wide: bool,
    /// Out of 8, how many operands are fixed.
    fixedness: u8,
}

impl Generator<'_, '_> {
    /// Fills the last block, terminator included.
    pub(super) fn body(&mut self, is_entry: bool) -> Result<()> {
        if is_entry {
            self.entry()?;
        }
        for _ in 0..self.input.int_in_range(0..=8)? {
            self.instruction(true)?;
        }
        if self.input.ratio(1, 2)? {
            return self.instruction(false);
        }
        self.finish(Draft::default())
    }

    fn entry(&mut self) -> Result<()> {
        let mut draft =
            Draft { fixedness: 8, is_wide: self.input.arbitrary()?, ..Draft::default() };
        for word in 0..self.input.int_in_range(0..=8)? {
            if self.input.ratio(1, 3)? {
                let class = *self.input.choose(&[RegClass::Int, RegClass::Float])?;
                let value = self.fresh_value(Some(ValueInfo { class, ..ValueInfo::default() }))?;
                draft.operands.push(Operand::write(value).incoming(word));
            } else {
                self.add_result(&mut draft)?;
            }
        }
        self.finish(draft)
    }

    fn instruction(&mut self, may_define: bool) -> Result<()> {
        let mut draft = Draft { is_wide: self.input.arbitrary()?, ..Draft::default() };
        let (is_plain, uses, results) = match self.input.int_in_range(0..=15)? {
            0..=9 => (true, 3, 1),
            10..=12 => {
                draft.fixedness = self.input.int_in_range(0..=8)?;
                let sparse = self.input.arbitrary::<u64>()? & self.input.arbitrary::<u64>()?;
                draft.clobbers =
                    RegSet::from_bits(if self.input.arbitrary()? { sparse } else { 0 });
                (false, 6, 3)
            }
            call => {
                draft.fixedness = 7;
                draft.clobbers = self.allocatable - self.callee_saved;
                (false, if call == 15 { 40 } else { 4 }, 2)
            }
        };
        for _ in 0..self.input.int_in_range(0..=uses)? {
            self.add_use(&mut draft, is_plain, may_define)?;
        }
        for _ in 0..self.input.int_in_range(0..=results)? {
            match self.input.int_in_range(0..=3)? {
                0 if !is_plain => self.add_scratch(&mut draft, may_define)?,
                _ if may_define => self.add_result(&mut draft)?,
                _ => {}
            }
        }
        self.finish(draft)
    }

    /// Adds a use, and perhaps a definition that is tied to it.
    fn add_use(&mut self, draft: &mut Draft, is_plain: bool, may_define: bool) -> Result<()> {
        let value = self.any_value()?;
        let info = self.function.value(value);
        let style = self.input.int_in_range(0..=7)?;
        let (is_late, is_tied) = (style == 0 && !is_plain, style == 1 && may_define);
        let taken = draft.early
            | if is_late || is_tied { draft.late | draft.clobbers } else { RegSet::EMPTY };
        let reg = self.deal(draft, info, taken)?;
        let Some(reg) = reg.filter(|_| is_plain || style != 2) else {
            if !is_plain && !info.is_wide {
                draft.operands.push(Operand::read(value).outgoing(draft.stack_words));
                draft.stack_words += 1;
            }
            return Ok(());
        };

        draft.early = draft.early.with(reg);
        if is_late || is_tied {
            draft.late = draft.late.with(reg);
        }
        let mut operand = if is_late { Operand::read_late(value) } else { Operand::read(value) };
        if self.input.ratio(draft.fixedness + 1, 9)? && !is_plain {
            operand = operand.fixed(reg);
        } else if !is_tied && self.input.ratio(1, 3)? {
            operand = operand.or_stack();
        }
        draft.operands.push(operand);
        if is_tied {
            let source = draft.operands.len() as u16 - 1;
            draft.operands.push(Operand::write(self.fresh_value(Some(info))?).tied(source));
        }
        Ok(())
    }

    fn add_result(&mut self, draft: &mut Draft) -> Result<()> {
        let value = self.fresh_value(None)?;
        self.add_write(draft, Operand::write(value), self.function.value(value), false)
    }

    /// Adds a temporary or an early definition.
    fn add_scratch(&mut self, draft: &mut Draft, may_define: bool) -> Result<()> {
        let value = self.fresh_value(None)?;
        let info = self.function.value(value);
        let is_result = may_define && self.input.arbitrary()?;
        let operand =
            if is_result { Operand::write_early(value) } else { Operand::temp(info.class) };
        self.add_write(draft, operand, info, true)
    }

    fn add_write(
        &mut self,
        draft: &mut Draft,
        operand: Operand,
        info: ValueInfo,
        is_early: bool,
    ) -> Result<()> {
        let taken = draft.late | if is_early { draft.early } else { RegSet::EMPTY };
        if let Some(reg) = self.deal(draft, info, taken)? {
            draft.late = draft.late.with(reg);
            if is_early {
                draft.early = draft.early.with(reg);
            }
            let is_fixed =
                draft.clobbers.contains(reg) || self.input.int_in_range(0..=7)? < draft.fixedness;
            draft.operands.push(if is_fixed { operand.fixed(reg) } else { operand });
        }
        Ok(())
    }

    fn deal(&mut self, draft: &Draft, info: ValueInfo, taken: RegSet) -> Result<Option<Reg>> {
        if info.is_wide && !draft.is_wide {
            return Ok(None);
        }
        let bank = ValueInfo { is_wide: draft.is_wide, ..info }.bank(self.narrow);
        let regs = (self.allocatable & bank) - taken;
        Ok(regs.iter().nth(self.input.choose_index(regs.len().max(1))?))
    }

    /// Adds the instruction, with its operands in either order.
    fn finish(&mut self, Draft { mut operands, clobbers, .. }: Draft) -> Result<()> {
        if self.input.arbitrary()? {
            let last = operands.len().saturating_sub(1) as u16;
            operands.reverse();
            for operand in &mut operands {
                if let Constraint::Tied(to) = operand.constraint() {
                    *operand = operand.tied(last - to);
                }
            }
        }
        self.function.add_inst(&operands, clobbers);
        self.scope.extend(operands.iter().filter_map(|operand| operand.defined()));
        Ok(())
    }
}
