//! One run of a linked program, from fresh variables and an empty heap.

use std::borrow::Cow;
use std::cell::Cell;
use std::io::{self, Write};
use std::mem;

use super::entry::{Failure, note};
use super::settings::Settings;
use super::{Constant, Number, Program};
use crate::reference::{Cause, Header, RunError, Runtime, ShapeTable, SourceMap, ThreadLocals};
use crate::vm::{CodeMap, Printable, Results};

/// # Safety
/// The program must be as it is described, and fit for [`Runtime::call`]. No other thread may run it.
pub(super) unsafe fn run(
    program: &Program<u64>,
    code: &CodeMap,
    words: &[Cow<'_, str>],
    output: &mut (dyn Write + Send),
) -> Result<(), Failure> {
    let Settings { arguments, options, stats: wants_stats } = Settings::new(program, words)?;
    let mut shapes = ShapeTable::new();
    for shape in &program.shapes {
        shapes.add(shape.clone()).map_err(Failure::bad_input)?;
    }
    let mut runtime = Runtime::new(code, &shapes, options, output)?;
    // SAFETY: as the caller promises.
    let results = unsafe {
        prepare(&mut runtime, program)?;
        runtime.call(program.main, &arguments)
    };
    let (stats, profile) = (runtime.stats(), runtime.profile());
    drop(runtime);

    let printed = results.map_err(|error| failure(error, &program.source)).and_then(|results| {
        print_results(&program.results, &results, output).map_err(Failure::from)
    });
    let flushed = output.flush();
    profile.iter().for_each(note);
    if wants_stats {
        note(stats);
    }
    printed.and(flushed.map_err(Failure::from))
}

/// Resets the variables, allocates the heap constants, and registers the roots among both.
///
/// # Safety
/// As for [`run`].
unsafe fn prepare(runtime: &mut Runtime<'_>, program: &Program<u64>) -> Result<(), Failure> {
    // SAFETY: each is an aligned word of the program's, which is never unloaded during a run.
    let cell = |address: u64| unsafe { &*(address as *const Cell<u64>) };
    let thread_locals = program.thread_locals.iter().map(|&(find, variable)| {
        // SAFETY: the description says that this is such a function.
        (unsafe { mem::transmute::<usize, extern "C" fn() -> u64>(find as usize) }, variable)
    });
    runtime.place_thread_locals(ThreadLocals::Linked(thread_locals.collect()));
    for &(address, variable) in &program.globals {
        cell(address).set(variable.initial);
        if let Some(kind) = variable.kind {
            runtime.add_root(cell(address), kind);
        }
    }
    for (address, Constant { shape, tail }) in &program.constants {
        let header = Header::of_index(*shape as usize);
        let header = header.ok_or_else(|| Failure::bad_input("a heap constant has no shape"))?;
        runtime.add_constant(cell(*address), header, tail)?;
    }
    Ok(())
}

fn print_results(types: &[Number], results: &Results, output: &mut dyn Write) -> io::Result<()> {
    let (mut integers, mut floats) = (results.integers.into_iter(), results.floats.into_iter());
    let mut lines = types.iter().filter_map(|ty| match ty {
        Number::I32 => integers.next().map(|bits| (bits as i32).to_string()),
        Number::I64 => integers.next().map(|bits| (bits as i64).to_string()),
        Number::F32 => floats.next().map(|bits| format!("{:?}", f32::from_bits(bits as u32))),
        Number::F64 => floats.next().map(|bits| format!("{:?}", f64::from_bits(bits))),
    });
    lines.try_for_each(|line| writeln!(output, "{line}"))
}

/// The error of a run, followed by its trace if it has one.
fn failure(error: RunError, source: &SourceMap) -> Failure {
    if error.trace.frames.is_empty() {
        return error.into();
    }
    Failure::Failed(format!("{error}\n{}", source.show(&error.trace).trim_end()))
}

impl From<RunError> for Failure {
    fn from(error: RunError) -> Self {
        match error.cause {
            Cause::Output(error) => error.into(),
            Cause::HeapExhausted(_) | Cause::OutOfMemory(_) => {
                let function = Printable(error.function.as_deref().unwrap_or("main"));
                Self::Failed(format!("heap exhausted in `{function}`"))
            }
            Cause::CannotStep => Self::bad_input(error),
            _ => Self::Failed(error.to_string()),
        }
    }
}
