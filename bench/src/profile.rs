//! Rootwise alone, for finding where its time goes.

use std::time::Duration;

use anyhow::Result;
use rootwise::{Options, Pass};

use crate::measure::{self, Contestant};
use crate::ours::Rootwise;
use crate::report::Table;
use crate::workloads::Recipe;

/// Compiles each workload over and over.
pub fn spin(recipes: &[Recipe], options: Options, seconds: u32) -> Result<()> {
    let table = Table::start("Rootwise alone", &["runs", "best ns/inst"]);
    for recipe in recipes {
        let workload = recipe.build()?;
        let mut ours = Rootwise::new(&workload, options);
        let end = measure::now() + Duration::from_secs(seconds.into());
        let (mut best, mut runs) = (ours.sample()?.time, 1);
        while measure::now() < end {
            best = best.min(ours.sample()?.time);
            runs += 1;
        }
        table.row(&workload.name, [runs.to_string(), format!("{:.0}", workload.per_inst(best))]);
    }
    Ok(())
}

/// Prints the best time of each pass, by the compiler's own clock.
pub fn passes(recipes: &[Recipe], mut options: Options) -> Result<()> {
    options.time_passes = true;
    let headings: Vec<_> = Pass::ALL.iter().map(Pass::name).chain(["total"]).collect();
    let table = Table::start("Rootwise's passes, in ns per IR instruction", &headings);
    for recipe in recipes {
        let workload = recipe.build()?;
        let mut ours = Rootwise::new(&workload, options);
        let mut bests = vec![Duration::MAX; Pass::ALL.len()];
        measure::rounds(|| {
            let before = ours.compiler.timings();
            ours.sample()?;
            for ((best, (_, before)), (_, after)) in
                bests.iter_mut().zip(before).zip(ours.compiler.timings())
            {
                *best = (after - before).min(*best);
            }
            Ok(())
        })?;
        bests.push(bests.iter().sum());
        let cells = bests.iter().map(|&time| format!("{:.0}", workload.per_inst(time)));
        table.row(&workload.name, cells);
    }
    Ok(())
}
