//! `rootwise replay`, and the other commands that read recordings and their results.
//!
//! Entries are read a batch at a time, replayed in parallel and reported in order. So memory is bounded,
//! and the output is the same on any number of threads.

mod arguments;
mod diff;
mod input;
mod outcome;
pub(crate) mod show;
#[cfg(test)]
mod tests;
mod worker;

use std::io::Write;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

pub(crate) use arguments::{Diff, Replay};
pub(crate) use diff::diff;
use indicatif::{ProgressBar, ProgressStyle};
pub(crate) use input::is_recording;
use rayon::prelude::*;
use rootwise::record::Error;
use rootwise::record::internal::{Entry, Format, RECORDING};
use rootwise::{Compiler, Options, Pass};

use self::input::Input;
use self::outcome::{RESULT, Status};
use self::worker::{Compile, Replayed};
use crate::commands::report_timings;
use crate::exit::{Exit, note};
use crate::output::{Draft, Output};

/// A batch ends when it has this many entries for each thread, or has this weight.
const BATCH_ENTRIES: usize = 256;
const BATCH_BYTES: usize = 32 << 20;

#[derive(Default)]
struct Tally {
    functions: usize,
    failed: usize,
    missing: usize,
    holes: usize,
    is_damaged: bool,
}

pub(crate) fn replay(arguments: &Replay, out: &mut dyn Write) -> Result<(), Exit> {
    replay_with(Compiler::compile, arguments, out)
}

fn replay_with(compile: Compile, arguments: &Replay, out: &mut dyn Write) -> Result<(), Exit> {
    let Replay { file, output, clean, shard, compile: overrides, .. } = arguments;
    overrides.check_for_recording()?;
    let Input { name, bytes, entries } = Input::open(file, &RECORDING)?;
    if let (Some(output), Some(clean)) = (output, clean)
        && std::path::absolute(output).ok() == std::path::absolute(clean).ok()
    {
        return Err(Exit::bad_input("-o and --clean need different files"));
    }
    let mut result = begin(output.as_deref(), file, &RESULT)?;
    let mut cleaned = begin(clean.as_deref(), file, &RECORDING)?;

    let progress = progress_bar(bytes);
    let advance = |entry: &Entry| progress.inc(entry.as_bytes().len() as u64);
    let mut entries = entries.filter(|entry| match (entry, shard) {
        (Ok(entry), Some(shard)) if !shard.includes(entry.number) => {
            advance(entry);
            false
        }
        _ => true,
    });
    let threads = rayon::current_num_threads();
    let compilers: Vec<_> =
        (0..threads).map(|_| Mutex::new(Compiler::new(Options::default()))).collect();
    let mut tally = Tally::default();
    while let batch = next_batch(&mut entries, threads)
        && !batch.is_empty()
    {
        let work = batch.into_par_iter().with_max_len(1).map(|entry| {
            let (entry, own) = (entry?, &compilers[rayon::current_thread_index().unwrap_or(0)]);
            let compiler = &mut own.lock().expect(NO_PANIC);
            let replayed = worker::replay(compiler, compile, &entry, arguments);
            advance(&entry);
            Ok(replayed?.map(|replayed| (entry, replayed)))
        });
        for done in work.collect::<Vec<_>>().into_iter().filter_map(Result::transpose) {
            let Ok((entry, replayed)) = done.inspect_err(|error| {
                tally.is_damaged = true;
                progress
                    .suspend(|| note(format_args!("error: cannot read all of {name}: {error}")));
            }) as Result<_, Error>
            else {
                continue;
            };
            tally.count(&replayed);
            if let Some(report) = &replayed.report {
                progress.suspend(|| writeln!(out, "{report}"))?;
            }
            append(&mut result, replayed.result.as_ref())?;
            append(&mut cleaned, Some(&entry).filter(|_| replayed.status == Status::Compiled))?;
        }
    }
    progress.finish_and_clear();

    if shard.is_none() && !tally.is_damaged {
        arguments.only.check(tally.functions, &name)?;
    }
    [result, cleaned].into_iter().flatten().try_for_each(Draft::commit)?;
    report_timings(summed_timings(compilers), &overrides.options());
    tally.conclude(out)
}

const NO_PANIC: &str = "a worker catches the compiler's panics";

fn begin<'a>(
    path: Option<&'a Path>,
    input: &Path,
    format: &Format,
) -> Result<Option<Draft<'a>>, Exit> {
    let Some(path) = path else { return Ok(None) };
    let mut draft = Output::new(path, input)?.begin()?;
    draft.append(&format.header())?;
    Ok(Some(draft))
}

fn append(draft: &mut Option<Draft<'_>>, entry: Option<&Entry>) -> Result<(), Exit> {
    draft.as_mut().zip(entry).map_or(Ok(()), |(draft, entry)| draft.append(entry.as_bytes()))
}

/// It is drawn only if standard error is a terminal.
fn progress_bar(bytes: Option<u64>) -> ProgressBar {
    let (bar, template) = match bytes {
        Some(bytes) => (ProgressBar::new(bytes), "{wide_bar} {percent:>3}%, {eta} left"),
        None => (ProgressBar::no_length(), "{spinner} {bytes} in {elapsed}"),
    };
    bar.with_style(ProgressStyle::with_template(template).expect("the template is valid"))
        .with_finish(indicatif::ProgressFinish::AndClear)
}

fn next_batch(
    entries: &mut impl Iterator<Item = Result<Entry, Error>>,
    threads: usize,
) -> Vec<Result<Entry, Error>> {
    let (mut batch, mut weight) = (Vec::new(), 0);
    while batch.len() < BATCH_ENTRIES * threads
        && weight < BATCH_BYTES
        && let Some(entry) = entries.next()
    {
        weight += entry.as_ref().map_or(0, Entry::weight);
        batch.push(entry);
    }
    batch
}

fn summed_timings(
    compilers: Vec<Mutex<Compiler>>,
) -> impl Iterator<Item = (&'static Pass, Duration)> {
    let mut totals = [Duration::ZERO; Pass::ALL.len()];
    for compiler in compilers {
        let timings = compiler.into_inner().expect(NO_PANIC).timings();
        totals.iter_mut().zip(timings).for_each(|(total, (_, time))| *total += time);
    }
    Pass::ALL.iter().zip(totals)
}

impl Tally {
    fn count(&mut self, replayed: &Replayed) {
        self.functions += 1;
        self.failed += usize::from(replayed.status == Status::Failed);
        self.missing += usize::from(replayed.status == Status::Missing);
        self.holes += replayed.holes;
    }

    fn conclude(self, out: &mut dyn Write) -> Result<(), Exit> {
        let Self { functions, failed, missing, holes, is_damaged } = self;
        writeln!(out, "{functions} functions, {failed} failed, {missing} missing, {holes} holes")?;
        match () {
            () if is_damaged => Err(Exit::Damaged),
            () if failed + holes > 0 => Err(Exit::Found),
            () if missing > 0 => Err(Exit::Missing),
            () => Ok(()),
        }
    }
}
