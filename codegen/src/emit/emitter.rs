//! What a target encodes an instruction with.

use cranelift_entity::EntityRef;
use rootwise_gcinfo::facts::{Conversion, Fact};
use rootwise_ir::host::Host;
use rootwise_ir::{Function, Type};
use rootwise_lsra::{Inst, Origin, OutBlock, Reg};

use super::{Assembly, Branch, Buffer, Frame, Input, Label, Mark, Note, Reason, Region, SlowPath};
use crate::machine::{Bump, CallSite};
use crate::{Features, Target, kinds};

/// The state of emitting one part of a function.
pub struct Emitter<'a, T: Target> {
    pub(super) input: Input<'a, T>,
    pub(super) out: &'a mut Assembly<T>,
    /// Why the function cannot be compiled after all.
    pub(super) refusal: Option<String>,
    every_step: bool,
    pub(super) keeps_sources: bool,
    pub(super) step: u32,
    /// The current instruction, and the first handler for what it throws.
    pub(super) inst: Inst,
    pub(super) guard: Option<u32>,
    /// Where a fault of its access leads, until that is emitted.
    pub(super) fault_stub: Option<Label>,
    successors: &'a [OutBlock],
    next_block: Option<Label>,
    /// How many no-GC regions are open, and the outermost.
    region_depth: u32,
    region: Region,
    /// Whether that has held nothing so far but the allocator's moves.
    pub(super) region_is_idle: bool,
    pub(super) last_return_address: Option<Mark>,
}

impl<'a, T: Target> Emitter<'a, T> {
    /// Where the bytes go.
    #[inline]
    pub fn buffer(&mut self) -> &mut Buffer<T::Branch> {
        &mut self.out.buffer
    }

    /// The function being compiled.
    #[inline]
    pub fn function(&self) -> &'a Function {
        self.input.function
    }

    /// The host that it was morphed for.
    pub fn host(&self) -> &'a dyn Host {
        self.input.host
    }

    /// The extensions that it may use.
    #[inline]
    pub fn features(&self) -> Features {
        self.input.options.features
    }

    /// Its frame.
    #[inline]
    pub fn frame(&self) -> &'a Frame {
        self.input.frame
    }

    /// Where the current terminator's edge with this index goes.
    #[inline]
    pub(super) fn successor(&self, index: usize) -> Label {
        self.block_label(self.successors[index])
    }

    /// Whether the current terminator reaches `label` by falling through.
    #[inline]
    fn is_next(&self, label: Label) -> bool {
        self.next_block == Some(label)
    }

    /// Ends the current terminator by going to `label`.
    #[inline]
    pub(super) fn jump(&mut self, label: Label) {
        if !self.is_next(label) {
            self.out.buffer.branch(Branch::ALWAYS, label);
        }
    }

    /// Ends the current terminator by following its first edge if `test` holds, and else its second.
    #[inline]
    pub(super) fn branch(&mut self, test: T::Test) {
        let (then, otherwise) = (self.successor(0), self.successor(1));
        let (test, taken, other) = match self.is_next(then) {
            true => (!test, otherwise, then),
            false => (test, then, otherwise),
        };
        if taken != other {
            T::emit_jump_if(self, test, taken);
        }
        self.jump(other);
    }

    /// Emits the current instruction's `fast` path, which may jump to its slow one. That is emitted
    /// later, starts with the roots from before the instruction, and comes back to its end.
    pub(super) fn with_slow_path(&mut self, site: CallSite, fast: impl FnOnce(&mut Self, Label)) {
        let (entry, resume) = (self.out.buffer.label(), self.out.buffer.label());
        let (step, guard, in_region) = (self.step, self.guard, self.region_depth > 0);
        self.out.slow_paths.push(SlowPath { entry, resume, step, site, guard, in_region });
        fast(self, entry);
        self.out.buffer.bind(resume);
    }

    /// Says that the current instruction has read its operands and written its results, so that
    /// from here on the roots are those after it.
    #[inline]
    pub fn results_ready(&mut self) {
        if self.every_step {
            self.out.timeline.push((self.out.buffer.mark(), self.step + 1));
        }
    }

    /// Opens a no-GC region. A thread may still stop just before its first instruction.
    #[inline]
    pub fn begin_no_gc(&mut self) {
        self.open_region(Reason::Expansion);
    }

    /// Closes the innermost no-GC region.
    #[inline]
    pub fn end_no_gc(&mut self) {
        self.region_depth -= 1;
        if self.region_depth == 0 && (self.every_step || self.input.options.facts) {
            self.out.regions.push(Region { end: self.out.buffer.mark(), ..self.region });
        }
    }

    /// Opens the no-GC region of an attempt that is repeated until it succeeds, by a jump back to
    /// here. A thread may stop here, so each region stays short however many attempts there are.
    ///
    /// An enclosing region is made to start here if it has done nothing yet, as with a barrier that
    /// follows its access. If it has, the attempts are part of it.
    pub fn begin_attempt(&mut self) {
        if self.region_is_idle {
            self.region.start = self.out.buffer.mark();
        }
        self.begin_no_gc();
    }

    /// Closes that region. An attempt that `gives_up` may jump to here.
    pub fn end_attempt(&mut self, gives_up: bool) {
        if gives_up {
            let done = self.out.buffer.label();
            self.out.buffer.bind(done);
        }
        self.end_no_gc();
    }

    /// Puts the header word of an allocation in a register.
    pub fn header(&mut self, to: Reg, bump: &Bump) {
        let constant = self.function().constant(bump.header).expect("a header is a constant");
        T::emit_constant(self, to, Type::I64, constant);
    }

    /// Tells the verifier what the memory operand of the next machine instruction holds.
    #[inline]
    pub fn note_access(&mut self, ty: Type) {
        if self.input.options.facts {
            self.note(Note::Fact(Fact::Access(kinds::pointer_kind(ty))));
        }
        if let Some(stub) = self.fault_stub.take() {
            self.note_fault(stub);
        }
    }

    /// Tells the verifier that the last machine instruction left a new kind of value in `reg`.
    #[inline]
    pub fn note_conversion(&mut self, reg: Reg, conversion: Conversion) {
        self.note(Note::Fact(Fact::Convert(kinds::general(reg), conversion)));
    }
}

impl<'a, T: Target> Emitter<'a, T> {
    pub(super) fn new(input: Input<'a, T>, out: &'a mut Assembly<T>, every_step: bool) -> Self {
        let start = out.buffer.mark();
        Self {
            input,
            out,
            refusal: None,
            every_step,
            keeps_sources: input.host.traces_stacks(),
            step: 0,
            inst: Inst::new(0),
            guard: None,
            fault_stub: None,
            successors: &[],
            next_block: None,
            region_depth: 0,
            region: Region { start, end: start, reason: Reason::Prolog },
            region_is_idle: false,
            last_return_address: None,
        }
    }

    #[inline]
    pub(super) fn block_label(&self, block: OutBlock) -> Label {
        self.out.destinations[block.index()]
    }

    pub(super) fn start_block(&mut self, block: OutBlock, next: Option<OutBlock>) {
        if self.outlives_a_call(self.input.allocation.block_steps(block).start as u32) {
            T::emit_nop(self);
        }
        self.out.buffer.bind(self.block_label(block));
        self.next_block = next.map(|next| self.block_label(next));
        if let Origin::Block(origin) = self.input.allocation.origin(block) {
            self.successors = self.input.allocation.successors(origin);
            self.guard = self.input.parts.guard(self.input.machine.graph.blocks[origin].source);
        }
    }

    /// Whether this is a return address whose roots are no longer those of `step`, because what came
    /// between took no bytes. A jump to here would then meet a map that is not its own.
    #[inline]
    fn outlives_a_call(&self, step: u32) -> bool {
        let (here, changes) = (self.out.buffer.mark(), self.input.allocation.root_changes());
        self.out.safepoints.last().filter(|call| call.mark == here).is_some_and(|call| {
            let next = changes.partition_point(|change| change.step <= call.step);
            changes.get(next).is_some_and(|change| change.step <= step)
        })
    }

    #[inline]
    pub(super) fn start_step(&mut self, step: u32) {
        self.step = step;
        if self.every_step {
            self.out.timeline.push((self.out.buffer.mark(), step));
            if self.input.options.chart {
                self.out.step_starts.push((self.out.buffer.mark(), step));
            }
        }
    }

    #[inline]
    pub(super) fn open_region(&mut self, reason: Reason) {
        if self.region_depth == 0 {
            let start = self.out.buffer.mark();
            self.region = Region { start, end: start, reason };
        }
        self.region_depth += 1;
    }

    pub(super) fn is_in_region(&self) -> bool {
        self.region_depth > 0
    }

    /// Changes the kind of `reg` with no instruction to do it, so that the kinds before and after
    /// share an offset, whose map shows the later one. A `nop` parts them where the earlier one
    /// matters too: to a call in progress, to a jump from elsewhere, or to a collection that would
    /// leave the raw address stale.
    pub(super) fn convert_in_place(&mut self, reg: Reg, conversion: Conversion) {
        let here = self.out.buffer.mark();
        if self.last_return_address == Some(here)
            || self.out.buffer.is_at_label()
            || (conversion == Conversion::ToRaw && self.region.start == here)
        {
            T::emit_nop(self);
        }
        self.note_conversion(reg, conversion);
    }

    #[inline]
    pub(super) fn note(&mut self, note: Note) {
        if self.input.options.facts {
            self.out.notes.push((self.out.buffer.mark(), note));
        }
    }
}
