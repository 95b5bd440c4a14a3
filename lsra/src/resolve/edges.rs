//! The moves that take the state at one end of each edge to the state at the other.
//!
//! A value has the same home at both ends, so only the values in registers and the target's
//! parameters need a look. An edge costs that much, however many values are live along it.

use std::ops::Range;

use super::{Scanned, Slots};
use crate::moves::{Moves, Place};
use crate::program::blocks;
use crate::scan::Birth;
use crate::support::Table;
use crate::{Block, Error, Location, Program, Reg, RegSet, Value};

#[derive(Clone)]
pub(super) struct Edge {
    pub(super) from: Block,
    pub(super) to: Block,
    /// Its part of [`Moves::done`].
    pub(super) moves: Range<u32>,
    /// An earlier edge with the same ends and arguments, whose moves serve this one too.
    pub(super) twin: Option<u32>,
}

#[derive(Default)]
pub(super) struct Edges {
    /// In order of their sources, and of each one's successors.
    pub(super) all: Vec<Edge>,
    /// The register of each value at the end of the current block.
    regs: Table<Value, Option<Reg>>,
    /// The last edge with moves into each block: its number, and its index in its source.
    latest: Table<Block, Option<(u32, u32)>>,
}

impl Edges {
    pub(super) fn resolve<P: Program>(
        &mut self,
        scanned: &Scanned<'_, P>,
        slots: &Slots,
        moves: &mut Moves,
    ) -> Result<(), Error> {
        let Scanned { program, analysis, plan, .. } = *scanned;
        self.all.clear();
        self.all.reserve(blocks(program).map(|block| program.successors(block).len()).sum());
        self.regs.reset(program.num_values(), None);
        self.latest.reset(program.num_blocks(), None);

        for from in blocks(program) {
            // The dirty registers; known once an edge has needed `regs` filled in.
            let mut dirty = None;
            for (index, &to) in program.successors(from).iter().enumerate() {
                let start = moves.done.len() as u32;
                let twin = self.twin(program, from, index, to);
                if twin.is_none() && plan.blocks[to].agrees_with != Some(from) {
                    let dirty = *dirty.get_or_insert_with(|| self.load_exit(scanned, from));
                    self.carry_values(scanned, moves, from, to, dirty);
                    self.pass_arguments(
                        scanned,
                        slots,
                        moves,
                        program.arguments(from, index),
                        to,
                        dirty,
                    );
                    let terminator = analysis.cfg.blocks[from].terminator();
                    moves.flush(&analysis.liveness).map_err(|cause| cause.at(terminator))?;
                    self.latest[to] = Some((self.all.len() as u32, index as u32));
                }
                self.all.push(Edge { from, to, moves: start..moves.done.len() as u32, twin });
            }
            if dirty.is_some() {
                plan.exit(from).for_each(|seat| self.regs[seat.value] = None);
            }
        }
        Ok(())
    }

    /// The second way out of the source of an edge, if that has just two and they part.
    pub(super) fn other(&self, program: &impl Program, number: usize) -> Option<&Edge> {
        let Edge { from, to, .. } = self.all[number];
        match *program.successors(from) {
            [first, second] if first == second => None,
            [first, _] => Some(&self.all[if first == to { number + 1 } else { number - 1 }]),
            _ => None,
        }
    }

    #[inline]
    fn twin(&self, program: &impl Program, from: Block, index: usize, to: Block) -> Option<u32> {
        let (edge, other) = self.latest[to]?;
        let is_twin = self.all[edge as usize].from == from
            && program.arguments(from, other as usize) == program.arguments(from, index);
        is_twin.then_some(edge)
    }

    fn load_exit<P>(&mut self, scanned: &Scanned<'_, P>, from: Block) -> RegSet {
        let mut dirty = RegSet::EMPTY;
        for seat in scanned.plan.exit(from) {
            self.regs[seat.value] = Some(seat.reg);
            if seat.is_dirty {
                dirty = dirty.with(seat.reg);
            }
        }
        dirty
    }

    /// Moves the values that are live on both sides, and stores those that `to` expects at home.
    fn carry_values<P>(
        &self,
        scanned: &Scanned<'_, P>,
        moves: &mut Moves,
        from: Block,
        to: Block,
        mut unsaved: RegSet,
    ) {
        let (liveness, plan) = (&scanned.analysis.liveness, scanned.plan);
        for seat in plan.entry(to) {
            // No home is both read here and written by a parameter: they are live together.
            let source = self.source(scanned, seat.value);
            moves.add(seat.value, source, Place::Reg(seat.reg));
            if let (Place::Reg(reg), true) = (source, seat.is_dirty) {
                unsaved = unsaved.without(reg);
            }
        }
        if !unsaved.is_empty() {
            for seat in plan.exit(from).filter(|seat| unsaved.contains(seat.reg)) {
                if plan.values[seat.value].is_spilled && liveness.is_live_in(to, seat.value) {
                    moves.add(seat.value, Place::Reg(seat.reg), Place::Home);
                }
            }
        }
    }

    fn pass_arguments<P: Program>(
        &self,
        scanned: &Scanned<'_, P>,
        slots: &Slots,
        moves: &mut Moves,
        arguments: &[Value],
        to: Block,
        dirty: RegSet,
    ) {
        // Slots are named outright here, so that the parallel move sees when two are the same.
        let home = |value| match slots.home(scanned.plan, value) {
            Location::Slot(slot) => Place::Slot(slot),
            _ => Place::Home,
        };
        for (&argument, &parameter) in arguments.iter().zip(scanned.program.parameters(to)) {
            let target = match scanned.plan.values[parameter].birth {
                Birth::Reg { reg, .. } => Place::Reg(reg),
                Birth::Slot => home(parameter),
                Birth::None | Birth::Incoming(_) => continue,
            };
            let source = self.source(scanned, argument);
            let is_home = match source {
                Place::Reg(reg) => {
                    !dirty.contains(reg)
                        && !scanned.analysis.liveness.values[argument].info.is_constant
                }
                _ => source == Place::Home,
            };
            if !is_home || home(argument) != target {
                moves.add(
                    argument,
                    if source == Place::Home { home(argument) } else { source },
                    target,
                );
            }
        }
    }

    #[inline]
    fn source<P>(&self, scanned: &Scanned<'_, P>, value: Value) -> Place {
        match self.regs[value] {
            Some(reg) => Place::Reg(reg),
            None if scanned.analysis.liveness.values[value].info.is_constant => Place::Constant,
            None => Place::Home,
        }
    }
}
