//! Timing on a noisy machine: the thread's CPU time, contestants in turn, and the best run of each.

use std::time::Duration;

use anyhow::Result;
use rustix::time::{ClockId, clock_gettime};

/// A contest lasts this long, or for `MIN_ROUNDS` if that is longer.
const BUDGET: Duration = Duration::from_millis(500);
const MIN_ROUNDS: u32 = 3;
/// A contestant repeats until its turn has lasted this long, so that its caches are warm.
const TURN: Duration = Duration::from_millis(5);

/// What it took to compile every function of a workload once.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    pub time: Duration,
    /// The time that Cranelift's front end took to spill for stack maps, which is not in `time`.
    pub spilling: Duration,
    pub code_bytes: usize,
    /// The instructions of Cranelift's input, before that spilling.
    pub insts: usize,
}

/// A compiler, with its settings and a workload.
pub trait Contestant {
    /// Compiles the workload once.
    fn sample(&mut self) -> Result<Sample>;
}

/// The CPU time of this thread so far.
pub fn now() -> Duration {
    read(ClockId::ThreadCPUTime)
}

/// The CPU time of all threads so far.
pub fn process_time() -> Duration {
    read(ClockId::ProcessCPUTime)
}

fn read(clock: ClockId) -> Duration {
    let time = clock_gettime(clock);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Does `work`, and adds its CPU time to `total`.
pub fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let start = now();
    let result = work();
    *total += now() - start;
    result
}

/// Repeats `round` for as long as a contest lasts.
pub fn rounds(mut round: impl FnMut() -> Result<()>) -> Result<()> {
    let (start, mut done) = (now(), 0);
    while done < MIN_ROUNDS || now() - start < BUDGET {
        round()?;
        done += 1;
    }
    Ok(())
}

/// The best times of each contestant.
pub fn contest<const N: usize>(mut contestants: [&mut dyn Contestant; N]) -> Result<[Sample; N]> {
    let mut bests =
        [Sample { time: Duration::MAX, spilling: Duration::MAX, ..Sample::default() }; N];
    rounds(|| {
        for (contestant, best) in contestants.iter_mut().zip(&mut bests) {
            let start = now();
            loop {
                let sample = contestant.sample()?;
                let (time, spilling) =
                    (best.time.min(sample.time), best.spilling.min(sample.spilling));
                *best = Sample { time, spilling, ..sample };
                if now() - start >= TURN {
                    break;
                }
            }
        }
        Ok(())
    })?;
    Ok(bests)
}
