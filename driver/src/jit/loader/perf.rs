//! Names for Linux's `perf`, which reads them from a file that is named after the process.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::process;
use std::sync::{Mutex, PoisonError};

use crate::Code;

/// The process that has begun its file. An older one with the same number may have left one behind.
static BEGUN: Mutex<Option<u32>> = Mutex::new(None);

pub(super) fn name<'a>(functions: impl Iterator<Item = (&'a Code, u64)>) -> io::Result<()> {
    let line =
        |(code, start): (&Code, u64)| format!("{start:x} {:x} {}\n", code.bytes.len(), code.symbol);
    let (lines, process): (String, _) = (functions.map(line).collect(), process::id());
    let mut begun = BEGUN.lock().unwrap_or_else(PoisonError::into_inner);
    let mut file = (OpenOptions::new().append(true).create(true).custom_flags(libc::O_NOFOLLOW))
        .open(format!("/tmp/perf-{process}.map"))?;
    if begun.replace(process) != Some(process) {
        file.set_len(0)?;
    }
    file.write_all(lines.as_bytes())
}
