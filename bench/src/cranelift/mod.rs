//! Cranelift as a contestant: from its own IR, already spilled for stack maps, to code.

mod translate;

use anyhow::{Context as _, Result, anyhow, bail};
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable, Flags};
use cranelift_codegen::{Context, verify_function};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use rootwise::ir::Function;
use rootwise::ir::host::Host;
use rootwise::{Compiler, Options, Pass, Target};
use translate::{Unsupported, translate};

use crate::measure::{Contestant, Sample, timed};
use crate::workloads::Workload;

#[derive(Clone, Copy, Debug)]
pub enum Level {
    /// `opt_level=speed`, with the backtracking allocator.
    Speed,
    /// `opt_level=none`, with the single-pass allocator.
    None,
}

fn isa(target: Target, level: Level) -> Result<OwnedTargetIsa> {
    let (opt_level, allocator) = match level {
        Level::Speed => ("speed", "backtracking"),
        Level::None => ("none", "single_pass"),
    };
    let mut flags = settings::builder();
    for (name, value) in [
        ("opt_level", opt_level),
        ("regalloc_algorithm", allocator),
        ("enable_verifier", "false"),
        ("unwind_info", "false"),
        ("enable_pinned_reg", "true"),
        ("enable_multi_ret_implicit_sret", "true"),
        // A collector finds Cranelift's frames by their frame pointers.
        ("preserve_frame_pointers", "true"),
    ] {
        flags.set(name, value)?;
    }
    // The same extensions as ours have.
    let (triple, extensions): (_, &[_]) = match target {
        Target::X64 => ("x86_64-unknown-linux-gnu", &["x86-64-v2"]),
        Target::Arm64 => ("aarch64-unknown-linux-gnu", &[]),
        Target::Riscv64 => ("riscv64gc-unknown-linux-gnu", &["has_zca", "has_zcd"]),
        _ => bail!("Cranelift is not set up for {target}"),
    };
    let mut isa = isa::lookup_by_name(triple)?;
    extensions.iter().try_for_each(|extension| isa.enable(extension))?;
    Ok(isa.finish(Flags::new(flags))?)
}

pub struct Cranelift<'a> {
    morphed: &'a [Function],
    host: &'a dyn Host,
    target: Target,
    isa: OwnedTargetIsa,
    context: Context,
    frontend: FunctionBuilderContext,
}

impl<'a> Cranelift<'a> {
    /// Takes the functions that [`admit`] gave.
    pub fn new(
        morphed: &'a [Function],
        host: &'a dyn Host,
        target: Target,
        level: Level,
    ) -> Result<Self> {
        let (context, frontend) = (Context::new(), FunctionBuilderContext::new());
        Ok(Self { morphed, host, target, isa: isa(target, level)?, context, frontend })
    }

    /// Puts the translation of `function` in the context. Compiling uses it up.
    fn load(&mut self, function: &Function, sample: &mut Sample) -> Result<(), Unsupported> {
        self.context.clear();
        let mut builder = FunctionBuilder::new(&mut self.context.func, &mut self.frontend);
        if let Err(reason) = translate(function, self.host.tags(), self.target, &mut builder) {
            self.frontend = FunctionBuilderContext::new();
            return Err(reason);
        }
        sample.insts += builder.func.dfg.num_insts();
        timed(&mut sample.spilling, || builder.finalize(self.isa.frontend_config()));
        Ok(())
    }
}

impl Contestant for Cranelift<'_> {
    fn sample(&mut self) -> Result<Sample> {
        let (mut sample, mut control) = (Sample::default(), ControlPlane::default());
        for function in self.morphed {
            self.load(function, &mut sample)?;
            let code = timed(&mut sample.time, || self.context.compile(&*self.isa, &mut control))
                .map_err(|error| {
                anyhow!("Cranelift, on `{}`: {}", function.name(), error.inner)
            })?;
            sample.code_bytes += code.code_buffer().len();
        }
        Ok(sample)
    }
}

fn morph(workload: &Workload) -> Result<Vec<Function>> {
    let pass = Pass::ALL.iter().find(|pass| pass.name() == "morph").context("no pass `morph`")?;
    let mut compiler = Compiler::new(Options::default());
    let morph = |function| Ok(compiler.ir_after(pass, function, &workload.host)?.clone());
    workload.functions.iter().map(morph).collect()
}

/// Drops the functions that have no translation, saying why, so that neither compiler gets them.
/// Gives the rest after morph, once Cranelift's verifier has accepted their translations.
pub fn admit(workload: &mut Workload) -> Result<Vec<Function>> {
    let mut cranelift = Cranelift::new(&[], &workload.host, Target::X64, Level::Speed)?;
    let mut admitted = Vec::new();
    for (function, morphed) in workload.functions.iter().zip(morph(workload)?) {
        let place = format!("`{}` in {}", function.name(), workload.name);
        if let Err(reason) = cranelift.load(&morphed, &mut Sample::default()) {
            eprintln!("skipped {place}: {reason}");
            continue;
        }
        verify_function(&cranelift.context.func, &*cranelift.isa)
            .with_context(|| format!("the translation of {place} is invalid"))?;
        admitted.push((function.clone(), morphed));
    }
    let morphed;
    (workload.functions, morphed) = admitted.into_iter().unzip();
    Ok(morphed)
}

/// Prints what Cranelift's timed part starts from.
pub fn print(workload: &Workload) -> Result<()> {
    let mut cranelift = Cranelift::new(&[], &workload.host, Target::X64, Level::Speed)?;
    for function in morph(workload)? {
        println!("; `{}` in {}", function.name(), workload.name);
        match cranelift.load(&function, &mut Sample::default()) {
            Ok(()) => println!("{}", cranelift.context.func),
            Err(reason) => println!("; skipped: {reason}\n"),
        }
    }
    Ok(())
}
