//! Whole programs on the reference runtime: what `rootwise run` does, and a model for an embedder.
//!
//! A program is a [`Module`] with a function `main`, whose parameters are integers. Whatever numbers
//! `main` returns are printed, one to a line. It may declare any of these, as `extern c func`:
//!
//! | | |
//! |---|---|
//! | `print_i64(i64)` | Prints a number |
//! | `print_f64(f64, i32)` | Prints a number, with so many digits after the point |
//! | `print_char(i32)` | Prints a Unicode scalar value |
//! | `print_str(i64, i64)` | Prints so many bytes from an address outside the heap |
//! | `print_bytes(byref, i64)` | Prints so many bytes from anywhere |
//! | `collect()` | Runs a full collection |
//! | `call_back(i64, ref) -> ref` | Calls the `func(ref) -> ref` at an address, from native code |
//! | `spawn(i64, ref) -> i64` | Starts a thread on such a function, and gives its number |
//! | `join(i64) -> ref` | Waits for that thread's result |
//! | `sleep(i64)` | Blocks for so many microseconds |

mod bodies;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]
mod compiled;
mod host;
mod interpreted;
mod library;
mod linked;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]
mod native;

use std::io::{self, Write};

#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]
#[doc(hidden)]
pub use compiled::{Machine, Program, Returned, run_on};
pub use host::ReferenceHost;
pub use interpreted::interpret;
pub use linked::{object, source_map};
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]
pub use native::run;
use rootwise_ir::interpret::Datum;
use rootwise_ir::{self as ir, Function, Module, Symbol, Trap, Type};
use rootwise_runtime::reference::Cause;
pub use rootwise_runtime::reference::{Calls, GcStress, RunOptions, SourceMap, Stats, Tagging};
pub use rootwise_runtime::vm::{Trace, TraceFrame};

/// How a run went.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// Whether `main` returned.
    pub result: Result<(), Failure>,
    /// What the collector did. The interpreter moves nothing, and counts nothing.
    pub stats: Stats,
    /// What the profiler's hooks counted, by name. The interpreter counts as if it had them.
    pub profile: Vec<Calls>,
    /// Where the exception that ended the run was first thrown, if one did.
    pub trace: Trace,
}

/// Why `main` did not return.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// The module is no program for this runtime, or the arguments do not suit it.
    #[error(transparent)]
    Refused(#[from] ir::Error),
    /// The program trapped in this function, and no handler took the exception.
    #[error("{} in `{}`", library::runtime_trap(*.0), .1)]
    Trap(Trap, Symbol),
    /// No handler took another exception, which had this class and was thrown in this function.
    #[error("{} in `{}`", Cause::Uncaught(*.0), .1)]
    Uncaught(Option<i64>, Symbol),
    /// An allocation in this function would have passed the heap limit.
    #[error("heap exhausted in `{0}`")]
    HeapExhausted(Symbol),
    /// The output could not be written.
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
    /// The program used up its step budget.
    #[error("still running in `{0}` when the step budget ran out")]
    OutOfSteps(Symbol),
    /// The interpreter found the program doing something undefined.
    #[error(transparent)]
    Undefined(ir::Error),
    /// Compiled code made a bad access, or the collector found a bad pointer.
    #[error("{0}")]
    Fault(String),
}

fn refuse_main(cause: &str) -> ir::Error {
    ir::Error::in_item(&"main".into(), cause)
}

/// Finds `main`, if it can be run.
fn main_function(module: &Module) -> Result<&Function, ir::Error> {
    let main =
        module.function("main").ok_or_else(|| refuse_main("there is no such function to run"))?;
    let signature = main.signature();
    let mut all = signature.params.iter().chain(&signature.results);
    if all.any(|param| param.register.is_some() || !(param.ty.is_int() || param.ty.is_float()))
        || !signature.param_types().all(Type::is_int)
    {
        return Err(refuse_main(
            "it must take integers and return numbers, in the usual registers",
        ));
    }
    Ok(main)
}

/// Finds `main`, and gives it `args` in the types that it takes.
fn entry_point<'m>(
    module: &'m Module,
    args: &[i64],
) -> Result<(&'m Function, Vec<Datum>), ir::Error> {
    let main = main_function(module)?;
    let signature = main.signature();
    let (wanted, given) = (signature.params.len(), args.len());
    if wanted != given {
        let plural = if wanted == 1 { "" } else { "s" };
        return Err(refuse_main(&format!(
            "it takes {wanted} argument{plural}, but is given {given}"
        )));
    }
    let typed =
        signature.param_types().zip(args).map(|(ty, &arg)| match (ty, i32::try_from(arg)) {
            (Type::I32, Ok(narrow)) => Ok(Datum::I32(narrow)),
            (Type::I32, Err(_)) => {
                Err(refuse_main(&format!("the argument {arg} does not fit an i32")))
            }
            _ => Ok(Datum::I64(arg)),
        });
    Ok((main, typed.collect::<Result<_, _>>()?))
}

fn print_results(results: &[Datum], output: &mut dyn Write) -> io::Result<()> {
    results.iter().try_for_each(|result| match result {
        Datum::I32(n) => writeln!(output, "{n}"),
        Datum::I64(n) => writeln!(output, "{n}"),
        Datum::F32(x) => writeln!(output, "{x:?}"),
        Datum::F64(x) => writeln!(output, "{x:?}"),
        _ => unreachable!("`main` returns only numbers"),
    })
}
