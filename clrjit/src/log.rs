//! `ROOTWISE_LOG`: a line for each method.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Write};
use std::sync::LazyLock;
use std::time::Duration;

use rootwise::ir::Symbol;

use crate::outcome::{Refusal, Result};
use crate::runtime::thread_cpu_time;
use crate::settings::SETTINGS;

/// Each line is one write at the end, so threads and processes can share the file.
static FILE: LazyLock<Option<File>> = LazyLock::new(|| {
    let path = SETTINGS.log.as_ref()?;
    let complain = |error: &io::Error| {
        _ = writeln!(io::stderr(), "rootwise: cannot write {}: {error}", path.display());
    };
    File::options().append(true).create(true).open(path).inspect_err(complain).ok()
});

thread_local! {
    /// All the time that has been logged on this thread. A question may make the runtime run managed
    /// code, whose compilation is not to be counted twice.
    static LOGGED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// A line in the making.
pub(crate) struct Entry {
    unlogged_at_start: Duration,
}

impl Entry {
    pub(crate) fn start() -> Option<Self> {
        FILE.as_ref().map(|_| Self { unlogged_at_start: thread_cpu_time() - LOGGED.get() })
    }

    /// The outcome of a success is the size of the code.
    pub(crate) fn finish(self, name: &Symbol, cil_bytes: usize, outcome: &Result<usize>) {
        let time = (thread_cpu_time() - LOGGED.get()).saturating_sub(self.unlogged_at_start);
        LOGGED.set(LOGGED.get() + time);
        let (status, bytes, reason) = match outcome {
            Ok(bytes) => ("compiled", *bytes, ""),
            Err(Refusal::Declined(reason)) => ("declined", 0, &**reason),
            Err(Refusal::Failed(reason)) => ("failed", 0, &**reason),
        };
        // A symbol displays with its tabs and line ends escaped.
        let (micros, reason) = (time.as_micros(), Symbol::from(reason));
        let line = format!("{status}\t{name}\t{cil_bytes}\t{bytes}\t{micros}\t{reason}\n");
        _ = FILE.as_ref().map(|mut file| file.write_all(line.as_bytes()));
    }
}
