//! Running a program in every way there is. The verifier and every pass's check are always on.

use std::path::{Path, PathBuf};

use rootwise::ir::{Module, Trap, text};
use rootwise::reference::{self, Failure, GcStress, Outcome, ReferenceHost, RunOptions, Trace};
use rootwise::{Compiler, Features, Interruptible, Opt, Options, Target};

pub(crate) fn example(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../examples/{name}.rw"))
}

pub(crate) fn parse(source: &str) -> Module {
    text::parse(source).unwrap_or_else(|error| panic!("{}", error.render("test", source)))
}

pub(crate) fn read(path: &Path) -> Module {
    parse(&std::fs::read_to_string(path).unwrap())
}

pub(crate) fn checked_options() -> Options {
    let mut options = Options::default();
    options.verify = true;
    options.check_passes = true;
    options
}

/// Both levels and both kinds of interruptibility, plain and under compiler stress, with and without
/// profiler hooks; and last the best code for real calls.
pub(crate) fn compile_modes() -> impl Iterator<Item = Options> {
    use {Interruptible::*, Opt::Min};
    let modes = [
        (Opt::Full, Partial, None, false),
        (Opt::Full, Full, None, false),
        (Min, Partial, None, true),
        (Min, Full, Some(1), false),
        (Opt::Full, Partial, Some(2), false),
        (Opt::Full, Full, Some(3), true),
    ];
    let mut real_calls = checked_options();
    (real_calls.interruptible, real_calls.no_inline) = (Full, true);
    let modes = modes.into_iter().map(|(opt, interruptible, stress, hooks)| {
        let mut options = checked_options();
        (options.opt, options.interruptible, options.stress) = (opt, interruptible, stress);
        options.profiler_hooks = hooks;
        options
    });
    modes.chain([real_calls])
}

/// The same for each target, half of the modes with all features.
pub(crate) fn modes_of_every_target() -> impl Iterator<Item = Options> {
    Target::ALL.iter().flat_map(|&target| {
        let features = [Features::NONE, Features::ALL, Features::ALL, Features::NONE];
        compile_modes().zip(features.into_iter().cycle()).map(move |(mut options, features)| {
            (options.target, options.features) = (target, features);
            options
        })
    })
}

pub(crate) fn runtime(stress: Option<GcStress>) -> RunOptions {
    let mut options = RunOptions::default();
    options.stress = stress;
    options.heap_limit = 16 << 20;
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

fn interpret(module: &Module, args: &[i64]) -> (String, Option<Trace>) {
    let host = ReferenceHost::new(module, &runtime(None)).unwrap();
    transcript(|output| reference::interpret(module, &host, args, output))
}

pub(crate) fn run(
    module: &Module,
    args: &[i64],
    options: Options,
    stress: Option<GcStress>,
) -> (String, Option<Trace>) {
    let host = ReferenceHost::new(module, &runtime(stress)).unwrap();
    let code = Compiler::new(options).compile_module(module, &host);
    let code = code.unwrap_or_else(|error| panic!("{options:?}: {error}"));
    // SAFETY: the code is this module's, and the interpreter runs each test program without a fault.
    transcript(|output| unsafe { reference::run(module, &host, &code, args, output) })
}

pub(crate) const NO_STRESS: &[Option<GcStress>] = &[None];

/// All that this machine can do natively.
pub(crate) const EVERY_STRESS: &[Option<GcStress>] = match rootwise::runtime::vm::CAN_SINGLE_STEP {
    true => &[None, Some(GcStress::Alloc), Some(GcStress::Safepoint), Some(GcStress::Instruction)],
    false => &[None, Some(GcStress::Alloc), Some(GcStress::Safepoint)],
};

/// Checks that compiled code does what the interpreter does, and returns what that is.
pub(crate) fn agreed_output(
    module: &Module,
    args: &[i64],
    stresses: &[Option<GcStress>],
) -> String {
    let (expected, expected_trace) = interpret(module, args);
    for options in compile_modes() {
        for &stress in stresses {
            let (output, trace) = run(module, args, options, stress);
            assert_eq!(output, expected, "{options:?}, {stress:?}");
            // Compiler stress may make tail calls, which leave no frame.
            if options.stress.is_none() {
                assert_eq!(trace, expected_trace, "{options:?}, {stress:?}");
            }
        }
    }
    expected
}
