//! The phases from morphed IR to code, in order.

use rootwise_ir::host::Host;
use rootwise_ir::{Error, Function, Interruptible, Platform};
use rootwise_lsra::{Allocation, Allocator, Effort, Location, RegSet, RegisterFile, Step};

use crate::emit::{Assembly, Frame};
use crate::listing::Draft;
use crate::machine::MachineFunction;
use crate::maps::MapBuilder;
use crate::parts::Parts;
use crate::{Code, Features, Target, emit, facts, lower};

/// With more instructions than this, each phase frees its tables for the next to use the memory.
/// Smaller functions keep them, to allocate nothing; so do those that have several parts.
pub const HUGE: usize = 40_000;

/// Settings for a [`Backend`]. Only the first four can change the code or its GC info.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// The extensions that the code may use.
    pub features: Features,
    /// How hard to try. [`Effort::Low`] leaves out what only improves the code.
    pub effort: Effort,
    /// Where a collection may stop the code. Morph must have been told the same.
    pub interruptible: Interruptible,
    /// A seed for bad but correct choices: few registers, forced spills, reversed heuristics,
    /// shuffled blocks and long branches.
    pub stress: Option<u64>,
    /// Whether to run the register allocator's symbolic checker.
    pub check: bool,
    /// Whether to fill in [`Code::unwind`].
    pub unwind: bool,
    /// Whether to fill in [`Code::gc_map`], for a runtime that has a format of its own. Its `gc_info` is
    /// then left empty, unless a verifier or a listing needs it.
    pub gc_map: bool,
    /// Whether to fill in [`Code::facts`].
    pub facts: bool,
    /// Whether to fill in [`Code::listing`].
    pub listing: bool,
    /// Whether that listing also charts where each value is.
    #[doc(hidden)]
    pub chart: bool,
}

/// A phase of a [`Backend`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// Block layout and instruction selection.
    Lower,
    /// Register allocation, and finding the roots.
    Allocate,
    /// The frame, encoding and branch relaxation.
    Emit,
    /// GC info.
    Encode,
}

/// The code generator for one target. Keep one for each thread: it reuses its buffers.
pub struct Backend<T: Target> {
    parts: Parts,
    order: lower::Order,
    lowering: lower::Buffers,
    machine: MachineFunction<T>,
    allocator: Allocator,
    frame: Frame,
    assembly: Assembly<T>,
    maps: MapBuilder,
}

impl<T: Target> Default for Backend<T> {
    fn default() -> Self {
        Self {
            parts: Parts::default(),
            order: lower::Order::default(),
            lowering: lower::Buffers::default(),
            machine: MachineFunction::default(),
            allocator: Allocator::default(),
            frame: Frame::empty::<T>(),
            assembly: Assembly::default(),
            maps: MapBuilder::new(T::ARCH),
        }
    }
}

impl<T: Target> Backend<T> {
    /// How the target passes structs and vectors, which [`Morph`](rootwise_ir::Morph) must be told.
    pub const PLATFORM: &'static dyn Platform = T::ABI;

    /// Compiles a function that has been morphed for `host`.
    pub fn compile(
        &mut self,
        function: &Function,
        host: &dyn Host,
        options: &Options,
    ) -> Result<Code, Error> {
        self.compile_in_phases(function, host, options, &mut |_| {})
    }

    /// The same, calling `done` after each phase of each part.
    #[doc(hidden)]
    pub fn compile_in_phases(
        &mut self,
        function: &Function,
        host: &dyn Host,
        options: &Options,
        done: &mut dyn FnMut(Phase),
    ) -> Result<Code, Error> {
        let Self { parts, order, lowering, machine, allocator, frame, assembly, maps } = self;
        let fault = |cause: String| Error::in_item(function.name(), cause);
        let unencodable = |error| fault(format!("its GC info cannot be encoded: {error}"));
        let reserved = if host.has_context() { T::ABI.context.into() } else { RegSet::EMPTY };
        parts.compute(function)?;
        order.compute(function, parts, options);
        let is_huge = function.inst_count() > HUGE && !function.has_handlers() && !options.chart;
        if is_huge {
            order.release();
        }

        let mut code = Code::empty(function.name().clone(), T::ARCH);
        let mut draft = options.listing.then(|| Draft::new::<T>(function, parts, options));
        for blocks in order.parts() {
            let start = code.bytes.len().next_multiple_of(Code::ALIGNMENT) as u32;
            let part = parts.part(function, blocks[0].block, start);
            let source = lower::Input { function, host, options, parts, part, order, blocks };
            lower::run(source, lowering, machine)?;
            if is_huge {
                *lowering = lower::Buffers::default();
            }
            done(Phase::Lower);

            let registers = register_file::<T>(reserved, part.is_funclet());
            let allocation =
                machine.graph.allocate(allocator, &registers, options).map_err(fault)?;
            if is_huge {
                machine.graph.release();
            }
            code.spills += spills(allocation);
            done(Phase::Allocate);

            frame.lay_out(source, machine, allocation).map_err(fault)?;
            if !part.is_funclet() {
                code.exposed_slots.extend(frame.exposed_slots(function));
            }
            let input =
                emit::Input { function, host, options, parts, part, machine, allocation, frame };
            emit::run(input, assembly, &mut code).map_err(fault)?;
            done(Phase::Emit);

            maps.derive(input, assembly);
            if options.unwind {
                code.unwind.get_or_insert_default().extend(assembly.unwind_steps(part));
            }
            match (options.facts.then(|| facts::gather(input, assembly, reserved)), &mut code.facts)
            {
                (Some(facts), Some(main)) => main.funclets.push(facts),
                (facts, main) => *main = facts,
            }
            if let Some(draft) = &mut draft {
                let (map, reported) = maps.detailed(input, assembly);
                draft.add(input, assembly, &map, reported, &code);
            }
            maps.keep(part, parts);
            for &(resume, label) in &assembly.exceptions.resumes {
                parts.resume_offsets[resume.block] = start + assembly.buffer.label_offset(label);
            }
            done(Phase::Encode);
        }
        code.gc_map = options.gc_map.then(|| Box::new(maps.whole().clone()));
        if !options.gc_map || options.facts || options.listing {
            maps.encode(&mut code.gc_info).map_err(unencodable)?;
        }
        done(Phase::Encode);
        code.listing = draft.map(|draft| draft.finish(&code, lowering.shared()));
        Ok(code)
    }
}

fn spills(allocation: &Allocation) -> u32 {
    let steps = if allocation.num_slots() == 0 { &[] } else { allocation.steps() };
    let is_spill = |step: &&Step| {
        matches!(
            step,
            Step::Move { from: Location::Slot(_), .. } | Step::Move { to: Location::Slot(_), .. }
        )
    };
    steps.iter().filter(is_spill).count() as u32
}

fn register_file<T: Target>(reserved: RegSet, is_funclet: bool) -> RegisterFile<'static> {
    let own_pointer = if is_funclet { T::ABI.funclet_pointer.into() } else { RegSet::EMPTY };
    let allocatable = (T::ABI.volatile | T::ABI.callee_saved) - reserved - own_pointer;
    let mut file = RegisterFile::new(allocatable, T::ABI.callee_saved, T::ABI.preference);
    // A prolog saves 8 bytes of each, as arm64's callees do.
    file.narrow = T::ABI.callee_saved;
    file
}
