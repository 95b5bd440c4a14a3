//! What it costs to verify the GC maps.

use anyhow::Result;
use rootwise::{Interruptible, Opt, Target};

use super::Table;
use super::bars::{Bar, Column, Figure};
use crate::measure::contest;
use crate::ours::{self, Rootwise};
use crate::workloads::Recipe;

pub fn run(recipes: &[Recipe]) -> Result<Vec<Figure>> {
    let table = Table::start(
        "What verifying adds to a compilation at `full`, over that compilation, for partially and for \
         fully interruptible code.",
        &["x64 part", "full", "arm64 part", "full", "riscv64 part", "full"],
    );
    let mut costs = Column::new();
    for recipe in recipes {
        let (workload, mut cells) = (recipe.build()?, Vec::new());
        for &target in Target::ALL {
            for interruptible in [Interruptible::Partial, Interruptible::Full] {
                let mut options = ours::options(target, Opt::Full);
                options.interruptible = interruptible;
                let mut plain = Rootwise::new(&workload, options);
                options.verify = true;
                let [plain, verified] =
                    contest([&mut plain, &mut Rootwise::new(&workload, options)])?;
                let cost = verified.time.saturating_sub(plain.time).div_duration_f64(plain.time);
                cells.push(format!("{cost:.2}"));
                costs.push((format!("{} for {target}", workload.name), cost));
            }
        }
        table.row(&workload.name, cells);
    }
    Ok(Figure::worst("verify_over_compile", &costs, Bar::AtMost(3.0)).into_iter().collect())
}
