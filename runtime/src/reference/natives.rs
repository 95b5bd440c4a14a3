//! Running compiled code on the reference runtime, and the bodies of its routines.

use std::cell::Cell;
use std::slice;

use rootwise_gcinfo::Kind;

use super::{Cause, Routine, RunError, Runtime, Stress, Trap, format};
use crate::vm::{self, Arguments, Call, CodeMap, Exit, Fault, Native, Results, Stack, Vm};

impl Routine {
    /// The address at which compiled code calls it, the same for every runtime.
    pub fn address(self) -> u64 {
        macro_rules! addresses {
            ($($index:literal)*) => { [$(vm::native_address::<Runtime<'_>, Nth<$index>>()),*] };
        }
        let addresses: [u64; Self::ALL.len()] =
            addresses!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17);
        addresses[Self::ALL.iter().position(|&routine| routine == self).expect("`ALL` has all")]
    }
}

/// The native for `Routine::ALL[N]`.
struct Nth<const N: usize>;

impl<const N: usize> Native<Runtime<'_>> for Nth<N> {
    fn call(runtime: &mut Runtime<'_>, exit: &Exit<'_>) -> Result<(), RunError> {
        let result = runtime.run(Routine::ALL[N], exit);
        result.map_err(|error| runtime.locate(error, exit.return_address().wrapping_sub(1)))
    }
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
        if self.options.step_budget == Some(self.stats.instructions) {
            return Err(self.locate(Cause::StepBudget(self.stats.instructions).into(), pc));
        }
        self.stats.instructions += 1;
        let Some(stack) = stack else { return Ok(()) };
        self.stats.instructions_with_collection += 1;
        self.collect_on(stack).map_err(|cause| self.locate(cause.into(), pc))
    }
}

impl Runtime<'_> {
    /// Calls the compiled function at `function`.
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
        if self.stresses(Stress::Instruction) && !cfg!(target_arch = "x86_64") {
            return Err(Cause::CannotStep.into());
        }
        let context = self.heap.context();
        context.stack_limit.set(vm::stack_limit());
        context.poll.set(self.stresses(Stress::Safepoint).into());
        // SAFETY: as the caller promises.
        let results = unsafe { self.enter(function, arguments, &Stack::EMPTY) };
        let settled = self.heap.settle();
        results.and_then(|results| Ok(settled.map(|()| results)?))
    }

    /// # Safety
    /// As for [`call`](Self::call).
    unsafe fn enter(
        &mut self,
        function: u64,
        arguments: &Arguments,
        beneath: &Stack<'_>,
    ) -> Result<Results, RunError> {
        let context = std::ptr::from_ref(self.heap.context()) as u64;
        let mut call = Call::new(function, context, arguments, beneath);
        call.single_step = self.stresses(Stress::Instruction);
        // SAFETY: as the caller promises; every routine is a native for this type.
        unsafe { vm::enter(self, call) }
    }

    #[inline(always)] // Leaves each native only its own arm.
    fn run(&mut self, routine: Routine, exit: &Exit<'_>) -> Result<(), RunError> {
        let stack = exit.stack();
        match routine {
            Routine::Allocate | Routine::AllocateTail => {
                let length = if routine == Routine::Allocate { 0 } else { exit.hidden_argument(1) };
                let object = self.allocate_on(stack, exit.hidden_argument(0), length)?;
                exit.set_integer_result(0, object);
            }
            Routine::Poll => self.safepoint(stack)?,
            Routine::Trap(trap) => return Err(Cause::Trap(trap).into()),
            Routine::PrintI64 => {
                let [value] = self.take_arguments(exit);
                format::write_i64(self.output, value as i64).map_err(Cause::Output)?;
            }
            Routine::PrintF64 => {
                let value = f64::from_bits(exit.float_argument(0));
                let [digits] = self.take_arguments(exit);
                format::write_f64(self.output, value, digits as i32).map_err(Cause::Output)?;
            }
            Routine::PrintChar => {
                let [code] = self.take_arguments(exit);
                format::write_char(self.output, code as i32).map_err(Cause::Output)?;
            }
            Routine::PrintStr | Routine::PrintBytes => {
                let [address, length] = self.take_arguments(exit);
                self.print_bytes(address, length)?;
            }
            Routine::Collect => {
                let [] = self.take_arguments(exit);
                self.collect_on(stack)?;
            }
            Routine::CallBack => {
                let [function, argument] = self.take_arguments(exit);
                exit.set_integer_result(0, self.call_back(stack, function, argument)?);
            }
        }
        Ok(())
    }

    /// Reads the arguments of a C-convention routine. Under stress it then destroys all that such a
    /// routine may, before any walk, so that a root reported in a scratch register is junk.
    fn take_arguments<const N: usize>(&self, exit: &Exit<'_>) -> [u64; N] {
        let arguments = std::array::from_fn(|n| exit.integer_argument(n));
        if self.options.stress.is_some() {
            exit.clobber_scratch();
        }
        arguments
    }

    fn print_bytes(&mut self, address: u64, length: u64) -> Result<(), Cause> {
        // A fault in Rust code would end the process, so refuse null, poison and junk here.
        const PLAUSIBLE: std::ops::Range<u64> = 4096..1 << 47;
        if length.cast_signed() < 0 {
            return Err(Trap::BadLength.into());
        } else if length == 0 {
            return Ok(());
        } else if !PLAUSIBLE.contains(&address) || !PLAUSIBLE.contains(&(address + length)) {
            return Err(Fault::Memory(address).into());
        }
        // SAFETY: the caller of `call` vouches for the address, and nothing moves during the write.
        let bytes = unsafe { slice::from_raw_parts(address as *const u8, length as usize) };
        self.output.write_all(bytes).map_err(Cause::Output)
    }

    fn call_back(
        &mut self,
        stack: &Stack<'_>,
        function: u64,
        argument: u64,
    ) -> Result<u64, RunError> {
        if self.code.find(function).is_none_or(|found| found.code().start != function) {
            return Err(Cause::NotAFunction(function).into());
        }
        let held = [Cell::new(argument), Cell::new(0)];
        let ([argument, result], stack) = (&held, stack.keeping(&held, Kind::Ref));
        self.safepoint(&stack)?;
        let arguments = Arguments::from_iter([argument.get()]);
        // SAFETY: the caller of `call` vouches for the functions that its code passes here.
        result.set(unsafe { self.enter(function, &arguments, &stack) }?.integers[0]);
        self.safepoint(&stack)?;
        Ok(result.get())
    }

    /// A place where a collection may run, and under stress does.
    fn safepoint(&mut self, stack: &Stack<'_>) -> Result<(), Cause> {
        if self.stresses(Stress::Safepoint) { self.collect_on(stack) } else { Ok(()) }
    }

    fn stresses(&self, mode: Stress) -> bool {
        self.options.stress >= Some(mode)
    }

    /// Blames the function at `pc`, unless a function further in has the blame.
    fn locate(&self, mut error: RunError, pc: u64) -> RunError {
        error.function = error.function.or_else(|| Some(self.code.find(pc)?.name().into()));
        error
    }
}
