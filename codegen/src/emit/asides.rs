//! The *asides*: calls that are out of line, in slow paths and in the stubs of traps.
//!
//! They seldom run, so they are made small and not fast. A function that has only a few of them, and
//! no other need of a frame, leaves each to make its own. On a target whose direct calls are long,
//! those of one routine share a *veneer*, which lies after the code. Like a linker's, it is no part
//! of the function as GC info sees it, and it overwrites only what every call may.

use rootwise_ir::{Symbol, Trap};
use rootwise_lsra::Step;

use super::{Branch, Emitter, Input, Label, Reason, SlowPath, Transfer};
use crate::machine::Inst;
use crate::{Target, UnwindStep};

/// A veneer takes as many bytes as two short calls save.
const LEAST_CALLS: u32 = 3;

/// So many asides take less room than a short call can reach across.
const MOST_ASIDES: usize = 16_384;

/// A routine that asides call.
#[derive(Debug)]
pub(crate) struct Routine {
    pub(crate) symbol: Symbol,
    calls: u32,
    pub(crate) veneer: Option<Label>,
}

impl<T: Target> Emitter<'_, T> {
    pub(super) fn asides(&mut self) {
        if T::SHORT_CALL.is_some() {
            self.choose_veneers();
        }
        (0..self.out.slow_paths.len()).for_each(|index| self.slow_path(self.out.slow_paths[index]));
        self.stubs();
        self.out.buffer.end_text();
        for index in 0..self.out.routines.len() {
            if let Routine { symbol, veneer: Some(label), .. } = &self.out.routines[index] {
                let (symbol, label) = (symbol.clone(), *label);
                self.out.buffer.bind(label);
                T::emit_before_call(self, Transfer::Jump, &symbol);
                T::emit_call(self, Transfer::Jump, &symbol);
            }
        }
    }

    fn choose_veneers(&mut self) {
        let (Input { function, host, machine, .. }, out) = (self.input, &mut *self.out);
        let total = out.slow_paths.len() + out.exceptions.stubs.len();
        if !(LEAST_CALLS as usize..=MOST_ASIDES).contains(&total) {
            return;
        }
        // A host has only a few routines, so a list will do.
        let mut count = |symbol: &Symbol, calls| match out
            .routines
            .iter_mut()
            .find(|routine| routine.symbol == *symbol)
        {
            Some(routine) => routine.calls += calls,
            None => out.routines.push(Routine { symbol: symbol.clone(), calls, veneer: None }),
        };
        let symbols = out.slow_paths.iter().filter_map(|path| machine.calls[path.site].symbol);
        symbols.for_each(|symbol| count(&function[symbol], 1));
        for &trap in Trap::ALL {
            match out.exceptions.stubs.iter().filter(|stub| stub.trap == trap).count() {
                0 => {}
                stubs => count(&host.trap(trap).symbol, stubs as u32),
            }
        }
        for routine in out.routines.iter_mut().filter(|routine| routine.calls >= LEAST_CALLS) {
            routine.veneer = Some(out.buffer.label());
        }
    }

    /// The branch that calls `symbol` through its veneer, if it has one.
    #[inline]
    pub(super) fn short_call(&self, symbol: &Symbol) -> Option<(T::Branch, Label)> {
        let call = T::SHORT_CALL?;
        Some((call, self.out.routines.iter().find(|it| it.symbol == *symbol)?.veneer?))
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
