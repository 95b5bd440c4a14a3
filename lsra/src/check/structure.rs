//! The checks that look at one block or one step at a time.

use super::{CheckError, ensure};
use crate::program::blocks;
use crate::{
    Allocation, Constraint, Inst, Location, Operand, Origin, OutBlock, Program, RegSet,
    RegisterFile, Role, Step, ValueInfo,
};

pub(super) fn check(
    program: &impl Program,
    registers: &RegisterFile<'_>,
    allocation: &Allocation,
) -> Result<(), CheckError> {
    let checker = Structure {
        program,
        allocatable: registers.allocatable,
        narrow: registers.narrow,
        allocation,
    };
    checker.layout()?;
    allocation.steps().iter().enumerate().try_for_each(|(at, &step)| checker.step(at, step))
}

struct Structure<'a, P> {
    program: &'a P,
    allocatable: RegSet,
    narrow: RegSet,
    allocation: &'a Allocation,
}

impl<P: Program> Structure<'_, P> {
    /// The input's blocks and instructions are all there, in order, and each edge leads where it did.
    fn layout(&self) -> Result<(), CheckError> {
        let (program, allocation) = (self.program, self.allocation);
        let mut expected = blocks(program);
        for out in allocation.blocks() {
            let range = allocation.block_steps(out);
            ensure!(range.start, !range.is_empty(), "{out} is empty");
            let (end, steps) = (range.end - 1, &allocation.steps()[range]);
            let fixed =
                steps.iter().copied().filter(|s| matches!(s, Step::Inst(_) | Step::Jump(_)));
            ensure!(end, fixed.clone().next_back() == steps.last().copied(), "a move ends {out}");

            let Origin::Block(block) = allocation.origin(out) else {
                ensure!(end, fixed.count() == 1, "the edge block {out} does more than move");
                continue;
            };
            ensure!(end, expected.next() == Some(block), "{block} is out of order");
            let insts = program.insts(block).map(|inst| Step::Inst(Inst::from_u32(inst)));
            ensure!(end, fixed.eq(insts), "{out} does not have the instructions of {block}");
            let targets = allocation.successors(block).iter().map(|&to| self.destination(to));
            let successors = program.successors(block).iter().map(|&to| Origin::Block(to));
            ensure!(end, targets.eq(successors), "an edge of {block} leads astray");
        }
        ensure!(0, expected.next().is_none(), "a block is missing");
        Ok(())
    }

    /// Where control arrives by way of `block`.
    fn destination(&self, block: OutBlock) -> Origin {
        match self.allocation.steps()[self.allocation.block_steps(block)].last() {
            Some(&Step::Jump(target)) => self.allocation.origin(target),
            _ => self.allocation.origin(block),
        }
    }

    fn step(&self, at: usize, step: Step) -> Result<(), CheckError> {
        match step {
            Step::Inst(inst) => self.inst(at, inst),
            Step::Move { from, to, class, is_wide } => {
                let info = ValueInfo { class, is_wide, ..ValueInfo::default() };
                ensure!(at, from.reg().or(to.reg()).is_some(), "a move from memory to memory");
                ensure!(at, !matches!(to, Location::Incoming(_)), "{to:?} is overwritten");
                self.location(at, from, info, false)?;
                self.location(at, to, info, true)
            }
            Step::Constant { value, to } => {
                let info = self.program.value(value);
                ensure!(at, info.is_constant, "{value} is not a constant");
                self.location(at, Location::Reg(to), info, true)
            }
            Step::Jump(_) => Ok(()),
        }
    }

    fn location(
        &self,
        at: usize,
        place: Location,
        ValueInfo { class, is_wide, .. }: ValueInfo,
        is_written: bool,
    ) -> Result<(), CheckError> {
        match place {
            Location::Reg(reg) => {
                let is_suitable = self.allocatable.contains(reg) && reg.class() == class;
                ensure!(at, is_suitable, "{reg:?} is not an allocatable {class:?} register");
                ensure!(at, !is_wide || !self.narrow.contains(reg), "{reg:?} is too narrow");
                let is_declared = !is_written || self.allocation.written().contains(reg);
                ensure!(at, is_declared, "{reg:?} is missing from the written registers");
            }
            Location::Slot(slot) => {
                let last = slot + u32::from(is_wide);
                ensure!(at, last < self.allocation.num_slots(), "{place:?} is outside the frame");
                ensure!(at, !is_wide || slot % 2 == 0, "{place:?} is odd, but its value is wide");
            }
            Location::Outgoing(_) | Location::Incoming(_) => {
                ensure!(at, !is_wide, "{place:?} is too narrow");
            }
        }
        Ok(())
    }

    fn inst(&self, at: usize, inst: Inst) -> Result<(), CheckError> {
        let (operands, places) = (self.program.operands(inst), self.allocation.locations(inst));
        ensure!(at, operands.len() == places.len(), "{inst} has the wrong number of locations");
        let clobbers = self.program.clobbers(inst) & self.allocatable;
        let undeclared = clobbers - self.allocation.written();
        ensure!(at, undeclared.is_empty(), "{undeclared:?} is missing from the written registers");

        let is_fixed = |operand: Operand| matches!(operand.constraint(), Constraint::Fixed(_));
        for (index, (&operand, &place)) in operands.iter().zip(places).enumerate() {
            let temp = ValueInfo { class: operand.temp_class(), ..ValueInfo::default() };
            let info = operand.value().map_or(temp, |value| self.program.value(value));
            self.location(at, place, info, operand.used().is_none())?;
            let (is_met, is_chosen) = match operand.constraint() {
                Constraint::Reg => (place.reg().is_some(), true),
                Constraint::RegOrStack => (!matches!(place, Location::Outgoing(_)), true),
                Constraint::Fixed(reg) => (place == Location::Reg(reg), false),
                Constraint::Outgoing(word) => (place == Location::Outgoing(word), false),
                Constraint::Incoming(word) => (place == Location::Incoming(word), false),
                Constraint::Tied(to) => {
                    (place == places[usize::from(to)], !is_fixed(operands[usize::from(to)]))
                }
            };
            ensure!(at, is_met, "{inst}: {operand:?} is given {place:?}");

            let may_be_clobbered = match operand.role() {
                Role::Use => true,
                Role::LateUse => false,
                Role::Def | Role::EarlyDef | Role::Temp => !is_chosen,
            };
            let is_clobbered = place.reg().is_some_and(|reg| clobbers.contains(reg));
            ensure!(
                at,
                may_be_clobbered || !is_clobbered,
                "{inst} clobbers {operand:?} in {place:?}"
            );

            for (other, _) in operands[..index].iter().zip(places).filter(|&(_, &p)| p == place) {
                let may_share = matches!(
                    (operand.role(), other.role()),
                    (Role::Use | Role::LateUse, Role::Use | Role::LateUse)
                        | (Role::Use, Role::Def)
                        | (Role::Def, Role::Use)
                );
                ensure!(at, may_share, "{inst}: {operand:?} and {other:?} share {place:?}");
            }
        }
        Ok(())
    }
}
