//! From the allocator's schedule to bytes.
//!
//! The code is the body, then the out-of-line slow paths, then the calls of trap routines, and
//! after it come any veneers and data. The
//! emitter holds no GC state. It records only *which step of the schedule* each place in the code
//! stands at, where calls return, and where no-GC regions lie; the maps are derived from that once
//! offsets are final.

mod asides;
mod buffer;
mod calls;
mod destinations;
mod emitter;
mod exceptions;
mod frame;
mod load_store;
mod switch;
mod unwind;
mod veneers;

use std::ops::Range;

use cranelift_entity::EntityRef;
use rootwise_gcinfo::facts::{Conversion, Fact};
use rootwise_ir::host::Host;
use rootwise_ir::{Function, Interruptible, SignatureRef, Trap, Type};
use rootwise_lsra::{self as lsra, Allocation, Effort, OutBlock, RegSet, Step};

pub(crate) use buffer::Mark;
pub use buffer::{Branch, Buffer, Label, fits};
use calls::Route;
pub use calls::{Handover, Transfer};
pub(crate) use destinations::own_label;
pub use emitter::Emitter;
pub(crate) use exceptions::Site;
pub use frame::Frame;
pub use load_store::LoadStore;
pub use switch::{Dispatch, Table};

use crate::machine::{CallSite, Inst, MachineFunction, Var};
use crate::parts::{Part, Parts};
use crate::{Code, Options, Relocation, Target, UnwindStep};

const RELAXATION_ROUNDS: u32 = 3;

/// What the earlier phases have produced.
pub(crate) struct Input<'a, T: Target> {
    pub(crate) function: &'a Function,
    pub(crate) host: &'a dyn Host,
    pub(crate) options: &'a Options,
    pub(crate) parts: &'a Parts,
    pub(crate) part: Part<'a>,
    pub(crate) machine: &'a MachineFunction<T>,
    pub(crate) allocation: &'a Allocation,
    pub(crate) frame: &'a Frame,
}

impl<T: Target> Copy for Input<'_, T> {}

impl<T: Target> Clone for Input<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

/// A stretch of code in which no collection may start.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Region {
    pub(crate) start: Mark,
    pub(crate) end: Mark,
    pub(crate) reason: Reason,
}

/// Why a no-GC region exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    /// The frame is not built yet.
    Prolog,
    /// One instruction's expansion must not be split.
    Expansion,
    /// The IR asks for it.
    Program,
    /// It is the slow path of an instruction in a region that the IR asks for.
    ProgramSlowPath,
}

impl<T: Target> Assembly<T> {
    /// The offsets at which a thread may not stop. That leaves out the start of a region, where
    /// nothing is half done yet, so regions in a row never add up to a long one.
    pub(crate) fn forbidden(&self, region: &Region) -> Range<u32> {
        let skipped = match region.reason {
            Reason::Prolog | Reason::ProgramSlowPath => 0,
            Reason::Expansion | Reason::Program => T::ARCH.code_unit(),
        };
        self.buffer.offset(region.start) + skipped..self.buffer.offset(region.end)
    }
}

/// The place just after a call that can collect.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ReturnAddress {
    pub(crate) mark: Mark,
    /// The roots there are those before the step with this index.
    pub(crate) step: u32,
    pub(crate) results: RegSet,
    pub(crate) site: Site,
}

/// A [`Fact`], or what is needed to make one once offsets are known.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Note {
    Fact(Fact),
    Call(SignatureRef),
    TailCall(SignatureRef),
    Trap(Trap),
    JumpTable(Table),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SlowPath {
    pub(crate) entry: Label,
    resume: Label,
    step: u32,
    site: CallSite,
    guard: Option<u32>,
    in_region: bool,
}

/// The emitter's record of one part.
pub(crate) struct Assembly<T: Target> {
    pub(crate) buffer: Buffer<T::Branch>,
    /// From each mark on, the roots are those before the step with this index. It is kept
    /// only for fully interruptible code, and for listings.
    pub(crate) timeline: Vec<(Mark, u32)>,
    /// Where the instructions for each step start. It is kept only for charts.
    pub(crate) step_starts: Vec<(Mark, u32)>,
    pub(crate) safepoints: Vec<ReturnAddress>,
    pub(crate) regions: Vec<Region>,
    pub(crate) notes: Vec<(Mark, Note)>,
    unwind: Vec<(Mark, UnwindStep)>,
    pub(crate) slow_paths: Vec<SlowPath>,
    pub(crate) exceptions: exceptions::Exceptions,
    pub(crate) veneers: veneers::Veneers,
    /// Where a jump to each block goes: to its [`own_label`], or past it if it only jumps on.
    pub(crate) destinations: Vec<Label>,
    pub(crate) epilog: Option<destinations::SharedEpilog>,
    clusters: Vec<switch::Cluster>,
}

impl<T: Target> Default for Assembly<T> {
    fn default() -> Self {
        Self {
            buffer: Buffer::default(),
            timeline: Vec::new(),
            step_starts: Vec::new(),
            safepoints: Vec::new(),
            regions: Vec::new(),
            notes: Vec::new(),
            unwind: Vec::new(),
            slow_paths: Vec::new(),
            exceptions: exceptions::Exceptions::default(),
            veneers: veneers::Veneers::default(),
            destinations: Vec::new(),
            epilog: None,
            clusters: Vec::new(),
        }
    }
}

/// Appends one part to `code`.
pub(crate) fn run<T: Target>(
    input: Input<'_, T>,
    out: &mut Assembly<T>,
    code: &mut Code,
) -> Result<(), String> {
    out.buffer.clear();
    out.timeline.clear();
    out.step_starts.clear();
    out.safepoints.clear();
    out.regions.clear();
    out.notes.clear();
    out.unwind.clear();
    out.slow_paths.clear();
    out.exceptions.clear();

    let every_step = input.options.interruptible == Interruptible::Full || input.options.listing;
    let mut e = Emitter::new(input, out, every_step);
    e.find_destinations();
    e.choose_veneers();
    e.body();
    e.asides();
    e.veneers();
    e.find_resumes();
    e.refusal.map_or(Ok(()), Err)?;
    let rounds = match input.options.effort {
        _ if input.options.stress.is_some_and(|seed| seed % 2 == 1) => 0,
        Effort::Low => 1,
        _ => RELAXATION_ROUNDS,
    };
    code.bytes.resize(input.part.start as usize, 0);
    out.buffer.finish(rounds, &mut code.bytes, &mut code.relocations)
}

/// The bytes that `script` emits, and the symbols that they name. It lets a target's tests encode
/// instructions with registers of their own choosing.
pub fn assemble<T: Target>(
    function: &Function,
    host: &dyn Host,
    script: impl FnOnce(&mut Emitter<'_, T>),
) -> (Vec<u8>, Vec<Relocation>) {
    let (options, parts, machine, allocation) = &Default::default();
    let (frame, part) = (&Frame::empty::<T>(), Part::main(function));
    let (mut out, mut bytes, mut relocations) = <(Assembly<T>, _, _)>::default();
    let input = Input { function, host, options, parts, part, machine, allocation, frame };
    script(&mut Emitter::new(input, &mut out, false));
    out.buffer.end_text();
    out.buffer.finish(RELAXATION_ROUNDS, &mut bytes, &mut relocations).expect("a script is short");
    (bytes, relocations)
}

impl<T: Target> Emitter<'_, T> {
    fn body(&mut self) {
        let allocation = self.input.allocation;
        let is_kept = |out: &Assembly<T>, block: OutBlock| {
            out.destinations[block.index()] == own_label(block)
        };
        let mut next = allocation.blocks().next();
        while let Some(block) = next {
            next = (block.index() + 1..self.out.destinations.len())
                .map(OutBlock::new)
                .find(|&later| is_kept(self.out, later));
            self.start_block(block, next);
            for index in allocation.block_steps(block) {
                self.start_step(index as u32);
                self.step(allocation.steps()[index]);
            }
        }
    }

    #[inline]
    fn step(&mut self, step: Step) {
        match step {
            Step::Inst(inst) => self.inst(inst),
            Step::Move { from, to, class, is_wide: false } => T::emit_move(self, from, to, class),
            Step::Move { from, to, is_wide: true, .. } => T::emit_vector_move(self, from, to),
            Step::Constant { value, to }
                if self.input.machine.graph.values[value.index()].is_wide =>
            {
                T::emit_vector_constant(
                    self,
                    to,
                    self.input.machine.vector(self.input.function, value),
                );
            }
            Step::Constant { value, to } => {
                let (ty, constant) = self.input.machine.constant(self.input.function, value);
                T::emit_constant(self, to, ty, constant);
                if ty == Type::Tagged {
                    self.note_conversion(to, Conversion::WrapBits);
                }
            }
            Step::Jump(block) => self.jump(self.block_label(block)),
        }
    }

    #[inline]
    fn inst(&mut self, inst: lsra::Inst) {
        self.inst = inst;
        match self.input.machine.assigned(inst, self.input.allocation) {
            Inst::Isa(ref inst) => T::emit(self, inst),
            Inst::Faulting(ref access) => self.faulting(access),
            Inst::Resume(block) => self.resume_at(block),
            Inst::Halt => T::emit_halt(self),
            Inst::Entry(_) => self.prolog(),
            Inst::Copy { .. } => {}
            Inst::Convert { dst, conversion, .. } => self.convert_in_place(dst.reg(), conversion),
            Inst::Call(site, target) => self.call(site, target.map(|it| Route::Register(it.reg()))),
            Inst::CallThrough(site, base, offset) => {
                self.call(site, Some(Route::Memory(base, offset)))
            }
            Inst::TailCall(site, target) => self.tail_call(site, target.map(Var::reg)),
            Inst::CallIf(test, site) => {
                self.with_slow_path(site, |e, slow| T::emit_jump_if(e, test, slow))
            }
            Inst::TrapIf(test, trap) => {
                let handler = self.trap(trap);
                T::emit_jump_if(self, test, handler);
            }
            // Until its header is written the new object is only an integer.
            Inst::Bump(ref bump) => self.with_slow_path(bump.refill, |e, slow| {
                e.begin_no_gc();
                T::emit_bump(e, bump, slow);
                e.note_conversion(bump.object, Conversion::Allocated);
                e.end_no_gc();
            }),
            Inst::ThreadAddress(_, symbol) => self.thread_address(symbol),
            // With no instruction, the root would end at the offset of whatever came before.
            Inst::KeepAlive(pointer) => {
                self.note(Note::Fact(Fact::Use(self.input.frame.place(pointer.location()))));
                T::emit_nop(self);
            }
            Inst::Branch(test) => self.branch(test),
            Inst::NoGcBegin => {
                self.region_is_idle |= !self.is_in_region();
                return self.open_region(Reason::Program);
            }
            Inst::NoGcEnd => self.end_no_gc(),
            Inst::Jump => self.jump(self.successor(0)),
            Inst::Return(_) => self.ret(),
            Inst::Trap(trap) => {
                let handler = self.trap(trap);
                self.jump(handler);
            }
        }
        self.region_is_idle = false;
    }

    fn prolog(&mut self) {
        let frame = self.input.frame;
        if frame.exists() {
            self.open_region(Reason::Prolog);
            T::emit_prolog(self);
            self.end_no_gc();
        }
        self.results_ready();
        if let Some(limit) = frame.stack_limit().filter(|_| !frame.is_large()) {
            let overflow = self.stub(Trap::StackOverflow, self.prolog_site());
            T::emit_stack_check(self, limit, overflow);
        }
    }
}
