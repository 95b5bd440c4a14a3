//! A `.rw` file, kept so that errors can point into it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rootwise::ir::text::{self, ParseError};
use rootwise::ir::{Error, Module};
use rootwise::reference::{self, ReferenceHost, RunOptions, SourceMap, Trace};
use rootwise::{Code, CompileError};

use crate::exit::Exit;

const MAX_BYTES: u64 = 256 << 20;

pub(crate) struct Source {
    name: String,
    text: String,
    pub(crate) module: Module,
}

impl Source {
    /// Reads and parses a file, or standard input for `-`.
    pub(crate) fn read(path: &Path) -> Result<Self, Exit> {
        let (name, text) = match path.to_str() {
            Some("-") => ("<stdin>".to_owned(), read_limited(io::stdin())),
            _ => (path.display().to_string(), File::open(path).and_then(read_limited)),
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

fn read_limited(input: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    if input.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other(format!(
            "it is larger than the limit of {} MiB",
            MAX_BYTES >> 20
        )));
    }
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = 1 + valid.iter().filter(|&&byte| byte == b'\n').count();
        io::Error::other(format!("line {line} is not UTF-8; save the file in that encoding"))
    })
}
