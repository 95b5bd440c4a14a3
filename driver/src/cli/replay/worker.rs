//! Replaying one entry, on whichever thread.

use std::panic::{self, AssertUnwindSafe};

use rootwise::ir::Function;
use rootwise::ir::host::Host;
use rootwise::record::Error;
use rootwise::record::internal::{Entry, Notebook, digest};
use rootwise::{Code, CompileError, Compiler};

use super::arguments::Replay;
use super::input;
use super::outcome::{self, Outcome, Status};

/// [`Compiler::compile`], or a test's faulty one.
pub(super) type Compile = fn(&mut Compiler, &Function, &dyn Host) -> Result<Code, CompileError>;

pub(super) struct Replayed {
    pub(super) status: Status,
    pub(super) holes: usize,
    /// What to say, if it was not compiled.
    pub(super) report: Option<String>,
    /// Its entry in the result, if that is wanted.
    pub(super) result: Option<Entry>,
}

/// Gives `None` for a function that is not wanted.
pub(super) fn replay(
    compiler: &mut Compiler,
    compile: Compile,
    entry: &Entry,
    arguments: &Replay,
) -> Result<Option<Replayed>, Error> {
    let Some(recorded) = input::unpack(entry, &arguments.only)? else { return Ok(None) };
    let (function, wants_result) = (recorded.function(), arguments.output.is_some());
    let mut options = arguments.compile.over(recorded.options());
    (options.verify, options.listing) = (arguments.verify, wants_result && !arguments.no_listings);
    compiler.set_options(options);

    let answers = recorded.host();
    let notebook = Notebook::new(&answers);
    let host: &dyn Host = if wants_result { &notebook } else { &answers };
    let compiled = panic::catch_unwind(AssertUnwindSafe(|| compile(compiler, function, host)));
    if compiled.is_err() {
        *compiler = Compiler::new(options);
    }
    let failure = |status, holes, message: String| (status, holes, Err(message));
    let (status, holes, code) = match (answers.missing(), compiled) {
        (Some(question), _) => failure(Status::Missing, 0, format!("no answer to {question}")),
        (None, Ok(Ok(code))) => (Status::Compiled, 0, Ok(code)),
        (None, Ok(Err(error))) => match &error {
            CompileError::Refused(_) => failure(Status::Failed, 0, error.to_string()),
            CompileError::Holes { holes, .. } => {
                failure(Status::Holes, holes.len(), error.to_string())
            }
            // What cannot be proved counts as a hole.
            _ => failure(Status::Holes, 1, error.to_string()),
        },
        (None, Err(payload)) => {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            let text = text.or(payload.downcast_ref().copied()).unwrap_or("?");
            failure(Status::Failed, 0, format!("the compiler panicked: {text}"))
        }
    };

    let (name, number) = (function.name().clone(), entry.number);
    let report = code.as_ref().err().map(|why| format!("{status}: #{number} {name}: {why}"));
    let result = wants_result.then(|| {
        let (sizes, product, text) = match code {
            Ok(code) => {
                let text = code.listing.as_ref().map(outcome::unplaced).unwrap_or_default();
                (outcome::sizes(&code), outcome::product(&code), text)
            }
            Err(message) => (Default::default(), digest(message.as_bytes()), message),
        };
        let (source, questions) = (entry.digest(), notebook.questions());
        let outcome = Outcome { name, number, source, status, sizes, product, questions };
        Entry::pack(|to| to.put(&(outcome, text)))
    });
    Ok(Some(Replayed { status, holes, report, result: result.transpose()? }))
}
