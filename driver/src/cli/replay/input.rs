//! A recording or a result that a command reads.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use rootwise::record::internal::{Entries, Entry, Format, RECORDING};
use rootwise::record::{Error, Recorded};

use crate::exit::Exit;
use crate::only::Only;
use crate::source::shown;

pub(super) struct Input {
    pub(super) name: String,
    /// Its size, unless it is a stream.
    pub(super) bytes: Option<u64>,
    pub(super) entries: Entries<Box<dyn Read>>,
}

impl Input {
    /// Opens a file, or standard input for `-`.
    pub(super) fn open(path: &Path, format: &Format) -> Result<Self, Exit> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "<stdin>".to_owned() } else { shown(path) };
        let open = || -> Result<_, Error> {
            let input: Box<dyn Read> = match is_stdin {
                true => Box::new(io::stdin()),
                false => Box::new(BufReader::with_capacity(1 << 16, File::open(path)?)),
            };
            Entries::new(format, input)
        };
        let entries = open().map_err(|error| refuse(&name, &error))?;
        let bytes = path.metadata().ok().filter(|it| it.is_file() && !is_stdin).map(|it| it.len());
        Ok(Self { name, bytes, entries })
    }
}

pub(super) fn refuse(name: &str, error: &Error) -> Exit {
    Exit::bad_input(format!("cannot read {name}: {error}"))
}

/// Whether it starts as only our binary files do. Nothing of a stream is used up in finding out.
pub(crate) fn is_recording(path: &Path) -> bool {
    let mark = &RECORDING.magic[..3];
    if path == Path::new("-") {
        return io::stdin().lock().fill_buf().is_ok_and(|start| start.starts_with(mark));
    }
    let mut start = [0; 3];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == mark
}

/// The compilation in `entry`, if it is wanted.
pub(super) fn unpack(entry: &Entry, only: &Only) -> Result<Option<Recorded>, Error> {
    let is_wanted = !only.is_given() || only.includes(entry.number, &entry.peek()?);
    is_wanted.then(|| entry.unpack()).transpose()
}
