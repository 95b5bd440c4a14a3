//! Running compiled code on this machine: x64, arm64 or riscv64 Linux.
//!
//! [`enter`] leaves an [`Entry`] in its own frame and calls compiled code. That code gives control
//! back to Rust by returning, by calling a [`Native`], or by a signal. In the last two cases the
//! innermost entry supplies the VM and the rest of the stack. If the Rust code fails or panics,
//! the failure is parked in the entry and control jumps there, over compiled frames only. So does a
//! native that resumes a frame after a catch.
//!
//! Each file in `arch` gives the same items, and nothing else depends on the architecture. Registers
//! go by hardware number. A float register is `FLOAT_WORDS` wide, and a C function preserves the low
//! word of each in `KEPT_FLOATS`.

#[cfg_attr(target_arch = "x86_64", path = "arch/x64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "arch/arm64.rs")]
#[cfg_attr(target_arch = "riscv64", path = "arch/riscv64.rs")]
mod arch;
mod arguments;
mod exit;
mod registers;
pub(super) mod signals;
mod thread;

use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{Ordering, compiler_fence};
use std::{ptr, slice};

use rootwise_gcinfo::Activation;

pub(crate) use arch::exit as trampoline;
pub use arguments::{Arguments, Results};
pub use exit::{Exit, Native, native_address};
pub use thread::stack_limit;

use super::{CAN_SINGLE_STEP, CodeMap, Fault, FuncletCall, Segment, Stack};
use arch::{ARCH, CONTEXT, INTEGER_ARGUMENTS, RED_ZONE, SP};
use registers::{Landing, Registers};

/// The state that natives and signal handlers receive.
pub trait Vm {
    /// Why a run may end early.
    type Error;

    /// The compiled code, so that a signal can be told from one in other code. It may be called
    /// while any code at all is interrupted, so it must neither lock nor allocate.
    fn code(&self) -> &CodeMap;

    /// The error that ends the run after a hardware fault that is no null check.
    /// `pc` lies in the faulting instruction,
    /// or in the call that went to an address without code.
    fn fault(&mut self, fault: Fault, pc: u64) -> Self::Error;

    /// Runs before each compiled instruction of a [`Call`] that single-steps. `stack` is present if
    /// `pc` is a stopping place. This is a signal handler, but one that interrupts only compiled
    /// code, so it may allocate. It must not [`enter`] compiled code.
    fn step(&mut self, pc: u64, stack: Option<&Stack<'_>>) -> Result<(), Self::Error> {
        let _ = (pc, stack);
        Ok(())
    }

    /// Runs when another thread's signal finds this one in an interruptible range. A VM with several
    /// threads calls [`Mutator::interrupted`](super::Mutator::interrupted). This is a signal handler
    /// like [`step`](Self::step), with the same freedom.
    fn interrupt(&mut self, stack: &Stack<'_>) -> Result<(), Self::Error> {
        let _ = stack;
        Ok(())
    }
}

/// A call from Rust to compiled code, in the C convention or in Rootwise's own.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Call<'a> {
    /// The address of the function.
    pub function: u64,
    /// The value of the context register.
    pub context: u64,
    /// The arguments.
    pub arguments: &'a Arguments,
    /// The roots beneath the call. A native that calls back passes its [`Exit::stack`].
    pub beneath: &'a Stack<'a>,
    /// Whether to run [`Vm::step`] before each instruction. Stepping pauses when control leaves
    /// compiled code, and resumes when a [`Native`] returns. It needs [`CAN_SINGLE_STEP`].
    pub single_step: bool,
    funclet: Option<FuncletCall<'a>>,
}

impl<'a> Call<'a> {
    /// A call at full speed.
    pub fn new(function: u64, context: u64, arguments: &'a Arguments, beneath: &'a Stack) -> Self {
        Self { function, context, arguments, beneath, single_step: false, funclet: None }
    }

    /// The call that the unwinder asks for in [`Handlers::call`](super::Handlers::call).
    pub fn funclet(funclet: FuncletCall<'a>, context: u64) -> Self {
        static NONE: Arguments = Arguments::new();
        let call = Self::new(funclet.address, context, &NONE, funclet.beneath);
        Self { funclet: Some(funclet), ..call }
    }
}

/// Calls compiled code. Natives may call this again.
///
/// The first call in a process installs handlers for `SIGSEGV`, `SIGBUS`, `SIGILL`, `SIGFPE` and
/// `SIGTRAP`, which pass on whatever does not come from compiled code. The first on a thread gives
/// it a signal stack.
///
/// # Errors
/// The error of a native that this code called directly, or of a method of [`Vm`].
///
/// # Panics
/// If one of those panics, the panic continues from here. Also if the system has no memory for a
/// signal stack, or if the call is to single-step without [`CAN_SINGLE_STEP`].
///
/// # Safety
/// The function must take these arguments and this context, keep to the contract in the crate's
/// documentation, and do nothing undefined given what the VM does to its registers and memory. Each
/// native that it calls must be one for `V`. Foreign code that it calls directly must call
/// neither natives nor the VM's code.
pub unsafe fn enter<V: Vm>(vm: &mut V, call: Call<'_>) -> Result<Results, V::Error> {
    assert!(
        CAN_SINGLE_STEP || !call.single_step,
        "this processor has no trap flag, so compiled code cannot be single-stepped"
    );
    signals::install();
    thread::prepare();
    let entry = Entry::<V> {
        head: Head { on_signal: signals::on_signal::<V> },
        landing: Landing::default(),
        vm,
        call,
        failure: Cell::new(None),
    };
    let registers = Registers::junk();
    call.arguments.load(&registers);
    registers.integer[CONTEXT].set(call.context);
    registers.pc.set(call.function);
    registers.single_step.set(call.single_step);
    if let Some(funclet) = call.funclet {
        let arguments = [
            funclet.exception.get(),
            funclet.address,
            funclet.frame_pointer,
            entry.landing.return_address.as_ptr() as u64,
            call.single_step.into(),
        ];
        INTEGER_ARGUMENTS.iter().zip(arguments).for_each(|(&n, it)| registers.integer[n].set(it));
        registers.pc.set(arch::call_funclet as *const () as u64);
        registers.single_step.set(false);
    }
    let words = call.arguments.stack();

    let outer = set_running(ptr::from_ref(&entry).cast());
    // SAFETY: the caller vouches for the code, and `words` is a slice.
    unsafe { arch::entry(&registers, words.as_ptr(), words.len(), &entry.landing) };
    set_running(outer);

    match entry.failure.take() {
        None => Ok(Results::read(&registers)),
        Some(Failure::Error(error)) => Err(error),
        Some(Failure::Panic(payload)) => panic::resume_unwind(payload),
    }
}

thread_local! {
    /// The entry whose compiled code has control; null while Rust code has. A signal handler can
    /// find it no other way, and using it for natives too leaves the context wholly to the VM.
    static RUNNING: Cell<*const Head> = const { Cell::new(ptr::null()) };
}

/// Replaces [`RUNNING`]. A signal may arrive at any instruction, so no use of the entry or of its VM
/// may be moved across this.
#[inline(always)]
fn set_running(head: *const Head) -> *const Head {
    compiler_fence(Ordering::SeqCst);
    let before = RUNNING.replace(head);
    compiler_fence(Ordering::SeqCst);
    before
}

/// The start of every [`Entry`], which can be read without knowing the type of the VM.
#[repr(C)]
struct Head {
    on_signal: signals::Handler,
}

/// One call of [`enter`] in progress.
#[repr(C)]
struct Entry<'a, V: Vm> {
    head: Head,
    landing: Landing,
    vm: *mut V,
    call: Call<'a>,
    failure: Cell<Option<Failure<V::Error>>>,
}

enum Failure<E> {
    Error(E),
    Panic(Box<dyn Any + Send>),
}

impl<V: Vm> Entry<'_, V> {
    /// The entry whose compiled code was just stopped.
    ///
    /// # Safety
    /// There must be one, for this `V`, and the result must not outlive it.
    unsafe fn running<'e>() -> &'e Self {
        // SAFETY: `enter` stored a pointer to the whole entry.
        unsafe { &*RUNNING.get().cast() }
    }

    /// Runs VM code while the compiled code is stopped. Gives `None`, having recorded why, if the
    /// compiled code must be abandoned.
    fn in_vm<T>(&self, run: impl FnOnce(&mut V) -> Result<T, V::Error>) -> Option<T> {
        let running = set_running(ptr::null());
        // SAFETY: `enter` holds the VM exclusively and is waiting. Nothing else reaches this entry
        // until `RUNNING` points at it again.
        let vm = unsafe { &mut *self.vm };
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| run(vm)))
            .map_err(Failure::Panic)
            .and_then(|result| result.map_err(Failure::Error));
        set_running(running);
        outcome.map_err(|failure| self.failure.set(Some(failure))).ok()
    }

    /// This entry's frames.
    ///
    /// # Safety
    /// The registers and `pc` must be those of this entry's code, which must stay stopped for
    /// as long as the result is used.
    unsafe fn segment<'s>(
        &'s self,
        registers: &'s [Cell<u64>],
        pc: u64,
        activation: Activation,
    ) -> Segment<'s> {
        let sp = registers[SP].get();
        // An interrupted leaf may have roots in the red zone; a call overwrites it.
        let lowest = if activation == Activation::Active { sp - RED_ZONE } else { sp } & !7;
        let words = self.landing.frame.get().saturating_sub(lowest) / 8;
        // SAFETY: these words belong to the stopped code and the trampoline, not to any Rust frame.
        let memory = unsafe { slice::from_raw_parts(lowest as *const Cell<u64>, words as usize) };
        let entry = self.landing.return_address.get();
        Segment { arch: ARCH, registers, pc, sp, activation, memory, entry }
    }
}
