//! Any instruction: fixed registers, stack arguments, clobbers, temporaries, late uses.
//!
//! The work has two halves. First each operand is given a location, while the registers still hold
//! what they held. Then the values that are in the way are moved aside or sent home. All that this
//! takes is one parallel move from the old state, so no choice can destroy another's source.
//!
//! Operands choose in order of need: the fixed ones, then those that take a register for the whole
//! instruction, then those that take it for one half. The last two compete for different halves, so
//! this greedy order fails only if the instruction cannot be satisfied.

use std::cmp::Reverse;

use super::{Birth, Scan};
use crate::analysis::{UseNote, Wish};
use crate::moves::Place;
use crate::{Cause, Constraint, Inst, Location, Operand, Program, Reg, RegSet, Role, Value};

/// When an operand that is not fixed chooses its register.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Tied,
    Whole,
    Early,
    Late,
    /// It can make do with memory.
    Optional,
}

/// A live value whose register the instruction needs.
#[derive(Clone, Copy)]
struct Displaced {
    value: Value,
    from: Reg,
    is_dirty: bool,
    dispensability: u64,
}

pub(super) struct Scratch {
    choosers: Vec<(Need, usize)>,
    displaced: Vec<Displaced>,
    /// What each register of [`Claims::read`] must hold.
    reads: [Value; 64],
}

impl Default for Scratch {
    fn default() -> Self {
        Self { choosers: Vec::new(), displaced: Vec::new(), reads: [Value::from_u32(0); 64] }
    }
}

/// The instruction, and the registers that its operands have so far.
#[derive(Default)]
struct Claims<'a> {
    operands: &'a [Operand],
    notes: &'a [UseNote],
    /// The number of the first operand in the sequence of all.
    first: usize,
    clobbers: RegSet,

    read: RegSet,
    read_late: RegSet,
    /// Read, and holding a value that lives on.
    read_live: RegSet,
    written: RegSet,
    written_early: RegSet,

    /// Where values that die here are before the instruction.
    dying: RegSet,
    /// Where the values of uses that have yet to choose are, for they would like to stay there.
    wanted: RegSet,
    wanted_late: RegSet,
}

impl Claims<'_> {
    fn early(&self) -> RegSet {
        self.read | self.written_early
    }

    fn late(&self) -> RegSet {
        self.read_late | self.destroyed()
    }

    fn destroyed(&self) -> RegSet {
        self.written | self.clobbers
    }
}

impl<P: Program> Scan<'_, P> {
    #[inline(never)]
    pub(super) fn constrained(&mut self, inst: Inst) -> Result<(), Cause> {
        let span = self.analysis.liveness.operand_span(inst);
        let claims = &mut Claims {
            operands: self.program.operands(inst),
            first: span.start,
            notes: &self.analysis.uses.notes[span.clone()],
            clobbers: self.program.clobbers(inst) & self.allocatable,
            ..Claims::default()
        };

        // Forget what an abandoned attempt at a plain instruction may have decided.
        let is_ours = |&mut (operand, _): &mut (usize, Value)| span.contains(&operand);
        while self.plan.home_operands.pop_if(is_ours).is_some() {}

        self.plan.scratch.choosers.clear();
        for index in 0..claims.operands.len() {
            self.place_if_fixed(claims, index)?;
        }
        self.plan.scratch.choosers.sort_unstable();
        for turn in 0..self.plan.scratch.choosers.len() {
            let (need, index) = self.plan.scratch.choosers[turn];
            self.choose(claims, need, index)?;
        }

        for (operand, note) in claims.operands.iter().zip(claims.notes) {
            operand.used().into_iter().for_each(|value| self.note_use(value, note.next()));
        }
        self.make_way(claims)?;

        self.moves.written |= claims.destroyed();
        for (index, operand) in claims.operands.iter().enumerate() {
            match (operand.defined(), self.locations[claims.first + index]) {
                (Some(value), Location::Reg(reg)) => self.define(value, reg),
                (Some(value), Location::Incoming(word)) => {
                    self.plan.values[value].birth = Birth::Incoming(word);
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Places an operand that has no choice, or queues one that has.
    #[inline(always)]
    fn place_if_fixed(&mut self, claims: &mut Claims<'_>, index: usize) -> Result<(), Cause> {
        let operand = claims.operands[index];
        let plan = operand.used().map(|value| self.plan.values[value]);
        let current = plan.and_then(|plan| plan.reg).map_or(RegSet::EMPTY, RegSet::from);
        if claims.notes[index].dies() {
            claims.dying |= current - self.regs.hoisted;
        }

        let need = match (operand.constraint(), operand.role()) {
            (Constraint::Fixed(reg), _) => return self.claim(claims, index, reg),
            (Constraint::Tied(to), _) => match claims.operands[usize::from(to)].constraint() {
                Constraint::Fixed(reg) => return self.claim(claims, index, reg),
                _ => Need::Tied,
            },
            (Constraint::Outgoing(word), _) => {
                if let Some(value) = operand.used() {
                    self.moves.add(value, self.source(value), Place::Outgoing(word));
                }
                self.locations[claims.first + index] = Location::Outgoing(word);
                return Ok(());
            }
            (Constraint::Incoming(word), _) => {
                self.locations[claims.first + index] = Location::Incoming(word);
                return Ok(());
            }
            (Constraint::RegOrStack, _) if plan.is_some_and(|p| !p.info.is_constant) => {
                Need::Optional
            }
            (_, Role::LateUse | Role::EarlyDef | Role::Temp) => Need::Whole,
            (_, Role::Use) => Need::Early,
            (_, Role::Def) => Need::Late,
        };
        // A use that a definition is tied to is placed along with it.
        let is_tied_to = |other: &Operand| matches!(other.constraint(), Constraint::Tied(to) if usize::from(to) == index);
        if need != Need::Early || !claims.operands.iter().any(is_tied_to) {
            self.plan.scratch.choosers.push((need, index));
        }
        claims.wanted |= current;
        if operand.role() == Role::LateUse {
            claims.wanted_late |= current;
        }
        Ok(())
    }

    /// Gives `reg` to an operand, unless another one's claim forbids that.
    #[inline(always)]
    fn claim(&mut self, claims: &mut Claims<'_>, index: usize, reg: Reg) -> Result<(), Cause> {
        let operand = claims.operands[index];
        let forbidden = match operand.role() {
            Role::Use => claims.written_early,
            Role::LateUse => claims.destroyed(),
            Role::Def => claims.written | claims.read_late,
            Role::EarlyDef | Role::Temp => claims.written | claims.read,
        };
        let content = &mut self.plan.scratch.reads[reg.index()];
        let is_other_read =
            claims.read.contains(reg) && operand.used().is_some_and(|v| v != *content);
        if forbidden.contains(reg) || is_other_read {
            return Err(Cause::Conflict(index));
        }

        let set = RegSet::from(reg);
        if let Some(value) = operand.used() {
            *content = value;
            claims.read |= set;
            if !claims.notes[index].dies() {
                claims.read_live |= set;
            }
        } else {
            claims.written |= set;
        }
        match operand.role() {
            Role::LateUse => claims.read_late |= set,
            Role::EarlyDef | Role::Temp => claims.written_early |= set,
            Role::Use | Role::Def => {}
        }
        self.locations[claims.first + index] = Location::Reg(reg);
        Ok(())
    }

    /// Places an operand that any register of its class would suit.
    fn choose(&mut self, claims: &mut Claims<'_>, need: Need, index: usize) -> Result<(), Cause> {
        let operand = claims.operands[index];
        let class =
            operand.value().map_or(operand.temp_class(), |v| self.plan.values[v].info.class);
        let any = self.allocatable & RegSet::class(class);
        let mut bank = operand.value().map_or(any, |value| self.bank(value));
        if operand.role() != Role::Use {
            bank -= claims.late();
        }
        let allowed = if need == Need::Late { bank } else { bank - claims.early() };
        let wish = match operand.value() {
            Some(value) if !claims.notes[index].dies() => self.affinity.wish(value),
            _ => Wish::default(),
        };

        let source = match operand.constraint() {
            Constraint::Tied(to) => usize::from(to),
            _ => index,
        };
        let in_place = claims.operands[source].used().and_then(|value| {
            // A tied definition destroys its source, which should stay put if it lives on.
            let spared =
                if need == Need::Tied { self.regs.taken() - claims.dying } else { RegSet::EMPTY };
            let current =
                self.plan.values[value].reg.filter(|&reg| (allowed - spared).contains(reg));
            self.copy_of(value, claims.read & bank).or(current)
        });
        let vacant = match need {
            Need::Late => (self.vacant() | claims.dying) - claims.read_live - claims.wanted_late,
            _ => (self.vacant() | claims.dying) - claims.wanted,
        };
        if let (None, Need::Optional, Some(value)) = (in_place, need, operand.used()) {
            // A value that is only in the wrong register moves to a spare one, if there is one.
            let spare = (allowed & vacant) - self.moves.unopened();
            if self.plan.values[value].reg.is_none() || spare.is_empty() {
                self.read_from_home(value, claims.first + index);
                return Ok(());
            }
        }
        let reg = in_place.or_else(|| self.pick_or_victim(wish, allowed, vacant));
        let reg = reg.ok_or(Cause::OutOfRegisters(class))?;
        if source != index {
            self.claim(claims, source, reg)?;
        }
        self.claim(claims, index, reg)
    }

    /// A register among those `read` that the instruction reads `value` from.
    #[inline]
    fn copy_of(&self, value: Value, read: RegSet) -> Option<Reg> {
        read.iter().find(|reg| self.plan.scratch.reads[reg.index()] == value)
    }

    fn read_from_home(&mut self, value: Value, operand: usize) {
        self.require_home(value);
        self.plan.home_operands.push((operand, value));
        if let Some(reg) = self.plan.values[value].reg.filter(|&reg| self.regs.dirty.contains(reg))
        {
            self.moves.add(value, Place::Reg(reg), Place::Home);
            self.regs.dirty = self.regs.dirty.without(reg);
        }
    }

    /// Emits the parallel move, and leaves seated only the values that outlive the instruction.
    fn make_way(&mut self, claims: &Claims<'_>) -> Result<(), Cause> {
        let mut lost = claims.destroyed();
        for reg in claims.read.iter() {
            let value = self.plan.scratch.reads[reg.index()];
            let source = self.source(value);
            if source != Place::Reg(reg) {
                lost = lost.with(reg);
            }
            // Producing a constant anew is as cheap as a copy, and waits for nothing.
            let is_remade = self.plan.values[value].info.is_constant && source != Place::Reg(reg);
            self.moves.add(
                value,
                if is_remade { Place::Constant } else { source },
                Place::Reg(reg),
            );
        }

        let displaced = (lost & self.regs.taken()) - claims.dying;
        self.plan.scratch.displaced.clear();
        for from in displaced.iter() {
            let (value, is_dirty) = (self.regs.holder(from), self.regs.dirty.contains(from));
            let dispensability = self.dispensability(from);
            self.plan.scratch.displaced.push(Displaced { value, from, is_dirty, dispensability });
        }
        self.vacate(lost | claims.dying);
        self.plan.scratch.displaced.sort_unstable_by_key(|d| (Reverse(d.dispensability), d.from));
        let mut refuges = RegSet::EMPTY;
        while let Some(displaced) = self.plan.scratch.displaced.pop() {
            refuges |= self.rehouse(claims, displaced).map_or(RegSet::EMPTY, RegSet::from);
        }

        // A value that was loaded for the instruction may as well stay.
        for reg in (claims.read_live - claims.destroyed() - self.regs.occupied).iter() {
            let value = self.plan.scratch.reads[reg.index()];
            if self.plan.values[value].reg.is_none() {
                self.seat(value, reg, false);
            }
        }

        if self.moves.may_need_register() {
            for reg in (self.regs.occupied - claims.read - refuges).iter() {
                self.moves.keep(self.regs.holder(reg), reg);
            }
        }
        self.moves.flush(&self.analysis.liveness)
    }

    /// Finds a displaced value a register that survives the instruction, or else sends it home.
    fn rehouse(&mut self, claims: &Claims<'_>, displaced: Displaced) -> Option<Reg> {
        let Displaced { value, from, is_dirty, .. } = displaced;
        if let Some(copy) = self.copy_of(value, claims.read - claims.destroyed()) {
            self.seat(value, copy, is_dirty);
            return Some(copy);
        }

        let mut refuges = (self.vacant() & self.bank(value)) - claims.read - claims.destroyed();
        // Saving one more register in the prolog pays only if it spares a hot store and load.
        if !is_dirty || self.analysis.cfg.blocks[self.block].is_cold() {
            refuges -= self.moves.unopened();
        }
        if !self.plan.values[value].info.is_constant
            && !self.is_idle(value)
            && let Some(refuge) = self.pick(self.affinity.wish(value), refuges, RegSet::EMPTY)
        {
            self.moves.add(value, Place::Reg(from), Place::Reg(refuge));
            self.moves.written = self.moves.written.with(refuge);
            self.vacate(refuge.into());
            self.seat(value, refuge, is_dirty);
            return Some(refuge);
        }

        if self.send_home(value) && is_dirty {
            self.moves.add(value, Place::Reg(from), Place::Home);
        }
        None
    }
}
