//! Says which value is where, for people to look at. The allocator itself never asks.
//!
//! Like the roots, the intervals follow from the final schedule alone. Each read of a value is
//! traced backwards to what wrote its location: through a move to its source, and through a block's
//! parameter to its arguments. A trace ends where it meets an earlier one.
//!
//! Block by block, that would take values × blocks. But in a *group*, an aligned run of 2ⁿ blocks, every
//! value that only passes through goes the same way, so that *passage* is found once and crossed in
//! one step. A trace takes the largest group that it can, up to a few times the blocks that it has just
//! crossed. So a long trace takes a logarithmic number of steps, and a short one pays for no long passage.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use cranelift_entity::EntityRef;

use crate::{Allocation, Block, Location, Origin, OutBlock, Program, Step, Value};

/// A stretch of the schedule in which a location holds a value that is still to be read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Interval {
    /// Where the value is.
    pub location: Location,
    /// The value.
    pub value: Value,
    /// It is there just *before* each step with these indices in [`Allocation::steps`].
    pub steps: Range<u32>,
}

/// The intervals of a program's allocation, by location, then by value, and then by step.
///
/// A value may be in several locations at once. A location holds two values only if one is a block's
/// parameter and the other was its argument. A move whose result is never read
/// does not count as a read.
pub fn intervals(program: &impl Program, allocation: &Allocation) -> Vec<Interval> {
    let mut tracer = Tracer::new(program, allocation);
    for (at, &step) in (0..).zip(allocation.steps()) {
        let Step::Inst(inst) = step else { continue };
        for (operand, &location) in program.operands(inst).iter().zip(allocation.locations(inst)) {
            tracer.pending.extend(operand.used().map(|value| ((location, value, at), 1)));
        }
        while let Some((need, stride)) = tracer.pending.pop() {
            tracer.trace(need, stride);
        }
    }
    let found = tracer.found.0.into_iter();
    found
        .map(|((location, value, start), end)| Interval { location, value, steps: start..end })
        .collect()
}

/// A trace's next group may have this many times the blocks that its last step crossed.
const GROWTH: usize = 8;

/// A location must hold a value before a step.
type Need = (Location, Value, u32);

/// A way into a block of the schedule.
#[derive(Clone, Copy)]
struct Entrance {
    /// The last step before it.
    step: u32,
    /// The edge whose arguments become parameters here: a block, and the index of its successor.
    binds: Option<(Block, usize)>,
}

/// Where a trace goes from the start of a block, if nothing in that block's group stops it.
#[derive(Default)]
struct Passage {
    /// The steps of the blocks that it crosses.
    crossed: Vec<Range<u32>>,
    /// How many blocks those are.
    blocks: usize,
    /// The steps outside the group at which it goes on.
    exits: Vec<u32>,
}

struct Tracer<'a, P> {
    program: &'a P,
    allocation: &'a Allocation,
    /// The steps that put a value in each location, in order.
    writes: HashMap<Location, Vec<u32>>,
    entrances: Vec<Vec<Entrance>>,
    /// The block of each parameter, and its index there.
    parameters: HashMap<Value, (OutBlock, usize)>,
    /// By the block that each starts from, and its group.
    passages: HashMap<(usize, Range<usize>), Passage>,
    /// Each with the most blocks that its next group may have.
    pending: Vec<(Need, usize)>,
    found: Found,
}

impl<'a, P: Program> Tracer<'a, P> {
    fn new(program: &'a P, allocation: &'a Allocation) -> Self {
        let mut writes = HashMap::<_, Vec<_>>::new();
        for (at, &step) in (0..).zip(allocation.steps()) {
            let mut write = |location| writes.entry(location).or_default().push(at);
            match step {
                Step::Inst(inst) => (program.operands(inst).iter().zip(allocation.locations(inst)))
                    .filter(|(operand, _)| operand.defined().is_some())
                    .for_each(|(_, &location)| write(location)),
                Step::Move { to, .. } => write(to),
                Step::Constant { to, .. } => write(Location::Reg(to)),
                Step::Jump(_) => {}
            }
        }

        let last_step = |block: OutBlock| allocation.block_steps(block).end as u32 - 1;
        let mut entrances = vec![Vec::new(); allocation.blocks().len()];
        let mut parameters = HashMap::new();
        for out in allocation.blocks() {
            let Origin::Block(block) = allocation.origin(out) else { continue };
            let own = program.parameters(block).iter().enumerate();
            parameters.extend(own.map(|(index, &value)| (value, (out, index))));
            for (index, &next) in allocation.successors(block).iter().enumerate() {
                let (mut from, mut to) = (out, next);
                if let Step::Jump(target) = allocation.steps()[last_step(next) as usize] {
                    entrances[next.index()].push(Entrance { step: last_step(out), binds: None });
                    (from, to) = (next, target);
                }
                let binds = Some((block, index));
                entrances[to.index()].push(Entrance { step: last_step(from), binds });
            }
        }
        let (passages, pending, found) = Default::default();
        Self { program, allocation, writes, entrances, parameters, passages, pending, found }
    }

    fn trace(&mut self, (location, value, step): Need, stride: usize) {
        let (starts, block) = (&self.allocation.first_step, block_of(self.allocation, step));
        let writes = self.writes.get(&location).map_or(&[][..], Vec::as_slice);
        let last_write = |steps: Range<u32>| {
            let earlier = &writes[..writes.partition_point(|&write| write < steps.end)];
            earlier.last().copied().filter(|&write| write >= steps.start)
        };
        let write = last_write(starts[block]..step);
        let steps = write.map_or(starts[block], |write| write + 1)..step + 1;
        if !self.found.cover(location, value, steps) {
            return;
        }
        if let Some(write) = write {
            if let Step::Move { from, .. } = self.allocation.steps()[write as usize] {
                self.pending.push(((from, value, write), 1));
            }
            return;
        }

        let parameter = self.parameters.get(&value).map(|&(block, index)| (block.index(), index));
        let mut groups = (1..=stride.ilog2()).rev().map(|bits| {
            let start = block >> bits << bits;
            start..self.entrances.len().min(start + (1 << bits))
        });
        let is_passed_through = |group: &Range<usize>| {
            last_write(starts[group.start]..starts[group.end]).is_none()
                && parameter.is_none_or(|(block, _)| !group.contains(&block))
        };
        if let Some(group) = groups.find(is_passed_through) {
            let known = self.passages.entry((block, group.clone()));
            let Passage { crossed, blocks, exits } = known
                .or_insert_with(|| Passage::new(self.allocation, &self.entrances, block, group));
            crossed.iter().for_each(|steps| _ = self.found.cover(location, value, steps.clone()));
            let stride = GROWTH * (1 + *blocks);
            self.pending.extend(exits.iter().map(|&step| ((location, value, step), stride)));
            return;
        }
        for &Entrance { step, binds } in &self.entrances[block] {
            let argument = binds.zip(parameter.filter(|it| it.0 == block)).map(
                |((from, successor), (_, index))| self.program.arguments(from, successor)[index],
            );
            self.pending.push(((location, argument.unwrap_or(value), step), GROWTH));
        }
    }
}

fn block_of(allocation: &Allocation, step: u32) -> usize {
    allocation.first_step.partition_point(|&start| start <= step) - 1
}

impl Passage {
    fn new(
        allocation: &Allocation,
        entrances: &[Vec<Entrance>],
        start: usize,
        group: Range<usize>,
    ) -> Self {
        let (mut this, mut is_crossed, mut pending) =
            (Self::default(), vec![false; group.len()], vec![start]);
        while let Some(block) = pending.pop() {
            for &Entrance { step, .. } in &entrances[block] {
                let from = block_of(allocation, step);
                if !group.contains(&from) {
                    this.exits.push(step);
                } else if !std::mem::replace(&mut is_crossed[from - group.start], true) {
                    pending.push(from);
                }
            }
        }
        for block in group.clone().filter(|block| is_crossed[block - group.start]) {
            this.blocks += 1;
            let [start, end] = [block, block + 1].map(|block| allocation.first_step[block]);
            let run = this.crossed.pop_if(|last| last.end == start);
            this.crossed.push(run.map_or(start, |run| run.start)..end);
        }
        this
    }
}

/// The end of each interval, by its start.
#[derive(Default)]
struct Found(BTreeMap<Need, u32>);

impl Found {
    /// Adds to the intervals. Returns whether the start of `steps` is new.
    fn cover(&mut self, location: Location, value: Value, mut steps: Range<u32>) -> bool {
        let key = |step| (location, value, step);
        let (first, mut is_new) = (steps.start, true);
        while let Some((&(.., start), &end)) = self.0.range(key(0)..=key(steps.end)).next_back()
            && end >= steps.start
        {
            is_new &= !(start..end).contains(&first);
            steps = steps.start.min(start)..steps.end.max(end);
            self.0.remove(&key(start));
        }
        self.0.insert(key(steps.start), steps.end);
        is_new
    }
}
