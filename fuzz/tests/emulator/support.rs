//! Running a program on each target. The verifier is always on.

use rootwise::ir::{Module, Trap, text};
use rootwise::reference::{self, Failure, GcStress, Outcome, ReferenceHost, RunOptions, Trace};
use rootwise::{Code, Compiler, Features, Interruptible, Opt, Options, Target};
use rootwise_fuzz::{chosen_targets, emulator};

pub(crate) const NO_STRESS: &[Option<GcStress>] = &[None];

pub(crate) const EVERY_STRESS: &[Option<GcStress>] =
    &[None, Some(GcStress::Alloc), Some(GcStress::Safepoint), Some(GcStress::Instruction)];

pub(crate) fn parse(source: &str) -> Module {
    text::parse(source).unwrap_or_else(|error| panic!("{}", error.render("test", source)))
}

/// Every call stays a call.
pub(crate) fn options(target: Target) -> Options {
    let mut options = Options::default();
    (options.target, options.verify, options.no_inline) = (target, true, true);
    options
}

/// On each target: both levels, plain and under compiler stress, with and without extensions and
/// profiler hooks.
pub(crate) fn compile_modes() -> impl Iterator<Item = Options> {
    let modes = [
        (Opt::Full, None, Features::NONE),
        (Opt::Min, None, Features::ALL),
        (Opt::Min, Some(1), Features::NONE),
        (Opt::Full, Some(2), Features::ALL),
    ];
    chosen_targets().iter().flat_map(move |&target| {
        modes.map(|(opt, stress, features)| {
            let mut options = options(target);
            (options.opt, options.stress, options.features) = (opt, stress, features);
            (options.check_passes, options.profiler_hooks) = (true, features == Features::ALL);
            options.no_inline = false;
            options
        })
    })
}

pub(crate) fn runtime(stress: Option<GcStress>) -> RunOptions {
    let mut options = RunOptions::default();
    (options.stress, options.heap_limit) = (stress, 16 << 20);
    options
}

/// What a run printed, followed by why it ended early, if it did. Also its trace, unless that depends
/// on the size of the stack.
fn transcript(run: impl FnOnce(&mut Vec<u8>) -> Outcome) -> (String, Option<Trace>) {
    let mut output = Vec::new();
    let Outcome { result, trace, .. } = run(&mut output);
    let has_overflowed = matches!(result, Err(Failure::Trap(Trap::StackOverflow, _)));
    let ending = result.err().map(|failure| format!("error: {failure}\n")).unwrap_or_default();
    (String::from_utf8(output).unwrap() + &ending, (!has_overflowed).then_some(trace))
}

pub(crate) fn interpret(module: &Module, args: &[i64]) -> String {
    interpret_traced(module, args).0
}

fn interpret_traced(module: &Module, args: &[i64]) -> (String, Option<Trace>) {
    let host = ReferenceHost::new(module, &runtime(None)).unwrap();
    transcript(|output| reference::interpret(module, &host, args, output))
}

/// A compiled program, which a test may tamper with.
pub(crate) struct Built<'a> {
    pub(crate) module: &'a Module,
    host: ReferenceHost,
    pub(crate) options: Options,
    pub(crate) code: Vec<Code>,
}

impl<'a> Built<'a> {
    pub(crate) fn new(module: &'a Module, mut options: Options, runtime: RunOptions) -> Self {
        if runtime.stress == Some(GcStress::Instruction) {
            options.interruptible = Interruptible::Full;
        }
        Self::for_host(module, options, ReferenceHost::new(module, &runtime).unwrap())
    }

    pub(crate) fn for_host(module: &'a Module, options: Options, host: ReferenceHost) -> Self {
        let code = Compiler::new(options).compile_module(module, &host);
        let code = code.unwrap_or_else(|error| panic!("{options:?}: {error}"));
        Self { module, host, options, code }
    }

    pub(crate) fn run(&self, args: &[i64]) -> String {
        self.run_traced(args).0
    }

    fn run_traced(&self, args: &[i64]) -> (String, Option<Trace>) {
        let Self { module, host, options, code } = self;
        transcript(|output| emulator::run(options, module, host, code, args, output))
    }
}

/// Checks that emulated code does what the interpreter does, and returns what that is.
pub(crate) fn agreed_output(
    module: &Module,
    args: &[i64],
    stresses: &[Option<GcStress>],
) -> String {
    let (expected, expected_trace) = interpret_traced(module, args);
    for options in compile_modes() {
        for &stress in stresses {
            let (output, trace) = Built::new(module, options, runtime(stress)).run_traced(args);
            assert_eq!(output, expected, "{options:?}, {stress:?}");
            // Compiler stress may make tail calls, which leave no frame.
            if options.stress.is_none() {
                assert_eq!(trace, expected_trace, "{options:?}, {stress:?}");
            }
        }
    }
    expected
}
