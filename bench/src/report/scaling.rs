//! How Rootwise's time per instruction grows with the size of a function.

use anyhow::Result;
use rootwise::Opt;

use super::Table;
use super::bars::{Bar, Column, Figure};
use crate::measure::contest;
use crate::ours::Rootwise;
use crate::workloads::Recipe;

pub fn run(pairs: &[[Recipe; 2]]) -> Result<Vec<Figure>> {
    let table = Table::start(
        "Scaling of Rootwise at `full`, in ns per IR instruction.",
        &["blocks", "lowered", "at 1k", "at 100k", "ratio"],
    );
    let mut growths = Column::new();
    for [small, large] in pairs {
        let (small, large) = (small.build()?, large.build()?);
        let [at_small, at_large] =
            contest([&mut Rootwise::at(&small, Opt::Full), &mut Rootwise::at(&large, Opt::Full)])?;
        let (at_small, at_large) = (small.per_inst(at_small.time), large.per_inst(at_large.time));
        let growth = at_large / at_small;
        table.row(
            &large.name,
            [
                large.blocks().to_string(),
                large.insts_lowered()?.to_string(),
                format!("{at_small:.0}"),
                format!("{at_large:.0}"),
                format!("{growth:.2}"),
            ],
        );
        growths.push((large.name, growth));
    }
    Ok(Figure::worst("scaling", &growths, Bar::AtMost(1.5)).into_iter().collect())
}
