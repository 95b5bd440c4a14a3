//! Running compiled code on the reference runtime, on this processor.

use std::ops::Range;

use super::{Caller, Cause, GcStress, Routine, RunError, Runtime};
use crate::vm::{self, Arguments, Call, Exit, FuncletCall, Native, Results, Resumption, Stack};

/// The addresses that Linux gives a process unasked. Null, poison and junk lie outside.
const PLAUSIBLE: Range<u64> = 4096..1 << if cfg!(target_arch = "x86_64") { 47 } else { 48 };

impl Routine {
    /// The address at which compiled code calls it, the same for every runtime.
    pub fn address(self) -> u64 {
        macro_rules! addresses {
            ($($index:literal)*) => { [$(vm::native_address::<Runtime<'_>, Nth<$index>>()),*] };
        }
        let addresses: [u64; Self::ALL.len()] =
            addresses!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25);
        addresses[Self::ALL.iter().position(|&routine| routine == self).expect("`ALL` has all")]
    }
}

/// The native for `Routine::ALL[N]`.
struct Nth<const N: usize>;

impl<const N: usize> Native<Runtime<'_>> for Nth<N> {
    fn call(runtime: &mut Runtime<'_>, exit: &Exit<'_>) -> Result<(), RunError> {
        // SAFETY: natives run only under `Runtime::call`, whose caller vouches for the code.
        unsafe { runtime.serve(Routine::ALL[N], exit) }
    }
}

impl Caller for Exit<'_> {
    fn stack(&self) -> &Stack<'_> {
        Exit::stack(self)
    }

    fn return_address(&self) -> u64 {
        Exit::return_address(self)
    }

    fn integer_argument(&self, n: usize) -> u64 {
        Exit::integer_argument(self, n)
    }

    fn float_argument(&self, n: usize) -> u64 {
        Exit::float_argument(self, n)
    }

    fn hidden_argument(&self, n: usize) -> u64 {
        Exit::hidden_argument(self, n)
    }

    fn result_argument(&self) -> u64 {
        Exit::result_argument(self, 0)
    }

    fn set_hidden_argument(&self, n: usize, value: u64) {
        Exit::set_hidden_argument(self, n, value);
    }

    fn set_result(&self, value: u64) {
        self.set_integer_result(0, value);
    }

    fn clobber_scratch(&self) {
        Exit::clobber_scratch(self);
    }

    fn can_read(&self, bytes: Range<u64>) -> bool {
        PLAUSIBLE.contains(&bytes.start) && PLAUSIBLE.contains(&bytes.end)
    }

    unsafe fn call_back(
        &self,
        runtime: &mut Runtime<'_>,
        function: u64,
        argument: u64,
        beneath: &Stack<'_>,
    ) -> Result<u64, RunError> {
        let arguments = Arguments::from_iter([argument]);
        // SAFETY: as the caller promises.
        Ok(unsafe { runtime.enter(function, &arguments, beneath) }?.integers[0])
    }

    unsafe fn call_funclet(
        &self,
        runtime: &mut Runtime<'_>,
        funclet: FuncletCall<'_>,
    ) -> Result<u64, RunError> {
        let call = Call::funclet(funclet, runtime.context_address());
        // SAFETY: as the caller promises.
        Ok(unsafe { runtime.make(call) }?.integers[0])
    }

    fn resume(&self, resumption: &Resumption) {
        Exit::resume(self, resumption);
    }
}

impl Runtime<'_> {
    /// Calls the compiled function at `function`. When that returns, or any thread fails, the threads
    /// that are left are ended. One of them may collect until then, so that a pointer result is stale.
    ///
    /// # Safety
    /// It must take these arguments, and be correct code for the reference runtime: described by
    /// this runtime's code map and shapes, with its globals registered as roots, calling no natives
    /// but [`Routine`]s, and passing them valid addresses. Faults and stress modes catch much code
    /// that is not, but they are no sandbox.
    pub unsafe fn call(
        &mut self,
        function: u64,
        arguments: &Arguments,
    ) -> Result<Results, RunError> {
        if self.stresses(GcStress::Instruction) && !vm::CAN_SINGLE_STEP {
            return Err(Cause::CannotStep.into());
        }
        // SAFETY: as the caller promises.
        let enter = |this: &mut Self, _| unsafe { this.enter(function, arguments, &Stack::EMPTY) };
        self.with_threads(|this| this.drive(vm::stack_limit(), enter))
    }

    /// # Safety
    /// As for [`call`](Self::call).
    pub(super) unsafe fn enter(
        &mut self,
        function: u64,
        arguments: &Arguments,
        beneath: &Stack<'_>,
    ) -> Result<Results, RunError> {
        // SAFETY: as the caller promises.
        unsafe { self.make(Call::new(function, self.context_address(), arguments, beneath)) }
    }

    /// # Safety
    /// As for [`call`](Self::call).
    unsafe fn make(&mut self, mut call: Call<'_>) -> Result<Results, RunError> {
        call.single_step = self.stresses(GcStress::Instruction);
        // SAFETY: as the caller promises; every routine is a native for this type.
        unsafe { vm::enter(self, call) }
    }
}
