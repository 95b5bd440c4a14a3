//! Runs any target's code in this process, under Unicorn, against the reference runtime.
//!
//! The routines, the collector and the stack walker are the real ones. Only the processor and the
//! stack are emulated, and a collection before every instruction is possible on every target.

#![allow(unsafe_code, reason = "this is where compiled code is run, through a C library")]

mod bitmanip;
mod isa;
mod processor;
mod thread;

use std::io::Write;

use processor::Processor;
use rootwise::gcinfo::Arch;
use rootwise::ir::Module;
use rootwise::ir::interpret::Datum;
use rootwise::reference::{self, GcStress, Machine, Outcome, Program, ReferenceHost, Returned};
use rootwise::runtime::reference::{Routine, RunError, Runtime};
use rootwise::{Code, Features, Options};
use thread::{JUNK, Thread};

/// Runs `main`, as [`reference::run`] does, on the target and with the features of `options`.
///
/// The code can reach only its own image, stack and heap. Any other access is a fault.
pub fn run(
    options: &Options,
    module: &Module,
    host: &ReferenceHost,
    code: &[Code],
    args: &[i64],
    output: &mut (dyn Write + Send),
) -> Outcome {
    let emulator = Emulator { arch: options.target.arch(), features: options.features };
    // SAFETY: emulated code, however wrong, writes only memory that Rust holds as cells and checks.
    unsafe { reference::run_on(&emulator, module, host, code, args, output) }
}

struct Emulator {
    arch: Arch,
    features: Features,
}

impl Machine for Emulator {
    fn arch(&self) -> Arch {
        self.arch
    }

    fn address(&self, routine: Routine) -> u64 {
        thread::address_of(routine)
    }

    unsafe fn call(
        &self,
        program: &Program<'_>,
        runtime: &mut Runtime<'_>,
    ) -> Result<Returned, RunError> {
        let steps = runtime.options().stress == Some(GcStress::Instruction);
        let processor = Processor::new(self.arch, self.features, steps)
            .unwrap_or_else(|error| panic!("Unicorn does not start: {error:?}"));
        let words = program.arguments.iter().map(|argument| match *argument {
            // Only riscv64 says what is in the upper half.
            Datum::I32(n) if self.arch == Arch::Riscv64 => n as u64,
            Datum::I32(n) => JUNK << 32 | u64::from(n as u32),
            Datum::I64(n) => n as u64,
            _ => unreachable!("`main` takes only integers"),
        });
        // SAFETY: as the caller promises.
        unsafe { Thread::run(processor, program, &words.collect::<Vec<_>>(), runtime) }
    }
}
