//! Running compiled code against the interpreter. Only [`run`] knows what executes it.

use std::io::{self, Write};

use rootwise::ir::Module;
use rootwise::reference::{self, Calls, Failure, GcStress, Outcome, ReferenceHost, Stats, Trace};
use rootwise::runtime::vm::CAN_SINGLE_STEP;
use rootwise::{Code, Target};

use crate::Settings;

const HAS_EMULATOR: bool = cfg!(feature = "emulator");

/// The most stress that this build can apply.
pub(crate) const MOST_STRESS: GcStress =
    if HAS_EMULATOR || CAN_SINGLE_STEP { GcStress::Instruction } else { GcStress::Safepoint };

/// Whether this build can execute code for `target`.
pub fn can_execute(target: Target) -> bool {
    Engine::choose(target, None).is_some()
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Engine {
    Native,
    Emulator,
}

impl Engine {
    /// The real processor where possible, except that the emulator steps far faster.
    pub(crate) fn choose(target: Target, stress: Option<GcStress>) -> Option<Self> {
        let native = (Target::HOST == Some(target)).then_some(Self::Native);
        let emulator = HAS_EMULATOR.then_some(Self::Emulator);
        if stress == Some(GcStress::Instruction) {
            emulator.or(native)
        } else {
            native.or(emulator)
        }
    }
}

/// A program, its code, and what that was compiled for.
#[derive(Clone, Copy)]
pub(crate) struct Compiled<'a> {
    pub(crate) module: &'a Module,
    pub(crate) host: &'a ReferenceHost,
    pub(crate) code: &'a [Code],
    pub(crate) settings: Settings,
    pub(crate) stress: Option<GcStress>,
}

/// What a program must do.
pub(crate) struct Expected {
    output: Vec<u8>,
    uncaught: Option<String>,
    trace: Option<Trace>,
    profile: Vec<Calls>,
}

impl Expected {
    /// Interprets a program, which must return or end in an uncaught exception.
    pub(crate) fn of(module: &Module, host: &ReferenceHost) -> Result<Self, String> {
        let mut output = Vec::new();
        let Outcome { result, profile, trace, .. } =
            reference::interpret(module, host, &[], &mut output);
        let uncaught =
            ending(result).map_err(|failure| format!("the interpreter stops: {failure}"))?;
        Ok(Self { output, uncaught, trace: Some(trace), profile })
    }

    /// The same, whatever stack trace a run ends with.
    pub(crate) fn with_any_trace(self) -> Self {
        Self { trace: None, ..self }
    }

    /// Runs the compiled program as far as its first difference.
    pub(crate) fn check(&self, subject: &Compiled<'_>) -> Result<Stats, String> {
        let mut rest = Unprinted(&self.output);
        let Outcome { result, stats, profile, trace, .. } = run(subject, &mut rest);
        let printed = self.output.len() - rest.0.len();
        // Compiler stress may make tail calls, which leave no frame.
        let expected = self.trace.as_ref().filter(|_| subject.settings.compiler().stress.is_none());
        match ending(result) {
            Err(Failure::Output(_)) => Err(format!("the output differs after {printed} bytes")),
            Err(failure) => Err(failure.to_string()),
            Ok(uncaught) if uncaught != self.uncaught => {
                Err(format!("it ends with {uncaught:?}, but should with {:?}", self.uncaught))
            }
            Ok(_) if let Some(expected) = expected.filter(|&expected| *expected != trace) => {
                Err(format!("the trace is\n{trace}but should be\n{expected}"))
            }
            Ok(_) if !rest.0.is_empty() => Err(format!("the output ends after {printed} bytes")),
            Ok(_) => self.check_profile(&profile, subject.settings).map(|()| stats),
        }
    }

    fn check_profile(&self, profile: &[Calls], settings: Settings) -> Result<(), String> {
        let options = settings.compiler();
        // Compiler stress may turn a call and a return into a tail call.
        let agree = |(a, b): (&Calls, &Calls)| match options.stress {
            Some(_) => (&a.function, a.entered) == (&b.function, b.entered),
            None => a == b,
        };
        let expected = if options.profiler_hooks { &self.profile[..] } else { &[] };
        match profile.len() == expected.len() && profile.iter().zip(expected).all(agree) {
            true => Ok(()),
            false => Err(format!("the profile is {profile:?}, but should be {expected:?}")),
        }
    }
}

/// The message of the exception that ended a run, which names its class and its function.
fn ending(result: Result<(), Failure>) -> Result<Option<String>, Failure> {
    match result {
        Ok(()) => Ok(None),
        Err(uncaught @ (Failure::Trap(..) | Failure::Uncaught(..))) => {
            Ok(Some(uncaught.to_string()))
        }
        Err(failure) => Err(failure),
    }
}

/// Accepts only the bytes that are expected next.
struct Unprinted<'a>(&'a [u8]);

impl Write for Unprinted<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 = self.0.strip_prefix(bytes).ok_or(io::ErrorKind::InvalidData)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[allow(unsafe_code, reason = "this is where compiled code is run")]
fn run(subject: &Compiled<'_>, output: &mut (dyn Write + Send)) -> Outcome {
    let &Compiled { module, host, code, settings, stress } = subject;
    let options = settings.compiler();
    match Engine::choose(options.target, stress) {
        #[cfg(feature = "emulator")]
        Some(Engine::Emulator) => crate::emulator::run(&options, module, host, code, &[], output),
        #[cfg(all(
            target_os = "linux",
            any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
        ))]
        // SAFETY: the interpreter found no fault in the program. That the code is right is what is
        // being tested, in a process that exists for nothing else.
        Some(Engine::Native) => unsafe { reference::run(module, host, code, &[], output) },
        _ => unreachable!("{} code cannot be executed here", options.target),
    }
}
