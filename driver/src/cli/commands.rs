//! `rootwise verify`, and the timings that every command reports.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use rootwise::{CompileError, Options, ParallelCompiler, Pass};

use crate::arguments::Compile;
use crate::exit::{Exit, note};
use crate::source::Source;

pub(crate) fn verify(
    files: &[PathBuf],
    compile: &Compile,
    out: &mut dyn Write,
) -> Result<(), Exit> {
    let mut options = compile.options();
    options.verify = true;
    let mut compiler = ParallelCompiler::new(options);
    let (mut functions, mut holes) = (0, 0);
    for file in files {
        let source = Source::read(file)?;
        let host = source.host(&compile.runtime())?;
        source.record(&host, options)?;
        for result in compiler.compile_each(&source.module, &host) {
            functions += 1;
            let Err(error) = result else { continue };
            holes += match &error {
                CompileError::Refused(error) => return Err(source.refuse(error)),
                CompileError::Holes { holes, .. } => holes.len(),
                // What cannot be proved counts as a hole.
                _ => 1,
            };
            writeln!(out, "{}: {error}\n", source.name)?;
        }
    }
    report_timings(compiler.timings(), &options);
    writeln!(out, "{functions} functions verified, {holes} holes")?;
    if holes == 0 { Ok(()) } else { Err(Exit::Found) }
}

pub(crate) fn report_timings(
    timings: impl Iterator<Item = (&'static Pass, Duration)>,
    options: &Options,
) {
    if options.time_passes {
        for (pass, time) in timings.filter(|(_, time)| !time.is_zero()) {
            note(format_args!("{:>10.3} ms  {}", time.as_secs_f64() * 1e3, pass.name()));
        }
    }
}
