//! How Rootwise's time per instruction grows with the size of a function.

use anyhow::Result;
use rootwise::{Opt, Target};

use super::{Table, verify_cell};
use crate::measure::contest;
use crate::ours::{Rootwise, cost_of_verifying};
use crate::workloads::Recipe;

pub struct Scaling {
    pub large: Recipe,
    /// Time per instruction in the large function over that in the small ones.
    pub growth: f64,
    /// Verifying over compiling the large function, partially and fully interruptible.
    pub verify: [f64; 2],
}

pub fn run(pairs: &[[Recipe; 2]]) -> Result<Vec<Scaling>> {
    if pairs.is_empty() {
        return Ok(Vec::new());
    }
    let table = Table::start(
        "Scaling of Rootwise at `full`, in ns per IR instruction",
        &["blocks", "at 1k", "at 100k", "ratio", "verify part / full"],
    );
    let mut scalings = Vec::new();
    for [small, recipe] in pairs {
        let (small, large) = (small.build()?, recipe.build()?);
        let [at_small, at_large] =
            contest([&mut Rootwise::at(&small, Opt::Full), &mut Rootwise::at(&large, Opt::Full)])?;
        let verify = cost_of_verifying(&large, Target::X64)?;
        let (at_small, at_large) = (small.per_inst(at_small.time), large.per_inst(at_large.time));
        let growth = at_large / at_small;
        table.row(
            &large.name,
            [
                large.blocks().to_string(),
                format!("{at_small:.0}"),
                format!("{at_large:.0}"),
                format!("{growth:.2}"),
                verify_cell(verify),
            ],
        );
        scalings.push(Scaling { large: recipe.clone(), growth, verify });
    }
    Ok(scalings)
}
