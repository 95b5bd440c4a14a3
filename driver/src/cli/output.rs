//! A file that a command writes.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use crate::exit::Exit;
use crate::source::shown;

pub(crate) struct Output<'a>(&'a Path);

impl<'a> Output<'a> {
    /// Refuses a `path` that is the command's `input`.
    pub(crate) fn new(path: &'a Path, input: &Path) -> Result<Self, Exit> {
        let [to, from] = [path, input].map(|path| fs::canonicalize(path).ok());
        match to.is_some() && to == from {
            true => Err(Self(path).refuse(io::Error::other("it is the input"))),
            false => Ok(Self(path)),
        }
    }

    /// Writes the whole file, or leaves what was there.
    pub(crate) fn write(&self, bytes: &[u8]) -> Result<(), Exit> {
        replace(self.0, bytes).map_err(|cause| self.refuse(cause))
    }

    fn refuse(&self, cause: io::Error) -> Exit {
        Exit::bad_input(format!("cannot write {}: {cause}", shown(self.0)))
    }
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // A device or a pipe is written to, and so is the file behind a link.
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return fs::write(path, bytes);
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    let mut file = tempfile::Builder::new().make_in(folder, |name| fs::File::create_new(name))?;
    file.as_file_mut().write_all(bytes)?;
    file.persist(&path).map(drop).map_err(|failure| failure.error)
}
