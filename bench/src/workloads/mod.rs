//! What gets compiled: whole programs, and generated functions.

pub mod framework;
mod programs;
mod shapes;
mod statements;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
pub use programs::Program;
use rootwise::ir::{Function, Module};
use rootwise::reference::{GcStress, ReferenceHost, RunOptions};
use rootwise::{Compiler, Opt, Pass, Target};
use shapes::Shape;

const SMALL: usize = 1_000;
const LARGE: usize = 100_000;
const USUAL_REFS: usize = 4;
/// A generated workload has several functions if it needs them to reach this size, so that no one
/// seed decides its figure.
const MIN_INSTS: usize = 4_000;

/// Functions that are timed together, and their host.
pub struct Workload {
    pub name: String,
    pub module: Module,
    pub host: ReferenceHost,
    is_generated: bool,
}

impl Workload {
    /// The instructions before any pass: the count that every time is divided by.
    pub fn insts(&self) -> usize {
        self.module.functions.iter().map(Function::inst_count).sum()
    }

    pub fn blocks(&self) -> usize {
        self.module.functions.iter().map(|function| function.blocks().len()).sum()
    }

    /// `time` in nanoseconds per instruction.
    pub fn per_inst(&self, time: Duration) -> f64 {
        time.as_nanos() as f64 / self.insts() as f64
    }

    /// The functions as `pass` leaves them, at `full`.
    pub fn after(&self, pass: &Pass, target: Target) -> Result<Vec<Function>> {
        let mut compiler = Compiler::new(crate::ours::options(target, Opt::Full));
        let rewrite = |function| Ok(compiler.ir_after(pass, function, &self.host)?.clone());
        self.module.functions.iter().map(rewrite).collect()
    }

    /// The instructions that reach our back end at `full`, which shows what the optimiser has left.
    pub fn insts_lowered(&self) -> Result<usize> {
        let last =
            Pass::ALL.iter().rfind(|pass| pass.rewrites_ir()).context("no pass rewrites IR")?;
        let count = self.after(last, Target::X64)?.iter().map(Function::inst_count).sum();
        // Morph adds half as many again, or more.
        let is_gutted = self.is_generated && count < self.insts();
        ensure!(
            !is_gutted,
            "the optimiser leaves {count} instructions of {}, so its time would mean nothing",
            self.name
        );
        Ok(count)
    }
}

/// How to make a workload. Only those that are picked get made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Recipe {
    Program(Program),
    Generated { shape: Shape, insts: usize, refs: usize, functions: usize },
}

/// The workloads that both compilers get.
pub fn compared() -> Result<Vec<Recipe>> {
    let sizes =
        |refs| [100, SMALL, 10_000, LARGE].map(|n| Recipe::generated(Shape::Mixed, n, refs));
    let generated = [USUAL_REFS, 16, 64].into_iter().flat_map(sizes);
    Ok(Program::all()?.into_iter().map(Recipe::Program).chain(generated).collect())
}

/// Each shape, small and large.
pub fn scaled() -> Vec<[Recipe; 2]> {
    let pair = |shape| [SMALL, LARGE].map(|insts| Recipe::generated(shape, insts, USUAL_REFS));
    Shape::ALL.map(pair).into()
}

/// The modules that are compiled on several threads.
pub fn modules() -> Vec<Recipe> {
    let module = |(insts, functions)| Recipe::Generated {
        shape: Shape::Mixed,
        insts,
        refs: USUAL_REFS,
        functions,
    };
    [(100, 500), (SMALL, 50)].map(module).into()
}

/// Every workload, once.
pub fn all() -> Result<Vec<Recipe>> {
    let mut all = compared()?;
    for recipe in scaled().into_iter().flatten().chain(modules()) {
        if !all.contains(&recipe) {
            all.push(recipe);
        }
    }
    Ok(all)
}

impl Recipe {
    fn generated(shape: Shape, insts: usize, refs: usize) -> Self {
        Self::Generated { shape, insts, refs, functions: MIN_INSTS.div_ceil(insts) }
    }

    /// Whether it counts in a mean. Generated functions with many live refs do not: those are
    /// Cranelift's weak spot, and would flatter us.
    pub fn is_typical(&self) -> bool {
        !matches!(*self, Self::Generated { refs, .. } if refs > USUAL_REFS)
    }

    pub fn is_large(&self) -> bool {
        matches!(self, Self::Generated { insts: LARGE, .. })
    }

    /// No name is part of another, so that `--only` can pick any one.
    pub fn name(&self) -> String {
        match *self {
            Self::Program(ref program) => program.name.clone(),
            Self::Generated { shape, insts, refs, functions } => {
                let thousands = insts as f64 / 1000.0;
                if functions > MIN_INSTS.div_ceil(insts) {
                    format!("module-{functions}x{thousands}k")
                } else if refs > USUAL_REFS {
                    format!("{refs}-refs-{thousands}k")
                } else {
                    format!("{}-{thousands}k", shape.name())
                }
            }
        }
    }

    pub fn build(&self) -> Result<Workload> {
        self.build_for(None)
    }

    pub fn build_for(&self, stress: Option<GcStress>) -> Result<Workload> {
        let name = self.name();
        let module = match *self {
            Self::Program(ref program) => program.parse()?,
            Self::Generated { shape, insts, refs, functions } => {
                let mut module = Module::default();
                for seed in 0..functions {
                    let function = shape.generate(insts, refs, seed as u64);
                    module.functions.push(function.with_context(|| name.clone())?);
                }
                module
            }
        };
        let mut options = RunOptions::default();
        options.stress = stress;
        let host = ReferenceHost::new(&module, &options)?;
        Ok(Workload { name, module, host, is_generated: matches!(self, Self::Generated { .. }) })
    }
}
