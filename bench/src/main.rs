//! Measures Rootwise against Cranelift, on Linux. `docs/performance.md` gives the method.
//!
//! `workloads` makes the inputs, `ours` and `cranelift` each compile one, `measure` runs them in
//! turn, and `report` has a module for each table. `threads` runs compiled loops, and stops them.

mod cranelift;
mod measure;
mod ours;
mod profile;
mod report;
mod threads;
mod workloads;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use rootwise::{Opt, Target};

use crate::cranelift::{Input, Level};
use crate::report::bars::{self, Figure};
use crate::report::memory::{self, Whose};
use crate::workloads::Recipe;

/// Compares Rootwise's compile time, and the speed and size of its code, with Cranelift's.
#[derive(Parser)]
struct Arguments {
    /// Only the workloads whose names contain one of these
    #[arg(long, value_name = "SUBSTRINGS", value_delimiter = ',')]
    only: Vec<String>,
    /// The tables to make
    #[arg(long, value_delimiter = ',', conflicts_with = "instead")]
    #[arg(default_value = "compile,run,targets,scaling,memory,parallel,gcinfo")]
    section: Vec<Section>,
    /// End with the figures as one JSON object
    #[arg(long, conflicts_with = "instead")]
    json: bool,
    /// Show Rootwise's time in each pass instead
    #[arg(long, groups = ["alone", "instead"])]
    passes: bool,
    /// Run only Rootwise, for this long on each workload, for a profiler
    #[arg(long, groups = ["alone", "instead"], value_name = "SECONDS")]
    spin: Option<u32>,
    /// With --passes or --spin: compile at `min`
    #[arg(long, requires = "alone")]
    min: bool,
    /// With --passes, --spin or --clif: compile for x64, arm64 or riscv64
    #[arg(long, requires = "instead", default_value_t = Target::X64)]
    target: Target,
    /// With --passes or --spin: verify too
    #[arg(long, requires = "alone")]
    verify: bool,
    /// Print the functions that Cranelift is given, and its code for them, instead
    #[arg(long, group = "instead")]
    clif: bool,
    /// Measure stopping threads, and what being stoppable costs a hot loop, instead
    #[arg(long, exclusive = true)]
    threads: bool,
    /// What the `memory` section asks of each process that it starts.
    #[arg(long, hide = true, group = "instead")]
    peak_of: Option<Whose>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Section {
    /// Compile time beside Cranelift's
    Compile,
    /// Run time beside that of Cranelift's code
    Run,
    /// Code size and compile time on each target
    Targets,
    /// Compile time at 1,000 and at 100,000 instructions
    Scaling,
    /// Peak memory at 100,000 instructions
    Memory,
    /// A module on two threads
    Parallel,
    /// The size of GC info and the time of a lookup, beside CoreCLR's format. It needs .NET 10
    Gcinfo,
    /// The time to verify
    Verify,
}

impl Arguments {
    fn picks(&self, recipe: &Recipe) -> bool {
        self.only.is_empty() || self.only.iter().any(|part| recipe.name().contains(part))
    }

    fn pick(&self, recipes: Vec<Recipe>) -> Vec<Recipe> {
        recipes.into_iter().filter(|recipe| self.picks(recipe)).collect()
    }
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    if arguments.threads {
        return report::threads::run();
    }
    let names: Vec<_> = workloads::all()?.iter().map(Recipe::name).collect();
    for part in &arguments.only {
        let is_known = names.iter().any(|name| name.contains(part));
        ensure!(is_known, "no workload's name contains `{part}`; there are {}", names.join(", "));
    }
    let picked = arguments.pick(workloads::all()?);

    let opt = if arguments.min { Opt::Min } else { Opt::Full };
    let mut options = ours::options(arguments.target, opt);
    options.verify = arguments.verify;
    if let Some(seconds) = arguments.spin {
        profile::spin(&picked, options, seconds)
    } else if arguments.passes {
        profile::passes(&picked, options)
    } else if let Some(whose) = arguments.peak_of {
        picked.iter().try_for_each(|recipe| memory::print_peak(recipe, whose))
    } else if arguments.clif {
        picked.iter().try_for_each(|recipe| {
            Input::new(&recipe.build()?, arguments.target, Level::Speed)?
                .iter()
                .try_for_each(Input::print)
        })
    } else {
        tables(&arguments, &picked)
    }
}

fn tables(arguments: &Arguments, picked: &[Recipe]) -> Result<()> {
    let (compared, mut scaled) = (arguments.pick(workloads::compared()?), workloads::scaled());
    scaled.retain(|pair| pair.iter().any(|recipe| arguments.picks(recipe)));
    let mut figures = Vec::new();
    for section in &arguments.section {
        figures.extend(match section {
            Section::Compile => report::compile::run(&compared),
            Section::Run => report::run::run(&compared),
            Section::Targets => report::targets::run(&compared),
            Section::Scaling => report::scaling::run(&scaled),
            Section::Memory => memory::run(picked, &compared),
            Section::Parallel => report::parallel::run(&arguments.pick(workloads::modules())),
            Section::Gcinfo if arguments.only.is_empty() => report::gc_info::run(),
            Section::Gcinfo => continue,
            Section::Verify => report::verify::run(picked),
        }?);
    }
    println!();
    figures.iter().for_each(Figure::print);
    if arguments.json {
        println!("{}", bars::json(&figures));
    }
    Ok(())
}
