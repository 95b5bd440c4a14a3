//! The pipeline: it runs the table of passes, and times and checks between them.

use std::fmt;
use std::time::Duration;

use rootwise_ir::host::Host;
use rootwise_ir::{self as ir, Function, Module};
#[cfg(feature = "verify")]
use rootwise_verify::{self as verify, Hole, Verifier};

use crate::backend::AnyBackend;
use crate::passes::{IrPasses, Stopwatch, Work};
use crate::{Code, Opt, Options, Pass};

/// Why a function was not compiled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CompileError {
    /// The function passes a limit, or asks for something that its host or target cannot give.
    #[error(transparent)]
    Refused(#[from] ir::Error),
    /// The verifier found that the collector could lose or corrupt a pointer.
    #[cfg(feature = "verify")]
    #[error(fmt = write_holes)]
    Holes {
        /// The function.
        function: ir::Symbol,
        /// What is wrong with it.
        holes: Vec<Hole>,
    },
    /// The verifier could not follow the code.
    #[cfg(feature = "verify")]
    #[error("`{function}` cannot be verified: {cause}")]
    Unverifiable {
        /// The function.
        function: ir::Symbol,
        /// What stopped the verifier.
        cause: verify::Error,
    },
}

#[cfg(feature = "verify")]
fn write_holes(function: &ir::Symbol, holes: &[Hole], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    write!(f, "the GC map of `{function}` is wrong")?;
    holes.iter().try_for_each(|hole| write!(f, "\n\n{hole}"))
}

/// Compiles functions, one at a time. Keep one for each thread: it reuses its buffers.
pub struct Compiler {
    pub(crate) options: Options,
    /// The copy of the current function that the passes rewrite.
    function: Option<Function>,
    passes: IrPasses,
    /// Whether a refusal now could come of optimising. The inliner's, which are first, are the host's faults.
    may_retry: bool,
    /// `None` if the target's feature is off.
    backend: Option<AnyBackend>,
    #[cfg(feature = "verify")]
    verifier: Verifier,
    stopwatch: Stopwatch,
    /// For a page: the current function as it came, and as each pass left it.
    stages: Option<Vec<Function>>,
}

impl Compiler {
    /// A compiler with these settings.
    pub fn new(options: Options) -> Self {
        Self {
            options,
            function: None,
            passes: IrPasses::default(),
            may_retry: false,
            backend: AnyBackend::new(options.target),
            #[cfg(feature = "verify")]
            verifier: Verifier::default(),
            stopwatch: Stopwatch::default(),
            stages: None,
        }
    }

    /// Changes the settings, and keeps the buffers.
    pub fn set_options(&mut self, options: Options) {
        if options.target != self.options.target {
            self.backend = AnyBackend::new(options.target);
        }
        self.options = options;
    }

    /// Compiles `function` for the runtime that `host` describes.
    pub fn compile(&mut self, function: &Function, host: &dyn Host) -> Result<Code, CompileError> {
        let code = self.within_limits(|this| this.run_passes(function, host))?;
        #[cfg(feature = "verify")]
        self.verify(&code)?;
        Ok(code)
    }

    /// The input and the IR after each pass; and the code, charted and ready to be verified.
    #[cfg(feature = "html")]
    pub(crate) fn compile_in_stages(
        &mut self,
        function: &Function,
        host: &dyn Host,
    ) -> Result<(Vec<Function>, Code), ir::Error> {
        let asked = self.options;
        (self.options.listing, self.options.verify, self.stages) = (true, true, Some(Vec::new()));
        let code = self.within_limits(|this| this.run_passes(function, host));
        self.options = asked;
        let stages = self.stages.take().unwrap_or_default();
        Ok((stages, code?))
    }

    /// Does `work` again if it is refused: without inlining, and then as at `min`. What optimising
    /// costs the later passes is too hard to foresee, and what fits their limits without it must compile.
    fn within_limits<T>(
        &mut self,
        work: impl Fn(&mut Self) -> Result<T, ir::Error>,
    ) -> Result<T, ir::Error> {
        let asked = self.options;
        let mut result = work(self);
        for opt in [asked.opt, Opt::Min] {
            let simpler = Options { opt, no_inline: true, ..asked };
            if self.may_retry && simpler != self.options && result.is_err() {
                self.options = simpler;
                result = work(self);
            }
        }
        self.options = asked;
        result
    }

    fn run_passes(&mut self, function: &Function, host: &dyn Host) -> Result<Code, ir::Error> {
        self.rewrite(function, host, Pass::ALL)?;
        // A finding of the allocator's checker is a refusal too.
        self.may_retry &= !self.options.check_passes;
        let options = Options { interruptible: self.passes.interruptible, ..self.options };
        let Self { function, backend, stopwatch, stages, .. } = self;
        let function = function.as_ref().expect("`rewrite` leaves a function");
        let mut done = |phase| {
            stopwatch.lap(|pass| matches!(pass.work, Work::Backend(own) if own == phase));
        };
        let backend = backend.as_mut().expect("`rewrite` refuses a target that is not built");
        let mut options = options.for_backend();
        options.chart = stages.is_some();
        backend.compile(function, host, &options, &mut done)
    }

    #[cfg(feature = "verify")]
    pub(crate) fn verify(&mut self, code: &Code) -> Result<(), CompileError> {
        let Some(facts) = &code.facts else { return Ok(()) };
        let function = code.symbol.clone();
        let name = |inst: std::ops::Range<u32>| {
            let found = code.relocations.iter().find(|found| inst.contains(&found.offset));
            found.map(|relocation| relocation.symbol.to_string())
        };
        let verdict = self.verifier.verify_with_names(&code.bytes, &code.gc_info, facts, &name);
        self.stopwatch.lap(|pass| matches!(pass.work, Work::Verify));
        match verdict {
            Ok(holes) if holes.is_empty() => Ok(()),
            Ok(holes) => Err(CompileError::Holes { function, holes }),
            Err(cause) => Err(CompileError::Unverifiable { function, cause }),
        }
    }

    /// Compiles each function of `module`, in order.
    pub fn compile_module(
        &mut self,
        module: &Module,
        host: &dyn Host,
    ) -> Result<Vec<Code>, CompileError> {
        module.functions.iter().map(|function| self.compile(function, host)).collect()
    }

    /// What the passes up to and including `last` make of the IR of `function`.
    pub fn ir_after(
        &mut self,
        last: &Pass,
        function: &Function,
        host: &dyn Host,
    ) -> Result<&Function, ir::Error> {
        let count = Pass::ALL.iter().take_while(|pass| pass.name() != last.name()).count();
        self.within_limits(|this| this.rewrite(function, host, &Pass::ALL[..=count]))?;
        Ok(self.function.as_ref().expect("`rewrite` leaves a function"))
    }

    /// The time spent in each pass so far, if [`Options::time_passes`] is set.
    pub fn timings(&self) -> impl Iterator<Item = (&'static Pass, Duration)> + use<> {
        Pass::ALL.iter().zip(self.stopwatch.totals)
    }

    /// Runs those of `passes` that rewrite IR, on a copy of `source`.
    fn rewrite(
        &mut self,
        source: &Function,
        host: &dyn Host,
        passes: &[Pass],
    ) -> Result<(), ir::Error> {
        self.stopwatch.start(&self.options);
        self.may_retry = false;
        let target = self.options.target;
        let platform = target.platform().ok_or_else(|| {
            let cause = format!("this build of Rootwise lacks the Cargo feature `{target}`");
            ir::Error::in_item(source.name(), cause)
        })?;
        let function = self.function.get_or_insert_with(|| source.clone());
        function.copy_from(source);
        if let Some(stages) = &mut self.stages {
            *stages = vec![source.clone()];
        }
        for pass in passes {
            let Work::Rewrite(rewrite) = pass.work else { continue };
            rewrite(&mut self.passes, function, host, platform, &self.options)?;
            self.may_retry = self.options.opt != Opt::Min;
            self.passes.trim(function);
            if let Some(stages) = &mut self.stages {
                stages.push(function.clone());
            }
            if self.options.check_passes {
                ir::validate(function).map_err(|error| {
                    // This is our own fault, which a second attempt must not hide.
                    self.may_retry = false;
                    let cause = format!("`{}` left it invalid: {error}", pass.name());
                    ir::Error::in_item(source.name(), cause)
                })?;
            }
            self.stopwatch.lap(|done| done.name() == pass.name());
        }
        Ok(())
    }
}

impl fmt::Debug for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compiler").field("options", &self.options).finish_non_exhaustive()
    }
}
