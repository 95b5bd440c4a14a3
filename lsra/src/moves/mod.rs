//! Moves, and the ordering of a set of them that must seem to happen at once.
//!
//! A parallel move is done in three rounds, so that no source is overwritten before it is read:
//! writes to memory, then copies between registers, then loads and constants. Three things can get
//! in the way, and no register is reserved for them:
//!
//! - A slot is both read and written. If its readers cannot simply go first, its old content is
//!   copied to a scratch slot.
//! - A move from memory to memory needs a register to pass through.
//! - The copies form a cycle, which a register's content must leave.
//!
//! The last two take a free register if there is one. Otherwise they *park* a register: its value
//! goes to a scratch slot of its own kind, and whatever wanted it reads it from there in the last
//! round. Every step copies one whole value, so roots are exact in the middle of a move too.

mod chains;

use std::ops::Range;

use crate::analysis::Liveness;
use crate::{Cause, Location, Reg, RegSet, RegisterFile, Value, ValueInfo};

/// One end of a [`Move`], before the frame is laid out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Reg(Reg),
    /// The home of the moved value. A store to it is *tentative*: it is dropped if the value is
    /// stored at its definition instead.
    Home,
    /// The source of a constant.
    Constant,
    Slot(u32),
    /// A slot that is used only within one parallel move. These come after the homes.
    Scratch(u32),
    Outgoing(u16),
}

impl Place {
    #[inline]
    fn reg(self) -> Option<Reg> {
        if let Self::Reg(reg) = self { Some(reg) } else { None }
    }

    #[inline]
    fn slot(self) -> Option<u32> {
        if let Self::Slot(slot) = self { Some(slot) } else { None }
    }

    /// The location, given the moved value's home and the first scratch slot.
    #[inline]
    pub(crate) fn locate(self, home: impl FnOnce() -> Location, scratch: u32) -> Option<Location> {
        Some(match self {
            Self::Reg(reg) => Location::Reg(reg),
            Self::Home => home(),
            Self::Constant => return None,
            Self::Slot(slot) => Location::Slot(slot),
            Self::Scratch(slot) => Location::Slot(scratch + slot),
            Self::Outgoing(word) => Location::Outgoing(word),
        })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Move {
    pub(crate) value: Value,
    pub(crate) from: Place,
    pub(crate) to: Place,
}

/// The slots for a value, if those below `first_free` are taken.
#[inline]
pub(crate) fn next_slots(first_free: u32, info: ValueInfo) -> Range<u32> {
    let count = 1 + u32::from(info.is_wide);
    let start = first_free.next_multiple_of(count);
    start..start + count
}

/// Every move of the function, and the parallel move being collected.
pub(crate) struct Moves {
    /// The moves that are in order. Their users remember ranges of this.
    pub(crate) done: Vec<Move>,
    /// The registers that anything has written so far.
    pub(crate) written: RegSet,
    pub(crate) num_scratch_slots: u32,
    has_wide_scratch: bool,
    allocatable: RegSet,
    narrow: RegSet,
    callee_saved: RegSet,

    /// The parallel move, by rounds.
    stores: Vec<Move>,
    copies: Vec<Move>,
    loads: Vec<Move>,
    /// The registers whose content must stay, and that content.
    kept: RegSet,
    kept_values: [Value; 64],

    /// Each pool's scratch slots, and how many this parallel move has taken.
    scratch_slots: [Vec<u32>; ValueInfo::POOLS],
    scratch_taken: [u32; ValueInfo::POOLS],
    overwritten_slots: Vec<(u32, Option<Place>)>,
    chains: chains::Chains,
}

impl Default for Moves {
    fn default() -> Self {
        Self {
            done: Vec::new(),
            written: RegSet::EMPTY,
            num_scratch_slots: 0,
            has_wide_scratch: false,
            allocatable: RegSet::EMPTY,
            narrow: RegSet::EMPTY,
            callee_saved: RegSet::EMPTY,
            stores: Vec::new(),
            copies: Vec::new(),
            loads: Vec::new(),
            kept: RegSet::EMPTY,
            kept_values: [Value::from_u32(0); 64],
            scratch_slots: Default::default(),
            scratch_taken: Default::default(),
            overwritten_slots: Vec::new(),
            chains: chains::Chains::default(),
        }
    }
}

impl Moves {
    pub(crate) fn reset(&mut self, registers: &RegisterFile<'_>) {
        for list in [&mut self.done, &mut self.stores, &mut self.copies, &mut self.loads] {
            list.clear();
        }
        self.scratch_slots.iter_mut().for_each(Vec::clear);
        (self.written, self.kept, self.num_scratch_slots) = (RegSet::EMPTY, RegSet::EMPTY, 0);
        (self.allocatable, self.callee_saved) = (registers.allocatable, registers.callee_saved);
        (self.narrow, self.has_wide_scratch) = (registers.narrow, false);
    }

    /// Where the scratch slots start, after so many homes.
    #[inline]
    pub(crate) fn first_scratch_slot(&self, homes: u32) -> u32 {
        homes + (homes & u32::from(self.has_wide_scratch))
    }

    /// The callee-saved registers that the prolog need not save yet.
    #[inline]
    pub(crate) fn unopened(&self) -> RegSet {
        self.callee_saved - self.written
    }

    /// Appends a move that stands alone, and has a register at one end.
    #[inline]
    pub(crate) fn emit(&mut self, value: Value, from: Place, to: Place) {
        if let Place::Reg(reg) = to {
            self.written = self.written.with(reg);
        }
        self.done.push(Move { value, from, to });
    }

    /// Adds to the parallel move. Destinations are distinct, and no home is both read and written.
    #[inline]
    pub(crate) fn add(&mut self, value: Value, from: Place, to: Place) {
        let round = match (from, to) {
            (Place::Reg(from), Place::Reg(to)) if from == to => return self.keep(value, to),
            (Place::Reg(_), Place::Reg(_)) => &mut self.copies,
            (_, Place::Reg(_)) => &mut self.loads,
            _ => &mut self.stores,
        };
        round.push(Move { value, from, to });
    }

    /// The parallel move must leave `value` in `reg`, where it is.
    #[inline]
    pub(crate) fn keep(&mut self, value: Value, reg: Reg) {
        self.kept = self.kept.with(reg);
        self.kept_values[reg.index()] = value;
    }

    /// Whether the parallel move may need a spare register, and so must know all that are kept.
    #[inline]
    pub(crate) fn may_need_register(&self) -> bool {
        self.copies.len() > 1 || !self.stores.is_empty()
    }

    /// Orders the parallel move, and appends it to `done`.
    #[inline]
    pub(crate) fn flush(&mut self, liveness: &Liveness) -> Result<(), Cause> {
        if self.stores.len() + self.copies.len() + self.loads.len() > 0 {
            self.order(liveness)?;
        }
        self.kept = RegSet::EMPTY;
        Ok(())
    }

    fn order(&mut self, liveness: &Liveness) -> Result<(), Cause> {
        self.scratch_taken = Default::default();
        if !self.stores.is_empty() {
            self.save_overwritten_slots(liveness, |moves| &mut moves.loads)?;
            if self.stores.iter().any(|store| store.from.slot().is_some()) {
                self.emit_chains(liveness);
                self.save_overwritten_slots(liveness, |moves| &mut moves.stores)?;
            }
            self.emit_stores(liveness)?;
        }
        self.emit_copies(liveness);
        for index in 0..self.loads.len() {
            let Move { value, from, to } = self.loads[index];
            self.emit(value, from, to);
        }
        self.loads.clear();
        Ok(())
    }

    /// Lets the `readers` of slots that a store overwrites read copies instead.
    fn save_overwritten_slots(
        &mut self,
        liveness: &Liveness,
        readers: fn(&mut Self) -> &mut Vec<Move>,
    ) -> Result<(), Cause> {
        self.overwritten_slots.clear();
        self.overwritten_slots
            .extend(self.stores.iter().filter_map(|m| Some((m.to.slot()?, None))));
        if self.overwritten_slots.is_empty() {
            return Ok(());
        }
        self.overwritten_slots.sort_unstable_by_key(|&(slot, _)| slot);

        // A spare register stays spare, and finding one takes a pass over the stores.
        let mut spares = [[None; 2]; 2];
        let mut saved = |moves: &mut Self, Move { value, from, .. }| {
            let position = |slot| moves.overwritten_slots.binary_search_by_key(&slot, |e| e.0).ok();
            let Some(index) = Place::slot(from).and_then(position) else { return Ok(None) };
            if moves.overwritten_slots[index].1.is_none() {
                let info = liveness.values[value].info;
                let to = moves.scratch_slot(info);
                let spare = &mut spares[info.class as usize][usize::from(info.is_wide)];
                let through = match *spare {
                    Some(spare) => spare,
                    None => *spare.insert(moves.spare_register(info, liveness)?),
                };
                moves.emit(value, from, Place::Reg(through));
                moves.emit(value, Place::Reg(through), to);
                moves.overwritten_slots[index].1 = Some(to);
            }
            Ok(moves.overwritten_slots[index].1)
        };
        // Parking a register adds to the loads, but none that reads a slot.
        for index in 0..readers(self).len() {
            let reader = readers(self)[index];
            if let Some(copy) = saved(self, reader)? {
                readers(self)[index].from = copy;
            }
        }
        Ok(())
    }

    /// Stores from registers go first, since they may free one for the others to pass through.
    fn emit_stores(&mut self, liveness: &Liveness) -> Result<(), Cause> {
        self.done.extend(self.stores.extract_if(.., |store| store.from.reg().is_some()));
        let mut stores = std::mem::take(&mut self.stores);
        for Move { value, from, to } in stores.drain(..) {
            let through = self.spare_register(liveness.values[value].info, liveness)?;
            self.emit(value, from, Place::Reg(through));
            self.emit(value, Place::Reg(through), to);
        }
        self.stores = stores;
        Ok(())
    }

    fn emit_copies(&mut self, liveness: &Liveness) {
        while let Some(&Move { value, from, .. }) = self.copies.first() {
            let sources: RegSet = self.copies.iter().filter_map(|copy| copy.from.reg()).collect();
            let is_ready = |copy: &Move| copy.to.reg().is_some_and(|to| !sources.contains(to));
            if let Some(index) = self.copies.iter().position(is_ready) {
                let Move { value, from, to } = self.copies.swap_remove(index);
                self.emit(value, from, to);
                to.reg().into_iter().for_each(|to| self.keep(value, to));
                continue;
            }
            // Only cycles are left, so each source has one reader.
            let Place::Reg(reg) = from else { unreachable!("copies are between registers") };
            match (self.free(liveness.values[value].info) - self.unopened()).first() {
                Some(spare) => {
                    self.emit(value, from, Place::Reg(spare));
                    self.copies[0].from = Place::Reg(spare);
                }
                None => self.park(reg, value, liveness),
            }
        }
    }

    /// The registers that hold something which the parallel move needs, with their values.
    fn busy(&self) -> impl Iterator<Item = (Reg, Value)> {
        let kept = self.kept.iter().map(|reg| (reg, self.kept_values[reg.index()]));
        let pending = self.copies.iter().chain(&self.stores);
        kept.chain(pending.filter_map(|pending| Some((pending.from.reg()?, pending.value))))
    }

    fn free(&self, info: ValueInfo) -> RegSet {
        (self.allocatable & info.bank(self.narrow)) - self.busy().map(|(reg, _)| reg).collect()
    }

    fn spare_register(&mut self, info: ValueInfo, liveness: &Liveness) -> Result<Reg, Cause> {
        let free = self.free(info);
        if let Some(reg) = (free - self.unopened()).first().or(free.first()) {
            return Ok(reg);
        }
        let victim = self.busy().find(|&(reg, _)| info.bank(self.narrow).contains(reg));
        let (reg, value) = victim.ok_or(Cause::OutOfRegisters(info.class))?;
        self.park(reg, value, liveness);
        Ok(reg)
    }

    /// Frees `reg`, which holds `value`, by sending its readers to memory.
    fn park(&mut self, reg: Reg, value: Value, liveness: &Liveness) {
        let (info, source) = (liveness.values[value].info, Place::Reg(reg));
        let from = if info.is_constant { Place::Constant } else { self.scratch_slot(info) };
        if from != Place::Constant {
            self.emit(value, source, from);
        }
        if self.kept.contains(reg) {
            self.kept = self.kept.without(reg);
            self.loads.push(Move { value, from, to: source });
        }
        let readers = self.copies.extract_if(.., |copy| copy.from == source);
        self.loads.extend(readers.map(|copy| Move { from, ..copy }));
        for store in self.stores.iter_mut().filter(|store| store.from == source) {
            store.from = from;
        }
    }

    fn scratch_slot(&mut self, info: ValueInfo) -> Place {
        let pool = info.pool();
        let (slots, taken) = (&mut self.scratch_slots[pool], &mut self.scratch_taken[pool]);
        if *taken as usize == slots.len() {
            let new = next_slots(self.num_scratch_slots, info);
            slots.push(new.start);
            self.num_scratch_slots = new.end;
            self.has_wide_scratch |= info.is_wide;
        }
        *taken += 1;
        Place::Scratch(slots[*taken as usize - 1])
    }
}
