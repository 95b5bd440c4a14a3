//! Whole functions, and how they start.

use super::Body;
use crate::generate::kinds::Kind;
use crate::generate::structs;
use crate::generate::world::Shape;
use crate::{Address, Function, Layout};

impl Body<'_, '_, '_> {
    /// Writes a routine, and gives the most instructions that one activation runs.
    pub(in crate::generate) fn routine(mut self) -> (Function, u64) {
        let recurses = self.interface.recurses;
        self.is_leaf = !recurses && self.choices.one_in(5) != self.is_tiny;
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
        self.statements(usize::MAX);
        self.leave(0);
        self.finish()
    }

    /// Writes `main`, and gives the most instructions that the program runs.
    pub(in crate::generate) fn main(mut self) -> (Function, u64) {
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
            self.call_routine(routine);
        }
        self.statements(usize::MAX);

        self.observe_locals(0);
        self.print_sum();
        self.observe_heap();
        self.print_sum();
        if self.choices.one_in(16) {
            self.final_trap();
        }
        if !self.builder.is_ended() {
            self.emit().ret(&[]);
        }
        self.finish()
    }

    fn finish(self) -> (Function, u64) {
        (self.builder.finish().expect("generated functions are valid"), self.steps)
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
