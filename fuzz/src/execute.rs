//! Running compiled code against the interpreter. Only [`run`] knows what executes it.

use std::io::{self, Write};

use rootwise::ir::{Module, Symbol, Trap};
use rootwise::reference::{self, Calls, Failure, GcStress, Outcome, ReferenceHost, Stats};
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
    trap: Option<(Trap, Symbol)>,
    profile: Vec<Calls>,
}

impl Expected {
    /// Interprets a program, which must return or trap.
    pub(crate) fn of(module: &Module, host: &ReferenceHost) -> Result<Self, String> {
        let mut output = Vec::new();
        let Outcome { result, profile, .. } = reference::interpret(module, host, &[], &mut output);
        let trap = ending(result).map_err(|failure| format!("the interpreter stops: {failure}"))?;
        Ok(Self { output, trap, profile })
    }

    /// Runs the compiled program as far as its first difference.
    pub(crate) fn check(&self, subject: &Compiled<'_>) -> Result<Stats, String> {
        let mut rest = Unprinted(&self.output);
        let Outcome { result, stats, profile, .. } = run(subject, &mut rest);
        let printed = self.output.len() - rest.0.len();
        match ending(result) {
            Err(Failure::Output(_)) => Err(format!("the output differs after {printed} bytes")),
            Err(failure) => Err(failure.to_string()),
            Ok(trap) if trap != self.trap => {
                Err(format!("the trap is {trap:?}, but the interpreter's is {:?}", self.trap))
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

fn ending(result: Result<(), Failure>) -> Result<Option<(Trap, Symbol)>, Failure> {
    match result {
        Ok(()) => Ok(None),
        Err(Failure::Trap(trap, function)) => Ok(Some((trap, function))),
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
