//! The time to stop two threads, and a hot loop's cost in each way of being stopped.

use anyhow::Result;

use super::Table;
use super::bars::{Bar, Figure};
use crate::threads::{self, LOOPS, Stopping};

pub fn run() -> Result<()> {
    let table = Table::start(
        "Microseconds to stop two running threads.",
        &["polls: median", "99th", "signals: median", "99th"],
    );
    for name in LOOPS {
        let mut cells = Vec::new();
        for way in [Stopping::AtPolls, Stopping::BySignal] {
            let times = threads::stops(name, way)?;
            let percentile = |n: usize| times[(times.len() * n).div_ceil(100) - 1];
            cells.extend([50, 99].map(|n| format!("{:.1}", 1e6 * percentile(n).as_secs_f64())));
        }
        table.row(name, cells);
    }

    let table = Table::start(
        "One round of a hot loop: with polls off, with polls, and fully interruptible.",
        &["off: insts", "ns", "polls: insts", "ns", "full: insts", "ns"],
    );
    let mut ratios = Vec::new();
    for name in LOOPS {
        let rounds @ [off, _, full] =
            threads::rounds(name, [Stopping::Never, Stopping::AtPolls, Stopping::BySignal])?;
        let cells = rounds.iter().flat_map(|round| {
            let instructions = round.instructions.map_or("-".to_owned(), |it| it.to_string());
            [instructions, format!("{:.2}", round.nanoseconds)]
        });
        table.row(name, cells);
        let both = full.instructions.zip(off.instructions);
        ratios.extend(both.map(|(full, off)| (name.to_owned(), full / off)));
    }
    println!();
    let worst = Figure::worst("full / polls off, instructions", &ratios, Bar::AtMost(1.0));
    worst.iter().for_each(Figure::print);
    Ok(())
}
