//! The ways in which a command ends early, and their exit statuses.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

#[derive(Debug)]
pub(crate) enum Exit {
    /// The program trapped, or could not be compiled safely: status 1.
    Failed(String),
    /// A check found something, and the output says what: status 1.
    Found,
    /// The input or the command line is wrong: status 2.
    BadInput(String),
    /// Whoever reads the output has seen enough, as `head` does.
    PipeClosed,
}

impl Exit {
    pub(crate) fn failed(cause: impl Display) -> Self {
        Self::Failed(format!("error: {cause}"))
    }

    pub(crate) fn bad_input(cause: impl Display) -> Self {
        Self::BadInput(format!("error: {cause}"))
    }

    pub(crate) fn report(self) -> ExitCode {
        let (message, status) = match self {
            Self::Failed(message) => (message, 1),
            Self::BadInput(message) => (message, 2),
            Self::Found => return ExitCode::from(1),
            Self::PipeClosed => return ExitCode::SUCCESS,
        };
        note(message);
        ExitCode::from(status)
    }
}

/// Writes a line to standard error. If that fails, there is nobody left to tell.
pub(crate) fn note(message: impl Display) {
    _ = writeln!(io::stderr(), "{message}");
}

/// A failure to write the output.
impl From<io::Error> for Exit {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::PipeClosed,
            _ => Self::failed(format!("cannot write the output: {error}")),
        }
    }
}
