//! `rootwise build`: a program as an ELF object.

use rootwise::{ParallelCompiler, reference};

use crate::arguments::Build;
use crate::commands::report_timings;
use crate::exit::Exit;
use crate::output::Output;
use crate::source::Source;

pub(crate) fn build(arguments: &Build) -> Result<(), Exit> {
    let Build { file, output, .. } = arguments;
    let output = Output::new(output, file)?;
    let (options, run_options) = arguments.options();
    let source = Source::read(file)?;
    let host = source.host(&run_options)?.linked();
    source.record(&host, options)?;
    let mut compiler = ParallelCompiler::new(options);
    let code =
        compiler.compile_module(&source.module, &host).map_err(|e| source.not_compiled(e))?;
    report_timings(compiler.timings(), &options);
    let places = source.places(&code);
    let object = reference::object(&source.module, &host, options.target, &code, places);
    output.write(&object.map_err(|error| source.refuse(&error))?)
}
