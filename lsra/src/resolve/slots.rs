//! Gives each spilled value a slot, which is its own wherever it is live.
//!
//! In SSA, two values interfere only if one is live at the other's definition. So a walk that meets
//! dominators first can give each definition any slot that is free at that point, with no intervals
//! and no interference graph, and a cold block at the far end stretches nobody's range.
//!
//! The members of a web try to share a slot, which makes passing one to the next free. That slot is
//! held back from other values until the last of them is defined.
//!
//! Only blocks that define a spilled value are walked. Going from one to the next costs the
//! difference between their live sets.

use std::ops::{Index, IndexMut};

use super::Scanned;
use crate::analysis::{Affinity, Liveness};
use crate::moves::next_slots;
use crate::program::blocks;
use crate::scan::{Birth, Plan};
use crate::support::{BitSet, Table, refill};
use crate::{Block, Location, Program, Value, ValueInfo};

struct Slot {
    pool: usize,
    occupant: Option<Value>,
    is_held: bool,
    /// Whether it is in its pool's free list, which may be out of date.
    is_listed: bool,
}

#[derive(Clone, Copy, Default)]
struct Row {
    is_spilled: bool,
    slot: Option<u32>,
    /// If the value stands for a web: the slot that it holds, and its members yet to get one.
    web_slot: Option<u32>,
    web_waiting: u32,
}

/// The rows of the spilled values and of their webs. All other values share a blank one.
#[derive(Default)]
struct Rows {
    numbers: Table<Value, u32>,
    rows: Vec<Row>,
}

impl Rows {
    fn reset(&mut self, values: usize) {
        self.numbers.reset(values, 0);
        refill(&mut self.rows, 1, Row::default());
    }
}

impl Index<Value> for Rows {
    type Output = Row;

    #[inline]
    fn index(&self, value: Value) -> &Row {
        &self.rows[self.numbers[value] as usize]
    }
}

impl IndexMut<Value> for Rows {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Row {
        if self.numbers[value] == 0 {
            self.numbers[value] = self.rows.len() as u32;
            self.rows.push(Row::default());
        }
        &mut self.rows[self.numbers[value] as usize]
    }
}

#[derive(Default)]
struct Pools {
    slots: Vec<Slot>,
    free: [Vec<u32>; ValueInfo::POOLS],
}

#[derive(Default)]
pub(super) struct Slots {
    rows: Rows,
    pools: Pools,
    defines_spilled: Table<Block, bool>,
    /// Sets of globals: all the spilled ones, and those that occupy their slots.
    spilled: BitSet,
    present: BitSet,
    /// The values given a slot in this block that are not globals.
    locals: Vec<Value>,
}

impl Slots {
    pub(super) fn len(&self) -> u32 {
        self.pools.slots.len() as u32
    }

    /// The home of a value that has one.
    #[inline]
    pub(super) fn home(&self, plan: &Plan, value: Value) -> Location {
        match plan.values[value].birth {
            Birth::Incoming(word) => Location::Incoming(word),
            _ => Location::Slot(self.rows[value].slot.expect("a value in memory has a slot")),
        }
    }

    pub(super) fn assign<P: Program>(&mut self, scanned: &Scanned<'_, P>, affinity: &Affinity) {
        let Scanned { program, analysis, plan, .. } = *scanned;
        self.pools.slots.clear();
        if plan.spilled.is_empty() {
            return;
        }
        self.pools.free.iter_mut().for_each(Vec::clear);
        self.locals.clear();
        self.rows.reset(program.num_values());
        self.defines_spilled.reset(program.num_blocks(), false);
        for set in [&mut self.spilled, &mut self.present] {
            set.reset(analysis.liveness.num_globals());
        }
        for &value in &plan.spilled {
            let facts = analysis.liveness.values[value];
            self.rows[value].is_spilled = true;
            self.rows[affinity.web(value)].web_waiting += 1;
            facts.block().into_iter().for_each(|block| self.defines_spilled[block] = true);
            facts.global().into_iter().for_each(|global| _ = self.spilled.replace(global, true));
        }
        for block in blocks(program) {
            if self.defines_spilled[block] {
                self.catch_up(&analysis.liveness);
                self.walk(scanned, affinity, block);
            }
            for change in analysis.liveness.sets.changes_at(block.as_u32()) {
                let chunk = change.chunk as usize;
                self.present.edit(chunk, change.next_in & self.spilled.word(chunk));
            }
        }
    }

    /// Makes the occupants those that are live into the block about to be walked.
    fn catch_up(&mut self, liveness: &Liveness) {
        let Self { rows, pools, present, locals, .. } = self;
        locals.drain(..).for_each(|value| pools.leave(rows[value], value));
        present.commit(|global, arrives| {
            let value = liveness.global_value(global);
            match rows[value].slot {
                Some(slot) if arrives => pools.slots[slot as usize].occupant = Some(value),
                _ => pools.leave(rows[value], value),
            }
        });
    }

    fn walk<P: Program>(&mut self, scanned: &Scanned<'_, P>, affinity: &Affinity, block: Block) {
        let Scanned { program, analysis, .. } = *scanned;
        program.parameters(block).iter().for_each(|&value| self.define(scanned, affinity, value));
        for inst in analysis.cfg.blocks[block].insts() {
            let operands = program.operands(inst);
            let notes = &analysis.uses.notes[analysis.liveness.operand_span(inst)];
            for (operand, note) in operands.iter().zip(notes) {
                if let Some(value) =
                    operand.used().filter(|&v| note.dies() && self.rows[v].is_spilled)
                {
                    self.pools.leave(self.rows[value], value);
                    let global = analysis.liveness.values[value].global();
                    global.into_iter().for_each(|global| _ = self.present.replace(global, false));
                }
            }
            for value in operands.iter().filter_map(|operand| operand.defined()) {
                self.define(scanned, affinity, value);
            }
        }
    }

    #[inline]
    fn define<P>(&mut self, scanned: &Scanned<'_, P>, affinity: &Affinity, value: Value) {
        if !self.rows[value].is_spilled {
            return;
        }
        let facts = scanned.analysis.liveness.values[value];
        let (pools, pool) = (&mut self.pools, facts.info.pool());
        let web = &mut self.rows[affinity.web(value)];
        let shared = web.web_slot.filter(|&slot| {
            let slot = &pools.slots[slot as usize];
            slot.occupant.is_none() && slot.pool == pool
        });
        let slot = shared.unwrap_or_else(|| pools.take(facts.info));
        pools.slots[slot as usize].occupant = Some(value);

        web.web_waiting -= 1;
        let held = *web.web_slot.get_or_insert(slot);
        pools.slots[held as usize].is_held = web.web_waiting > 0;
        pools.list_if_free(held);

        self.rows[value].slot = Some(slot);
        match facts.global() {
            Some(global) => _ = self.present.replace(global, true),
            None => self.locals.push(value),
        }
    }
}

impl Pools {
    fn take(&mut self, info: ValueInfo) -> u32 {
        let pool = info.pool();
        while let Some(index) = self.free[pool].pop() {
            let slot = &mut self.slots[index as usize];
            slot.is_listed = false;
            if slot.occupant.is_none() && !slot.is_held {
                return index;
            }
        }
        // Padding and upper halves are in no list and have no occupant, so nothing takes them.
        let taken = next_slots(self.slots.len() as u32, info);
        let unused = || Slot { pool, occupant: None, is_held: false, is_listed: false };
        self.slots.resize_with(taken.end as usize, unused);
        taken.start
    }

    /// `value` leaves its slot, unless it has left already.
    fn leave(&mut self, row: Row, value: Value) {
        if let Some(slot) = row.slot {
            self.slots[slot as usize].occupant.take_if(|occupant| *occupant == value);
            self.list_if_free(slot);
        }
    }

    fn list_if_free(&mut self, index: u32) {
        let slot = &mut self.slots[index as usize];
        if slot.occupant.is_none() && !slot.is_held && !slot.is_listed {
            slot.is_listed = true;
            self.free[slot.pool].push(index);
        }
    }
}
