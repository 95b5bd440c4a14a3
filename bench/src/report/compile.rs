//! Compile time, against Cranelift's.

use anyhow::Result;
use rootwise::{Opt, Target};

use super::Table;
use super::bars::{Bar, Column, Figure};
use crate::cranelift::{Input, Level};
use crate::measure::contest;
use crate::ours::Rootwise;
use crate::workloads::Recipe;

pub fn run(recipes: &[Recipe]) -> Result<Vec<Figure>> {
    let table = Table::start(
        "Compile time for x64, in ns per IR instruction: Rootwise at `full` and `min`, Cranelift (CL) at \
         `speed` and `none`.\nCranelift's stack-map spilling is in neither speed-up.",
        &[
            "insts", "lowered", "CL insts", "full", "CL speed", "speed-up", "min", "CL none",
            "speed-up", "CL spill",
        ],
    );
    let (mut at_full, mut at_min) = (Column::new(), Column::new());
    for recipe in recipes {
        let workload = recipe.build()?;
        let Some(for_speed) = Input::new(&workload, Target::X64, Level::Speed)? else { continue };
        let Some(for_none) = Input::new(&workload, Target::X64, Level::None)? else { continue };
        let [full, speed, min, none] = contest([
            &mut Rootwise::at(&workload, Opt::Full),
            &mut for_speed.compiler()?,
            &mut Rootwise::at(&workload, Opt::Min),
            &mut for_none.compiler()?,
        ])?;
        let speedups =
            [speed.time.div_duration_f64(full.time), none.time.div_duration_f64(min.time)];
        let per_inst = |time| format!("{:.0}", workload.per_inst(time));
        table.row(
            &workload.name,
            [
                workload.insts().to_string(),
                workload.insts_lowered()?.to_string(),
                speed.insts.to_string(),
                per_inst(full.time),
                per_inst(speed.time),
                format!("{:.1}", speedups[0]),
                per_inst(min.time),
                per_inst(none.time),
                format!("{:.1}", speedups[1]),
                per_inst(speed.spilling),
            ],
        );
        if recipe.is_typical() {
            at_full.push((recipe.name(), speedups[0]));
            at_min.push((recipe.name(), speedups[1]));
        }
    }
    let figures = [
        Figure::mean("compile_speedup_full", &at_full, Some(Bar::AtLeast(4.0))),
        Figure::mean("compile_speedup_min", &at_min, Some(Bar::AtLeast(3.0))),
    ];
    Ok(figures.into_iter().flatten().collect())
}
