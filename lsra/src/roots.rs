//! Derives the roots from the final schedule.
//!
//! A location is a root of some kind exactly while a read of it as that kind can be reached. That
//! is plain backward liveness, over pairs of a location and a kind, and it owes nothing to how the
//! scan reasoned. A value in both a register and its slot, a store that comes early, a register
//! parked in the middle of a parallel move: each is right for the same reason.
//!
//! Writes of scalars, temporaries and clobbers are ignored. In a correct allocation none comes
//! between a pointer's write and its read, so they could only end what is dead already.
//!
//! The cost is linear in the steps and in the changes produced, apart from solving the liveness.

use cranelift_entity::EntityRef;

use crate::analysis::Liveness;
use crate::support::{BitSet, Dataflow, Graph, LiveSets, chunk_and_bit, refill, span};
use crate::{Allocation, GcKind, Location, Origin, Program, Root, RootChange, RootId, Step, Value};

/// A step reads or writes a root. Within a step, reads are listed first.
#[derive(Clone, Copy)]
struct Access {
    step: u32,
    /// The root's number, doubled, and one more for a write.
    what: u32,
}

impl Access {
    #[inline]
    fn root(self) -> u32 {
        self.what >> 1
    }

    #[inline]
    fn is_write(self) -> bool {
        self.what & 1 != 0
    }
}

#[derive(Default)]
pub(crate) struct RootFinder {
    /// For each sort of location, and each location of that sort, its root of each kind.
    ids: [Vec<[Option<RootId>; 3]>; 4],
    accesses: Vec<Access>,
    first_access: Vec<u32>,
    graph: Graph,
    dataflow: Dataflow,
    sets: LiveSets,
    live: BitSet,
}

impl RootFinder {
    /// `move_kinds` has an entry for each step that is a move or a constant.
    pub(crate) fn run(
        &mut self,
        program: &impl Program,
        liveness: &Liveness,
        move_kinds: &[Option<GcKind>],
        output: &mut Allocation,
    ) {
        output.roots.clear();
        output.root_changes.clear();
        if liveness.insts.iter().any(|inst| inst.has_pointers)
            || move_kinds.iter().any(Option::is_some)
        {
            self.list_accesses(program, liveness, move_kinds, output);
            self.solve(output);
            self.list_changes(output);
        }
    }

    fn list_accesses(
        &mut self,
        program: &impl Program,
        liveness: &Liveness,
        move_kinds: &[Option<GcKind>],
        output: &mut Allocation,
    ) {
        let Self { ids, accesses, first_access, dataflow, .. } = self;
        let Allocation { steps, first_step, locations, roots, .. } = output;
        ids.iter_mut().for_each(Vec::clear);
        accesses.clear();
        accesses.reserve(locations.len());
        refill(first_access, 1, 0);
        dataflow.clear();
        let mut move_kinds = move_kinds.iter().copied();
        let kind_of = |value: Value| liveness.values[value].info.kind;

        for (block, bounds) in (0..).zip(first_step.windows(2)) {
            for step in bounds[0]..bounds[1] {
                let mut access = |location, kind, is_write| {
                    let id = id_of(ids, location, kind);
                    let root =
                        id.get_or_insert_with(|| roots.push(Root { location, kind })).as_u32();
                    accesses.push(Access { step, what: root << 1 | u32::from(is_write) });
                    if is_write { dataflow.write(block, root) } else { dataflow.read(block, root) }
                };
                let (from, to) = match steps[step as usize] {
                    Step::Move { from, to, .. } => (Some(from), to),
                    Step::Constant { to, .. } => (None, Location::Reg(to)),
                    Step::Inst(inst) if liveness.insts[inst.index()].has_pointers => {
                        let places = &locations[liveness.operand_span(inst)];
                        let operands = program.operands(inst);
                        let mut writes = operands.len()..0;
                        for (index, (operand, &place)) in operands.iter().zip(places).enumerate() {
                            match (operand.value().and_then(kind_of), operand.used()) {
                                (Some(kind), Some(_)) => access(place, kind, false),
                                (Some(_), None) => writes = writes.start.min(index)..index + 1,
                                (None, _) => {}
                            }
                        }
                        for index in writes {
                            if let Some(kind) = operands[index].defined().and_then(kind_of) {
                                access(places[index], kind, true);
                            }
                        }
                        continue;
                    }
                    Step::Inst(_) | Step::Jump(_) => continue,
                };
                if let Some(kind) = move_kinds.next().flatten() {
                    from.into_iter().for_each(|from| access(from, kind, false));
                    access(to, kind, true);
                }
            }
            first_access.push(accesses.len() as u32);
        }
    }

    fn solve(&mut self, output: &Allocation) {
        self.graph.clear();
        for block in output.blocks() {
            match (output.origin(block), output.steps[output.block_steps(block).end - 1]) {
                (_, Step::Jump(to)) => self.graph.push([to.as_u32()]),
                (Origin::Block(from) | Origin::Edge { from, .. }, _) => {
                    self.graph.push(output.successors(from).iter().map(|to| to.as_u32()));
                }
            }
        }
        self.graph.finish();
        self.dataflow.solve(&self.graph, &mut self.sets);
    }

    /// Walks the schedule backwards, so the changes come out in reverse: births before deaths.
    fn list_changes(&mut self, output: &mut Allocation) {
        let Self { accesses, first_access, graph, sets, live, .. } = self;
        let changes = &mut output.root_changes;
        let change = |step, root, live| RootChange { step, root: RootId::from_u32(root), live };
        live.reset(output.roots.len());

        for block in (0..graph.len()).rev() {
            let end = output.first_step[block + 1];
            let mut accesses = &accesses[span(first_access, block)];
            for change in sets.changes_at(block as u32) {
                live.edit(change.chunk as usize, change.live_out);
            }
            while let [rest @ .., read] = accesses
                && read.step == end - 1
            {
                let (chunk, bit) = chunk_and_bit(read.root());
                live.edit(chunk, live.word(chunk) | bit);
                accesses = rest;
            }
            // What is added going backwards dies going forwards. No step follows the last block.
            live.commit(|root, is_added| {
                if block + 1 < graph.len() {
                    changes.push(change(end, root, !is_added));
                }
            });

            for access in accesses.iter().rev() {
                let (step, root, is_write) = (access.step, access.root(), access.is_write());
                if live.replace(root, !is_write) != is_write {
                    continue;
                }
                let birth = change(step + 1, root, true);
                if is_write {
                    changes.push(birth);
                    continue;
                }
                // A root that one step both reads and rewrites does not change.
                let mut same_step =
                    changes.iter().rev().take_while(|other| other.step == birth.step);
                match same_step.position(|&other| other == birth) {
                    Some(depth) => drop(changes.remove(changes.len() - 1 - depth)),
                    None => changes.push(RootChange { live: false, ..birth }),
                }
            }
        }
        changes.reverse();
    }
}

#[inline(always)]
fn id_of(
    ids: &mut [Vec<[Option<RootId>; 3]>; 4],
    location: Location,
    kind: GcKind,
) -> &mut Option<RootId> {
    let (ids, index) = match location {
        Location::Reg(reg) => (&mut ids[0], reg.index()),
        Location::Slot(slot) => (&mut ids[1], slot as usize),
        Location::Outgoing(word) => (&mut ids[2], word.into()),
        Location::Incoming(word) => (&mut ids[3], word.into()),
    };
    if ids.len() <= index {
        ids.resize(index + 1, [None; 3]);
    }
    &mut ids[index][kind as usize]
}
