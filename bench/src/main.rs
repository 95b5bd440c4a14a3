//! Measures Rootwise against Cranelift. `docs/performance.md` gives the method.
//!
//! `workloads` makes the inputs, `ours` and `cranelift` each compile one, `measure` runs them in
//! turn, and `report` has a module for each table. `threads` runs compiled loops, and stops them.

mod cranelift;
mod measure;
mod ours;
mod profile;
mod report;
#[cfg(target_os = "linux")]
mod threads;
mod workloads;

use anyhow::{Result, ensure};
use clap::Parser;
use rootwise::{Opt, Options, Target};

use crate::workloads::Recipe;

/// Compares Rootwise's compile time and code size with Cranelift's.
#[derive(Parser)]
struct Arguments {
    /// Only the workloads whose names contain this
    #[arg(long, value_name = "SUBSTRING", default_value = "", hide_default_value = true)]
    only: String,
    /// Show Rootwise's time in each pass instead
    #[arg(long, group = "alone")]
    passes: bool,
    /// Run only Rootwise, for this long on each workload, for a profiler
    #[arg(long, group = "alone", value_name = "SECONDS")]
    spin: Option<u32>,
    /// With --passes or --spin: compile at `min`
    #[arg(long, requires = "alone")]
    min: bool,
    /// With --passes or --spin: compile for x64, arm64 or riscv64
    #[arg(long, requires = "alone", default_value_t = Target::X64)]
    target: Target,
    /// With --passes or --spin: verify too
    #[arg(long, requires = "alone")]
    verify: bool,
    /// Print the functions that Cranelift is given instead
    #[arg(long, conflicts_with = "alone")]
    clif: bool,
    /// Measure stopping threads, and what being stoppable costs a hot loop, instead
    #[cfg(target_os = "linux")]
    #[arg(long, exclusive = true)]
    threads: bool,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    #[cfg(target_os = "linux")]
    if arguments.threads {
        return report::threads::run();
    }
    let is_picked = |recipe: &Recipe| recipe.name().contains(&arguments.only);
    let (mut compared, mut scaled) = (workloads::compared()?, workloads::scaled());
    let mut all = compared.clone();
    all.extend(scaled.iter().flatten().filter(|recipe| !compared.contains(recipe)).cloned());
    ensure!(
        all.iter().any(is_picked),
        "no workload's name contains `{}`; there are {}",
        arguments.only,
        all.iter().map(Recipe::name).collect::<Vec<_>>().join(", ")
    );
    all.retain(is_picked);
    compared.retain(is_picked);
    scaled.retain(|pair| pair.iter().any(is_picked));

    let mut options = Options::default();
    options.opt = if arguments.min { Opt::Min } else { Opt::Full };
    options.target = arguments.target;
    options.verify = arguments.verify;
    if let Some(seconds) = arguments.spin {
        profile::spin(&all, options, seconds)
    } else if arguments.passes {
        profile::passes(&all, options)
    } else if arguments.clif {
        all.iter().try_for_each(|recipe| cranelift::print(&recipe.build()?))
    } else {
        let comparisons = report::comparison::run(&compared)?;
        let scalings = report::scaling::run(&scaled)?;
        let targets = report::targets::run(&compared)?;
        report::bars::print(&comparisons, &scalings, &targets);
        Ok(())
    }
}
