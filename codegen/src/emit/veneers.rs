//! Short calls, on a target whose direct calls are long.
//!
//! The calls of one symbol that are out of line, or at least outside any loop, may share a *veneer*: a
//! jump to the symbol, which lies after the code. Like a linker's, it is no part of the function as GC
//! info sees it, and it overwrites only what every call may.

use cranelift_entity::SecondaryMap;
use rootwise_ir::{Symbol, SymbolRef, Trap};
use rootwise_lsra::Effort;

use super::{Emitter, Input, Label, Transfer};
use crate::machine::CallData;
use crate::{Target, UnwindStep};

/// A veneer takes as many bytes as two short calls save.
const LEAST_CALLS: u32 = 3;

#[derive(Clone, Copy, Debug, Default)]
struct Callee {
    calls: u32,
    veneer: Option<Label>,
}

#[derive(Debug, Default)]
pub(crate) struct Veneers {
    pub(crate) all: Vec<(Label, Symbol)>,
    callees: SecondaryMap<SymbolRef, Callee>,
}

impl<T: Target> Emitter<'_, T> {
    fn has_veneers(&self) -> bool {
        T::SHORT_CALL.is_some() && self.input.options.effort == Effort::Full
    }

    pub(super) fn choose_veneers(&mut self) {
        self.out.veneers.all.clear();
        if !self.has_veneers() {
            return;
        }
        let Input { function, machine, .. } = self.input;
        let rare =
            machine.calls.values().filter(|call| call.is_rare).filter_map(|call| call.symbol);
        rare.clone().for_each(|symbol| self.out.veneers.callees[symbol] = Callee::default());
        for symbol in rare {
            self.out.veneers.callees[symbol].calls += 1;
            if self.out.veneers.callees[symbol].calls == LEAST_CALLS {
                self.out.veneers.callees[symbol].veneer = Some(self.add_veneer(&function[symbol]));
            }
        }
    }

    /// The veneer for each trap, once the stubs are known.
    pub(super) fn choose_trap_veneers(&mut self) -> [Option<Label>; Trap::ALL.len()] {
        let mut calls = [0; Trap::ALL.len()];
        self.out.exceptions.stubs.iter().for_each(|stub| calls[stub.trap as usize] += 1);
        std::array::from_fn(|index| {
            let pays = self.has_veneers() && calls[index] >= LEAST_CALLS;
            pays.then(|| self.add_veneer(&self.input.host.trap(Trap::ALL[index]).symbol))
        })
    }

    fn add_veneer(&mut self, symbol: &Symbol) -> Label {
        let label = self.out.buffer.label();
        self.out.veneers.all.push((label, symbol.clone()));
        label
    }

    #[inline]
    pub(super) fn veneer_for(&self, call: &CallData) -> Option<Label> {
        let symbol = call.symbol.filter(|_| call.is_rare && self.has_veneers())?;
        self.out.veneers.callees[symbol].veneer
    }

    pub(super) fn veneers(&mut self) {
        self.out.buffer.end_text();
        if !self.out.veneers.all.is_empty() {
            self.unwind(UnwindStep::Veneers);
        }
        for index in 0..self.out.veneers.all.len() {
            let (label, symbol) = self.out.veneers.all[index].clone();
            self.out.buffer.bind(label);
            T::emit_before_call(self, Transfer::Jump, &symbol);
            T::emit_call(self, Transfer::Jump, &symbol);
        }
    }
}
