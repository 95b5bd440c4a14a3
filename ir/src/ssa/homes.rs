//! Variables that a handler needs.
//!
//! In the graph, a handler is entered from its `try`. In a run, it is entered from anywhere in the
//! body, so it must see assignments that no edge shows. Such a variable gets a *home*, a slot that
//! every assignment writes. It is read back only where control arrives unseen, so everywhere else
//! the variable is still an SSA value.

use std::sync::{Arc, LazyLock};

use cranelift_entity::{EntityRef, SecondaryMap};
use hashbrown::HashSet;

use super::{Mention, Source, Variable, Variables};
use crate::analysis::{Dominators, Grouped, Scope, ScopeKind, Scopes, live_into};
use crate::function::SlotKind;
use crate::{Address, Block, Constant, Error, Function, Layout, Op, Storage, Type, Value};

/// By type.
static LAYOUTS: LazyLock<Vec<Layout>> = LazyLock::new(|| {
    let layout =
        |&ty: &Type| Layout::builder(format!("Home_{ty}")).field("value", Storage::from(ty));
    Type::ALL.iter().map(|ty| layout(ty).finish().expect("one field is a layout")).collect()
});

impl Variables {
    /// [`resolve`](Self::resolve), in a function that may have handlers.
    pub(crate) fn resolve_with_handlers(
        mut self,
        function: &mut Function,
        dominators: &Dominators,
    ) -> Result<(), Error> {
        // Solving first refuses a read that may come before any assignment, which a home would hide.
        if function.has_handlers() && self.solve(function, dominators)?.is_some() {
            let mut scopes = Scopes::default();
            scopes.compute(function)?;
            let unseen = self.unseen(function, &scopes)?;
            self.read_back(function, &unseen);
        }
        self.resolve(function, dominators)
    }

    /// Each variable that must be read back at the start of a block: at a handler's, if the body
    /// assigns it, and after a `finally` that does. A filter runs before handlers that lie within
    /// its region, so what one assigns is read back by all but those within the filter itself.
    fn unseen(
        &self,
        function: &Function,
        scopes: &Scopes,
    ) -> Result<Vec<(Variable, Block)>, Error> {
        let mut unseen_scopes = Vec::new();
        for (scope, data) in scopes.iter().skip(1) {
            unseen_scopes.extend((data.part == scope).then_some((data.entry.index(), data.body)));
        }
        for &block in function.blocks() {
            if let Op::Leave(edges) = *function.terminator(block)
                && let Some(finally) = scopes.finally_of(scopes.of(block))
            {
                unseen_scopes.push((function.target(edges.get(0)).index(), finally));
            }
        }
        let unseen_scopes =
            Grouped::<Scope>::new(function.block_bound(), unseen_scopes.into_iter());

        let is_filter = |scope: Scope| scopes[scope].kind == ScopeKind::Filter;
        let (mut assigned_in, mut filters) = (HashSet::new(), SecondaryMap::<_, usize>::new());
        for &Mention { variable, block, .. } in &self.writes {
            for scope in scopes.outward(scopes.of(block)) {
                if !assigned_in.insert((variable, scope)) {
                    break;
                }
                filters[variable] += usize::from(is_filter(scope));
            }
        }
        let numbered = |mentions: &[Mention]| {
            Vec::from_iter(mentions.iter().map(|it| (it.variable.index(), it.block)))
        };
        let (reads, writes) = (numbered(&self.placeholders), numbered(&self.writes));
        let asked = |block: Block| !unseen_scopes.get(block.index()).is_empty();
        let live = live_into(function, self.declared.len(), &reads, &writes, asked)?.into_iter();
        let is_unseen = |&(variable, block): &(Variable, Block)| {
            let assigns = |scope: &Scope| assigned_in.contains(&(variable, *scope));
            let around = scopes.outward(scopes.of(block)).filter(|&scope| is_filter(scope));
            unseen_scopes.get(block.index()).iter().any(assigns)
                || filters[variable] > 0 && filters[variable] > around.filter(assigns).count()
        };
        Ok(live.map(|(number, block)| (Variable::new(number), block)).filter(is_unseen).collect())
    }

    /// Has each variable read back from a home as its block starts.
    pub(crate) fn read_back(&mut self, function: &mut Function, wanted: &[(Variable, Block)]) {
        let mut homes = SecondaryMap::<Variable, Option<Value>>::new();
        let mut added = Vec::new();
        for &(variable, block) in wanted {
            let (ty, name) = &self.declared[variable];
            let home = *homes[variable].get_or_insert_with(|| {
                let slot = function.add_slot(&LAYOUTS[*ty as usize], SlotKind::Plain);
                if let Some(name) = name {
                    Arc::make_mut(&mut function.names).slots.set(slot, name);
                }
                function.add_constant(Type::Byref, Constant::Slot(slot))
            });
            let load = Op::Load((*ty).into(), Address::from(home).unchecked());
            let position = function.insts[function.insts(block)[0]].position;
            let load = function.add_inst(load, &[*ty], position);
            let value = function.results(load).get(0);
            self.reloads.push(Mention { variable, block, value, index: 0, position });
            added.push((block, 0, load));
        }
        let initial = self.initial.iter().filter_map(|(variable, &source)| {
            let (Source::Value(value), block) = (source, function.entry()) else { return None };
            // A slot's pointers start as zero, and no handler runs for the entry block.
            let is_needed =
                !function.ty(value).is_pointer() && self.latest(variable, block) == value;
            let position = Default::default();
            is_needed.then_some(Mention { variable, block, index: 0, value, position })
        });
        let initial: Vec<_> = initial.collect();
        for &Mention { variable, block, value, index, position } in
            initial.iter().chain(&self.writes)
        {
            if let Some(home) = homes[variable] {
                let storage = self.declared[variable].0.into();
                let store = Op::Store(storage, Address::from(home).unchecked(), value);
                added.push((block, index, function.add_inst(store, &[], position)));
            }
        }
        function.insert(added);
    }
}
