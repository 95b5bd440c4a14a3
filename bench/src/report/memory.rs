//! The memory that it takes to compile a large function: how far that raises the peak of a new process.

use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use rootwise::{Opt, Target};

use super::Table;
use super::bars::{Bar, Column, Figure};
use crate::cranelift::{Input, Level};
use crate::measure::Contestant;
use crate::ours::Rootwise;
use crate::workloads::Recipe;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Whose {
    Rootwise,
    Cranelift,
}

/// Cranelift gets those of `recipes` that are also in `compared`.
pub fn run(recipes: &[Recipe], compared: &[Recipe]) -> Result<Vec<Figure>> {
    let table = Table::start(
        "Resident MB of a process that compiles one function: with its IR built, and at the peak.",
        &["before", "peak", "CL before", "CL peak"],
    );
    let mut peaks = Column::new();
    for recipe in recipes.iter().filter(|recipe| recipe.is_large()) {
        let ours @ [before, peak] = in_child(recipe, "rootwise")?;
        let theirs =
            compared.contains(recipe).then(|| in_child(recipe, "cranelift")).transpose()?;
        let cells = |both: [f64; 2]| both.map(|megabytes| format!("{megabytes:.1}"));
        let theirs = theirs.map_or_else(|| ["-"; 2].map(String::from), cells);
        table.row(&recipe.name(), cells(ours).into_iter().chain(theirs));
        peaks.extend(recipe.is_typical().then(|| (recipe.name(), peak - before)));
    }
    Ok(Figure::worst("peak_mb", &peaks, Bar::AtMost(50.0)).into_iter().collect())
}

fn in_child(recipe: &Recipe, whose: &str) -> Result<[f64; 2]> {
    let mut command = Command::new(env::current_exe()?);
    command.args(["--peak-of", whose, "--only", &recipe.name()]).stderr(Stdio::inherit());
    let output = command.output().context("cannot start a process to measure")?;
    ensure!(output.status.success(), "{command:?} failed: {}", output.status);
    let text = String::from_utf8(output.stdout)?;
    let (before, peak) = text.trim().split_once(' ').context("the process printed no figures")?;
    Ok([before.parse()?, peak.parse()?])
}

/// What the child does.
pub fn print_peak(recipe: &Recipe, whose: Whose) -> Result<()> {
    let measure = |contestant: &mut dyn Contestant| {
        return_free_memory();
        // This brings the peak down to the present size, so that building the IR is forgotten.
        fs::write("/proc/self/clear_refs", "5").context("cannot reset the peak")?;
        let before = peak_megabytes()?;
        contestant.sample()?;
        println!("{before} {}", peak_megabytes()?);
        Ok(())
    };
    let workload = recipe.build()?;
    match whose {
        Whose::Rootwise => measure(&mut Rootwise::at(&workload, Opt::Full)),
        Whose::Cranelift => {
            let input = Input::new(&workload, Target::X64, Level::Speed)?
                .context("it has no translation")?;
            measure(&mut input.compiler()?)
        }
    }
}

/// Otherwise the compiler could reuse what building the IR has freed, and that would not count.
#[allow(unsafe_code, reason = "only the C library can do this")]
fn return_free_memory() {
    // SAFETY: it touches only memory that is free.
    unsafe { libc::malloc_trim(0) };
}

fn peak_megabytes() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(kibibytes.context("Linux reports no peak")?.trim().parse::<f64>()? * 1024.0 / 1e6)
}
