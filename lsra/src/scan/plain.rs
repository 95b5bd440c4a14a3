//! The common instruction: early uses anywhere, at most one definition, and no clobber.
//!
//! Its operands can be served one after another. Each load or eviction leaves a valid state, so
//! when registers run short the attempt simply stops, and the general method takes over.

use super::Scan;
use crate::analysis::Wish;
use crate::moves::Place;
use crate::{Constraint, Inst, Location, Program, Reg, RegSet, Value};

impl<P: Program> Scan<'_, P> {
    #[inline(always)]
    pub(super) fn try_plain(&mut self, inst: Inst) -> Option<()> {
        let operands = self.program.operands(inst);
        let first = self.analysis.liveness.first_operand[self.at as usize] as usize;
        let notes = &self.analysis.uses.notes[first..first + operands.len()];
        let (mut read, mut dying) = (RegSet::EMPTY, RegSet::EMPTY);
        let mut result = None;

        for (index, operand) in operands.iter().enumerate() {
            let Some(value) = operand.used() else {
                result = Some(index);
                continue;
            };
            let (note, plan) = (notes[index], &mut self.plan.values[value]);
            (plan.next, plan.touched) = (note.next(), self.turn);
            let reg = match plan.reg {
                Some(reg) => reg,
                None => match self.fetch(inst, index, value, read)? {
                    Place::Reg(reg) => reg,
                    _ => continue,
                },
            };
            self.locations[first + index] = Location::Reg(reg);
            read = read.with(reg);
            if note.dies() {
                dying = dying.with(reg);
            }
        }
        dying -= self.regs.hoisted;

        let Some((index, Some(value))) = result.map(|index| (index, operands[index].value()))
        else {
            self.vacate(dying);
            return Some(());
        };
        let reg = match operands[index].constraint() {
            Constraint::Tied(to) => self.tie(value, first + usize::from(to), read, dying),
            _ => self.result_register(value, dying),
        }?;
        self.locations[first + index] = Location::Reg(reg);
        self.vacate(dying);
        self.define(value, reg);
        Some(())
    }

    /// Serves the use with this index, whose value is in no register.
    #[inline(never)]
    fn fetch(&mut self, inst: Inst, index: usize, value: Value, read: RegSet) -> Option<Place> {
        let number = self.analysis.liveness.operand_span(inst).start + index;
        let dies = self.analysis.uses.notes[number].dies();
        let constraint = self.program.operands(inst)[index].constraint();
        if constraint == Constraint::RegOrStack && self.folds(value, dies) {
            self.plan.home_operands.push((number, value));
            return Some(Place::Home);
        }
        self.load(value, self.load_wish(inst, index, dies), read).map(Place::Reg)
    }

    /// Whether a value in memory is better read in place than loaded: it is, unless this block
    /// reads it again and a register can keep it until then.
    fn folds(&self, value: Value, dies: bool) -> bool {
        let plan = &self.plan.values[value];
        let keepers = (self.vacant() & self.bank(value)) - self.affinity.wish(value).avoid;
        let is_read_again = !dies && plan.next < self.analysis.cfg.blocks[self.block].end;
        !plan.info.is_constant && (!is_read_again || (keepers - self.moves.unopened()).is_empty())
    }

    /// Where to load the use with this index: where a definition that is tied to it would like to
    /// be, and not in a register that is worth keeping if it ends here.
    fn load_wish(&self, inst: Inst, index: usize, dies: bool) -> Wish {
        let operands = self.program.operands(inst);
        let tied =
            operands.iter().find(|other| other.constraint() == Constraint::Tied(index as u16));
        let Some(value) = operands[index].value() else { return Wish::default() };
        let is_consumed = dies || self.plan.values[value].info.is_constant;
        match tied.and_then(|tied| tied.value()) {
            Some(result) if is_consumed => self.affinity.wish(result),
            _ if is_consumed => Wish::default(),
            _ => self.affinity.wish(value),
        }
    }

    /// Brings `value` into a register, but none of those that the instruction has `read`.
    fn load(&mut self, value: Value, wish: Wish, read: RegSet) -> Option<Reg> {
        let reg = self.pick_or_victim(wish, self.bank(value) - read, self.vacant())?;
        self.evict(reg);
        self.moves.emit(value, self.source(value), Place::Reg(reg));
        self.seat(value, reg, false);
        Some(reg)
    }

    #[inline(always)]
    fn result_register(&mut self, result: Value, dying: RegSet) -> Option<Reg> {
        let (bank, mut wish) = (self.bank(result), self.affinity.wish(result));
        // A web may have several members live at once, each with a register to hand on.
        if wish.hint.is_some_and(|hint| (self.regs.taken() - dying).contains(hint)) {
            let web = self.affinity.web(result);
            wish.hint = dying.iter().find(|&reg| self.affinity.web(self.regs.holder(reg)) == web);
        }
        self.pick(wish, (self.vacant() | dying) & bank, dying).or_else(|| {
            let reg = self.victim(bank - dying)?;
            self.evict(reg);
            Some(reg)
        })
    }

    /// The register for `result`, which overwrites the operand numbered `source`.
    #[inline(always)]
    fn tie(&mut self, result: Value, source: usize, read: RegSet, dying: RegSet) -> Option<Reg> {
        let from = self.locations[source].reg()?;
        if (dying | self.regs.cached).contains(from) {
            return Some(from);
        }
        self.tie_to_survivor(result, source, from, read)
    }

    /// The tied use in `from` lives on, so either it or the result must have another register.
    #[inline(never)]
    fn tie_to_survivor(
        &mut self,
        result: Value,
        source: usize,
        from: Reg,
        read: RegSet,
    ) -> Option<Reg> {
        let (value, wish) = (self.regs.holder(from), self.affinity.wish(result));
        let others = self.bank(result) - read;
        let result_stays = wish.hint == Some(from);
        let mover = if result_stays { self.affinity.wish(value) } else { wish };
        let to = self.pick(mover, others & self.vacant(), RegSet::EMPTY);
        let to = to.or_else(|| self.victim(others.with(from)))?;
        self.evict(to);
        if to == from {
            return Some(from);
        }
        self.moves.emit(value, Place::Reg(from), Place::Reg(to));
        if result_stays {
            let is_dirty = self.regs.dirty.contains(from);
            self.vacate(from.into());
            self.seat(value, to, is_dirty);
            return Some(from);
        }
        self.locations[source] = Location::Reg(to);
        Some(to)
    }
}
