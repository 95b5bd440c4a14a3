//! Calls and tail calls, and what they leave in the emitter's record.

use rootwise_gcinfo::facts::Fact;
use rootwise_ir::{Symbol, SymbolRef};
use rootwise_lsra::{Reg, RegSet};

use super::{Emitter, Note, ReturnAddress, Site};
use crate::Target;
use crate::machine::CallSite;

/// How control goes to another function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    /// With a return address.
    Call,
    /// Without one, as a tail call does.
    Jump,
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
    /// Makes a call, through `register` if it is indirect. It ends the current instruction.
    pub(super) fn call(&mut self, site: CallSite, register: Option<Reg>) {
        let call = self.input.machine.calls[site];
        self.transfer(Transfer::Call, call.symbol, register, Note::Call(call.signature));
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
            e.transfer(Transfer::Jump, call.symbol, register, Note::TailCall(call.signature));
        });
    }

    /// A linker may put other instructions in place of these, so no collection starts among them.
    pub(super) fn thread_address(&mut self, symbol: SymbolRef) {
        self.begin_no_gc();
        self.note(Note::Fact(Fact::ThreadLocal));
        T::emit_thread_address(self, &self.input.function[symbol]);
        self.end_no_gc();
    }

    fn transfer(&mut self, how: Transfer, symbol: Option<SymbolRef>, to: Option<Reg>, note: Note) {
        let throws = matches!(note, Note::Call(callee) if self.input.function[callee].collects);
        match (to, symbol) {
            (Some(register), _) => {
                self.note(note);
                self.note_handler(throws);
                T::emit_indirect_call(self, how, register);
            }
            (None, Some(symbol)) => self.go_to(how, &self.input.function[symbol], note, throws),
            (None, None) => unreachable!("a call has a symbol or a register"),
        }
    }

    /// Calls a symbol, or jumps to it.
    pub(super) fn go_to(&mut self, how: Transfer, symbol: &Symbol, note: Note, throws: bool) {
        // There is no veneer until the body has been emitted.
        let short = self.short_call(symbol);
        if short.is_none() {
            T::emit_before_call(self, how, symbol);
        }
        self.note(note);
        self.note_handler(throws);
        match short {
            Some((call, veneer)) => self.out.buffer.branch(call, veneer),
            None => T::emit_call(self, how, symbol),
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
