//! Running a program, on whichever machine: `rootwise run`, and the emulator's version of it.

use std::io::Write;

use rootwise::ir::Module;
use rootwise::reference::{self, Failure, Outcome, ReferenceHost};
use rootwise::{Code, ParallelCompiler};

use crate::arguments::Run;
use crate::commands::report_timings;
use crate::exit::{Exit, note};
use crate::source::Source;

pub(crate) fn run(
    arguments: &Run,
    out: &mut (dyn Write + Send),
    execute: impl FnOnce(&Module, &ReferenceHost, &[Code], &[i64], &mut (dyn Write + Send)) -> Outcome,
) -> Result<(), Exit> {
    let (options, run_options) = arguments.options();
    let source = Source::read(&arguments.file)?;
    let host = source.host(&run_options)?;
    let mut code = Vec::new();
    if !arguments.interpret || options.verify {
        source.record(&host, options)?;
        let mut compiler = ParallelCompiler::new(options);
        code =
            compiler.compile_module(&source.module, &host).map_err(|e| source.not_compiled(e))?;
        report_timings(compiler.timings(), &options);
    }
    let outcome = match arguments.interpret {
        true => reference::interpret(&source.module, &host, &arguments.args, out),
        false => execute(&source.module, &host, &code, &arguments.args, out),
    };

    let flushed = out.flush();
    if options.profiler_hooks {
        outcome.profile.iter().for_each(|calls| note(format_args!("{calls}")));
    }
    if arguments.stats {
        note(outcome.stats);
    }
    outcome.result.map_err(|failure| match failure {
        Failure::Refused(error) => source.refuse(&error),
        Failure::Undefined(error) => Exit::Failed(source.render(&error)),
        Failure::Output(error) => error.into(),
        failure => Exit::failed(format!("{failure}\n{}", source.show(&outcome.trace)).trim_end()),
    })?;
    Ok(flushed?)
}
