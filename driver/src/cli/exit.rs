//! How a command ends, and its exit status.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::process::ExitCode;
use std::{panic, thread};

/// The stack that programs run on, whatever `ulimit -s` says.
const STACK_BYTES: usize = 64 << 20;

/// Runs a command that writes to standard output, and reports how it ended.
pub(crate) fn conclude(
    command: impl FnOnce(&mut (dyn Write + Send)) -> Result<(), Exit> + Send + 'static,
) -> ExitCode {
    let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn(|| {
        let stdout = io::stdout();
        // Standard output is flushed at each line, which only a person watching needs.
        let buffer = if stdout.is_terminal() { 0 } else { 1 << 16 };
        let out = &mut BufWriter::with_capacity(buffer, stdout);
        let outcome = command(out);
        outcome.and(out.flush().map_err(Exit::from))
    });
    let outcome = match worker {
        Ok(worker) => worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload)),
        Err(error) => Err(Exit::failed(format!("cannot make a stack to run on: {error}"))),
    };
    outcome.map_or_else(Exit::report, |()| ExitCode::SUCCESS)
}

/// Why a command ends early.
#[derive(Debug)]
pub(crate) enum Exit {
    /// The program trapped, or could not be compiled safely: status 1.
    Failed(String),
    /// A check found something, and the output says what: status 1.
    Found,
    /// The input or the command line is wrong: status 2.
    BadInput(String),
    /// Some of the input could not be read, as has been said: status 2.
    Damaged,
    /// A recording lacks some answers, as has been said: status 3.
    Missing,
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
            Self::Damaged => return ExitCode::from(2),
            Self::Missing => return ExitCode::from(3),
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
