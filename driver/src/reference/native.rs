//! Running a compiled program on this processor.

#![allow(unsafe_code, reason = "this is where compiled code is run")]

use std::io::Write;

use rootwise_gcinfo::Arch;
use rootwise_ir::Module;
use rootwise_ir::interpret::Datum;
use rootwise_runtime::reference::{Routine, RunError, Runtime};
use rootwise_runtime::vm::Results;

use super::{Machine, Outcome, Program, ReferenceHost, Returned, run_on};
use crate::{Code, Target};

/// Runs `main` natively, on this thread's stack. It refuses code for any target but
/// [`Target::HOST`], and [`GcStress::Instruction`](super::GcStress::Instruction) except on x64.
///
/// # Safety
///
/// `code` must be `module` compiled for `host`. The IR can address any memory, so the program must
/// also be free of the faults that [`interpret`](super::interpret) reports.
pub unsafe fn run(
    module: &Module,
    host: &ReferenceHost,
    code: &[Code],
    args: &[i64],
    output: &mut (dyn Write + Send),
) -> Outcome {
    // SAFETY: as the caller promises.
    unsafe { run_on(&Native, module, host, code, args, output) }
}

struct Native;

impl Machine for Native {
    fn arch(&self) -> Arch {
        Target::HOST.expect("this module is built only for a host").arch()
    }

    fn address(&self, routine: Routine) -> u64 {
        routine.address()
    }

    unsafe fn call(
        &self,
        program: &Program<'_>,
        runtime: &mut Runtime<'_>,
    ) -> Result<Returned, RunError> {
        // Only riscv64 needs an i32 sign-extended, but that suits every target.
        let words = program.arguments.iter().map(|argument| match *argument {
            Datum::I32(n) => n as u64,
            Datum::I64(n) => n as u64,
            _ => unreachable!("`main` takes only integers"),
        });
        // SAFETY: as the caller promises.
        let Results { integers, floats, .. } =
            unsafe { runtime.call(program.main, &words.collect()) }?;
        Ok(Returned { integers, floats })
    }
}
