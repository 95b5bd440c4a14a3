//! What gets compiled: the example programs, and generated functions.

mod shapes;
mod statements;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rootwise::ir::{Function, Module, text};
use rootwise::reference::{ReferenceHost, RunOptions};
use shapes::Shape;

const SMALL: usize = 1_000;
pub const LARGE: usize = 100_000;
const USUAL_REFS: usize = 4;
/// A generated workload has several functions if it needs them to reach this size, so that no one
/// seed decides its figure.
const MIN_INSTS: usize = 4_000;

/// Functions that are timed together, and their host.
pub struct Workload {
    pub name: String,
    pub functions: Vec<Function>,
    pub host: ReferenceHost,
}

impl Workload {
    /// The instructions before morph: the count that every time is divided by.
    pub fn insts(&self) -> usize {
        self.functions.iter().map(Function::inst_count).sum()
    }

    pub fn blocks(&self) -> usize {
        self.functions.iter().map(|function| function.blocks().len()).sum()
    }

    /// `time` in nanoseconds per instruction.
    pub fn per_inst(&self, time: Duration) -> f64 {
        time.as_nanos() as f64 / self.insts() as f64
    }
}

/// How to make a workload. Only those that are picked get made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Recipe {
    Program(PathBuf),
    Generated { shape: Shape, insts: usize, refs: usize },
}

/// The workloads that both compilers get.
pub fn compared() -> Result<Vec<Recipe>> {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("examples");
    let mut paths = fs::read_dir(&examples)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>())
        .with_context(|| format!("cannot list {}", examples.display()))?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "rw"));
    // Atomics and vectors have no translation, which would leave next to nothing of these.
    paths.retain(|path| !path.ends_with("exchange.rw") && !path.ends_with("vectors.rw"));
    paths.sort();
    let sizes = [100, SMALL, 10_000, LARGE].map(Recipe::mixed);
    let refs = [16, 64].map(|refs| Recipe::Generated { shape: Shape::Mixed, insts: SMALL, refs });
    Ok(paths.into_iter().map(Recipe::Program).chain(sizes).chain(refs).collect())
}

/// Each shape, small and large.
pub fn scaled() -> Vec<[Recipe; 2]> {
    let pair =
        |shape| [SMALL, LARGE].map(|insts| Recipe::Generated { shape, insts, refs: USUAL_REFS });
    Shape::ALL.map(pair).into()
}

impl Recipe {
    pub fn mixed(insts: usize) -> Self {
        Self::Generated { shape: Shape::Mixed, insts, refs: USUAL_REFS }
    }

    pub fn has_many_refs(&self) -> bool {
        matches!(*self, Self::Generated { refs, .. } if refs > USUAL_REFS)
    }

    /// No name is part of another, so that `--only` can pick any one.
    pub fn name(&self) -> String {
        match self {
            Self::Program(path) => path.file_stem().unwrap_or_default().display().to_string(),
            Self::Generated { shape, insts, refs } => {
                let thousands = *insts as f64 / 1000.0;
                match self.has_many_refs() {
                    true => format!("{refs}-refs-{thousands}k"),
                    false => format!("{}-{thousands}k", shape.name()),
                }
            }
        }
    }

    pub fn build(&self) -> Result<Workload> {
        let name = self.name();
        let module = match *self {
            Self::Program(ref path) => {
                let place = path.display().to_string();
                let source =
                    fs::read_to_string(path).with_context(|| format!("cannot read {place}"))?;
                text::parse(&source).map_err(|error| anyhow!(error.render(&place, &source)))?
            }
            Self::Generated { shape, insts, refs } => {
                let mut module = Module::default();
                for seed in 0..MIN_INSTS.div_ceil(insts) {
                    let function = shape.generate(insts, refs, seed as u64);
                    module.functions.push(function.with_context(|| name.clone())?);
                }
                module
            }
        };
        let host = ReferenceHost::new(&module, &RunOptions::default())?;
        Ok(Workload { name, functions: module.functions, host })
    }
}
