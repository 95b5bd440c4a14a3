//! The time that each compiler's code takes, on the same runtime.

#![allow(unsafe_code, reason = "this is where compiled code is run")]

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rootwise::reference::{self, GcStress, Stats};
use rootwise::{Code, Compiler, Opt, Target};

use super::Table;
use super::bars::{Bar, Column, Figure};
use crate::cranelift::{self, Input, Level};
use crate::measure::timed;
use crate::ours;
use crate::workloads::{Recipe, Workload};

const ROUNDS: usize = 15;
const COMPILERS: [&str; 2] = ["Rootwise", "Cranelift"];

pub fn run(recipes: &[Recipe]) -> Result<Vec<Figure>> {
    if Target::HOST != Some(Target::X64) {
        eprintln!("left out the run times: Cranelift's code is loaded only on x64");
        return Ok(Vec::new());
    }
    let table = Table::start(
        "Mutator time in ms, of Rootwise's code at `full` and Cranelift's (CL) at `speed`. Their outputs \
         agree, also under GC stress.\nThe last three columns are for Cranelift's code.",
        &["size", "ours", "CL", "ratio", "collections", "collector ms", "under stress"],
    );
    let mut ratios = Column::new();
    for recipe in recipes {
        let Recipe::Program(program) = recipe else { continue };
        let Some(pair) = Pair::new(recipe, None)? else { continue };
        let mut under_stress = 0;
        for stress in [GcStress::Alloc, GcStress::Safepoint] {
            let pair = Pair::new(recipe, Some(stress))?.context("stress changes no operation")?;
            let [_, theirs] = pair.run(program.sizes.map(|sizes| sizes.stressed))?;
            under_stress += theirs.stats.collections;
        }

        let size = program.sizes.map(|sizes| sizes.timed);
        let mut bests = pair.run(size)?;
        let mut cells = ["-"; 4].map(String::from);
        if let Some(size) = size {
            for _ in 1..ROUNDS {
                for (best, run) in bests.iter_mut().zip(pair.run(Some(size))?) {
                    *best = std::cmp::min_by_key(*best, run, |run| run.mutator);
                }
            }
            let [ours, theirs] = bests.map(|run| run.mutator);
            let ratio = ours.div_duration_f64(theirs);
            cells =
                [size.to_string(), milliseconds(ours), milliseconds(theirs), format!("{ratio:.2}")];
            ratios.push((recipe.name(), ratio));
        }
        let Stats { collections, collector_time, .. } = bests[1].stats;
        let counts =
            [collections.to_string(), milliseconds(collector_time), under_stress.to_string()];
        table.row(&program.name, cells.into_iter().chain(counts));
    }
    let figures = [
        Figure::mean("run_time_ratio", &ratios, Some(Bar::AtMost(1.0))),
        Figure::worst("run_time_ratio_worst", &ratios, Bar::AtMost(1.15)),
    ];
    Ok(figures.into_iter().flatten().collect())
}

fn milliseconds(time: Duration) -> String {
    format!("{:.1}", 1e3 * time.as_secs_f64())
}

#[derive(Clone, Copy)]
struct Run {
    /// This thread's CPU time, less the collector's.
    mutator: Duration,
    stats: Stats,
}

/// A program, with the code of each of [`COMPILERS`].
struct Pair {
    workload: Workload,
    code: [Vec<Code>; 2],
}

impl Pair {
    fn new(recipe: &Recipe, stress: Option<GcStress>) -> Result<Option<Self>> {
        let workload = recipe.build_for(stress)?;
        let Some(input) = Input::new(&workload, Target::X64, Level::Speed)? else {
            return Ok(None);
        };
        let mut compiler = Compiler::new(ours::options(Target::X64, Opt::Full));
        let ours = compiler.compile_module(&workload.module, &workload.host)?;
        let theirs = cranelift::runnable(&input, ours.first().context("it has no function")?)?;
        Ok(Some(Self { workload, code: [ours, theirs] }))
    }

    /// Runs each once, and checks that they print the same.
    fn run(&self, size: Option<i64>) -> Result<[Run; 2]> {
        let Workload { name, module, host, .. } = &self.workload;
        let run = |which: usize| {
            let (mut total, mut output) = (Duration::ZERO, Vec::new());
            // SAFETY: the code is this module's, for this host, and the program is one of ours.
            let outcome = timed(&mut total, || unsafe {
                reference::run(module, host, &self.code[which], size.as_slice(), &mut output)
            });
            outcome.result.with_context(|| format!("{name}, compiled by {}", COMPILERS[which]))?;
            let (stats, output) = (outcome.stats, String::from_utf8(output)?);
            anyhow::Ok((Run { mutator: total.saturating_sub(stats.collector_time), stats }, output))
        };
        let ((ours, expected), (theirs, output)) = (run(0)?, run(1)?);
        ensure!(output == expected, "{name} prints {expected:?}, but {output:?} under Cranelift");
        Ok([ours, theirs])
    }
}
