//! Protected regions, and the ways out of them.
//!
//! An exception is raised only where some catch is sure to take it, unless `main` is ending.
//!
//! A body, a catch and a `finally` run at most once each time their `try` does. A filter may run
//! again whenever an exception escapes a `finally` or `fault`, since the first pass then starts
//! afresh. Those *restarts* are counted as steps are.

use super::Body;
use crate::generate::kinds::Kind;
use crate::{Block, Destination, Handler};

/// The classes that programs throw. Some fit no immediate, and two agree in their low halves.
pub(super) const CLASSES: &[i64] = &[1, 2, 0, 4097, 1 << 32 | 1, i64::MIN];

/// What is known of the place that is being written.
#[derive(Clone, Debug, Default)]
pub(super) struct Region {
    /// The classes that are sure to be caught. `None` is all of them.
    pub(super) caught: Vec<Option<i64>>,
    /// How many `leave`s lead out to the function, or to the filter or cleanup that this is in.
    pub(super) depth: usize,
    /// Whether it is in a filter or a cleanup, which has only its own end as a way out.
    pub(super) is_sealed: bool,
    /// What `rethrow` would throw, in a catch.
    pub(super) catching: Option<Option<i64>>,
}

impl Region {
    /// A function's outermost.
    pub(super) fn function(throws: bool) -> Self {
        Self { caught: Vec::from_iter(throws.then_some(None)), ..Self::default() }
    }

    /// Whether an exception of this class may be raised, or with `None`, one of any class.
    pub(super) fn takes(&self, class: Option<i64>) -> bool {
        self.caught.iter().any(|&caught| caught.is_none() || caught == class)
    }

    pub(super) fn inner(&self) -> Self {
        Self { depth: self.depth + 1, ..self.clone() }
    }
}

/// Where a body and its catches go on, and the kinds of the values that they bring.
pub(super) struct Join(Block, Vec<Kind>);

impl Body<'_, '_, '_> {
    pub(super) fn within(&mut self, region: Region, fill: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.region, region);
        let first = self.locals.len();
        fill(self);
        self.locals.truncate(first);
        self.region = outer;
    }

    /// In a recursion, each restart would run the filters of every activation.
    pub(super) fn may_restart(&self) -> bool {
        !self.interface.recurses
    }

    /// A `try` around something that is likely to throw.
    pub(super) fn protected(&mut self) {
        self.protect(false, Self::risk);
    }

    /// A `try` around what `core` writes. If that `throws_anything`, all of it is caught.
    pub(super) fn protect(&mut self, throws_anything: bool, core: impl FnOnce(&mut Self)) {
        // Only handlers may need these.
        let (first, count) = (self.locals.len(), self.choices.weighted(&[(3, 0), (4, 2), (1, 8)]));
        self.declare_some(count.min(self.room() as usize / 16));
        let handlers = self.choose_handlers(throws_anything);
        let count = self.choices.weighted(&[(3, 0), (1, 1), (1, 3)]);
        let join = Join(self.builder.block(), self.world.kinds(self.choices, count));
        let brought: Vec<_> =
            join.1.iter().map(|kind| self.builder.block_param(join.0, kind.ty())).collect();

        let (entry, restarts) = (self.block(), self.restarts);
        self.emit().enter_try(entry, &handlers);
        self.builder.switch_to(entry);
        let mut inside = self.region.inner();
        inside.caught.extend(handlers.iter().filter_map(|handler| match *handler {
            Handler::Catch(class, _) => Some(class),
            Handler::Filter(..) | Handler::Finally(_) | Handler::Fault(_) => None,
        }));
        self.within(inside, |body| {
            body.sparingly(2, |body| {
                body.perhaps_statement();
                body.reassign(first);
                core(body);
                body.reassign(first);
                body.perhaps_statement();
            });
            body.leave_for(&join);
        });
        self.write_handlers(&handlers, self.restarts - restarts, first, &join);

        self.builder.switch_to(join.0);
        if self.choices.one_in(2) {
            self.observe_locals(first);
        }
        self.locals.truncate(first);
        join.1.into_iter().zip(brought).for_each(|(kind, value)| self.keep(kind, value));
    }

    fn choose_handlers(&mut self, must_catch_all: bool) -> Vec<Handler> {
        let is_guarded = self.region.takes(None);
        if (is_guarded || !must_catch_all) && self.choices.one_in(if is_guarded { 2 } else { 5 }) {
            let cleanup = self.choices.pick::<fn(_) -> _>(&[Handler::Finally, Handler::Fault]);
            return vec![cleanup(self.block())];
        }
        let mut handlers = Vec::new();
        for _ in 0..self.choices.weighted(&[(2, 0), (5, 1), (2, 2), (1, 3)]) {
            handlers.push(match self.choices.below(5) {
                0 => Handler::Catch(Some(self.choices.pick(CLASSES)), self.block()),
                1 | 2 => Handler::Catch(Some(self.any_failure().class()), self.block()),
                _ => Handler::Filter(self.block(), self.block()),
            });
        }
        if handlers.is_empty() || !is_guarded && (must_catch_all || !self.choices.one_in(4)) {
            handlers.push(Handler::Catch(None, self.block()));
        }
        handlers
    }

    /// Runs `fill` on one of so many `shares` of the budget that is left.
    pub(super) fn sparingly(&mut self, shares: u64, fill: impl FnOnce(&mut Self)) {
        let share = self.steps + self.budget.saturating_sub(self.steps) / shares;
        let whole = std::mem::replace(&mut self.budget, share);
        fill(self);
        self.budget = whole;
    }

    pub(super) fn perhaps_statement(&mut self) {
        let count = self.choices.below(2);
        self.statements(count);
    }

    /// Assigns a variable, most often one from `first` on. Only a handler may ever see the value.
    pub(super) fn reassign(&mut self, first: usize) {
        let first = if self.choices.one_in(3) { 0 } else { first };
        if let Some(&local) = self.choices.among(&self.locals[first..]) {
            let value = self.simply(|body| body.fresh(local.kind));
            self.write(local, value);
        }
    }

    /// Ends a body or a catch.
    pub(super) fn leave_for(&mut self, Join(block, kinds): &Join) {
        let args: Vec<_> = kinds.iter().map(|&kind| self.argument(kind)).collect();
        self.emit().leave(Destination(*block, &args));
    }

    /// Leaves regions, one by one, until only `depth` are left.
    pub(super) fn leave_until(&mut self, depth: usize) {
        for _ in depth..self.region.depth {
            let outside = self.builder.block();
            self.emit().leave(outside);
            self.builder.switch_to(outside);
        }
    }
}
