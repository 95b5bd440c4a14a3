//! Cranelift as a contestant: from its own IR, already spilled for stack maps, to code.

mod runnable;
mod translate;

use anyhow::{Context as _, Result, anyhow, bail};
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable, Flags};
use cranelift_codegen::{CompiledCode, Context, verify_function};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use rootwise::ir::{Function, Morph, MorphOptions};
use rootwise::{Pass, Target};
pub use runnable::runnable;
use translate::{Names, Unsupported, translate};

use crate::measure::{Contestant, Sample, timed};
use crate::workloads::Workload;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

/// The functions after morph, as our own level has them, but without our optimiser. So they have
/// been inlined for `speed`, and not for `none`.
fn unoptimised(workload: &Workload, target: Target, level: Level) -> Result<Vec<Function>> {
    let is_full = level == Level::Speed;
    let mut functions = match is_full {
        true => {
            let next = Pass::ALL.windows(2).find(|pair| pair[1].name() == "optimize");
            workload.after(&next.context("no pass precedes `optimize`")?[0], target)?
        }
        false => workload.module.functions.clone(),
    };
    let (mut morph, mut options) = (Morph::default(), MorphOptions::default());
    (options.promote, options.spare_barriers) = (is_full, is_full);
    for function in &mut functions {
        let platform = target.platform().expect("the benchmark builds every target");
        morph.run(function, &workload.host, platform, options)?;
    }
    Ok(functions)
}

/// A workload as Cranelift gets it.
pub struct Input<'a> {
    workload: &'a Workload,
    target: Target,
    level: Level,
    functions: Vec<Function>,
}

impl<'a> Input<'a> {
    /// Nothing, with a word on why, if some function has no translation. Cranelift's verifier has
    /// accepted the others.
    pub fn new(workload: &'a Workload, target: Target, level: Level) -> Result<Option<Self>> {
        let input =
            Self { workload, target, level, functions: unoptimised(workload, target, level)? };
        let mut cranelift = input.compiler()?;
        for function in &input.functions {
            let place = format!("`{}` in {}", function.name(), workload.name);
            if let Err(reason) = cranelift.load(function, &mut Sample::default()) {
                eprintln!("left out {} for {target}: {reason}", workload.name);
                return Ok(None);
            }
            verify_function(&cranelift.context.func, &*cranelift.isa)
                .with_context(|| format!("the translation of {place} is invalid"))?;
        }
        Ok(Some(input))
    }

    pub fn compiler(&self) -> Result<Cranelift<'_>> {
        let (context, frontend) = (Context::new(), FunctionBuilderContext::new());
        Ok(Cranelift { input: self, isa: isa(self.target, self.level)?, context, frontend })
    }

    /// Prints what Cranelift's timed part starts from, and what it makes of that.
    pub fn print(&self) -> Result<()> {
        let mut cranelift = self.compiler()?;
        for function in &self.functions {
            cranelift.load(function, &mut Sample::default())?;
            println!("; `{}` in {}", function.name(), self.workload.name);
            println!("{}", cranelift.context.func);
            cranelift.context.set_disasm(true);
            println!("{}", cranelift.compile(function)?.vcode.as_deref().unwrap_or_default());
        }
        Ok(())
    }
}

pub struct Cranelift<'a> {
    input: &'a Input<'a>,
    isa: OwnedTargetIsa,
    context: Context,
    frontend: FunctionBuilderContext,
}

impl Cranelift<'_> {
    /// Puts the translation of `function` in the context.
    fn load(&mut self, function: &Function, sample: &mut Sample) -> Result<Names, Unsupported> {
        self.context.clear();
        let mut builder = FunctionBuilder::new(&mut self.context.func, &mut self.frontend);
        let names =
            translate(function, &self.input.workload.host, self.input.target, &mut builder)?;
        sample.insts += builder.func.dfg.num_insts();
        timed(&mut sample.spilling, || builder.finalize(self.isa.frontend_config()));
        Ok(names)
    }

    /// Compiles what has been loaded, which uses it up.
    fn compile(&mut self, function: &Function) -> Result<&CompiledCode> {
        let compiled = self.context.compile(&*self.isa, &mut ControlPlane::default());
        compiled.map_err(|error| anyhow!("Cranelift, on `{}`: {}", function.name(), error.inner))
    }
}

impl Contestant for Cranelift<'_> {
    fn sample(&mut self) -> Result<Sample> {
        let mut sample = Sample::default();
        for function in &self.input.functions {
            self.load(function, &mut sample)?;
            let code = timed(&mut sample.time, || self.compile(function))?;
            sample.code_bytes += code.code_buffer().len();
        }
        Ok(sample)
    }
}
