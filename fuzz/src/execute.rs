//! Running compiled code against the interpreter. Only [`run`] knows what executes it.

use std::io::{self, Write};

use rootwise::Code;
use rootwise::ir::{Module, Symbol, Trap};
use rootwise::reference::{self, Failure, ReferenceHost, Stats};

/// What a program must do.
pub(crate) struct Expected {
    output: Vec<u8>,
    trap: Option<(Trap, Symbol)>,
}

impl Expected {
    /// Interprets a program, which must return or trap.
    pub(crate) fn of(module: &Module, host: &ReferenceHost) -> Result<Self, String> {
        let mut output = Vec::new();
        let result = reference::interpret(module, host, &[], &mut output).result;
        let trap = ending(result).map_err(|failure| format!("the interpreter stops: {failure}"))?;
        Ok(Self { output, trap })
    }

    /// Runs the compiled program as far as its first difference.
    pub(crate) fn check(
        &self,
        module: &Module,
        host: &ReferenceHost,
        code: &[Code],
    ) -> Result<Stats, String> {
        let mut rest = Unprinted(&self.output);
        let (result, stats) = run(module, host, code, &mut rest);
        let printed = self.output.len() - rest.0.len();
        match ending(result) {
            Err(Failure::Output(_)) => Err(format!("the output differs after {printed} bytes")),
            Err(failure) => Err(failure.to_string()),
            Ok(trap) if trap != self.trap => {
                Err(format!("the trap is {trap:?}, but the interpreter's is {:?}", self.trap))
            }
            Ok(_) if !rest.0.is_empty() => Err(format!("the output ends after {printed} bytes")),
            Ok(_) => Ok(stats),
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

type Ran = (Result<(), Failure>, Stats);

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
#[allow(unsafe_code, reason = "this is where compiled code is run")]
fn run(module: &Module, host: &ReferenceHost, code: &[Code], output: &mut dyn Write) -> Ran {
    // SAFETY: the interpreter found no fault in the program. That the code is right is what is being
    // tested, in a process that exists for nothing else.
    let outcome = unsafe { reference::run(module, host, code, &[], output) };
    (outcome.result, outcome.stats)
}

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
fn run(_: &Module, _: &ReferenceHost, _: &[Code], _: &mut dyn Write) -> Ran {
    (Err(Failure::Fault("compiled code runs only on x64 Linux".into())), Stats::default())
}
