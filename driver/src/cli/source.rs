//! A `.rw` file, kept so that errors can point into it.

use std::env;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rootwise::ir::text::{self, ParseError};
use rootwise::ir::{Error, Module, limits};
use rootwise::record::Recorder;
use rootwise::reference::{self, ReferenceHost, RunOptions, SourceMap, Trace};
use rootwise::{Code, CompileError, Compiler, Options};

use crate::exit::Exit;
use crate::only::Only;

const MAX_BYTES: u64 = limits::SOURCE_BYTES as u64;

/// A path for a message. Like any name, it must not disturb that.
pub(crate) fn shown(path: &Path) -> String {
    rootwise::ir::Symbol::from(path.display().to_string()).to_string()
}

pub(crate) struct Source {
    pub(crate) name: String,
    text: String,
    pub(crate) module: Module,
}

impl Source {
    /// Reads and parses a file, or standard input for `-`.
    pub(crate) fn read(path: &Path) -> Result<Self, Exit> {
        let (name, text) = match path.to_str() {
            Some("-") => ("<stdin>".to_owned(), read_text(io::stdin())),
            _ => (shown(path), read_file(path)),
        };
        let text = text.map_err(|cause| Exit::bad_input(format!("cannot read {name}: {cause}")))?;
        match text::parse(&text) {
            Ok(module) => Ok(Self { name, text, module }),
            Err(error) => Err(Exit::BadInput(error.render(&name, &text))),
        }
    }

    pub(crate) fn host(&self, options: &RunOptions) -> Result<ReferenceHost, Exit> {
        ReferenceHost::new(&self.module, options).map_err(|error| self.refuse(&error))
    }

    /// Drops the functions that are not wanted.
    pub(crate) fn keep(&mut self, only: &Only) -> Result<(), Exit> {
        let mut numbers = 1..;
        (self.module.functions)
            .retain(|it| numbers.next().is_some_and(|n| only.includes(n, it.name())));
        only.check(self.module.functions.len(), &self.name)
    }

    /// Adds each function to the recording that `ROOTWISE_RECORD` names, if it names one. The host never
    /// changes an answer, so a compilation of its own will do, and leaves the real one as it is.
    pub(crate) fn record(&self, host: &ReferenceHost, options: Options) -> Result<(), Exit> {
        let Some(path) = env::var_os("ROOTWISE_RECORD").filter(|path| !path.is_empty()) else {
            return Ok(());
        };
        let refuse = |error| {
            Exit::bad_input(format!("cannot record to {}: {error}", shown(Path::new(&path))))
        };
        let enriches = env::var_os("ROOTWISE_ENRICH").is_none_or(|value| value != "0");
        let recorder = Recorder::open(&path).map_err(refuse)?.enriching(enriches);
        let mut compiler = Compiler::new(options);
        self.module.functions.iter().try_for_each(|function| {
            let witness = recorder.witness(function, options, host);
            _ = compiler.compile(function, &witness);
            witness.finish().map_err(refuse)
        })
    }

    /// An error, with the line that it is about.
    pub(crate) fn render(&self, error: &Error) -> String {
        ParseError::locate(error, &self.text).render(&self.name, &self.text)
    }

    /// The lines of a stack trace.
    pub(crate) fn show(&self, trace: &Trace) -> String {
        let positions = trace.frames.iter().filter_map(|frame| frame.position);
        SourceMap::new(&self.name, &self.text, positions).show(trace)
    }

    /// What an object needs to show its own traces.
    pub(crate) fn places(&self, code: &[Code]) -> SourceMap {
        reference::source_map(&self.name, &self.text, code)
    }

    pub(crate) fn refuse(&self, error: &Error) -> Exit {
        Exit::BadInput(self.render(error))
    }

    pub(crate) fn not_compiled(&self, error: CompileError) -> Exit {
        match error {
            CompileError::Refused(error) => self.refuse(&error),
            hole => Exit::failed(format!("{}: {hole}", self.name)),
        }
    }
}

fn read_file(path: &Path) -> io::Result<String> {
    let file = File::open(path)?;
    check_size(file.metadata()?.len())?;
    read_text(file)
}

fn read_text(input: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    check_size(input.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64)?;
    str::from_utf8(&bytes).map(tidied).map_err(|error| {
        let line = 1 + bytes[..error.valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
        io::Error::other(format!("line {line} is not UTF-8; save the file in that encoding"))
    })
}

fn check_size(bytes: u64) -> io::Result<()> {
    let refusal = || format!("it is larger than the limit of {} MiB", MAX_BYTES >> 20);
    if bytes <= MAX_BYTES { Ok(()) } else { Err(io::Error::other(refusal())) }
}

/// Drops what differs with the editor, and cannot be seen. Positions are offsets in the text, so it
/// would show in an object's bytes.
fn tidied(text: &str) -> String {
    let mut tidy = String::with_capacity(text.len() + 1);
    for line in text.strip_prefix('\u{feff}').unwrap_or(text).trim_end().lines() {
        tidy.extend([line.trim_end(), "\n"]);
    }
    tidy.pop();
    tidy
}
