//! Runs the schedule on symbols, with a moving collection before every step.
//!
//! The state maps each location to the values that it is known to hold: several, once an argument
//! has become a parameter. A collection forgets each pointer that is not reported, so a missing root
//! shows as a read of nothing. At joins the states are intersected. They only ever shrink, so the
//! iteration ends, and a fault met on the way is a fault of the fixed point too.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use cranelift_entity::EntityRef;

use super::{CheckError, ensure};
use crate::{
    Allocation, Block, GcKind, Inst, Location, Origin, OutBlock, Program, Root, RootChange, Step,
    Value, ValueInfo,
};

/// Each list of values is sorted, and not empty.
type Contents = BTreeMap<Location, Vec<Value>>;
type Reported = BTreeSet<(Location, GcKind)>;

pub(super) fn check(program: &impl Program, allocation: &Allocation) -> Result<(), CheckError> {
    let mut edges_into = vec![Vec::new(); program.num_blocks()];
    for from in crate::program::blocks(program) {
        for (index, to) in program.successors(from).iter().enumerate() {
            edges_into[to.index()].push((from, index));
        }
    }
    let reported = reported_at_starts(allocation)?;
    let mut machine =
        Machine { program, allocation, edges_into, reported, slot_pools: HashMap::new() };

    let entry = OutBlock::new(0);
    let mut states = BTreeMap::from([(entry, Contents::new())]);
    let mut pending = BTreeSet::from([entry]);
    let mut out = entry;
    // Sweeps in layout order settle nested loops together, not one inside the other.
    while let Some(&next) = pending.range(out..).next().or(pending.first()) {
        out = next;
        pending.remove(&out);
        let Origin::Block(block) = allocation.origin(out) else {
            return Err(CheckError { step: 0, message: "the entry is an edge block".into() });
        };
        let mut exit = states[&out].clone();
        machine.run(out, &mut exit)?;
        for index in 0..allocation.successors(block).len() {
            let (target, arriving) = machine.follow_edge(block, index, exit.clone())?;
            let changed = match states.get_mut(&target) {
                Some(state) => intersect(state, &arriving),
                None => states.insert(target, arriving).is_none(),
            };
            if changed {
                pending.insert(target);
            }
        }
        out = OutBlock::new(out.index() + 1);
    }
    Ok(())
}

/// Returns whether `state` lost anything.
fn intersect(state: &mut Contents, other: &Contents) -> bool {
    let mut changed = false;
    state.retain(|location, values| {
        let (before, others) = (values.len(), other.get(location).map_or(&[][..], Vec::as_slice));
        values.retain(|value| others.binary_search(value).is_ok());
        changed |= values.len() != before;
        !values.is_empty()
    });
    changed
}

/// Replays the changes in layout order, and returns the roots before each block's first step.
fn reported_at_starts(allocation: &Allocation) -> Result<Vec<Reported>, CheckError> {
    let changes = allocation.root_changes();
    ensure!(0, changes.is_sorted_by_key(|c| (c.step, c.live)), "the root changes are out of order");
    let mut changes = changes.iter().peekable();
    let mut reported = Reported::new();
    let mut starts = Vec::new();
    for block in allocation.blocks() {
        let steps = allocation.block_steps(block);
        for at in steps.clone() {
            while let Some(change) = changes.next_if(|change| change.step as usize == at) {
                let root = allocation.root(change.root);
                ensure!(at, apply(&mut reported, root, change.live), "{root:?} does not change");
            }
            if at == steps.start {
                starts.push(reported.clone());
            }
        }
    }
    ensure!(allocation.steps().len(), changes.next().is_none(), "a root changes after the end");
    Ok(starts)
}

/// Returns whether that changed anything.
fn apply(reported: &mut Reported, root: Root, live: bool) -> bool {
    let key = (root.location, root.kind);
    if live { reported.insert(key) } else { reported.remove(&key) }
}

struct Machine<'a, P> {
    program: &'a P,
    allocation: &'a Allocation,
    edges_into: Vec<Vec<(Block, usize)>>,
    reported: Vec<Reported>,
    /// The class, width and kind that each slot was first given.
    slot_pools: HashMap<u32, usize>,
}

impl<P: Program> Machine<'_, P> {
    /// Takes `state` along an edge, and returns it with the input block where it arrives.
    fn follow_edge(
        &mut self,
        from: Block,
        index: usize,
        mut state: Contents,
    ) -> Result<(OutBlock, Contents), CheckError> {
        if self.program.is_landing(self.program.successors(from)[index]) {
            state.clear();
        }
        let mut target = self.allocation.successors(from)[index];
        if let Step::Jump(next) =
            self.allocation.steps()[self.allocation.block_steps(target).end - 1]
        {
            self.run(target, &mut state)?;
            target = next;
        }
        if self.edges_into[self.program.successors(from)[index].index()].len() > 1 {
            self.bind(from, index, &mut state);
        }
        Ok((target, state))
    }

    /// Whatever holds an edge's argument now holds its parameter, and nothing else does.
    fn bind(&self, from: Block, index: usize, state: &mut Contents) {
        let parameters = self.program.parameters(self.program.successors(from)[index]);
        if parameters.is_empty() {
            return;
        }
        let mut bound: HashMap<Value, Vec<Value>> = HashMap::new();
        for (&argument, &parameter) in self.program.arguments(from, index).iter().zip(parameters) {
            bound.entry(argument).or_default().push(parameter);
        }
        let outdated: BTreeSet<&Value> = parameters.iter().collect();
        state.retain(|_, values| {
            let new = values.iter().filter_map(|value| bound.get(value)).flatten();
            *values = values.iter().filter(|v| !outdated.contains(v)).chain(new).copied().collect();
            values.sort_unstable();
            !values.is_empty()
        });
    }

    fn run(&mut self, out: OutBlock, state: &mut Contents) -> Result<(), CheckError> {
        let allocation = self.allocation;
        let steps = allocation.block_steps(out);
        let changes = allocation.root_changes();
        let mut changes: &[RootChange] =
            &changes[changes.partition_point(|change| change.step as usize <= steps.start)..];
        let mut reported = self.reported[out.index()].clone();
        // A collection need only look at what has changed since the last one.
        let mut changed: Vec<Location> = state.keys().copied().collect();
        changed.extend(reported.iter().map(|&(location, _)| location));

        for at in steps {
            while let Some(change) = changes.first().filter(|change| change.step as usize == at) {
                let root = allocation.root(change.root);
                apply(&mut reported, root, change.live);
                changed.push(root.location);
                changes = &changes[1..];
            }
            changed.drain(..).try_for_each(|place| self.collect(at, place, &reported, state))?;

            match allocation.steps()[at] {
                Step::Inst(inst) => {
                    // The moves of a block's only edge may be inside it, before its first instruction.
                    if let Origin::Block(block) = allocation.origin(out)
                        && let [(from, index)] = self.edges_into[block.index()][..]
                        && self.program.insts(block).start == inst.as_u32()
                    {
                        self.bind(from, index, state);
                    }
                    self.execute(at, inst, state, &mut changed)?;
                }
                Step::Move { from, to, class, is_wide } => {
                    let values = state.get(&from).cloned().unwrap_or_default();
                    ensure!(
                        at,
                        !values.is_empty(),
                        "{from:?} is moved, but holds junk or a stale pointer"
                    );
                    let info = self.info(&values);
                    ensure!(at, info.class == class, "{values:?} is moved as {class:?}");
                    ensure!(at, info.is_wide == is_wide, "{values:?} is moved at another width");
                    // Wide slots are even, so two either coincide or are apart.
                    if let Location::Slot(first) = to {
                        for slot in first..=first + u32::from(is_wide) {
                            let pool = *self.slot_pools.entry(slot).or_insert(info.pool());
                            ensure!(
                                at,
                                pool == info.pool(),
                                "slot{slot} holds two classes, widths or kinds"
                            );
                        }
                    }
                    state.insert(to, values);
                    changed.push(to);
                }
                Step::Constant { value, to } => {
                    state.insert(Location::Reg(to), vec![value]);
                    changed.push(Location::Reg(to));
                }
                Step::Jump(_) => {}
            }
        }
        Ok(())
    }

    /// The values in one location agree in class, width and kind.
    fn info(&self, values: &[Value]) -> ValueInfo {
        self.program.value(values[0])
    }

    fn collect(
        &self,
        at: usize,
        place: Location,
        reported: &Reported,
        state: &mut Contents,
    ) -> Result<(), CheckError> {
        let held = state.get(&place).and_then(|values| self.info(values).kind);
        for kind in [GcKind::Ref, GcKind::Byref, GcKind::Tagged] {
            if reported.contains(&(place, kind)) {
                ensure!(
                    at,
                    held == Some(kind),
                    "{place:?} is reported as a {kind:?}, but holds none"
                );
            } else if held == Some(kind) {
                state.remove(&place);
            }
        }
        Ok(())
    }

    fn execute(
        &self,
        at: usize,
        inst: Inst,
        state: &mut Contents,
        changed: &mut Vec<Location>,
    ) -> Result<(), CheckError> {
        let operands = self.program.operands(inst).iter().zip(self.allocation.locations(inst));
        for (operand, place) in operands.clone() {
            if let Some(value) = operand.used() {
                let held = state.get(place).map_or(&[][..], Vec::as_slice);
                ensure!(
                    at,
                    held.contains(&value),
                    "{inst} wants {value} in {place:?}, which holds {held:?}"
                );
            }
        }

        let first = changed.len();
        changed.extend(self.program.clobbers(inst).iter().map(Location::Reg));
        for (operand, &place) in operands.clone() {
            // A callee may overwrite its stack arguments.
            if operand.used().is_none() || matches!(place, Location::Outgoing(_)) {
                changed.push(place);
            }
        }
        for place in &changed[first..] {
            state.remove(place);
        }
        // Older copies of a value need no forgetting: the first path to get here brought none.
        state.extend(
            operands.filter_map(|(operand, &place)| Some((place, vec![operand.defined()?]))),
        );
        Ok(())
    }
}
