//! Whole functions, and how they start.

use super::Body;
use super::regions::Region;
use super::relays::RELAYS;
use crate::generate::kinds::Kind;
use crate::generate::structs;
use crate::generate::world::{Cost, Routine, Shape};
use crate::{Address, Function, Layout, Trap};

/// The budget for a bad end, in a program with handlers.
const ENDING_STEPS: u64 = 600;

impl Body<'_, '_, '_> {
    /// Writes a routine, and says how to call it.
    pub(in crate::generate) fn routine(mut self) -> (Function, Routine) {
        let recurses = self.interface.recurses;
        self.is_leaf = !recurses && self.choices.one_in(5) != self.is_tiny;
        self.throws =
            self.world.has_handlers && self.choices.one_in(if self.is_tiny { 4 } else { 2 });
        self.region = Region::function(self.throws);
        for (index, &kind) in self.interface.params.iter().enumerate() {
            let param = self.builder.param(usize::from(recurses) + index);
            self.adopt(kind, param);
        }
        if !self.is_tiny {
            self.add_slots();
            let count = self.choices.below(if recurses { 3 } else { 7 });
            self.declare_some(count);
        }
        if recurses {
            self.statements(2);
            self.recurse();
        }
        if self.throws {
            self.sparingly(2, |body| body.statements(3));
            self.risk();
        }
        self.statements(usize::MAX);
        self.end(0);

        let (name, interface) = (self.name.clone(), self.interface.clone());
        let (throws, restarts) = (self.throws, self.restarts);
        let (function, steps) = self.finish();
        (function, Routine { name, interface, throws, cost: Cost { steps, restarts } })
    }

    /// Writes `main`, and gives the most instructions that it runs, and how many relays it needs.
    pub(in crate::generate) fn main(mut self) -> ((Function, u64), usize) {
        self.add_slots();
        let count = self.choices.below(12);
        self.declare_some(count);
        // Later there may be no room for these.
        for id in structs::ids(&self.world.structs, |it| !it.is_modest()) {
            self.move_one(id);
        }
        // Each routine is called where nothing can skip it.
        for routine in &self.world.routines {
            self.statements(2);
            self.call_safely(routine);
        }
        self.statements(usize::MAX);

        self.observe_locals(0);
        self.print_sum();
        self.observe_heap();
        self.print_sum();
        let relays = if self.choices.one_in(16) { self.end_badly() } else { 0 };
        self.emit().ret(&[]);
        (self.finish(), relays)
    }

    /// Raises an exception that nothing is sure to catch, by way of so many relays.
    fn end_badly(&mut self) -> usize {
        let always = self.chance(1);
        self.region = Region::function(true);
        if self.world.has_handlers {
            self.budget = self.steps + ENDING_STEPS;
            self.risk();
            self.protect(true, |body| body.raise(None, always));
            self.print_sum();
        }
        let relays = self.choices.within(0..=RELAYS);
        if relays == 0 {
            let trap = self.choices.pick(Trap::ALL);
            self.fail(trap, always);
        } else {
            self.call_relay(0, always, false);
        }
        relays
    }

    pub(super) fn finish(self) -> (Function, u64) {
        let function = self.builder.finish().expect("generated functions are valid");
        let steps = self.steps + if function.has_handlers() { self.homing } else { 0 };
        (function, steps)
    }

    /// Their pointers are left to the prolog to zero.
    fn add_slots(&mut self) {
        for n in 0..self.choices.weighted(&[(4, 0), (3, 1), (1, 2)]) {
            // Around the reach of a short offset, and around one page and sixteen.
            let gap =
                self.choices.weighted(&[(16, 0), (3, 100), (3, 4000), (1, 9000), (1, 66_000)]);
            let gap = if self.interface.recurses { gap.min(4000) } else { gap };
            let layout = Layout::builder(format!("Slot{n}_{}", self.name));
            let Shape { layout, runs } = Shape::record(self.choices, layout, gap);
            let slot = self.builder.slot(&layout);
            let base = self.builder.slot_address(slot);
            for run in runs.iter().filter(|run| !run.element.is_pointer()) {
                for index in 0..run.count {
                    let value = self.simply(|body| body.value(Kind::held_by(run.element)));
                    let offset = run.offset + index * run.element.bytes() as i32;
                    self.emit().store(run.element, Address::new(base, offset), value);
                }
            }
            self.slot_runs.extend(runs.into_iter().map(|run| (slot, run)));
        }
    }
}
