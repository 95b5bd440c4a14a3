//! `rootwise asm` and `rootwise ir`: listings, in colour on a terminal.

use std::io::{self, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use rootwise::html::Page;
use rootwise::ir::Module;
use rootwise::ir::internal::{Annotated, Mention};
use rootwise::{Compiler, Highlight, Listing, ParallelCompiler};

use crate::arguments::{Asm, Ir};
use crate::commands::report_timings;
use crate::exit::Exit;
use crate::page;
use crate::source::Source;

pub(crate) fn asm(arguments: &Asm, out: &mut dyn Write) -> Result<(), Exit> {
    let Asm { file, html, verify, only, compile } = arguments;
    if let Some(path) = html {
        return page::write(arguments, path, Page::add, out);
    }
    let mut source = Source::read(file)?;
    let host = source.host(&compile.runtime())?;
    source.keep(only)?;
    let mut options = compile.options();
    source.record(&host, options)?;
    (options.listing, options.verify) = (true, *verify);
    let mut compiler = ParallelCompiler::new(options);
    let code =
        compiler.compile_module(&source.module, &host).map_err(|e| source.not_compiled(e))?;
    for (index, listing) in code.iter().filter_map(|code| code.listing.as_ref()).enumerate() {
        write!(out, "{}", if index == 0 { "" } else { "\n" })?;
        write_listing(listing, out)?;
    }
    report_timings(compiler.timings(), &options);
    Ok(())
}

pub(crate) fn ir(arguments: &Ir, out: &mut dyn Write) -> Result<(), Exit> {
    let Ir { file, after, only, compile } = arguments;
    let mut source = Source::read(file)?;
    let host = after.map(|_| source.host(&compile.runtime())).transpose()?;
    source.keep(only)?;
    let mut module = source.module.clone();
    if let Some((pass, host)) = after.zip(host) {
        source.record(&host, compile.options())?;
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
    Ok(write_module(&module, out)?)
}

pub(crate) fn write_listing(listing: &Listing, out: &mut dyn Write) -> io::Result<()> {
    match has_colour() {
        true => paint(listing.pieces().map(|(piece, text)| (asm_style(piece), text)), out),
        false => write!(out, "{listing}"),
    }
}

pub(crate) fn write_module(module: &Module, out: &mut dyn Write) -> io::Result<()> {
    if !has_colour() {
        return write!(out, "{module}");
    }
    let text = Annotated::module(module);
    paint(text.pieces().map(|(mention, text)| (ir_style(mention), text)), out)
}

/// Whether standard output is a terminal that shows colour, and the user has not said `NO_COLOR`.
pub(crate) fn has_colour() -> bool {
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
