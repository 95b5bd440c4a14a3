//! Says which value is where, for people to look at. The allocator itself never asks.
//!
//! Like the roots, the intervals follow from the final schedule alone. Each read of a value is
//! traced backwards to what wrote its location: through a move to its source, and through a block's
//! parameter to its arguments. A trace ends where it meets an earlier one. It crosses a group of 64
//! blocks in one step if the value only passes through, since it then goes where every other does.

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
            tracer.pending.extend(operand.used().map(|value| (location, value, at)));
        }
        while let Some(need) = tracer.pending.pop() {
            tracer.trace(need);
        }
    }
    let found = tracer.found.0.into_iter();
    found
        .map(|((location, value, start), end)| Interval { location, value, steps: start..end })
        .collect()
}

const GROUP: usize = 64;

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
    passages: HashMap<usize, Passage>,
    pending: Vec<Need>,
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

    fn trace(&mut self, (location, value, step): Need) {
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
                self.pending.push((from, value, write));
            }
            return;
        }

        let parameter = self.parameters.get(&value).map(|&(block, index)| (block.index(), index));
        let group = block / GROUP * GROUP..self.entrances.len().min((block / GROUP + 1) * GROUP);
        if last_write(starts[group.start]..starts[group.end]).is_none()
            && parameter.is_none_or(|(block, _)| !group.contains(&block))
        {
            let find = || Passage::new(self.allocation, &self.entrances, block, group);
            let Passage { crossed, exits } = self.passages.entry(block).or_insert_with(find);
            crossed.iter().for_each(|steps| _ = self.found.cover(location, value, steps.clone()));
            self.pending.extend(exits.iter().map(|&step| (location, value, step)));
            return;
        }
        for &Entrance { step, binds } in &self.entrances[block] {
            let argument = binds.zip(parameter.filter(|it| it.0 == block)).map(
                |((from, successor), (_, index))| self.program.arguments(from, successor)[index],
            );
            self.pending.push((location, argument.unwrap_or(value), step));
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
            (Self::default(), [false; GROUP], vec![start]);
        while let Some(block) = pending.pop() {
            for &Entrance { step, .. } in &entrances[block] {
                let from = block_of(allocation, step);
                if !group.contains(&from) {
                    this.exits.push(step);
                } else if !std::mem::replace(&mut is_crossed[from % GROUP], true) {
                    pending.push(from);
                }
            }
        }
        for block in group.filter(|block| is_crossed[block % GROUP]) {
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
