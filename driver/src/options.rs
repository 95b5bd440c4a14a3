//! What can be chosen about a compilation.

use rootwise_codegen::lsra::Effort;
use rootwise_ir::{InlineOptions, Interruptible, MorphOptions};

use crate::{Features, Target};

/// How much time to spend on the quality of the code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Opt {
    /// The fastest compilation.
    Min,
    /// The best code.
    #[default]
    Full,
}

/// The settings of a [`Compiler`](crate::Compiler). Start from the default and set the fields.
///
/// The same function, host and first eight settings always give the same bytes. The others only
/// add checks and information.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// The machine to compile for.
    pub target: Target,
    /// The extensions of its instruction set that the code may use.
    pub features: Features,
    /// How much time to spend.
    pub opt: Opt,
    /// Where a collection may stop the code.
    pub interruptible: Interruptible,
    /// Whether a function that has a loop is fully interruptible in any case. It is for a host with no
    /// polls, and spares the other functions the larger maps.
    pub interruptible_loops: bool,
    /// Whether each function calls the host's [hooks](rootwise_ir::host::Host::hook).
    pub profiler_hooks: bool,
    /// Whether every call stays a call, and so has a frame that a debugger can see.
    pub no_inline: bool,
    /// A seed for bad but correct choices, to test the compiler: few registers, forced spills,
    /// reversed heuristics, shuffled blocks, long branches, forced inlining, and tail calls wherever
    /// they can be.
    pub stress: Option<u64>,
    /// Whether to prove the GC maps against the machine code, and fail on a hole.
    #[cfg(feature = "verify")]
    pub verify: bool,
    /// Whether to validate the IR after each pass and check the register allocation. The
    /// latter keeps a state for each block, so it is slow on huge functions with many live values.
    pub check_passes: bool,
    /// Whether to fill in [`Code::unwind`](crate::Code::unwind), which an object needs.
    pub unwind: bool,
    /// Whether to fill in [`Code::gc_map`](crate::Code::gc_map), for a runtime that has a format of its own. Its `gc_info` is
    /// then left empty, unless a verifier or a listing needs it.
    pub gc_map: bool,
    /// Whether to fill in [`Code::listing`](crate::Code::listing).
    pub listing: bool,
    /// Whether to measure [`Compiler::timings`](crate::Compiler::timings).
    pub time_passes: bool,
}

impl Options {
    /// A profiler must see every call.
    pub(crate) fn for_inline(&self) -> Option<InlineOptions> {
        let mut options = InlineOptions::default();
        options.forced = self.stress.is_some_and(|seed| seed % 3 != 1);
        (self.opt != Opt::Min && !self.profiler_hooks && !self.no_inline).then_some(options)
    }

    pub(crate) fn for_morph(&self) -> MorphOptions {
        let mut options = MorphOptions::default();
        options.interruptible = self.interruptible;
        options.promote = self.opt != Opt::Min;
        options.spare_barriers = self.opt != Opt::Min;
        options.profiler_hooks = self.profiler_hooks;
        options.eager_tail_calls = self.stress.is_some_and(|seed| seed / 2 % 2 == 1);
        options
    }

    pub(crate) fn for_backend(&self) -> rootwise_codegen::Options {
        let mut options = rootwise_codegen::Options::default();
        options.effort = match self.opt {
            Opt::Min => Effort::Low,
            Opt::Full => Effort::Full,
        };
        options.features = self.features;
        options.interruptible = self.interruptible;
        options.stress = self.stress;
        options.check = self.check_passes;
        options.unwind = self.unwind;
        options.gc_map = self.gc_map;
        #[cfg(feature = "verify")]
        {
            options.facts = self.verify;
        }
        options.listing = self.listing;
        options
    }
}
