//! `rootwise build`: a program as an ELF object.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use rootwise::{ParallelCompiler, reference};

use crate::arguments::Build;
use crate::commands::report_timings;
use crate::exit::Exit;
use crate::source::Source;

pub(crate) fn build(arguments: &Build) -> Result<(), Exit> {
    let Build { file, output, .. } = arguments;
    let refuse = |cause| Exit::bad_input(format!("cannot write {}: {cause}", output.display()));
    if fs::canonicalize(output).is_ok_and(|to| fs::canonicalize(file).is_ok_and(|from| from == to))
    {
        return Err(refuse(io::Error::other("it is the input")));
    }
    let (options, run_options) = arguments.options();
    let source = Source::read(file)?;
    let host = source.host(&run_options)?.linked();
    let mut compiler = ParallelCompiler::new(options);
    let code =
        compiler.compile_module(&source.module, &host).map_err(|e| source.not_compiled(e))?;
    report_timings(compiler.timings(), &options);
    let places = source.places(&code);
    let object = reference::object(&source.module, &host, options.target, &code, places);
    replace(output, &object.map_err(|error| source.refuse(&error))?).map_err(refuse)
}

/// Writes a whole file, or leaves what was there.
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
