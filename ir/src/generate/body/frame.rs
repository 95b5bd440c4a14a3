//! How functions start and end.

use super::Body;
use crate::generate::kinds::Kind;
use crate::generate::world::{CHECKSUM, Shape};
use crate::{Address, Binary, Function, Layout, Storage};

impl Body<'_, '_, '_> {
    /// Writes a routine, and gives the most instructions that one activation runs.
    pub(in crate::generate) fn routine(mut self) -> (Function, u64) {
        let recurses = self.interface.recurses;
        self.is_leaf = !recurses && self.choices.one_in(5);
        for (index, &kind) in self.interface.params.iter().enumerate() {
            let param = self.builder.param(usize::from(recurses) + index);
            self.declare(kind, param);
        }
        self.add_slots();
        let count = self.choices.below(if recurses { 3 } else { 7 });
        self.declare_some(count);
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

    /// Returns, having observed the locals from `first` on. The results are live meanwhile.
    pub(super) fn leave(&mut self, first: usize) {
        let results: Vec<_> =
            self.interface.results.iter().map(|&kind| self.argument(kind)).collect();
        self.observe_locals(first);
        let (total, sum) = (self.builder.symbol(CHECKSUM), self.builder.get(self.sum));
        let before = self.emit().load(Storage::I64, total);
        let before = self.with(Binary::Rotl, before, 7);
        let after = self.emit().binary(Binary::Add, before, sum);
        self.emit().store(Storage::I64, total, after);
        self.emit().ret(&results);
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
