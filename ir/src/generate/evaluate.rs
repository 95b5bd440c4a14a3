//! What a generated program must do.

use super::Generator;
use crate::interpret::{Cause, Datum, Externs, Guest, Interpreter, Options, Reply, Stop};
use crate::{Convention, Module, Symbol};

/// What a run of `main` does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// The arguments of `print_i64`, in order.
    pub printed: Vec<i64>,
    /// The trap or other exception that ends it, if one does, and the function that raised that.
    pub uncaught: Option<(Cause, Symbol)>,
    /// How many instructions it executes.
    pub steps: u64,
}

impl Generator {
    /// Interprets `main`. A generated or a reduced program gives no error.
    pub fn evaluate(self, module: &Module) -> Result<Outcome, Stop> {
        let options = Options {
            tags: self.tags,
            steps: Some(Self::MAX_STEPS),
            heap_bytes: 1 << 26,
            ..Options::default()
        };
        let mut interpreter = Interpreter::new(module, options)?;
        let mut library = Library { printed: Vec::new() };
        let uncaught = match interpreter.run("main", &[], &mut library) {
            Ok(_) => None,
            Err(stop) => match stop.cause() {
                cause @ (Cause::Trap(_) | Cause::Uncaught(_)) => {
                    Some((cause.clone(), stop.function().clone()))
                }
                _ => return Err(stop),
            },
        };
        Ok(Outcome { printed: library.printed, uncaught, steps: interpreter.steps() })
    }
}

struct Library {
    printed: Vec<i64>,
}

impl Externs for Library {
    fn call(&mut self, symbol: &str, args: &[Datum], _: Guest<'_>) -> Result<Reply, Cause> {
        match (symbol, args) {
            ("print_i64", &[Datum::I64(number)]) => self.printed.push(number),
            ("collect", []) => {}
            ("call_back", &[Datum::I64(code), argument @ Datum::Ref(_)]) => {
                return Ok(Reply::CallBack {
                    code,
                    convention: Convention::Rootwise,
                    args: vec![argument],
                });
            }
            _ => return Err(Cause::Extern("generated programs have no such extern".into())),
        }
        Ok(Reply::Return(Vec::new()))
    }
}
