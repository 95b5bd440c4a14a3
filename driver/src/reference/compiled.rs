//! Loading a compiled program, and running it on some machine under the reference collector.

#![allow(unsafe_code, reason = "this is where compiled code is run")]

use std::cell::Cell;
use std::io::Write;
use std::ops::Range;

use rootwise_gcinfo::Arch;
use rootwise_ir::interpret::Datum;
use rootwise_ir::{Error, Function, Global, HeapConstant, Module, Symbol, Trap, Type};
use rootwise_runtime::reference::{Cause, Routine, RunError, Runtime, Variable};
use rootwise_runtime::vm::CodeMap;

use super::host::pointer_kind;
use super::{Failure, Outcome, ReferenceHost, Stats, Trace, entry_point, library, print_results};
use crate::Code;
use crate::jit::{Data, Image, LoadError};

/// What runs compiled code: this processor, or an emulator that shares its addresses.
pub trait Machine {
    /// The architecture of the code that it runs.
    fn arch(&self) -> Arch;

    /// The address at which that code calls a routine.
    fn address(&self, routine: Routine) -> u64;

    /// Calls the program's `main`, within [`Runtime::drive`].
    ///
    /// # Safety
    /// The program must be loaded as it says, and be fit for [`Runtime::call`] on this runtime.
    unsafe fn call(
        &self,
        program: &Program<'_>,
        runtime: &mut Runtime<'_>,
    ) -> Result<Returned, RunError>;
}

/// A program in memory.
#[derive(Debug)]
#[non_exhaustive]
pub struct Program<'a> {
    /// Its functions.
    pub code: &'a CodeMap,
    /// The addresses of its code and constant data. They start on a page.
    pub read_only: Range<u64>,
    /// The addresses of its globals. They start on a page, if there are any.
    pub writable: Range<u64>,
    /// The address of `main`.
    pub main: u64,
    /// The arguments of `main`, all integers.
    pub arguments: &'a [Datum],
}

/// The result registers, once `main` has returned.
#[derive(Clone, Copy, Debug)]
pub struct Returned {
    /// The integer results, in order.
    pub integers: [u64; 8],
    /// The bits of the float results, in order.
    pub floats: [u64; 8],
}

/// Runs `main` on `machine`. Code of another architecture is refused.
///
/// # Safety
///
/// As for [`run`](super::run), unless the machine confines the code to the program's own memory.
pub unsafe fn run_on(
    machine: &impl Machine,
    module: &Module,
    host: &ReferenceHost,
    code: &[Code],
    args: &[i64],
    output: &mut (dyn Write + Send),
) -> Outcome {
    let (mut stats, mut profile, mut trace) = (Stats::default(), Vec::new(), Trace::default());
    let mut attempt = || {
        let (main, arguments) = entry_point(module, args)?;
        library::check_externs(module)?;
        if let Some(Code { symbol, arch, .. }) = code.iter().find(|it| it.arch != machine.arch()) {
            let cause = format!("it is {arch:?} code, and the machine is {:?}", machine.arch());
            return Err(Error::in_item(symbol, cause).into());
        }
        let image =
            load(machine, module, code).map_err(|error| Failure::Fault(error.to_string()))?;
        let program = program(module, &image, &arguments)?;
        let mut runtime = Runtime::new(image.code_map(), &host.shapes, host.options, output)?;
        add_roots(&mut runtime, module, host, &image)?;

        // SAFETY: the arguments suit `main`, the roots are registered, and the externs are routines
        // of the runtime with their own signatures. The caller promises the rest.
        let results = unsafe { machine.call(&program, &mut runtime) };
        (stats, profile) = (runtime.stats(), runtime.profile());
        drop(runtime);
        let results = results.inspect_err(|error| trace.clone_from(&error.trace))?;
        Ok(print_results(&typed(main, results), output)?)
    };
    Outcome { result: attempt(), stats, profile, trace }
}

fn load(machine: &impl Machine, module: &Module, code: &[Code]) -> Result<Image, LoadError> {
    let globals = shared_globals(module).map(|global| (&global.symbol, global.initial));
    let constants = module.heap_constants.iter().map(|constant| (&constant.symbol, 0));
    let cells: Vec<_> =
        globals.chain(constants).map(|(name, bits)| (name, bits.to_le_bytes())).collect();

    let writable = cells.iter().map(|(symbol, bytes)| Data::writable(symbol, bytes));
    let read_only = module.data.iter().map(|data| Data::read_only(&data.symbol, &data.bytes));
    let import =
        |symbol: &Symbol| Routine::from_symbol(symbol.as_str()).map(|it| machine.address(it));
    Image::load(code, &writable.chain(read_only).collect::<Vec<_>>(), &import)
}

fn shared_globals(module: &Module) -> impl Iterator<Item = &Global> {
    module.globals.iter().filter(|global| !global.per_thread)
}

fn program<'a>(
    module: &Module,
    image: &'a Image,
    arguments: &'a [Datum],
) -> Result<Program<'a>, Failure> {
    let main = image.address("main").ok_or(Failure::Fault("`main` has no code".to_owned()))?;
    let cells = (shared_globals(module).map(|global| &global.symbol))
        .chain(module.heap_constants.iter().map(|constant| &constant.symbol));
    let Range { start, end } = image.memory();
    // An image ends with its writable data.
    let first_cell = cells.filter_map(|symbol| image.address(symbol.as_str())).min().unwrap_or(end);
    let (read_only, writable) = (start..first_cell, first_cell..end);
    Ok(Program { code: image.code_map(), read_only, writable, main, arguments })
}

/// Registers the cells that hold pointers, and allocates the heap constants.
fn add_roots<'a>(
    runtime: &mut Runtime<'a>,
    module: &Module,
    host: &ReferenceHost,
    image: &'a Image,
) -> Result<(), Failure> {
    let cell = |symbol: &Symbol| -> &'a Cell<u64> {
        let address = image.address(symbol.as_str()).expect("`load` gave it a cell");
        // SAFETY: `load` made this an aligned, writable word of the image, which only this run has.
        unsafe { &*(address as *const Cell<u64>) }
    };
    let thread_locals = module
        .globals
        .iter()
        .filter(|global| global.per_thread)
        .map(|global| Variable { kind: pointer_kind(global.ty.into()), initial: global.initial });
    runtime.set_thread_locals(&thread_locals.collect::<Vec<_>>());
    for global in shared_globals(module) {
        if let Some(kind) = pointer_kind(global.ty.into()) {
            runtime.add_root(cell(&global.symbol), kind);
        }
    }
    for HeapConstant { symbol, layout, tail, .. } in &module.heap_constants {
        runtime.add_constant(cell(symbol), host.headers[layout], tail).map_err(|mut error| {
            error.function = Some(symbol.to_string());
            error
        })?;
    }
    Ok(())
}

fn typed(main: &Function, results: Returned) -> Vec<Datum> {
    let (mut integers, mut floats) = (results.integers.into_iter(), results.floats.into_iter());
    let typed = main.signature().result_types().filter_map(|ty| match ty {
        Type::F32 => floats.next().map(|bits| Datum::F32(f32::from_bits(bits as u32))),
        Type::F64 => floats.next().map(|bits| Datum::F64(f64::from_bits(bits))),
        Type::I32 => integers.next().map(|bits| Datum::I32(bits as i32)),
        _ => integers.next().map(|bits| Datum::I64(bits as i64)),
    });
    typed.collect()
}

impl From<RunError> for Failure {
    fn from(error: RunError) -> Self {
        let function = Symbol::from(error.function.as_deref().unwrap_or("main"));
        match error.cause {
            Cause::Trap(trap) => {
                let own = Trap::ALL.iter().find(|&&own| library::runtime_trap(own) == trap);
                Self::Trap(*own.expect("the runtime's traps are the IR's"), function)
            }
            Cause::Uncaught(class) => Self::Uncaught(class, function),
            Cause::HeapExhausted(_) | Cause::OutOfMemory(_) => Self::HeapExhausted(function),
            Cause::StepBudget(_) => Self::OutOfSteps(function),
            Cause::CannotStep | Cause::CannotSpawn => {
                Self::Refused(rootwise_ir::Error::in_item(&function, error.cause.to_string()))
            }
            Cause::Output(error) => Self::Output(error),
            _ => Self::Fault(error.to_string()),
        }
    }
}
