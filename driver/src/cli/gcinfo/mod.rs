//! `rootwise gcinfo`: decoding GC info, in our own format or in CoreCLR's.

mod check;
mod input;
mod json;
mod text;

use std::io::Write;
use std::path::PathBuf;

use clap::{ArgGroup, Args, ValueEnum};
use rootwise::Target;
use rootwise::gcinfo::{Arch, DecodeError, GcMap, coreclr};

use self::check::Checker;
use crate::exit::Exit;
use crate::source::shown;

#[derive(Args)]
#[command(group = ArgGroup::new("input").required(true))]
pub(crate) struct Arguments {
    /// ELF objects or programs that `rootwise build` had a part in, or ReadyToRun images
    #[arg(value_name = "FILE", group = "input")]
    files: Vec<PathBuf>,
    /// The GC info of one function, in hexadecimal
    #[arg(long, group = "input")]
    hex: Option<String>,
    /// The format of those bytes, `rootwise` unless given. A file shows its own
    #[arg(long)]
    format: Option<Format>,
    /// x64, arm64 or riscv64: what bytes in CoreCLR's format are for, x64 unless given
    #[arg(long)]
    target: Option<Target>,
    /// Print a line of JSON for each function
    #[arg(long)]
    json: bool,
    /// Only check that each function means the same once it is decoded and encoded again
    #[arg(long, conflicts_with = "json")]
    check: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// Our own
    Rootwise,
    /// Version 4 of the .NET runtime's
    Coreclr,
}

/// One function's GC info, and where it was found.
struct Item<'a> {
    file: Option<&'a str>,
    name: Option<&'a str>,
    /// That of its code, unless it has yet to be linked.
    address: Option<u64>,
    /// The architecture, for a blob of CoreCLR's. Our own format names it.
    coreclr: Option<Arch>,
    /// Other data may follow the GC info.
    bytes: &'a [u8],
}

enum Decoded {
    Own(GcMap),
    Coreclr(coreclr::Decoded),
}

impl Item<'_> {
    fn decode(&self) -> Result<Decoded, DecodeError> {
        match self.coreclr {
            None => GcMap::decode(self.bytes).map(Decoded::Own),
            Some(arch) => coreclr::decode(arch, self.bytes).map(Decoded::Coreclr),
        }
    }

    /// What to call it, such as "a.o: `main`".
    fn title(&self) -> String {
        let file = self.file.map(|file| format!("{}: ", shown(file.as_ref()))).unwrap_or_default();
        let name = self.name.map_or("the method".into(), |it| format!("`{}`", it.escape_debug()));
        let address = self.address.map(|address| format!(" at {address:#x}")).unwrap_or_default();
        format!("{file}{name}{address}")
    }
}

impl Decoded {
    fn map(&self) -> &GcMap {
        match self {
            Self::Own(map) => map,
            Self::Coreclr(blob) => &blob.map,
        }
    }
}

pub(crate) fn run(arguments: &Arguments, out: &mut dyn Write) -> Result<(), Exit> {
    if arguments.check {
        let mut checker = Checker::default();
        input::for_each(arguments, |item| Ok(checker.check(item, out)?))?;
        return checker.conclude(out);
    }
    let mut count = 0;
    input::for_each(arguments, |item| {
        let decoded = item.decode();
        let decoded = decoded.map_err(|it| Exit::bad_input(format!("{}: {it}", item.title())))?;
        count += 1;
        if arguments.json {
            writeln!(out, "{}", json::function(item, &decoded))?;
        } else {
            write!(out, "{}", if count == 1 { "" } else { "\n" })?;
            text::function(out, item, &decoded)?;
        }
        Ok(())
    })?;
    if count == 0 && !arguments.json {
        writeln!(out, "no compiled functions")?;
    }
    Ok(())
}
