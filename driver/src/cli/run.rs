//! `rootwise run`.

use std::io::Write;

use rootwise::reference::{self, Failure, Outcome, ReferenceHost, Stats};
use rootwise::{Code, Compiler};

use crate::arguments::Run;
use crate::commands::report_timings;
use crate::exit::{Exit, note};
use crate::source::Source;

pub(crate) fn run(arguments: &Run, out: &mut dyn Write) -> Result<(), Exit> {
    let (options, run_options) = arguments.options();
    let source = Source::read(&arguments.file)?;
    let host = source.host(&run_options)?;
    let mut code = Vec::new();
    if !arguments.interpret || options.verify {
        let mut compiler = Compiler::new(options);
        code =
            compiler.compile_module(&source.module, &host).map_err(|e| source.not_compiled(e))?;
        report_timings(&compiler, &options);
    }
    let outcome = match arguments.interpret {
        true => reference::interpret(&source.module, &host, &arguments.args, out),
        false => run_natively(&source, &host, &code, &arguments.args, out)?,
    };

    let flushed = out.flush();
    if arguments.stats {
        report_stats(outcome.stats);
    }
    outcome.result.map_err(|failure| match failure {
        Failure::Refused(error) => source.refuse(&error),
        Failure::Undefined(error) => Exit::Failed(source.render(&error)),
        Failure::Output(error) => error.into(),
        failure => Exit::failed(failure),
    })?;
    Ok(flushed?)
}

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
#[allow(unsafe_code, reason = "this is where compiled code is run")]
fn run_natively(
    source: &Source,
    host: &ReferenceHost,
    code: &[Code],
    args: &[i64],
    out: &mut dyn Write,
) -> Result<Outcome, Exit> {
    // SAFETY: the code is this module's, for this host and machine. Running a program that may be
    // faulty is what the user asked for, and the process has nothing else to protect.
    Ok(unsafe { reference::run(&source.module, host, code, args, out) })
}

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
fn run_natively(
    _: &Source,
    _: &ReferenceHost,
    _: &[Code],
    _: &[i64],
    _: &mut dyn Write,
) -> Result<Outcome, Exit> {
    Err(Exit::bad_input("compiled code runs only on x64 Linux; use --interpret here"))
}

fn report_stats(stats: Stats) {
    note(format_args!("{} collections, {} objects moved", stats.collections, stats.objects_moved));
    let (all, stopped) = (stats.instructions, stats.instructions_with_collection);
    if all > 0 {
        let share = 100.0 * stopped as f64 / all as f64;
        note(format_args!(
            "{all} instructions executed, {stopped} with a collection ({share:.1}%)"
        ));
    }
}
