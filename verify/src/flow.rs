//! The fixed point: what holds on entry to each block, over all paths.
//!
//! Blocks are swept in reverse postorder, and one whose state changes behind the sweep waits for
//! the next. Going back at once would be quadratic in an interpreter loop with thousands of back
//! edges. States only rise, in a lattice of small height, so the sweeps end; most functions need
//! one, or two or three if they loop.
//!
//! One natural shape is slower. If a loop shifts values along a thousand variables that all start
//! as zero, each sweep learns the kind of one more. So after a few sweeps, a zero takes the kind
//! that the map gives it. The machine's budget covers whatever else can be contrived.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::Error;
use crate::code::{Block, Blocks};
use crate::machine::{Machine, State};
use crate::words::Forest;

/// How many sweeps leave it open what kind of value a zero is.
const PATIENT_SWEEPS: u32 = 3;

#[derive(Default)]
pub(crate) struct Flow {
    entries: Vec<Option<State>>,
    is_pending: Vec<bool>,
    /// The pending blocks, by sweep and then rank.
    pending: BinaryHeap<Reverse<(u32, u32)>>,
    /// The sweep and rank of the block that is running.
    now: Option<(u32, u32)>,
}

impl Flow {
    pub(crate) fn solve(&mut self, machine: &mut Machine<'_>) -> Result<(), Error> {
        let blocks = machine.subject.blocks;
        self.entries.clear();
        self.entries.resize(blocks.len(), None);
        self.is_pending.clear();
        self.is_pending.resize(blocks.len(), false);
        self.pending.clear();
        self.now = None;
        let entry = machine.entry_state();
        self.arrive(blocks, Block::ENTRY, &entry, machine.forest);
        if !blocks.resumes().is_empty() {
            let resumed = machine.resume_state();
            for &block in blocks.resumes() {
                self.arrive(blocks, block, &resumed, machine.forest);
            }
        }

        while let Some(Reverse(now @ (sweep, rank))) = self.pending.pop() {
            if sweep == PATIENT_SWEEPS {
                machine.decide_zeros();
            }
            let block = blocks.order()[rank as usize];
            self.now = Some(now);
            self.is_pending[block.index()] = false;
            let entry = self.entries[block.index()].expect("a pending block has been reached");
            machine.run(block, entry, &mut |to, state, forest| {
                self.arrive(blocks, to, state, forest);
            })?;
        }
        Ok(())
    }

    /// Runs each block once more, from its final state and with a journal, for new findings.
    pub(crate) fn replay(&self, machine: &mut Machine<'_>) -> Result<(), Error> {
        machine.start_journal();
        for &block in machine.subject.blocks.order() {
            if let Some(entry) = self.entries[block.index()] {
                machine.run(block, entry, &mut |_, _, _| {})?;
            }
        }
        Ok(())
    }

    fn arrive(&mut self, blocks: &Blocks, block: Block, state: &State, forest: &mut Forest) {
        let changed = match &mut self.entries[block.index()] {
            Some(entry) => entry.join(state, forest),
            unreached => unreached.replace(*state).is_none(),
        };
        if changed && !std::mem::replace(&mut self.is_pending[block.index()], true) {
            let rank = blocks.rank(block);
            let sweep = self.now.map_or(0, |(sweep, current)| sweep + u32::from(rank <= current));
            self.pending.push(Reverse((sweep, rank)));
        }
    }
}
