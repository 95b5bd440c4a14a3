//! Each target's code size beside Cranelift's, and its compile time beside x64's.

use anyhow::Result;
use rootwise::ir::Function;
use rootwise::{Opt, Target};

use super::Table;
use super::bars::{Bar, Column, Figure};
use crate::cranelift::{Input, Level};
use crate::measure::{Contestant, contest};
use crate::ours::{self, Rootwise};
use crate::workloads::Recipe;

const TARGETS: [Target; 3] = [Target::X64, Target::Arm64, Target::Riscv64];

pub fn run(recipes: &[Recipe]) -> Result<Vec<Figure>> {
    let table = Table::start(
        "Each target at `full`: bytes of code, and their ratio to Cranelift's at `speed`. Then compile \
         time over that for x64.",
        &["x64", "ratio", "arm64", "ratio", "riscv64", "ratio", "arm64 time", "riscv64 time"],
    );
    let (mut sizes, mut times) = (TARGETS.map(|_| Column::new()), Column::new());
    for recipe in recipes {
        let workload = recipe.build()?;
        let [mut x64, mut arm64, mut riscv64] =
            TARGETS.map(|target| Rootwise::new(&workload, ours::options(target, Opt::Full)));
        let samples = contest([&mut x64, &mut arm64, &mut riscv64])?;

        let mut cells = Vec::new();
        for ((target, ours), sizes) in TARGETS.into_iter().zip(samples).zip(&mut sizes) {
            cells.push(ours.code_bytes.to_string());
            let Some(input) = Input::new(&workload, target, Level::Speed)? else {
                cells.push("-".to_owned());
                continue;
            };
            let theirs = input.compiler()?.sample()?;
            let ratio = ours.code_bytes as f64 / theirs.code_bytes as f64;
            cells.push(format!("{ratio:.2}"));
            sizes.extend(recipe.is_typical().then(|| (recipe.name(), ratio)));
        }
        for (target, sample) in TARGETS.into_iter().zip(samples).skip(1) {
            let ratio = sample.time.div_duration_f64(samples[0].time);
            cells.push(format!("{ratio:.2}"));
            // A target with no vectors compiles a far larger function in their place.
            if target.platform().is_some_and(|it| it.has_vectors())
                || !workload.module.functions.iter().any(Function::has_vectors)
            {
                times.push((format!("{} for {target}", workload.name), ratio));
            }
        }
        table.row(&workload.name, cells);
    }

    let (mut figures, mut means) = (Vec::new(), Column::new());
    for (target, sizes) in TARGETS.into_iter().zip(&sizes) {
        let mean = Figure::mean(&format!("code_size_ratio_{target}"), sizes, None);
        means.extend(mean.iter().map(|mean| (target.to_string(), mean.value)));
        figures.extend(mean);
    }
    figures.extend(Figure::worst("code_size_ratio", &means, Bar::AtMost(0.9)));
    figures.extend(Figure::worst("compile_time_over_x64", &times, Bar::AtMost(1.25)));
    Ok(figures)
}
