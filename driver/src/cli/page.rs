//! `rootwise asm --html`.

use std::io::Write;
use std::path::Path;

use rootwise::html::Page;
use rootwise::ir::Function;
use rootwise::ir::host::Host;
use rootwise::{Code, CompileError, Compiler};

use crate::arguments::Asm;
use crate::commands::report_timings;
use crate::exit::Exit;
use crate::output::Output;
use crate::source::Source;

/// [`Page::add`], unless a test needs a finding.
type Add = fn(&mut Page, &mut Compiler, &Function, &dyn Host) -> Result<Code, CompileError>;

/// What the verifier finds is on the page, and is reported too once that is written.
pub(crate) fn write(
    Asm { file, only, compile, .. }: &Asm,
    path: &Path,
    add: Add,
    out: &mut dyn Write,
) -> Result<(), Exit> {
    let output = Output::new(path, file)?;
    let mut source = Source::read(file)?;
    let host = source.host(&compile.runtime())?;
    source.keep(only)?;
    source.record(&host, compile.options())?;
    let (mut compiler, mut findings) = (Compiler::new(compile.options()), Vec::new());
    let title = Path::new(&source.name).file_name().unwrap_or_default();
    let mut page = Page::new(&title.to_string_lossy());
    for function in &source.module.functions {
        match add(&mut page, &mut compiler, function, &host) {
            Ok(_) => {}
            Err(CompileError::Refused(error)) => return Err(source.refuse(&error)),
            Err(finding) => findings.push(format!("{}: {finding}", source.name)),
        }
    }
    report_timings(compiler.timings(), &compile.options());
    match path.to_str() {
        Some("-") => write!(out, "{page}")?,
        _ => output.write(page.to_string().as_bytes())?,
    }
    if findings.is_empty() { Ok(()) } else { Err(Exit::failed(findings.join("\n\n"))) }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use clap::Parser;
    use rootwise::gcinfo::{Encoder, GcMap};

    use super::*;
    use crate::command::{Cli, Command};

    #[test]
    fn a_finding_is_written_and_then_fails_the_command() {
        let folder = tempfile::tempdir().unwrap();
        let [file, path] = ["in.rw", "out.html"].map(|name| folder.path().join(name));
        fs::write(&file, "extern func g()\nfunc f(p: ref) -> ref { call @g()\nreturn p }").unwrap();
        let Command::Asm(asm) =
            Cli::parse_from(["rootwise", "asm", file.to_str().unwrap()]).command
        else {
            panic!()
        };
        let without_roots: Add = |page, compiler, function, host| {
            page.add_altered(compiler, function, host, |code| {
                let mut map = GcMap::decode(&std::mem::take(&mut code.gc_info)).unwrap();
                map.changes.clear();
                Encoder::new().encode(&map, &mut code.gc_info).unwrap();
            })
        };
        let exit = write(&asm, &path, without_roots, &mut Vec::new());
        assert!(
            matches!(exit, Err(Exit::Failed(why)) if why.contains("the GC map of `f` is wrong"))
        );
        assert!(fs::read_to_string(path).unwrap().contains("is not reported during this call"));
    }
}
