//! The table of passes.

use std::time::{Duration, Instant};

use rootwise_codegen::Phase;
use rootwise_ir::host::Host;
use rootwise_ir::internal::DepthFirst;
use rootwise_ir::{Error, Function, Inline, Morph, Optimize, Platform, Scalarize};

use crate::{Interruptible, Opt, Options};

/// The state that passes over the IR keep between functions.
#[derive(Debug, Default)]
pub(crate) struct IrPasses {
    inline: Inline,
    optimize: Optimize,
    morph: Morph,
    scalarize: Scalarize,
    walk: DepthFirst,
    /// What morph has been told, which the back end must be too.
    pub(crate) interruptible: Interruptible,
}

impl IrPasses {
    fn choose_interruptible(&mut self, function: &Function, options: &Options) {
        self.interruptible = options.interruptible;
        if options.interruptible_loops && function.blocks().len() > 1 {
            self.walk.compute(function);
            if function.blocks().iter().any(|&block| self.walk.heads_loop(block)) {
                self.interruptible = Interruptible::Full;
            }
        }
    }

    /// After a pass over a huge function, frees the buffers for the next pass to use the memory.
    pub(crate) fn trim(&mut self, function: &Function) {
        if function.inst_count() > rootwise_codegen::HUGE {
            (self.inline, self.optimize, self.morph, self.scalarize) = Default::default();
        }
    }
}

type Rewrite =
    fn(&mut IrPasses, &mut Function, &dyn Host, &dyn Platform, &Options) -> Result<(), Error>;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Work {
    Rewrite(Rewrite),
    Backend(Phase),
    #[cfg(feature = "verify")]
    Verify,
}

/// One step on a function's way to machine code.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    name: &'static str,
    pub(crate) work: Work,
}

impl Pass {
    /// Every pass, in order.
    pub const ALL: &'static [Self] = &[
        Self {
            name: "inline",
            work: Work::Rewrite(|passes, function, host, _, options| {
                if let Some(options) = options.for_inline() {
                    passes.inline.run(function, host, options)?;
                }
                Ok(())
            }),
        },
        Self {
            name: "promote",
            work: Work::Rewrite(|passes, function, host, platform, options| match options.opt {
                Opt::Min => Ok(()),
                Opt::Full => passes.morph.promote(function, host, platform),
            }),
        },
        Self {
            name: "optimize",
            work: Work::Rewrite(|passes, function, host, _, options| match options.opt {
                Opt::Min => Ok(()),
                Opt::Full => passes.optimize.run(function, host),
            }),
        },
        Self {
            name: "morph",
            work: Work::Rewrite(|passes, function, host, platform, options| {
                passes.choose_interruptible(function, options);
                let options = Options { interruptible: passes.interruptible, ..*options };
                passes.morph.run(function, host, platform, options.for_morph())
            }),
        },
        Self {
            name: "scalarize",
            work: Work::Rewrite(|passes, function, _, platform, _| match platform.has_vectors() {
                true => Ok(()),
                false => passes.scalarize.run(function),
            }),
        },
        Self { name: "lower", work: Work::Backend(Phase::Lower) },
        Self { name: "lsra", work: Work::Backend(Phase::Allocate) },
        Self { name: "emit", work: Work::Backend(Phase::Emit) },
        Self { name: "encode", work: Work::Backend(Phase::Encode) },
        #[cfg(feature = "verify")]
        Self { name: "verify", work: Work::Verify },
    ];

    /// Its name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Whether it turns IR into IR.
    pub fn rewrites_ir(&self) -> bool {
        matches!(self.work, Work::Rewrite(_))
    }
}

/// The time spent in each pass.
#[derive(Debug, Default)]
pub(crate) struct Stopwatch {
    pub(crate) totals: [Duration; Pass::ALL.len()],
    /// When the current pass began, if passes are being timed.
    since: Option<Instant>,
}

impl Stopwatch {
    pub(crate) fn start(&mut self, options: &Options) {
        self.since = options.time_passes.then(Instant::now);
    }

    /// Charges the time since the last lap to the pass that `is_done` picks.
    pub(crate) fn lap(&mut self, is_done: impl Fn(&Pass) -> bool) {
        if let Some(since) = &mut self.since
            && let Some(index) = Pass::ALL.iter().position(is_done)
        {
            let now = Instant::now();
            self.totals[index] += now - std::mem::replace(since, now);
        }
    }
}
