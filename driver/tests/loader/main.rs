//! The loader, under a VM that has no heap and whose one native does what each test says.

#![cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]

mod names;
mod versions;

use rootwise::ir::host::NoRuntime;
use rootwise::ir::text;
use rootwise::jit::{Loader, LoaderOptions};
use rootwise::runtime::vm::{self, Arguments, Call, CodeMap, Exit, Fault, Native, Stack, Vm};
use rootwise::{Code, Compiler, Opt, Options};

fn compile(source: &str, opt: Opt) -> Vec<Code> {
    let source = format!("extern c func hook()\n{source}");
    let module = text::parse(&source).unwrap_or_else(|it| panic!("{}", it.render("test", &source)));
    let mut options = Options::default();
    (options.opt, options.unwind, options.verify) = (opt, true, true);
    Compiler::new(options).compile_module(&module, &NoRuntime).unwrap()
}

fn loader(adjust: impl FnOnce(&mut LoaderOptions)) -> Loader {
    let mut options = LoaderOptions::default();
    adjust(&mut options);
    let loader = Loader::new(options).unwrap();
    loader.import("hook", vm::native_address::<Machine<'_>, Hook>()).unwrap();
    loader
}

/// Calls a function of one integer, and runs `hook` whenever it calls `@hook`.
fn call_with(
    loader: &Loader,
    name: &str,
    n: u64,
    hook: &mut dyn FnMut(&Stack<'_>),
) -> Result<u64, Fault> {
    let arguments = Arguments::from_iter([n]);
    let call = Call::new(loader.address(name).unwrap(), 0, &arguments, &Stack::EMPTY);
    // SAFETY: every function in these tests takes an integer, and touches no memory.
    unsafe { vm::enter(&mut Machine { loader, hook }, call) }.map(|results| results.integers[0])
}

fn call(loader: &Loader, name: &str, n: u64) -> u64 {
    call_with(loader, name, n, &mut |_| {}).unwrap()
}

struct Machine<'a> {
    loader: &'a Loader,
    hook: &'a mut dyn FnMut(&Stack<'_>),
}

impl Vm for Machine<'_> {
    type Error = Fault;

    fn code(&self) -> &CodeMap {
        self.loader.code_map()
    }

    fn fault(&mut self, fault: Fault, _: u64) -> Fault {
        fault
    }
}

struct Hook;

impl Native<Machine<'_>> for Hook {
    fn call(machine: &mut Machine<'_>, exit: &Exit<'_>) -> Result<(), Fault> {
        (machine.hook)(exit.stack());
        Ok(())
    }
}
