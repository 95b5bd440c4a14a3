//! Returns and tail calls.

use super::Body;
use crate::generate::kinds::Kind;
use crate::generate::world::{CHECKSUM, Routine};
use crate::{Binary, Callee, Convention, Storage, Value};

/// The most instructions in a routine that another ends in. By then the budget is spent.
const SUCCESSOR_STEPS: u64 = 500;

impl Body<'_, '_, '_> {
    /// Ends the activation, having observed the locals from `first` on. The results, or the
    /// arguments of a last call, are live meanwhile.
    pub(super) fn end(&mut self, first: usize) {
        let (world, own) = (self.world, self.interface);
        let successors = (world.routines.iter())
            .filter(|it| it.cost.steps <= SUCCESSOR_STEPS && self.may_call(it))
            .filter(|it| own.can_become(&it.interface, world));
        let successors: Vec<_> = successors.collect();
        if let Some(routine) = self.choices.among(successors)
            && !self.choices.one_in(4)
        {
            return self.hand_over(routine, first);
        }
        let results: Vec<_> = own.results.iter().map(|&kind| self.passed(kind)).collect();
        self.report(first);
        if own.signature.convention == Convention::C && results.is_empty() && self.choices.one_in(3)
        {
            return self.emit().tail_call(&world.collect, &[]);
        }
        self.emit().ret(&results);
    }

    fn hand_over(&mut self, routine: &Routine, first: usize) {
        let Routine { name, interface, .. } = routine;
        let depth = interface.recurses.then(|| self.choices.below(2) as u64);
        let mut args: Vec<_> = depth.iter().map(|&depth| self.builder.i32(depth as i32)).collect();
        args.extend(self.last_arguments(&interface.params));
        let (target, cost) = match self.choices.one_in(3) {
            true => self.computed_target(routine),
            false => (self.builder.symbol(name), routine.cost),
        };
        self.report(first);
        self.charge(cost, depth.unwrap_or(0) + 1);

        // The compiler may make a tail call of this too.
        if interface.signature.struct_result().is_none() && self.choices.one_in(5) {
            let results = self.emit().call_indirect(target, &interface.signature, &args);
            return self.emit().ret(&results);
        }
        self.emit().tail_call_indirect(target, &interface.signature, &args);
    }

    /// Ends in a tail call to this same function, with `depth` as its first argument.
    pub(super) fn start_again(&mut self, depth: Value) {
        let (callee, mut args) =
            (Callee::new(self.name, self.interface.signature.clone()), vec![depth]);
        args.extend(self.last_arguments(&self.interface.params));
        self.report(0);
        self.emit().tail_call(&callee, &args);
    }

    /// Arguments that do not lead into this frame.
    fn last_arguments(&mut self, kinds: &[Kind]) -> Vec<Value> {
        kinds.iter().map(|kind| self.passed(kind.durable())).collect()
    }

    /// A tiny function may do no more than pass values on.
    fn report(&mut self, first: usize) {
        if self.is_tiny && self.choices.one_in(2) {
            return;
        }
        self.observe_locals(first);
        self.publish();
    }

    /// Adds this activation's checksum to the program's.
    pub(super) fn publish(&mut self) {
        let (total, sum) = (self.cell(CHECKSUM.into()), self.builder.get(self.sum));
        let before = self.emit().load(Storage::I64, total);
        let before = self.with(Binary::Rotl, before, 7);
        let after = self.emit().binary(Binary::Add, before, sum);
        self.emit().store(Storage::I64, total, after);
    }
}
