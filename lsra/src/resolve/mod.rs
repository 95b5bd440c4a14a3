//! From the scan's plan to the final schedule: slots, edges, stores, and then the steps in order.

mod early;
mod edges;
mod schedule;
mod slots;
mod stores;

use edges::Edges;
use schedule::Schedule;
use slots::Slots;
use stores::Stores;

use crate::analysis::{Affinity, Analysis};
use crate::moves::Moves;
use crate::scan::Plan;
use crate::{Allocation, Effort, Error, GcKind, Program};

#[derive(Default)]
pub(crate) struct Resolver {
    slots: Slots,
    edges: Edges,
    stores: Stores,
    schedule: Schedule,
}

/// What is settled before resolution starts.
pub(crate) struct Scanned<'a, P> {
    pub(crate) program: &'a P,
    pub(crate) analysis: &'a Analysis,
    pub(crate) plan: &'a Plan,
    pub(crate) effort: Effort,
}

impl Resolver {
    /// This is the last step that takes uses and affinities.
    pub(crate) fn assign_slots<P: Program>(
        &mut self,
        scanned: &Scanned<'_, P>,
        affinity: &Affinity,
    ) {
        self.slots.assign(scanned, affinity);
    }

    /// Decides the moves on edges and the blocks of `output`. This is the last that takes seats.
    pub(crate) fn decide<P: Program>(
        &mut self,
        scanned: &Scanned<'_, P>,
        moves: &mut Moves,
        output: &mut Allocation,
    ) -> Result<(), Error> {
        let Self { slots, edges, stores, schedule } = self;
        edges.resolve(scanned, slots, moves)?;
        stores.place(scanned, edges, moves);
        schedule.lay_out(scanned, edges, stores, moves, output);

        for &(operand, value) in &scanned.plan.home_operands {
            output.locations[operand] = slots.home(scanned.plan, value);
        }
        output.num_slots = moves.first_scratch_slot(slots.len()) + moves.num_scratch_slots;
        output.written = moves.written;
        Ok(())
    }

    /// Writes the steps, and the GC kind of each that is a move.
    pub(crate) fn write<P: Program>(
        &mut self,
        scanned: &Scanned<'_, P>,
        moves: &Moves,
        output: &mut Allocation,
        move_kinds: &mut Vec<Option<GcKind>>,
    ) {
        let Self { slots, edges, stores, schedule } = self;
        schedule.write(scanned, slots, edges, stores, moves, output);
        std::mem::swap(move_kinds, &mut schedule.move_kinds);
    }
}
