//! Reassignable variables, and their translation to SSA, for the builder and for promotion.
//!
//! While instructions are being added, a read that follows a write in its own block simply gives the
//! written value. Any other read gives a *placeholder*: whatever the variable holds on entry to
//! that block. Once every edge is known, `resolve` replaces the placeholders:
//!
//! 1. A variable may need a *join*, a new block parameter, on the iterated dominance frontier of
//!    its writes (Cytron et al.). If the first write dominates every read, the variable is dead
//!    outside that write's subtree, its *scope*, and needs no join there.
//! 2. One walk of the dominator tree carries each variable's current source, and hands it to the
//!    placeholders and to the joins of each successor.
//! 3. Only joins that some read reaches become parameters. If such a join has a path with no
//!    write, the variable may be read before it is assigned, which is an error.
//!
//! The work is proportional to the joins considered, not to blocks times variables.

mod homes;

use std::sync::Arc;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use hashbrown::HashMap;

use crate::analysis::{Dominators, Frontiers, Grouped};
use crate::function::Position;
use crate::validate::Availability;
use crate::{Block, Definition, Edge, Error, Function, Symbol, Type, Value, Variable, limits};

#[derive(Debug, Default)]
pub(crate) struct Variables {
    pub(crate) declared: PrimaryMap<Variable, (Type, Option<Symbol>)>,
    /// What each variable holds at the end of each block that has touched it so far.
    latest: HashMap<(Block, Variable), Value>,
    /// What each holds until it is assigned.
    initial: SecondaryMap<Variable, Source>,
    placeholders: Vec<Mention>,
    writes: Vec<Mention>,
    /// Writes that come before everything else in their block. See [`homes`].
    reloads: Vec<Mention>,
}

#[derive(Clone, Copy, Debug)]
struct Mention {
    variable: Variable,
    block: Block,
    /// How many of the block's instructions come before a write.
    index: u32,
    value: Value,
    position: Position,
}

impl Variables {
    /// What `variable` holds at the present end of `block`. That may be a new placeholder.
    pub(crate) fn read(
        &mut self,
        function: &mut Function,
        variable: Variable,
        block: Block,
        position: Position,
    ) -> Value {
        *self.latest.entry((block, variable)).or_insert_with(|| {
            let value = function.add_value(self.declared[variable].0, Definition::Param(block));
            self.placeholders.push(Mention { variable, block, index: 0, value, position });
            value
        })
    }

    /// What `variable` holds at the present end of a block that has read or written it.
    pub(crate) fn latest(&self, variable: Variable, block: Block) -> Value {
        self.latest[&(block, variable)]
    }

    /// Assigns `variable` at the present end of `block`, which is after `index` instructions.
    pub(crate) fn write(
        &mut self,
        variable: Variable,
        value: Value,
        (block, index): (Block, u32),
        position: Position,
    ) {
        self.latest.insert((block, variable), value);
        self.writes.push(Mention { variable, block, index, value, position });
    }

    /// Gives `variable` a constant to start with. Unlike a write, that does not widen its scope.
    pub(crate) fn start_as(&mut self, variable: Variable, constant: Value, entry: Block) {
        self.latest.insert((entry, variable), constant);
        self.initial[variable] = Source::Value(constant);
    }

    pub(crate) fn has_placeholders(&self) -> bool {
        !self.placeholders.is_empty()
    }

    /// Replaces each value that was assigned.
    pub(crate) fn map_writes(&mut self, map: impl Fn(Value) -> Value) {
        self.writes.iter_mut().for_each(|write| write.value = map(write.value));
    }
}

/// Where a variable's contents come from.
#[derive(Clone, Copy, Debug, Default)]
enum Source {
    #[default]
    Unassigned,
    Value(Value),
    /// An index into the list of joins.
    Join(u32),
}

/// A block where different assignments of a variable may meet.
type Join = (Block, Variable);

/// What reaches each placeholder, and each join along each of its edges.
struct Reaching {
    placeholders: SecondaryMap<Value, Option<Source>>,
    joins: Grouped<(Edge, Source)>,
}

struct Solution {
    joins: Vec<Join>,
    reaching: Reaching,
    is_read: Vec<bool>,
}

impl Variables {
    /// Replaces every placeholder in `function`, adding block parameters where needed.
    pub(crate) fn resolve(
        mut self,
        function: &mut Function,
        dominators: &Dominators,
    ) -> Result<(), Error> {
        if let Some(Solution { joins, reaching, is_read }) = self.solve(function, dominators)? {
            self.rewrite(function, &reaching, &joins, &is_read);
        }
        Ok(())
    }

    /// Finds what each placeholder stands for, if there are any.
    fn solve(
        &mut self,
        function: &Function,
        dominators: &Dominators,
    ) -> Result<Option<Solution>, Error> {
        self.placeholders.retain(|read| dominators.is_reachable(read.block));
        self.writes.retain(|write| dominators.is_reachable(write.block));
        if self.placeholders.is_empty() {
            return Ok(None);
        }
        let availability = Availability::new(function, dominators);
        for write in &self.writes {
            let checked = availability.check(write.value, write.block, usize::MAX);
            checked.map_err(|cause| fault(function, write, cause))?;
        }

        let joins = self.place_joins(function, dominators)?;
        let reaching = self.propagate(function, dominators, &joins);
        let is_read = self.read_joins(function, &reaching, joins.len())?;
        Ok(Some(Solution { joins, reaching, is_read }))
    }

    /// Their arguments bound the work here and after, so too many are refused before any is stored.
    fn place_joins(
        &self,
        function: &Function,
        dominators: &Dominators,
    ) -> Result<Vec<Join>, Error> {
        let (count, key) = (self.declared.len(), |m: &Mention| (m.variable.index(), m.block));
        let reads = Grouped::new(count, self.placeholders.iter().map(key));
        let writes = Grouped::new(count, self.writes.iter().chain(&self.reloads).map(key));
        let place = |block| dominators.subtree(block).start;
        let scoped = self.declared.keys().filter_map(|variable| {
            let (reads, writes) = (reads.get(variable.index()), writes.get(variable.index()));
            let first = writes.iter().copied().min_by_key(|&write| place(write))?;
            let is_below = |&read: &Block| read != first && dominators.dominates(first, read);
            let scope = if reads.iter().all(is_below) { first } else { function.entry() };
            (!reads.is_empty()).then_some((scope, variable))
        });
        let mut scoped: Vec<_> = scoped.collect();
        scoped.sort_by_key(|&(scope, _)| place(scope));

        let mut edges_into = vec![0; function.block_bound()];
        for edge in function.blocks().iter().flat_map(|&block| function.edges(block).iter()) {
            edges_into[function.target(edge).index()] += 1;
        }
        let mut frontiers = Frontiers::new(function, dominators);
        let mut joins = Vec::new();
        let mut last_joined = vec![None; function.block_bound()];
        let mut pending = Vec::new();
        let mut arguments = 0;
        for (scope, variable) in scoped {
            frontiers.start(scope);
            let writes = writes.get(variable.index()).iter().copied();
            pending.extend(writes.filter(|&write| dominators.dominates(scope, write)));
            while let Some(block) = pending.pop() {
                while let Some(join) = frontiers.take(block) {
                    if last_joined[join.index()].replace(variable) != Some(variable) {
                        arguments += edges_into[join.index()];
                        joins.push((join, variable));
                        pending.push(join);
                    }
                }
            }
            if arguments > limits::JOIN_ARGUMENTS {
                let cause = format!(
                    "its variables meet in too many places, past the limit of {} arguments; split \
                     it into smaller functions",
                    limits::JOIN_ARGUMENTS
                );
                return Err(Error::in_item(function.name(), cause));
            }
        }
        Ok(joins)
    }

    fn propagate(&self, function: &Function, dominators: &Dominators, joins: &[Join]) -> Reaching {
        let by_block = |mentions: &[Mention]| {
            Grouped::new(function.block_bound(), mentions.iter().map(|m| (m.block.index(), *m)))
        };
        let (reads, writes) = (by_block(&self.placeholders), by_block(&self.writes));
        let reloads = by_block(&self.reloads);
        let numbered = joins.iter().zip(0..).map(|(join, index)| (join.0.index(), (join.1, index)));
        let joins_at = Grouped::<(Variable, u32)>::new(function.block_bound(), numbered);

        let mut placeholders = SecondaryMap::new();
        placeholders.resize(function.value_bound());
        let mut inputs = Vec::with_capacity(2 * joins.len());
        let mut current = self.initial.clone();
        // Each assignment on the way down the tree, with the block that made it and what it hid.
        let mut hidden: Vec<(Block, Variable, Source)> =
            Vec::with_capacity(self.writes.len() + joins.len());
        for block in dominators.tree_order() {
            while let Some((_, variable, source)) =
                hidden.pop_if(|(assigner, ..)| !dominators.dominates(*assigner, block))
            {
                current[variable] = source;
            }
            for &(variable, join) in joins_at.get(block.index()) {
                hidden.push((block, variable, current[variable]));
                current[variable] = Source::Join(join);
            }
            for &Mention { variable, value, .. } in reloads.get(block.index()) {
                hidden.push((block, variable, current[variable]));
                current[variable] = Source::Value(value);
            }
            for read in reads.get(block.index()) {
                placeholders[read.value] = Some(current[read.variable]);
            }
            for &Mention { variable, value, .. } in writes.get(block.index()) {
                hidden.push((block, variable, current[variable]));
                current[variable] = placeholders[value].unwrap_or(Source::Value(value));
            }
            for edge in function.edges(block).iter() {
                for &(variable, join) in joins_at.get(function.target(edge).index()) {
                    inputs.push((join, (edge, current[variable])));
                }
            }
        }
        let inputs = inputs.iter().map(|&(join, input)| (join as usize, input));
        Reaching { placeholders, joins: Grouped::new(joins.len(), inputs) }
    }

    /// Marks the joins that some read reaches.
    fn read_joins(
        &self,
        function: &Function,
        reaching: &Reaching,
        count: usize,
    ) -> Result<Vec<bool>, Error> {
        let mut is_read = vec![false; count];
        let mut pending = Vec::new();
        for read in &self.placeholders {
            pending.extend(reaching.placeholders[read.value]);
            while let Some(source) = pending.pop() {
                match source {
                    Source::Value(_) => {}
                    Source::Join(join) => {
                        if !std::mem::replace(&mut is_read[join as usize], true) {
                            let inputs = reaching.joins.get(join as usize);
                            pending.extend(inputs.iter().map(|&(_, source)| source));
                        }
                    }
                    Source::Unassigned => {
                        let name = self.declared[read.variable].1.clone().unwrap_or("_".into());
                        let hint = if function.has_handlers() {
                            "; if a `try` assigns it, assign it before that too"
                        } else {
                            ""
                        };
                        let cause =
                            format!("`{name}` may be read here before it is assigned{hint}");
                        return Err(fault(function, read, cause));
                    }
                }
            }
        }
        Ok(is_read)
    }

    fn rewrite(
        &self,
        function: &mut Function,
        reaching: &Reaching,
        joins: &[Join],
        is_read: &[bool],
    ) {
        let mut params = vec![None; joins.len()];
        for (index, &(block, variable)) in joins.iter().enumerate().filter(|&(i, _)| is_read[i]) {
            let (ty, name) = self.declared[variable].clone();
            let param = function.add_value(ty, Definition::Param(block));
            function.blocks[block].params.push(param, &mut function.lists);
            if let Some(name) = &name {
                Arc::make_mut(&mut function.names).values.set(param, name);
            }
            params[index] = Some(param);
        }
        let value_of = |source| match source {
            Source::Value(value) => value,
            Source::Join(join) => {
                params[join as usize].expect("a join that is read has a parameter")
            }
            Source::Unassigned => unreachable!("unassigned reads were refused"),
        };
        function.map_operands(|value| reaching.placeholders[value].map_or(value, value_of));
        for join in (0..joins.len()).filter(|&join| is_read[join]) {
            for &(edge, source) in reaching.joins.get(join) {
                function.edges[edge].args.push(value_of(source), &mut function.lists);
            }
        }
    }
}

fn fault(function: &Function, mention: &Mention, cause: String) -> Error {
    Error::in_block(function, mention.block, None, cause).at_packed(function, mention.position)
}
