//! Calls from compiled code to Rust.

use std::cell::Cell;

use rootwise_gcinfo::Activation;

use super::arch::{self, HIDDEN, INTEGER_ARGUMENTS, INTEGER_RESULTS, SP};
use super::registers::{Registers, nan_boxed, sign_extended};
use super::{Entry, Vm};
use crate::vm::{Resumption, Stack};

/// What [`dispatch`] gives for a native that has moved the program counter and the stack pointer.
pub(super) const RESUME: u64 = 1;

/// A Rust function that compiled code can call, at its [`native_address`].
///
/// Every general and float register that the native does not set is preserved, but for those that
/// [any call may destroy](crate#the-contract), and the caller pops any stack arguments. So one
/// mechanism serves C-convention functions and routines that preserve everything. On x64 the stack
/// need not be aligned.
pub trait Native<V: Vm> {
    /// The body. An error abandons the compiled frames up to the innermost [`enter`](super::enter),
    /// which returns it.
    fn call(vm: &mut V, exit: &Exit<'_>) -> Result<(), V::Error>;
}

/// The address at which compiled code calls `N`.
pub fn native_address<V: Vm, N: Native<V>>() -> u64 {
    arch::exit::<V, N> as *const () as u64
}

/// Compiled code, stopped in a call to a [`Native`].
///
/// The caller does not report the arguments, so a native that collects must first put those that it
/// still needs in [`Stack::keeping`]. It sets its results last, since they are not roots either.
///
/// Methods that take a number panic if there is no such register or word.
#[derive(Debug)]
pub struct Exit<'a> {
    registers: &'a Registers,
    stack_arguments: &'a [Cell<u64>],
    stack: Stack<'a>,
    resumes: Cell<bool>,
}

impl<'a> Exit<'a> {
    /// The thread's roots, from the caller outwards.
    pub fn stack(&self) -> &Stack<'a> {
        &self.stack
    }

    /// Where the caller will continue.
    pub fn return_address(&self) -> u64 {
        self.registers.pc.get()
    }

    /// Integer or pointer argument register `n`, of 6 on x64 and 8 elsewhere.
    pub fn integer_argument(&self, n: usize) -> u64 {
        self.registers.integer[INTEGER_ARGUMENTS[n]].get()
    }

    /// The bits in float argument register `n`, of 8.
    pub fn float_argument(&self, n: usize) -> u64 {
        self.registers.float_argument(n).get()
    }

    /// Stack argument word `n`.
    pub fn stack_argument(&self, n: usize) -> u64 {
        self.stack_arguments[n].get()
    }

    /// Hidden argument `n`, of 2.
    pub fn hidden_argument(&self, n: usize) -> u64 {
        self.registers.integer[HIDDEN[n]].get()
    }

    /// The argument that travels in the register of integer result `n`, of 8.
    pub fn result_argument(&self, n: usize) -> u64 {
        self.registers.integer[INTEGER_RESULTS[n]].get()
    }

    /// Overwrites the register of hidden argument `n`, of 2.
    pub fn set_hidden_argument(&self, n: usize, value: u64) {
        self.registers.integer[HIDDEN[n]].set(value);
    }

    /// Sets integer result `n`, of 8, to an `i64` or a pointer.
    pub fn set_integer_result(&self, n: usize, value: u64) {
        self.registers.integer[INTEGER_RESULTS[n]].set(value);
    }

    /// Sets float result `n`, of 8, to the bits of an `f64`.
    pub fn set_float_result(&self, n: usize, bits: u64) {
        self.registers.float_argument(n).set(bits);
    }

    /// Sets integer result `n` to an `i32`.
    pub fn set_i32_result(&self, n: usize, value: i32) {
        self.set_integer_result(n, sign_extended(value));
    }

    /// Sets float result `n` to an `f32`.
    pub fn set_f32_result(&self, n: usize, value: f32) {
        self.set_float_result(n, nan_boxed(value));
    }

    /// Makes the native, once it has returned `Ok`, go on in a frame that has caught an exception.
    /// The resumption must be for this exit's stack, and nothing may collect after it was made.
    pub fn resume(&self, resumption: &Resumption) {
        let Registers { integer, float, pc, .. } = self.registers;
        let words = integer.iter().zip(resumption.integers);
        for (word, value) in words.chain(float.iter().map(|it| &it[0]).zip(resumption.floats)) {
            word.set(value.unwrap_or(word.get()));
        }
        integer[SP].set(resumption.sp);
        pc.set(resumption.pc);
        self.resumes.set(true);
    }

    /// Fills every register that a C function may destroy with junk, arguments included, to expose
    /// code that relies on one.
    pub fn clobber_scratch(&self) {
        self.registers.clobber_scratch();
    }
}

/// The Rust half of an exit. Returns zero to continue, [`RESUME`], or else the entry frame to abandon
/// the code to.
///
/// # Safety
/// Only the exit trampoline may call this, under an entry for `V`.
pub(super) unsafe extern "C" fn dispatch<V: Vm, N: Native<V>>(registers: &Registers) -> u64 {
    // SAFETY: that entry outlives this call, and the trampoline has saved its code's registers.
    let (entry, segment) = unsafe {
        let entry = Entry::<V>::running();
        (entry, entry.segment(&registers.integer, registers.pc.get(), Activation::Caller))
    };
    registers.single_step.set(entry.call.single_step);
    let stack = entry.call.beneath.with_segment(segment);
    let exit = Exit { registers, stack_arguments: segment.memory, stack, resumes: false.into() };
    match entry.in_vm(|vm| N::call(vm, &exit)) {
        Some(()) if exit.resumes.get() => RESUME,
        Some(()) => 0,
        None => entry.landing.frame.get(),
    }
}
