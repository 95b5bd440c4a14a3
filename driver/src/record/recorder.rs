//! Adding to a recording.
//!
//! Threads and processes may share one file. Each adds an entry while it holds the file's lock, after
//! reading the heads of those that others have added. So it knows every duplicate; and if the file ends
//! within an entry, that entry's writer is dead and the part can go. Nothing is buffered.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::{fmt, mem};

use rootwise_ir::Function;
use rootwise_ir::host::Host;

use super::container::{Entry, Format, Head};
use super::questions::Notebook;
use super::recording::{self, RECORDING};
use super::{Error, enrich};
use crate::Options;

/// Adds compilations to a file. Any number of threads may use it, and other processes may have their own
/// for the same file.
#[derive(Debug)]
pub struct Recorder {
    log: Mutex<Log>,
    enriches: bool,
}

impl Recorder {
    /// Opens the recording at `path`, or makes it. Any other kind of file is refused, and left as it is.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let file = File::options().read(true).append(true).create(true).open(path)?;
        if !file.metadata()?.is_file() {
            return Err(Error::Foreign { expected: "a regular file" });
        }
        let mut log = Log { file, end: 0, entries: 0, digests: HashSet::new() };
        log.locked(|_| Ok(()))?;
        Ok(Self { log: Mutex::new(log), enriches: true })
    }

    /// The same, with or without [enrichment](Witness::finish), which is on at first.
    #[must_use]
    pub fn enriching(self, enriches: bool) -> Self {
        Self { enriches, ..self }
    }

    /// Begins to record the compilation of `function` with `options`. Give the compiler the witness in
    /// place of `host`.
    pub fn witness<'a>(
        &'a self,
        function: &'a Function,
        options: Options,
        host: &'a dyn Host,
    ) -> Witness<'a> {
        Witness { recorder: Some(self), function, options, notebook: Notebook::new(host) }
    }

    fn add(&self, entry: &Entry) -> Result<(), Error> {
        let mut log = self.log.lock().unwrap_or_else(PoisonError::into_inner);
        // Like any other, the entry is counted when its head is read.
        log.locked(|log| match log.digests.contains(&entry.digest()) {
            true => Ok(()),
            false => log.file.write_all(entry.as_bytes()),
        })
    }
}

/// A host that passes each question on to another, unchanged, and notes the answer.
///
/// If it is dropped unfinished, as when the compiler panics, it records the answers so far.
#[must_use = "the compiler must be given it"]
pub struct Witness<'a> {
    /// `None` once the entry is written.
    recorder: Option<&'a Recorder>,
    function: &'a Function,
    options: Options,
    pub(super) notebook: Notebook<'a>,
}

impl Witness<'_> {
    /// Adds the compilation to the recording, unless that has its equal.
    ///
    /// First it *enriches* it: the host is asked what other targets, levels and stress seeds would ask. So
    /// call this last, when nothing more that you do for this function depends on the host.
    pub fn finish(mut self) -> Result<(), Error> {
        if self.recorder.is_some_and(|recorder| recorder.enriches) {
            self.notebook.is_enriching = true;
            enrich::enrich(self.function, self.options, &self.notebook);
        }
        self.write()
    }

    fn write(&mut self) -> Result<(), Error> {
        let Some(recorder) = self.recorder.take() else { return Ok(()) };
        let answers = mem::take(self.notebook.answers.get_mut());
        recorder.add(&Entry::pack(|to| recording::put(self.function, &self.options, &answers, to))?)
    }
}

impl Drop for Witness<'_> {
    fn drop(&mut self) {
        _ = self.write();
    }
}

impl fmt::Debug for Witness<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Witness").field("function", self.function.name()).finish_non_exhaustive()
    }
}

/// The file, and what is known of it up to `end`.
#[derive(Debug)]
struct Log {
    file: File,
    end: u64,
    entries: u64,
    digests: HashSet<u128>,
}

impl Log {
    fn locked(&mut self, work: impl FnOnce(&mut Self) -> io::Result<()>) -> Result<(), Error> {
        // A runtime stops its threads by signals.
        while let Err(error) = self.file.lock() {
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error.into());
            }
        }
        let outcome = self.catch_up().and_then(|()| Ok(work(self)?));
        self.file.unlock()?;
        outcome
    }

    /// Leaves the file with a header and whole entries, all of which are known.
    fn catch_up(&mut self) -> Result<(), Error> {
        match self.read_heads() {
            Err(Error::Truncated { .. }) => self.file.set_len(self.end)?,
            outcome => outcome?,
        }
        if self.end == 0 {
            self.file.write_all(&RECORDING.header())?;
        }
        Ok(())
    }

    fn read_heads(&mut self) -> Result<(), Error> {
        let length = self.file.metadata()?.len();
        if self.end == 0 || length < self.end {
            (self.end, self.entries, self.digests) = Default::default();
            self.file.rewind()?;
            RECORDING.read_header(&mut self.file)?;
            self.end = Format::HEADER_BYTES as u64;
        }
        while self.end < length {
            self.file.seek(SeekFrom::Start(self.end))?;
            let Some(head) = Head::read(&mut self.file, self.entries)? else { break };
            let end = self.end + Head::BYTES as u64 + u64::from(head.packed);
            if end > length {
                return Err(Error::Truncated { whole: self.entries });
            }
            (self.end, self.entries) = (end, self.entries + 1);
            self.digests.insert(head.digest);
        }
        Ok(())
    }
}
