//! From the scan's plan to the final schedule: slots, edges, stores, and then the steps in order.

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
use crate::{Allocation, Error, GcKind, Program};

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
    pub(crate) affinity: &'a Affinity,
    pub(crate) plan: &'a Plan,
}

impl Resolver {
    /// Completes `output` but for its roots. Returns the GC kind of each move among its steps.
    pub(crate) fn run<P: Program>(
        &mut self,
        scanned: &Scanned<'_, P>,
        moves: &mut Moves,
        output: &mut Allocation,
    ) -> Result<&[Option<GcKind>], Error> {
        let Self { slots, edges, stores, schedule } = self;
        slots.assign(scanned);
        edges.resolve(scanned, slots, moves)?;
        stores.place(scanned, edges, moves);
        schedule.write(scanned, slots, edges, stores, moves, output);

        for &(operand, value) in &scanned.plan.home_operands {
            output.locations[operand] = slots.home(scanned.plan, value);
        }
        output.first_operand.clone_from(&scanned.analysis.liveness.first_operand);
        output.num_slots = moves.first_scratch_slot(slots.len()) + moves.num_scratch_slots;
        output.written = moves.written;
        Ok(&schedule.move_kinds)
    }
}
