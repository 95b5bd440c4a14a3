//! A file that a command writes.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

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
        let mut draft = self.begin()?;
        draft.append(bytes).and_then(|()| draft.commit())
    }

    /// Starts to write it a piece at a time.
    pub(crate) fn begin(&self) -> Result<Draft<'a>, Exit> {
        Draft::new(self.0).map_err(|cause| self.refuse(cause))
    }

    fn refuse(&self, cause: io::Error) -> Exit {
        Exit::bad_input(format!("cannot write {}: {cause}", shown(self.0)))
    }
}

/// What will take a file's place, if it is committed.
pub(crate) struct Draft<'a> {
    output: Output<'a>,
    file: fs::File,
    /// Where it is and where it is to go, unless it is written in place.
    renaming: Option<(TempPath, PathBuf)>,
}

impl<'a> Draft<'a> {
    fn new(path: &'a Path) -> io::Result<Self> {
        let output = Output(path);
        // A device or a pipe is written to, and so is the file behind a link.
        if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
            return Ok(Self { output, file: fs::File::create(path)?, renaming: None });
        }
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(&path);
        let made = tempfile::Builder::new().make_in(folder, |name| fs::File::create_new(name))?;
        let (file, temporary) = made.into_parts();
        Ok(Self { output, file, renaming: Some((temporary, path)) })
    }

    pub(crate) fn append(&mut self, bytes: &[u8]) -> Result<(), Exit> {
        self.file.write_all(bytes).map_err(|cause| self.output.refuse(cause))
    }

    pub(crate) fn commit(self) -> Result<(), Exit> {
        let Some((temporary, path)) = self.renaming else { return Ok(()) };
        temporary.persist(path).map_err(|failure| self.output.refuse(failure.error))
    }
}
