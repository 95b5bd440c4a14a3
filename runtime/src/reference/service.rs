//! What the runtime does for compiled code, whichever machine runs it.
//!
//! A machine is this processor, or an emulator that shares its addresses. It starts code within
//! [`Runtime::drive`], passes each call of a [`Routine`] to [`Runtime::serve`], and reports steps
//! and faults through [`Vm`].

use std::cell::Cell;
use std::io::{self, Write};
use std::ops::Range;
use std::rc::Rc;
use std::slice;
use std::sync::atomic::Ordering::Relaxed;

use rootwise_gcinfo::{Activation, Kind};

use super::threads::lock;
use super::{Cause, GcStress, Routine, RunError, Runtime, Trap, format};
use crate::vm::{CodeMap, Fault, FuncletCall, Resumption, STOP_REQUESTED, Stack, Vm};

/// Neither null nor an address, so that using it or reporting it as a root fails.
const JUNK: u64 = 0xbad0_bad0_bad0_bad1;

/// The bit of the poll flag that makes every poll call its routine.
const ALWAYS_POLL: u32 = STOP_REQUESTED << 1;

/// Compiled code, stopped in a call to a [`Routine`].
pub trait Caller {
    /// The thread's roots, from the caller outwards.
    fn stack(&self) -> &Stack<'_>;

    /// Where the caller will continue.
    fn return_address(&self) -> u64;

    /// Integer or pointer argument `n`.
    fn integer_argument(&self, n: usize) -> u64;

    /// The bits of float argument `n`.
    fn float_argument(&self, n: usize) -> u64;

    /// Hidden argument `n`.
    fn hidden_argument(&self, n: usize) -> u64;

    /// The argument that travels in the register of the first integer result.
    fn result_argument(&self) -> u64;

    /// Overwrites the register of hidden argument `n`.
    fn set_hidden_argument(&self, n: usize, value: u64);

    /// Sets the first integer or pointer result.
    fn set_result(&self, value: u64);

    /// Fills every register that a C function may destroy with junk.
    fn clobber_scratch(&self);

    /// Whether these bytes may be the program's to read.
    fn can_read(&self, bytes: Range<u64>) -> bool;

    /// Calls a compiled function from a ref to a ref, on top of `beneath`.
    ///
    /// # Safety
    /// As for [`Runtime::call`].
    unsafe fn call_back(
        &self,
        runtime: &mut Runtime<'_>,
        function: u64,
        argument: u64,
        beneath: &Stack<'_>,
    ) -> Result<u64, RunError>;

    /// Calls a funclet, and gives its first integer result.
    ///
    /// # Safety
    /// As for [`Runtime::call`].
    unsafe fn call_funclet(
        &self,
        runtime: &mut Runtime<'_>,
        funclet: FuncletCall<'_>,
    ) -> Result<u64, RunError>;

    /// Makes the routine go on in a frame that has caught an exception, instead of returning.
    fn resume(&self, resumption: &Resumption);
}

impl Vm for Runtime<'_> {
    type Error = RunError;

    fn code(&self) -> &CodeMap {
        self.code
    }

    fn fault(&mut self, fault: Fault, pc: u64) -> RunError {
        self.locate(Cause::Fault(fault).into(), pc)
    }

    fn step(&mut self, pc: u64, stack: Option<&Stack<'_>>) -> Result<(), RunError> {
        let budget = self.options.step_budget.unwrap_or(u64::MAX);
        let spend = |spent| (spent < budget).then_some(spent + 1);
        if self.shared.instructions.fetch_update(Relaxed, Relaxed, spend).is_err() {
            return Err(self.locate(Cause::StepBudget(budget).into(), pc));
        }
        let Some(stack) = stack else { return Ok(()) };
        self.shared.instructions_with_collection.fetch_add(1, Relaxed);
        self.collect_on(stack).map_err(|cause| self.locate(cause.into(), pc))
    }

    fn interrupt(&mut self, stack: &Stack<'_>) -> Result<(), RunError> {
        Ok(self.mutator.interrupted(stack).map_err(Cause::from)?)
    }
}

impl Runtime<'_> {
    /// Prepares the [`Context`](super::Context) for a call from outside, and gives its address to
    /// `enter`, which runs the code. The stack pointer must stay above `stack_limit`. The code
    /// cannot start threads: that takes [`call`](Self::call).
    #[doc(hidden)]
    pub fn drive<T>(
        &mut self,
        stack_limit: u64,
        enter: impl FnOnce(&mut Self, u64) -> Result<T, RunError>,
    ) -> Result<T, RunError> {
        self.set_stack_limit(stack_limit);
        if self.stresses(GcStress::Safepoint) {
            self.context().poll.fetch_or(ALWAYS_POLL, Relaxed);
        }
        let results = enter(self, self.context_address());
        let settled = lock(&self.shared.heap).settle(self.context());
        results.and_then(|results| Ok(settled.map(|()| results)?))
    }

    /// The pages of the runtime that compiled code may read and write: the context, the
    /// thread-locals, the cards and the heap. A collection may change them.
    #[doc(hidden)]
    pub fn memory(&self) -> impl Iterator<Item = Range<u64>> + use<> {
        let mut pages = lock(&self.shared.heap).memory();
        pages.extend(self.mutator.data().memory());
        pages.into_iter()
    }

    /// Runs a routine.
    ///
    /// # Safety
    /// The caller must be code that [`call`](Self::call) would accept.
    #[inline(always)] // Leaves each native only its own arm.
    #[doc(hidden)]
    pub unsafe fn serve(&mut self, routine: Routine, caller: &impl Caller) -> Result<(), RunError> {
        self.run(routine, caller).or_else(|error| self.fail(caller, error))
    }

    fn hand_over(&self, object: u64, caller: &impl Caller) {
        let local = self.mutator.data();
        local.newest.set(object);
        local.newest_returns_to.set(Some(caller.return_address()));
        caller.set_result(object);
    }

    #[cold]
    fn fail(&mut self, caller: &impl Caller, error: RunError) -> Result<(), RunError> {
        let result = match error.cause {
            Cause::Unwinding(unwinding) => self.resume(caller, unwinding),
            _ => Err(error),
        };
        result.map_err(|mut error| {
            let pc = caller.return_address();
            let frames = || Some(self.code.find_caller(pc)?.trace_frames(pc, Activation::Caller));
            error.function = error.function.or_else(|| Some(frames()?.swap_remove(0).function));
            error
        })
    }

    #[inline(always)]
    fn run(&mut self, routine: Routine, caller: &impl Caller) -> Result<(), RunError> {
        let stack = caller.stack();
        match routine {
            Routine::Allocate | Routine::AllocateTail => {
                let length =
                    if routine == Routine::Allocate { 0 } else { caller.hidden_argument(1) };
                match self.allocate_on(stack, caller.hidden_argument(0), length) {
                    Err(Cause::Trap(trap)) => return Err(self.throw_trap(caller, trap)),
                    object => self.hand_over(object?, caller),
                }
            }
            Routine::Poll => self.safepoint(stack)?,
            Routine::Enter => {
                self.profile.of(self.code, caller.hidden_argument(0))?.entered += 1;
                self.safepoint(stack)?;
            }
            Routine::Leave => {
                self.profile.of(self.code, caller.result_argument())?.left += 1;
                if self.options.stress.is_some() {
                    caller.set_result(JUNK);
                    caller.set_hidden_argument(0, JUNK);
                }
                self.safepoint(stack)?;
            }
            Routine::TailCall => {
                let [function] = self.take_arguments(caller);
                self.profile.of(self.code, function)?.tail_called += 1;
                self.safepoint(stack)?;
            }
            Routine::Trap(trap) => {
                let [] = self.take_arguments(caller);
                return Err(self.throw_trap(caller, trap));
            }
            Routine::Throw => {
                let [exception] = self.take_arguments(caller);
                return Err(self.throw(caller, exception));
            }
            Routine::Rethrow => {
                let [] = self.take_arguments(caller);
                return Err(self.rethrow(caller));
            }
            Routine::PrintI64 => {
                let [value] = self.take_arguments(caller);
                self.print(|output| format::write_i64(output, value as i64))?;
            }
            Routine::PrintF64 => {
                let value = f64::from_bits(caller.float_argument(0));
                let [digits] = self.take_arguments(caller);
                self.print(|output| format::write_f64(output, value, digits as i32))?;
            }
            Routine::PrintChar => {
                let [code] = self.take_arguments(caller);
                self.print(|output| format::write_char(output, code as i32))?;
            }
            Routine::PrintStr | Routine::PrintBytes => {
                let [address, length] = self.take_arguments(caller);
                self.print_bytes(caller, address, length)?;
            }
            Routine::Collect => {
                let [] = self.take_arguments(caller);
                self.collect_on(stack)?;
            }
            Routine::CallBack => {
                let [function, argument] = self.take_arguments(caller);
                caller.set_result(self.call_back(caller, function, argument)?);
            }
            Routine::Spawn => {
                let [function, argument] = self.take_arguments(caller);
                self.check_function(function)?;
                // SAFETY: whoever called `serve` vouches for the functions that the code passes here.
                let number = unsafe { self.spawn(function, argument) }?;
                self.safepoint(stack)?;
                caller.set_result(number);
            }
            Routine::Join => {
                let [number] = self.take_arguments(caller);
                self.safepoint(stack)?;
                caller.set_result(self.join(stack, number)?);
            }
            Routine::Sleep => {
                let [microseconds] = self.take_arguments(caller);
                self.safepoint(stack)?;
                self.sleep(stack, microseconds.cast_signed())?;
            }
        }
        Ok(())
    }

    /// Reads the arguments of a C-convention routine. Under stress it then destroys all that such a
    /// routine may, before any walk, so that a root reported in a scratch register is junk.
    fn take_arguments<const N: usize>(&self, caller: &impl Caller) -> [u64; N] {
        let arguments = std::array::from_fn(|n| caller.integer_argument(n));
        if self.options.stress.is_some() {
            caller.clobber_scratch();
        }
        arguments
    }

    fn print_bytes(&mut self, caller: &impl Caller, start: u64, length: u64) -> Result<(), Cause> {
        if length.cast_signed() < 0 {
            return Err(Trap::BadLength.into());
        } else if length == 0 {
            return Ok(());
        } else if !caller.can_read(start..start.saturating_add(length)) {
            // A fault in Rust code would end the process.
            return Err(Fault::Memory(start).into());
        }
        // SAFETY: whoever called `serve` vouches for the address, and nothing moves meanwhile.
        let bytes = unsafe { slice::from_raw_parts(start as *const u8, length as usize) };
        self.print(|output| output.write_all(bytes))
    }

    /// What one routine prints is never mixed with another thread's output.
    fn print(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Cause> {
        write(*lock(&self.shared.output)).map_err(Cause::Output)
    }

    fn call_back(
        &mut self,
        caller: &impl Caller,
        function: u64,
        argument: u64,
    ) -> Result<u64, RunError> {
        self.check_function(function)?;
        let held = [Cell::new(argument), Cell::new(0)];
        let ([argument, result], stack) = (&held, caller.stack().keeping(&held, Kind::Ref));
        self.safepoint(&stack)?;
        let call = |this: &mut Self| {
            // SAFETY: whoever called `serve` vouches for the functions that the code passes here.
            unsafe { caller.call_back(this, function, argument.get(), &stack) }
                .map(|it| result.set(it))
        };
        let (mut called, mut returned) = (Ok(()), Ok(()));
        if self.has_company() {
            // This stands for any native library, so it goes out and comes in as one would.
            let mutator = Rc::clone(&self.mutator);
            // SAFETY: nothing is done but to call in.
            returned =
                unsafe { mutator.in_native(&stack, |it| it.call_in(|_| called = call(self))) }
                    .flatten();
        } else {
            called = call(self);
        }
        // The call's own failure may be why the world has halted, but an exception is none.
        if matches!(called, Ok(()) | Err(RunError { cause: Cause::Unwinding(_), .. })) {
            returned.map_err(Cause::from)?;
            self.safepoint(&stack)?;
        }
        called.map(|()| result.get())
    }

    fn check_function(&self, address: u64) -> Result<(), Cause> {
        let function = self.code.find(address).filter(|found| found.entry() == address);
        function.map(drop).ok_or(Cause::NotAFunction(address))
    }

    pub(super) fn context_address(&self) -> u64 {
        std::ptr::from_ref(self.context()) as u64
    }

    /// A place where a collection may run, and under stress does.
    pub(super) fn safepoint(&mut self, stack: &Stack<'_>) -> Result<(), Cause> {
        if self.stresses(GcStress::Safepoint) {
            self.collect_on(stack)
        } else {
            Ok(self.mutator.poll(stack)?)
        }
    }

    pub(super) fn stresses(&self, mode: GcStress) -> bool {
        self.options.stress >= Some(mode)
    }

    /// Blames the function at `pc`, unless a function further in has the blame.
    fn locate(&self, mut error: RunError, pc: u64) -> RunError {
        error.function = error.function.or_else(|| Some(self.code.find(pc)?.name().into()));
        error
    }
}
