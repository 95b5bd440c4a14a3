//! Reading a recording.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use rootwise_ir::Function;
use rootwise_ir::internal::stored::{Reader, Stored, Unreadable, Writer};

use super::container::{Entries, Format};
use super::questions::Answers;
use super::{Error, RecordedHost, options};
use crate::Options;

/// The format of recordings. An entry is a [`Recorded`], which starts with its function's name.
pub const RECORDING: Format = Format { magic: *b"\x89RWrec\r\n", version: 1, noun: "a recording" };

/// The compilations in a file, one at a time.
///
/// An entry that cannot be read gives an error, and those after it still follow if they can be found.
#[derive(Debug)]
pub struct Recording(Entries<BufReader<File>>);

impl Recording {
    /// Opens the recording at `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Entries::new(&RECORDING, BufReader::new(File::open(path)?)).map(Self)
    }
}

impl Iterator for Recording {
    type Item = Result<Recorded, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.0.next()?.and_then(|entry| entry.unpack()))
    }
}

/// One compilation.
#[derive(Debug)]
pub struct Recorded {
    function: Function,
    options: Options,
    answers: Answers,
}

impl Recorded {
    /// The function, as the compiler was given it.
    pub fn function(&self) -> &Function {
        &self.function
    }

    /// The options, with every check and dump off.
    pub fn options(&self) -> Options {
        self.options
    }

    /// A host for compiling it once.
    pub fn host(&self) -> RecordedHost<'_> {
        RecordedHost::new(&self.answers)
    }
}

pub(super) fn put(function: &Function, options: &Options, answers: &Answers, to: &mut Writer) {
    to.put(function);
    options::put(options, to);
    to.put(answers);
}

#[doc(hidden)]
impl Stored for Recorded {
    fn put(&self, to: &mut Writer) {
        put(&self.function, &self.options, &self.answers, to);
    }

    fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
        Ok(Self { function: from.get()?, options: options::get(from)?, answers: from.get()? })
    }
}
