//! What it costs to stop a thread, and to be a thread that can be stopped.

mod machine;

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
pub use machine::{LOOPS, Stopping};
use machine::{Loop, Table, Thread};
use rootwise::runtime::vm::{CAN_SINGLE_STEP, Halted, Stack};

use crate::measure::{self, timed};

const RUNNERS: usize = 2;
const STOPS: usize = 5_000;
/// How long the threads run between stops.
const INTERVAL: Duration = Duration::from_micros(200);
const TIMED_ROUNDS: u32 = 5_000_000;
const COUNTED_ROUNDS: u32 = 1_000;

/// One round of a loop.
#[derive(Clone, Copy)]
pub struct Round {
    pub nanoseconds: f64,
    /// Unless this processor cannot count them.
    pub instructions: Option<f64>,
}

/// What a round of this loop takes when nobody stops it. The ways take turns, and each keeps its best.
pub fn rounds<const N: usize>(name: &str, ways: [Stopping; N]) -> Result<[Round; N]> {
    let images = ways.iter().map(|way| way.load()).collect::<Result<Vec<_>>>()?;
    let attach = |image| Thread::attach(&Arc::default(), Loop::find(image, name)?);
    let mut threads = images.iter().map(attach).collect::<Result<Vec<_>>>()?;
    let mut bests = [Round { nanoseconds: f64::INFINITY, instructions: None }; N];
    let table = Table::new();
    measure::rounds(|| {
        for (thread, best) in threads.iter_mut().zip(&mut bests) {
            let mut time = Duration::ZERO;
            timed(&mut time, || thread.run(&table, TIMED_ROUNDS.into()))?;
            let each = time.as_nanos() as f64 / f64::from(TIMED_ROUNDS);
            best.nanoseconds = best.nanoseconds.min(each);
        }
        Ok(())
    })?;
    if CAN_SINGLE_STEP {
        for (thread, best) in threads.iter_mut().zip(&mut bests) {
            let more = thread.count(1 + u64::from(COUNTED_ROUNDS))? - thread.count(1)?;
            best.instructions = Some(more as f64 / f64::from(COUNTED_ROUNDS));
        }
    }
    Ok(bests)
}

/// The times, shortest first, from asking for a stop until two threads in this loop have stopped.
pub fn stops(name: &str, way: Stopping) -> Result<Vec<Duration>> {
    let (image, world) = (way.load()?, Arc::default());
    let body = Loop::find(&image, name)?;
    let stopper = Thread::attach(&world, body)?.mutator;
    let tables = [(); RUNNERS].map(|()| Table::new());
    let rounds = || tables.each_ref().map(Table::round);
    thread::scope(|scope| {
        let run = |table| Thread::attach(&world, body)?.run(table, u64::MAX);
        let runners = tables.each_ref().map(|table| scope.spawn(move || run(table)));
        let (mut times, mut before) = (Vec::new(), [0; RUNNERS]);
        while times.len() < STOPS && !runners.iter().any(|runner| runner.is_finished()) {
            thread::sleep(INTERVAL);
            // One that has not moved since the last stop is not running yet.
            if rounds().iter().zip(&before).all(|(now, then)| now != then) {
                let start = Instant::now();
                let (time, reached) =
                    stopper.stop(&Stack::EMPTY, |_| (start.elapsed(), rounds()))?;
                times.push(time);
                before = reached;
            }
        }
        stopper.stop(&Stack::EMPTY, |stopped| stopped.halt())?;
        for runner in runners {
            let ending = runner.join().expect("a runner does not panic");
            ensure!(ending.as_ref().is_err_and(|it| it.is::<Halted>()), "`{name}`: {ending:?}");
        }
        times.sort();
        Ok(times)
    })
}
