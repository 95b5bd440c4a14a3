//! A module on two threads, against one.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rayon::ThreadPoolBuilder;
use rootwise::{Compiler, Opt, ParallelCompiler, Target};

use super::Table;
use super::bars::{Bar, Column, Figure};
use crate::measure::process_time;
use crate::ours;
use crate::workloads::{Recipe, Workload};

/// Many, since only a round in which both processors are free counts.
const ROUNDS: usize = 40;

pub fn run(recipes: &[Recipe]) -> Result<Vec<Figure>> {
    let table = Table::start(
        "A module at `full` on one thread and on two, in ms: by the wall clock, and the CPU time of all \
         threads. The code is the same.",
        &["one", "two", "speed-up", "one: CPU", "two: CPU"],
    );
    let (options, mut speedups) = (ours::options(Target::X64, Opt::Full), Column::new());
    let pool = ThreadPoolBuilder::new().num_threads(2).build()?;
    for recipe in recipes {
        let Workload { name, module, host, .. } = recipe.build()?;
        let (mut single, mut parallel) = (Compiler::new(options), ParallelCompiler::new(options));
        let [mut one, mut two] = [Best { wall: Duration::MAX, cpu: Duration::MAX }; 2];
        for _ in 0..ROUNDS {
            let expected = one.time(|| single.compile_module(&module, &host))?;
            let code = two.time(|| pool.install(|| parallel.compile_module(&module, &host)))?;
            ensure!(code == expected, "two threads compile {name} to other code than one");
        }
        let speedup = one.wall.div_duration_f64(two.wall);
        let [one, two, one_cpu, two_cpu] = [one.wall, two.wall, one.cpu, two.cpu]
            .map(|time| format!("{:.1}", 1e3 * time.as_secs_f64()));
        table.row(&name, [one, two, format!("{speedup:.2}"), one_cpu, two_cpu]);
        speedups.push((name, speedup));
    }
    Ok(Figure::worst("two_thread_speedup", &speedups, Bar::AtLeast(1.7)).into_iter().collect())
}

#[derive(Clone, Copy)]
struct Best {
    wall: Duration,
    cpu: Duration,
}

impl Best {
    fn time<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let (wall, cpu) = (Instant::now(), process_time());
        let result = work();
        *self =
            Self { wall: self.wall.min(wall.elapsed()), cpu: self.cpu.min(process_time() - cpu) };
        result
    }
}
