//! Each target's compile time beside x64's, and its code size beside Cranelift's.

use anyhow::Result;
use rootwise::{Options, Target};

use super::Table;
use crate::cranelift::{self, Cranelift, Level};
use crate::measure::{Contestant, contest};
use crate::ours::{Rootwise, cost_of_verifying};
use crate::workloads::Recipe;

pub const TARGETS: [Target; 3] = [Target::X64, Target::Arm64, Target::Riscv64];

/// One workload at `full`. Each array follows [`TARGETS`].
pub struct AcrossTargets {
    pub recipe: Recipe,
    /// Compile time over that for x64.
    pub time: [f64; 3],
    /// Our bytes over Cranelift's at `speed`.
    pub size: [f64; 3],
    /// Verifying over compiling on arm64 and riscv64: the worst of both kinds of code.
    pub verify: f64,
}

pub fn run(recipes: &[Recipe]) -> Result<Vec<AcrossTargets>> {
    if recipes.is_empty() {
        return Ok(Vec::new());
    }
    let table = Table::start(
        "Each target at `full`: compile time over that for x64, and bytes of code beside \
         Cranelift's (CL) at `speed`.",
        &[
            "arm64 time",
            "riscv64 time",
            "x64 bytes",
            "CL",
            "arm64 bytes",
            "CL",
            "riscv64 bytes",
            "CL",
        ],
    );
    let mut rows = Vec::new();
    for recipe in recipes {
        let mut workload = recipe.build()?;
        let morphed = cranelift::admit(&mut workload)?;
        if morphed.is_empty() {
            continue;
        }
        let [mut x64, mut arm64, mut riscv64] = TARGETS.map(|target| {
            let mut options = Options::default();
            options.target = target;
            Rootwise::new(&workload, options)
        });
        let ours = contest([&mut x64, &mut arm64, &mut riscv64])?;
        let time = ours.map(|sample| sample.time.div_duration_f64(ours[0].time));

        let (mut cells, mut size) =
            (vec![format!("{:.2}", time[1]), format!("{:.2}", time[2])], [0.0; 3]);
        for (index, target) in TARGETS.into_iter().enumerate() {
            let theirs =
                Cranelift::new(&morphed, &workload.host, target, Level::Speed)?.sample()?;
            cells.extend([ours[index], theirs].map(|sample| sample.code_bytes.to_string()));
            size[index] = ours[index].code_bytes as f64 / theirs.code_bytes as f64;
        }
        let mut verify = 0f64;
        for &target in &TARGETS[1..] {
            verify = cost_of_verifying(&workload, target)?.into_iter().fold(verify, f64::max);
        }
        table.row(&workload.name, cells);
        rows.push(AcrossTargets { recipe: recipe.clone(), time, size, verify });
    }
    Ok(rows)
}
