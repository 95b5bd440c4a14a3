//! Traps, faults and the ends of catches.

use cranelift_entity::EntityRef;
use hashbrown::HashMap;
use rootwise_gcinfo::facts::Fact;
use rootwise_ir::{Block, Callee, Source, Trap};
use rootwise_lsra::RegSet;

use super::calls::Route;
use super::{Emitter, Input, Label, Mark, Note, Transfer};
use crate::Target;
use crate::parts::Resume;

/// What an unwinder must know of a place that can throw.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    /// The first handler in this frame.
    pub(crate) handler: Option<u32>,
    pub(crate) source: Source,
}

/// The call of a trap's routine, which serves every check that an unwinder need not tell apart.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stub {
    pub(crate) label: Label,
    pub(crate) trap: Trap,
    site: Site,
}

/// An access that is its own null check.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Faulting {
    pub(crate) mark: Mark,
    pub(crate) end: Mark,
    pub(crate) stub: Label,
    pub(crate) handler: Option<u32>,
}

/// The emitter's record of the ways out of a part, and back in.
#[derive(Debug, Default)]
pub(crate) struct Exceptions {
    pub(crate) stubs: Vec<Stub>,
    stub_of: HashMap<(Trap, Site), Label>,
    pub(crate) faults: Vec<Faulting>,
    pub(crate) resumes: Vec<(Resume, Label)>,
    /// The return address of a trap in the prolog.
    pub(crate) unfinished: Option<Mark>,
}

impl Exceptions {
    pub(super) fn clear(&mut self) {
        // Clearing the whole table would make each small part pay for the largest.
        for Stub { trap, site, .. } in self.stubs.drain(..) {
            self.stub_of.remove(&(trap, site));
        }
        self.faults.clear();
        self.resumes.clear();
        self.unfinished = None;
    }
}

impl<T: Target> Emitter<'_, T> {
    /// The place to jump to if the current instruction traps.
    pub fn trap(&mut self, trap: Trap) -> Label {
        self.stub(trap, self.site())
    }

    pub(super) fn stub(&mut self, trap: Trap, site: Site) -> Label {
        let out = &mut *self.out;
        *out.exceptions.stub_of.entry((trap, site)).or_insert_with(|| {
            let label = out.buffer.label();
            out.exceptions.stubs.push(Stub { label, trap, site });
            label
        })
    }

    /// Traps right here in the prolog, because the rest of the frame does not fit.
    pub fn overflow_in_prolog(&mut self) {
        if self.call_trap_routine(Trap::StackOverflow, self.prolog_site(), None) {
            self.out.exceptions.unfinished = Some(self.out.buffer.mark());
        }
        T::emit_halt(self);
    }

    pub(super) fn site(&self) -> Site {
        let source =
            self.input.machine.origins.get(self.inst.index()).filter(|_| self.keeps_sources);
        let source = source.map(|&inst| self.input.function.source(inst)).unwrap_or_default();
        Site { handler: self.guard, source }
    }

    /// The frame is the function's own, even if its first instruction has been inlined.
    pub(super) fn prolog_site(&self) -> Site {
        let site = self.site();
        Site { source: self.input.function.outward(site.source).last().unwrap_or_default(), ..site }
    }

    /// Emits a load or store that is its own null check.
    pub(super) fn faulting(&mut self, access: &T::Inst) {
        self.fault_stub = Some(self.trap(Trap::NullReference));
        T::emit(self, access);
        assert!(self.fault_stub.is_none(), "a load or store notes its access");
        let noted = self.out.exceptions.faults.last_mut().expect("it has been noted");
        noted.end = self.out.buffer.mark();
    }

    /// Says that the next machine instruction is that access.
    pub(super) fn note_fault(&mut self, stub: Label) {
        let (mark, handler) = (self.out.buffer.mark(), self.guard);
        self.out.exceptions.faults.push(Faulting { mark, end: mark, stub, handler });
        self.note(Note::Fact(Fact::MayFault));
        handler.into_iter().for_each(|handler| self.note(Note::Fact(Fact::Throws(handler))));
    }

    /// Ends a catch, by returning the address of a block in an earlier part.
    pub(super) fn resume_at(&mut self, block: Block) {
        let distance = self.input.part.start - self.input.parts.resume_offsets[block];
        let label = self.out.buffer.label_before(distance);
        T::emit_label_address(self, T::ABI.results[0][0], label);
        self.leave(|e| T::emit_epilog(e, None));
    }

    /// Records where this part's catches resume.
    pub(super) fn find_resumes(&mut self) {
        let Input { function, parts, machine, allocation, .. } = self.input;
        for (block, data) in machine.graph.blocks.iter().take_while(|_| function.has_handlers()) {
            // They follow the body of their `try` among its successors.
            for (&resume, index) in parts.resumes(data.source).iter().zip(1..) {
                let label = self.block_label(allocation.successors(block)[index]);
                self.out.exceptions.resumes.push((resume, label));
            }
        }
    }

    pub(super) fn stubs(&mut self) {
        let veneers = self.choose_trap_veneers();
        for index in 0..self.out.exceptions.stubs.len() {
            let Stub { label, trap, site } = self.out.exceptions.stubs[index];
            // The last one's return address is a stopping place, which needs a frame.
            if index > 0 && self.input.frame.is_left_to_asides() {
                T::emit_halt(self);
            }
            self.out.buffer.bind(label);
            // Nothing is live before the first step, and nothing here.
            self.start_step(0);
            self.aside(|e| _ = e.call_trap_routine(trap, site, veneers[trap as usize]));
        }
        if !self.out.exceptions.stubs.is_empty() && self.input.host.needs_plain_frames() {
            T::emit_halt(self);
        }
    }

    /// Gives whether the call is a safepoint.
    fn call_trap_routine(&mut self, trap: Trap, site: Site, veneer: Option<Label>) -> bool {
        let Callee { symbol, signature, .. } = self.input.host.trap(trap);
        if !signature.params.is_empty() || signature.returns {
            self.refusal =
                Some(format!("the host's `{symbol}` must take nothing and never return"));
        }
        self.guard = site.handler;
        let route = veneer.map_or(Route::Symbol(&symbol), Route::Veneer);
        self.go(Transfer::Call, route, Note::Trap(trap), signature.collects);
        if signature.collects {
            self.safepoint(0, RegSet::EMPTY, site);
        }
        signature.collects
    }
}
