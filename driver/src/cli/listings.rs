//! `rootwise asm` and `rootwise ir`: listings, in colour on a terminal.

use std::io::{self, Write};
use std::path::Path;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use rootwise::html::Page;
use rootwise::ir::internal::{Annotated, Mention};
use rootwise::{Compiler, Highlight, ParallelCompiler, Pass};

use crate::arguments::{Asm, Compile};
use crate::commands::report_timings;
use crate::exit::Exit;
use crate::page;
use crate::source::Source;

pub(crate) fn asm(arguments: &Asm, out: &mut dyn Write) -> Result<(), Exit> {
    let Asm { file, html, verify, compile } = arguments;
    if let Some(path) = html {
        return page::write(file, path, compile, Page::add, out);
    }
    let source = Source::read(file)?;
    let host = source.host(&compile.runtime())?;
    let mut options = compile.options();
    (options.listing, options.verify) = (true, *verify);
    let mut compiler = ParallelCompiler::new(options);
    let code =
        compiler.compile_module(&source.module, &host).map_err(|e| source.not_compiled(e))?;
    let has_colour = has_colour();
    for (index, listing) in code.iter().filter_map(|code| code.listing.as_ref()).enumerate() {
        write!(out, "{}", if index == 0 { "" } else { "\n" })?;
        match has_colour {
            true => paint(listing.pieces().map(|(piece, text)| (asm_style(piece), text)), out),
            false => write!(out, "{listing}"),
        }?;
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
    if !has_colour() {
        return Ok(write!(out, "{module}")?);
    }
    let text = Annotated::module(&module);
    Ok(paint(text.pieces().map(|(mention, text)| (ir_style(mention), text)), out)?)
}

/// Whether standard output is a terminal that shows colour, and the user has not said `NO_COLOR`.
fn has_colour() -> bool {
    AutoStream::choice(&io::stdout()) != ColorChoice::Never
}

fn paint<'a>(
    mut pieces: impl Iterator<Item = (Style, &'a str)>,
    out: &mut dyn Write,
) -> io::Result<()> {
    pieces.try_for_each(|(style, text)| write!(out, "{style}{text}{style:#}"))
}

const LABEL: Style = AnsiColor::Blue.on_default().bold();
const ADDRESS: Style = AnsiColor::Blue.on_default();
const OPERATION: Style = Style::new().bold();

fn asm_style(piece: Highlight) -> Style {
    match piece {
        Highlight::Label => LABEL,
        Highlight::Address => ADDRESS,
        Highlight::Mnemonic => OPERATION,
        Highlight::Offset | Highlight::Comment => Style::new().dimmed(),
        Highlight::NoGc => AnsiColor::Magenta.on_default(),
        Highlight::Safepoint => AnsiColor::Cyan.on_default(),
        Highlight::Born => AnsiColor::Green.on_default(),
        Highlight::Died => AnsiColor::Red.on_default(),
        _ => Style::new(),
    }
}

fn ir_style(mention: Option<Mention>) -> Style {
    match mention {
        Some(Mention::Label(_)) => LABEL,
        Some(Mention::Target(_)) => ADDRESS,
        Some(Mention::Operation(_)) => OPERATION,
        Some(Mention::Definition(_)) => AnsiColor::Green.on_default(),
        Some(Mention::Constant(_)) => AnsiColor::Cyan.on_default(),
        _ => Style::new(),
    }
}
