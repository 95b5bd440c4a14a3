//! `rootwise ir` and `rootwise asm`, on a recording.

use std::io::Write;
use std::path::Path;

use rootwise::html::Page;
use rootwise::ir::host::Host;
use rootwise::ir::{Function, Module};
use rootwise::record::internal::RECORDING;
use rootwise::{CompileError, Compiler, Options};

use super::input::{self, Input};
use crate::arguments::{Asm, Compile, Ir};
use crate::commands::report_timings;
use crate::exit::{Exit, note};
use crate::listings::{write_listing, write_module};
use crate::only::Only;
use crate::output::Output;

pub(crate) fn ir(arguments: &Ir, out: &mut dyn Write) -> Result<(), Exit> {
    let Ir { file, after, only, compile } = arguments;
    let rewrite = |compiler: &mut Compiler, function: &Function, host: &dyn Host| match after {
        Some(pass) => Ok(compiler.ir_after(pass, function, host)?.clone()),
        None => Ok(function.clone()),
    };
    each(
        file,
        only,
        compile,
        |_| {},
        rewrite,
        |function, gap| {
            let mut module = Module::default();
            module.functions.push(function);
            Ok(write!(out, "{gap}").and_then(|()| write_module(&module, out))?)
        },
    )
}

pub(crate) fn asm(arguments: &Asm, out: &mut dyn Write) -> Result<(), Exit> {
    let Asm { file, html, verify, only, compile } = arguments;
    if let Some(path) = html {
        return page(arguments, path, out);
    }
    let listed = |options: &mut Options| (options.listing, options.verify) = (true, *verify);
    each(file, only, compile, listed, Compiler::compile, |code, gap| {
        let listing = code.listing.expect("it was asked for");
        Ok(write!(out, "{gap}").and_then(|()| write_listing(&listing, out))?)
    })
}

/// What the verifier finds is on the page, so that is written even then.
fn page(arguments: &Asm, path: &Path, out: &mut dyn Write) -> Result<(), Exit> {
    let Asm { file, only, compile, .. } = arguments;
    let output = Output::new(path, file)?;
    let mut page = Page::new(&file.file_name().unwrap_or_default().to_string_lossy());
    let add = |compiler: &mut Compiler, function: &Function, host: &dyn Host| {
        page.add(compiler, function, host)
    };
    let ending = each(file, only, compile, |_| {}, add, |_, _| Ok(()));
    match (&ending, path.to_str()) {
        (Ok(()) | Err(Exit::Found), Some("-")) => write!(out, "{page}")?,
        (Ok(()) | Err(Exit::Found), _) => output.write(page.to_string().as_bytes())?,
        _ => {}
    }
    ending
}

/// Does `work` on each function that is wanted, and shows what comes of it, after a gap if it is not the
/// first. One that fails does not stop the rest.
fn each<T>(
    file: &Path,
    only: &Only,
    compile: &Compile,
    adjust: impl Fn(&mut Options),
    mut work: impl FnMut(&mut Compiler, &Function, &dyn Host) -> Result<T, CompileError>,
    mut show: impl FnMut(T, &str) -> Result<(), Exit>,
) -> Result<(), Exit> {
    compile.check_for_recording()?;
    let Input { name, entries, .. } = Input::open(file, &RECORDING)?;
    let (mut compiler, mut found, mut ending) = (Compiler::new(compile.options()), 0, Ok(()));
    for entry in entries {
        let recorded = match entry.and_then(|entry| input::unpack(&entry, only)) {
            Ok(Some(recorded)) => recorded,
            Ok(None) => continue,
            Err(error) => {
                note(format_args!("error: cannot read all of {name}: {error}"));
                ending = Err(Exit::Damaged);
                continue;
            }
        };
        let mut options = compile.over(recorded.options());
        adjust(&mut options);
        compiler.set_options(options);
        let (function, host) = (recorded.function(), recorded.host());
        let done = work(&mut compiler, function, &host);
        match (host.missing(), done) {
            (None, Ok(done)) => show(done, if found == 0 { "" } else { "\n" })?,
            (None, Err(error)) => {
                note(format_args!("error: {error}"));
                ending = ending.and(Err(Exit::Found));
            }
            (Some(question), _) => {
                note(format_args!("error: in `{}`: no answer to {question}", function.name()));
                ending = ending.and(Err(Exit::Missing));
            }
        }
        found += 1;
    }
    report_timings(compiler.timings(), &compile.options());
    ending.and(only.check(found, &name))
}
