//! The phases from morphed IR to code, in order.

use rootwise_ir::host::Host;
use rootwise_ir::{Error, Function, Interruptible};
use rootwise_lsra::{Allocator, Effort, RegSet, RegisterFile};

use crate::emit::{Assembly, Frame};
use crate::machine::MachineFunction;
use crate::maps::MapBuilder;
use crate::{Code, Features, Listing, Target, emit, facts, lower};

/// Settings for a [`Backend`]. Only the first four can change the code or its GC info.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// The extensions that the code may use.
    pub features: Features,
    /// How hard the register allocator tries.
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
    /// Whether to fill in [`Code::facts`].
    pub facts: bool,
    /// Whether to fill in [`Code::listing`].
    pub listing: bool,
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
            lowering: lower::Buffers::default(),
            machine: MachineFunction::default(),
            allocator: Allocator::default(),
            frame: Frame::default(),
            assembly: Assembly::default(),
            maps: MapBuilder::new(T::ARCH),
        }
    }
}

impl<T: Target> Backend<T> {
    /// Compiles a function that has been morphed for `host`, calling `done` after each phase.
    pub fn compile(
        &mut self,
        function: &Function,
        host: &dyn Host,
        options: &Options,
        done: &mut dyn FnMut(Phase),
    ) -> Result<Code, Error> {
        let Self { lowering, machine, allocator, frame, assembly, maps } = self;
        let fault = |cause: String| Error::in_item(function.name(), cause);

        lower::run(function, host, options, lowering, machine)?;
        done(Phase::Lower);

        let reserved = if host.has_context() { T::ABI.context.into() } else { RegSet::EMPTY };
        let registers = RegisterFile {
            allocatable: (T::ABI.volatile | T::ABI.callee_saved) - reserved,
            callee_saved: T::ABI.callee_saved,
            // A prolog saves 8 bytes of each, as arm64's callees do.
            narrow: T::ABI.callee_saved,
            preference: T::ABI.preference,
        };
        let allocation = machine.graph.allocate(allocator, &registers, options).map_err(fault)?;
        machine.assign(allocation);
        done(Phase::Allocate);

        frame.lay_out(T::ABI, function, host, &machine.needs, allocation).map_err(fault)?;
        let input = emit::Input { function, host, options, machine, allocation, frame };
        let (bytes, relocations) = emit::run(input, assembly).map_err(fault)?;
        done(Phase::Emit);

        let gc_info = maps
            .encode(input, assembly)
            .map_err(|error| fault(format!("its GC info cannot be encoded: {error}")))?;
        done(Phase::Encode);

        let (symbol, arch) = (function.name().clone(), T::ARCH);
        let unwind = options.unwind.then(|| assembly.unwind_steps());
        let mut code =
            Code { symbol, arch, bytes, gc_info, relocations, unwind, facts: None, listing: None };
        if options.facts {
            code.facts = Some(facts::gather(input, assembly, reserved));
        }
        if options.listing {
            code.listing =
                Some(Listing::new(input, assembly, maps.detailed(input, assembly), &code));
        }
        Ok(code)
    }
}
