//! Compiling a program, loading it and running it, and the routines that it calls.

use std::error::Error;
use std::io::Write;

use rootwise::ir::Trap;
use rootwise::jit::{Loader, LoaderOptions};
use rootwise::runtime::vm::{self, Arguments, Call, CodeMap, Exit, Fault, Native, Stack, Vm};
use rootwise::{Compiler, Options};

use crate::heap::{Context, Heap};
use crate::host::TinyHost;
use crate::{Result, compile, syntax};

pub(crate) fn run(
    source: &str,
    options: Options,
    nursery_words: usize,
    output: &mut dyn Write,
) -> Result<()> {
    let mut compiler = Compiler::new(options);
    let mut code = Vec::new();
    for function in compile::program(&syntax::parse(source)?)? {
        code.push(compiler.compile(&function, &TinyHost)?);
    }

    let loader = Loader::new(LoaderOptions::default())?;
    loader.import("allocate", vm::native_address::<Machine<'_>, Allocate>())?;
    loader.import("remember", vm::native_address::<Machine<'_>, Remember>())?;
    loader.import("print", vm::native_address::<Machine<'_>, Print>())?;
    for (trap, address) in traps() {
        loader.import(trap.name(), address)?;
    }
    loader.add(&code)?;

    let main = loader.address("main").expect("it has just been added");
    let (context, arguments) = (Context::new(), Arguments::new());
    let call = Call::new(main, &raw const context as u64, &arguments, &Stack::EMPTY);
    let heap = Heap::new(nursery_words);
    let mut machine = Machine { code: loader.code_map(), context: &context, heap, output };
    // SAFETY: `main` takes nothing, Tiny checks every access, and each native is a `Machine`'s.
    unsafe { vm::enter(&mut machine, call) }.map(drop)
}

struct Machine<'a> {
    code: &'a CodeMap,
    context: &'a Context,
    heap: Heap,
    output: &'a mut dyn Write,
}

impl Vm for Machine<'_> {
    type Error = Box<dyn Error>;

    fn code(&self) -> &CodeMap {
        self.code
    }

    fn fault(&mut self, fault: Fault, _: u64) -> Self::Error {
        fault.into()
    }
}

struct Allocate;

impl Native<Machine<'_>> for Allocate {
    fn call(machine: &mut Machine<'_>, exit: &Exit<'_>) -> Result<()> {
        let (header, length) = (exit.integer_argument(0), exit.integer_argument(1));
        machine.heap.collect(exit.stack(), machine.code)?;
        exit.set_integer_result(0, machine.heap.allocate(machine.context, header, length));
        Ok(())
    }
}

struct Remember;

impl Native<Machine<'_>> for Remember {
    fn call(machine: &mut Machine<'_>, exit: &Exit<'_>) -> Result<()> {
        machine.heap.remember(exit.integer_argument(0));
        Ok(())
    }
}

struct Print;

impl Native<Machine<'_>> for Print {
    fn call(machine: &mut Machine<'_>, exit: &Exit<'_>) -> Result<()> {
        Ok(writeln!(machine.output, "{}", exit.integer_argument(0) as i64)?)
    }
}

/// Ends the run with one of the [`FAILURES`].
struct Fail<const WHICH: usize>;

const FAILURES: [(Trap, &str); 6] = [
    (Trap::Assertion, "a value has the wrong type"),
    (Trap::IndexOutOfRange, "an index is out of range"),
    (Trap::BadLength, "an array has a bad length"),
    (Trap::Overflow, "an integer is too large"),
    (Trap::DivisionByZero, "a divisor is zero"),
    (Trap::StackOverflow, "the stack is full"),
];

impl<const WHICH: usize> Native<Machine<'_>> for Fail<WHICH> {
    fn call(machine: &mut Machine<'_>, exit: &Exit<'_>) -> Result<()> {
        let caller = machine.code.find_caller(exit.return_address());
        Err(format!("{} in `{}`", FAILURES[WHICH].1, caller.map_or("?", |it| it.name())).into())
    }
}

fn traps() -> [(Trap, u64); FAILURES.len()] {
    fn nth<const WHICH: usize>() -> (Trap, u64) {
        (FAILURES[WHICH].0, vm::native_address::<Machine<'_>, Fail<WHICH>>())
    }
    [nth::<0>(), nth::<1>(), nth::<2>(), nth::<3>(), nth::<4>(), nth::<5>()]
}
