//! The commands that compile a program without running it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rootwise::{CompileError, Compiler, Options, ParallelCompiler, Pass};

use crate::arguments::Compile;
use crate::exit::{Exit, note};
use crate::source::Source;

pub(crate) fn asm(file: &Path, compile: &Compile, out: &mut dyn Write) -> Result<(), Exit> {
    let source = Source::read(file)?;
    let host = source.host(&compile.runtime())?;
    let mut options = compile.options();
    options.listing = true;
    let mut compiler = ParallelCompiler::new(options);
    let code =
        compiler.compile_module(&source.module, &host).map_err(|e| source.not_compiled(e))?;
    for (index, listing) in code.iter().filter_map(|code| code.listing.as_ref()).enumerate() {
        write!(out, "{}{listing}", if index == 0 { "" } else { "\n" })?;
    }
    report_timings(compiler.timings(), &options);
    Ok(())
}

pub(crate) fn ir(
    file: &Path,
    after: Option<&Pass>,
    compile: &Compile,
    out: &mut dyn Write,
) -> Result<(), Exit> {
    let source = Source::read(file)?;
    let mut module = source.module.clone();
    if let Some(pass) = after {
        let host = source.host(&compile.runtime())?;
        let mut compiler = Compiler::new(compile.options());
        for function in &mut module.functions {
            let rewritten = compiler.ir_after(pass, function, &host);
            *function = rewritten.map_err(|error| source.refuse(&error))?.clone();
        }
        // Its calls now say for themselves how the pieces travel.
        for import in &mut module.externs {
            import.signature.take_if(|signature| !signature.is_flat());
        }
        report_timings(compiler.timings(), &compile.options());
    }
    Ok(write!(out, "{module}")?)
}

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
        for result in compiler.compile_each(&source.module, &host) {
            functions += 1;
            let Err(error) = result else { continue };
            holes += match &error {
                CompileError::Refused(error) => return Err(source.refuse(error)),
                CompileError::Holes { holes, .. } => holes.len(),
                // What cannot be proved counts as a hole.
                _ => 1,
            };
            writeln!(out, "{}: {error}\n", file.display())?;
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
