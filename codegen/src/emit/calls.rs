//! Calls and tail calls, and what they leave in the emitter's record.

use rootwise_gcinfo::facts::Fact;
use rootwise_ir::{Symbol, SymbolRef};
use rootwise_lsra::{Reg, RegSet};

use super::{Branch, Emitter, Label, Note, ReturnAddress, Site};
use crate::Target;
use crate::machine::{Base, CallData, CallSite};

/// How control goes to another function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    /// With a return address.
    Call,
    /// Without one, as a tail call does.
    Jump,
}

/// What it goes to first.
#[derive(Clone, Copy)]
pub(super) enum Route<'a> {
    Register(Reg),
    Memory(Base, i32),
    Symbol(&'a Symbol),
    Veneer(Label),
}

/// What a function leaves on the stack for the one that it tail-calls.
#[derive(Clone, Copy, Debug)]
pub struct Handover {
    /// How many words of arguments wait at the stack pointer.
    pub words: u32,
    /// How far above the caller's stack pointer they must start: what this function pops, less what
    /// its callee does.
    pub shift: i32,
}

impl<T: Target> Emitter<'_, T> {
    /// Makes a call, by `route` if it is indirect. It ends the current instruction.
    pub(super) fn call(&mut self, site: CallSite, route: Option<Route<'_>>) {
        let call = self.input.machine.calls[site];
        self.transfer(Transfer::Call, &call, route, Note::Call(call.signature));
        self.last_return_address = Some(self.out.buffer.mark());
        self.results_ready();
        if self.input.function[call.signature].collects {
            self.safepoint(self.step + 1, call.results, self.site());
        }
        if call.popped > 0 {
            T::emit_reserve_stack(self, call.popped);
        }
    }

    /// The arguments are roots up to here, where the frame is still whole, and the callee's after.
    pub(super) fn tail_call(&mut self, site: CallSite, register: Option<Reg>) {
        let call = self.input.machine.calls[site];
        let shift = self.input.frame.popped() as i32 - call.popped as i32;
        self.leave(|e| {
            T::emit_epilog(e, Some(Handover { words: call.stack_words, shift }));
            e.transfer(
                Transfer::Jump,
                &call,
                register.map(Route::Register),
                Note::TailCall(call.signature),
            );
        });
    }

    /// A linker may put other instructions in place of these, so no collection starts among them.
    pub(super) fn thread_address(&mut self, symbol: SymbolRef) {
        self.begin_no_gc();
        self.note(Note::Fact(Fact::ThreadLocal));
        T::emit_thread_address(self, &self.input.function[symbol]);
        self.end_no_gc();
    }

    fn transfer(&mut self, how: Transfer, call: &CallData, to: Option<Route<'_>>, note: Note) {
        let route = match (to, call.symbol, self.veneer_for(call)) {
            (Some(route), ..) => route,
            (None, _, Some(veneer)) => Route::Veneer(veneer),
            (None, Some(symbol), None) => Route::Symbol(&self.input.function[symbol]),
            (None, None, None) => unreachable!("a call has a symbol or a register"),
        };
        let throws = how == Transfer::Call && self.input.function[call.signature].collects;
        self.go(how, route, note, throws);
    }

    /// The notes are about the last machine instruction.
    pub(super) fn go(&mut self, how: Transfer, route: Route<'_>, note: Note, throws: bool) {
        let last = match route {
            Route::Register(register) => {
                let last = self.out.buffer.mark();
                T::emit_indirect_call(self, how, register);
                last
            }
            Route::Memory(base, offset) => {
                let last = self.out.buffer.mark();
                T::emit_call_through(self, base, offset);
                last
            }
            Route::Symbol(symbol) => {
                T::emit_before_call(self, how, symbol);
                let last = self.out.buffer.mark();
                T::emit_call(self, how, symbol);
                last
            }
            Route::Veneer(veneer) => {
                let call = T::SHORT_CALL.expect("no other target has veneers");
                self.out.buffer.branch(call, veneer);
                self.out.buffer.mark().back(call.size(0))
            }
        };
        if self.input.options.facts {
            let throws = self.guard.filter(|_| throws).map(|it| Note::Fact(Fact::Throws(it)));
            self.out.notes.extend([note].into_iter().chain(throws).map(|note| (last, note)));
        }
    }

    pub(super) fn safepoint(&mut self, step: u32, results: RegSet, site: Site) {
        self.out.safepoints.push(ReturnAddress {
            mark: self.out.buffer.mark(),
            step,
            results,
            site,
        });
    }
}
