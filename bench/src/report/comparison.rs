//! Compile time and code size, against Cranelift.

use anyhow::Result;
use rootwise::{Opt, Target};

use super::{Table, verify_cell};
use crate::cranelift::{self, Cranelift, Level};
use crate::measure::contest;
use crate::ours::{Rootwise, cost_of_verifying};
use crate::workloads::Recipe;

pub struct Comparison {
    pub recipe: Recipe,
    /// Our `full` over Cranelift's `speed`.
    pub full: f64,
    /// Our `min` over Cranelift's `none`.
    pub min: f64,
    /// Verifying over compiling, partially and fully interruptible.
    pub verify: [f64; 2],
}

pub fn run(recipes: &[Recipe]) -> Result<Vec<Comparison>> {
    if recipes.is_empty() {
        return Ok(Vec::new());
    }
    let table = Table::start(
        "Compile time for x64, in ns per IR instruction: Rootwise at `full` and `min`, Cranelift (CL) at \
         `speed` and `none`.\nCranelift's stack-map spilling is in neither ratio. `verify` is \
         verifying over compiling, partially and fully interruptible.",
        &[
            "insts",
            "CL insts",
            "blocks",
            "full",
            "CL speed",
            "ratio",
            "min",
            "CL none",
            "ratio",
            "CL spill",
            "bytes",
            "CL bytes",
            "verify part / full",
        ],
    );
    let mut comparisons = Vec::new();
    for recipe in recipes {
        let mut workload = recipe.build()?;
        let morphed = cranelift::admit(&mut workload)?;
        if morphed.is_empty() {
            continue;
        }
        let [full, speed, min, none] = contest([
            &mut Rootwise::at(&workload, Opt::Full),
            &mut Cranelift::new(&morphed, &workload.host, Target::X64, Level::Speed)?,
            &mut Rootwise::at(&workload, Opt::Min),
            &mut Cranelift::new(&morphed, &workload.host, Target::X64, Level::None)?,
        ])?;
        let comparison = Comparison {
            recipe: recipe.clone(),
            full: full.time.div_duration_f64(speed.time),
            min: min.time.div_duration_f64(none.time),
            verify: cost_of_verifying(&workload, Target::X64)?,
        };
        let per_inst = |time| format!("{:.0}", workload.per_inst(time));
        table.row(
            &workload.name,
            [
                workload.insts().to_string(),
                speed.insts.to_string(),
                workload.blocks().to_string(),
                per_inst(full.time),
                per_inst(speed.time),
                format!("{:.3}", comparison.full),
                per_inst(min.time),
                per_inst(none.time),
                format!("{:.3}", comparison.min),
                per_inst(speed.spilling.min(none.spilling)),
                full.code_bytes.to_string(),
                speed.code_bytes.to_string(),
                verify_cell(comparison.verify),
            ],
        );
        comparisons.push(comparison);
    }
    Ok(comparisons)
}
