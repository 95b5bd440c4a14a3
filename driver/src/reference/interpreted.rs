//! Running a program in the interpreter, with the same library as compiled code has.

use std::collections::HashMap;
use std::io::{self, Write};

use rootwise_ir::host::{Event, Host};
use rootwise_ir::interpret::{self, Cause, Datum, Externs, Guest, Interpreter, Reply, Stop};
use rootwise_ir::{Convention, Module, Symbol, Trap};
use rootwise_runtime::reference::{Routine, format};

use super::{
    Calls, Failure, Outcome, ReferenceHost, Stats, Trace, TraceFrame, entry_point, library,
    print_results,
};

/// Interprets `main`. The step budget counts IR instructions, and GC stress has no effect.
pub fn interpret(
    module: &Module,
    host: &ReferenceHost,
    args: &[i64],
    output: &mut dyn Write,
) -> Outcome {
    let mut library = Library { output, write_error: None, counts: HashMap::new() };
    let mut trace = Trace::default();
    let result = try_interpret(module, host, args, &mut library, &mut trace);
    let mut profile: Vec<_> = library.counts.into_values().collect();
    profile.sort_by(|a, b| a.function.cmp(&b.function));
    Outcome { result, stats: Stats::default(), profile, trace }
}

fn try_interpret(
    module: &Module,
    host: &ReferenceHost,
    args: &[i64],
    library: &mut Library<'_>,
    trace: &mut Trace,
) -> Result<(), Failure> {
    let (_, args) = entry_point(module, args)?;
    library::check_externs(module)?;
    let mut options = interpret::Options::default();
    options.tags = host.tags();
    options.heap_bytes = host.options.heap_limit;
    options.steps = host.options.step_budget;

    let results = Interpreter::new(module, options)
        .and_then(|mut interpreter| interpreter.run("main", &args, library));
    match (results, library.write_error.take()) {
        (_, Some(error)) => Err(error.into()),
        (Ok(results), None) => Ok(print_results(&results, library.output)?),
        (Err(stop), None) => {
            *trace = runtime_trace(stop.trace());
            Err(failure(stop))
        }
    }
}

fn runtime_trace(trace: &interpret::Trace) -> Trace {
    let frames = (trace.frames.iter())
        .map(|&(ref name, position)| TraceFrame::new(name.to_string(), position));
    let mut same = Trace::default();
    (same.frames, same.omitted) = (frames.collect(), trace.omitted);
    same
}

fn failure(stop: Stop) -> Failure {
    let function = stop.function().clone();
    match *stop.cause() {
        Cause::Trap(trap) => Failure::Trap(trap, function),
        Cause::Uncaught(class) => Failure::Uncaught(class, function),
        Cause::HeapExhausted => Failure::HeapExhausted(function),
        Cause::OutOfSteps => Failure::OutOfSteps(function),
        Cause::Refused(_) => Failure::Refused(stop.into()),
        _ => Failure::Undefined(stop.into()),
    }
}

struct Library<'a> {
    output: &'a mut dyn Write,
    write_error: Option<io::Error>,
    counts: HashMap<Symbol, Calls>,
}

impl Externs for Library<'_> {
    fn observe(&mut self, event: Event, function: &Symbol) {
        let calls = self.counts.entry(function.clone()).or_insert_with(|| {
            let mut calls = Calls::default();
            calls.function = function.to_string();
            calls
        });
        match event {
            Event::Enter => calls.entered += 1,
            Event::Leave => calls.left += 1,
            Event::TailCall => calls.tail_called += 1,
            _ => {}
        }
    }

    fn call(&mut self, symbol: &str, args: &[Datum], guest: Guest<'_>) -> Result<Reply, Cause> {
        use Datum::{F64, I32, I64};
        let written = match (Routine::from_symbol(symbol), args) {
            (Some(Routine::PrintI64), &[I64(value)]) => format::write_i64(self.output, value),
            (Some(Routine::PrintF64), &[F64(value), I32(digits)]) => {
                format::write_f64(self.output, value, digits)
            }
            (Some(Routine::PrintChar), &[I32(code)]) => format::write_char(self.output, code),
            (Some(Routine::PrintStr | Routine::PrintBytes), &[address, I64(length)]) => {
                match length {
                    ..0 => return Err(Trap::BadLength.into()),
                    0 => Ok(()),
                    1.. => self.output.write_all(guest.bytes(address, length)?),
                }
            }
            (Some(Routine::Collect), []) => Ok(()),
            (Some(Routine::CallBack), &[I64(code), argument]) => {
                let (convention, args) = (Convention::Rootwise, vec![argument]);
                return Ok(Reply::CallBack { code, convention, args });
            }
            (Some(Routine::Spawn), &[I64(code), argument]) => {
                let (convention, args) = (Convention::Rootwise, vec![argument]);
                return Ok(Reply::Spawn { code, convention, args });
            }
            (Some(Routine::Join), &[I64(thread)]) => return Ok(Reply::Join(thread)),
            (Some(Routine::Sleep), [_]) => return Ok(Reply::Yield),
            _ => {
                return Err(Cause::Refused(
                    format!("only compiled code can call `{symbol}`").into(),
                ));
            }
        };
        self.write_error = written.err();
        match self.write_error {
            Some(_) => Err(Cause::Extern("the output cannot be written".into())),
            None => Ok(Reply::Return(Vec::new())),
        }
    }
}
