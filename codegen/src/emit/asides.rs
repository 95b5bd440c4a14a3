//! The *asides*: calls that are out of line, in slow paths and in the stubs of traps.
//!
//! A function that has only one or two of them, and no other need of a frame, leaves each to make
//! its own.

use rootwise_lsra::Step;

use super::{Branch, Emitter, Input, Reason, SlowPath};
use crate::machine::Inst;
use crate::{Target, UnwindStep};

impl<T: Target> Emitter<'_, T> {
    pub(super) fn asides(&mut self) {
        (0..self.out.slow_paths.len()).for_each(|index| self.slow_path(self.out.slow_paths[index]));
        self.stubs();
    }

    fn slow_path(&mut self, SlowPath { entry, resume, step, site, guard, in_region }: SlowPath) {
        let Input { machine, allocation, frame, .. } = self.input;
        let Step::Inst(inst) = allocation.steps()[step as usize] else { unreachable!() };
        (self.inst, self.guard) = (inst, guard);
        self.out.buffer.bind(entry);
        self.start_step(step);
        if in_region {
            self.open_region(Reason::ProgramSlowPath);
        }
        self.aside(|e| {
            if let Inst::Bump(bump) = &machine.assigned(inst, allocation)
                && !bump.loads_header_first()
            {
                e.header(bump.header_register, bump);
            }
            e.call(site, None);
            if frame.is_left_to_asides() {
                T::emit_aside_epilog(e);
            }
        });
        self.out.buffer.branch(Branch::ALWAYS, resume);
        if in_region {
            self.end_no_gc();
        }
    }

    /// Emits a call, after a frame for it if the function has none.
    pub(super) fn aside(&mut self, call: impl FnOnce(&mut Self)) {
        if !self.input.frame.is_left_to_asides() {
            return call(self);
        }
        self.unwind(UnwindStep::Remember);
        T::emit_aside_prolog(self);
        call(self);
        self.unwind(UnwindStep::Recall);
    }
}
