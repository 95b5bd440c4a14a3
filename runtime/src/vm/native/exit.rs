//! Calls from compiled code to Rust.

use rootwise_gcinfo::Activation;

use super::trampolines::{
    self, FLOAT_ARGUMENTS, HIDDEN, INTEGER_ARGUMENTS, INTEGER_RESULTS, JUNK, Registers, SCRATCH, SP,
};
use super::{Entry, Vm};
use crate::vm::Stack;

/// A Rust function that compiled code can call, at its [`native_address`].
///
/// Every general and xmm register that the native does not set is preserved, though the flags are
/// not, and the caller pops any stack arguments. So one mechanism serves C-convention functions and
/// routines that preserve everything. The stack need not be aligned.
pub trait Native<V: Vm> {
    /// The body. An error abandons the compiled frames up to the innermost [`enter`](super::enter),
    /// which returns it.
    fn call(vm: &mut V, exit: &Exit<'_>) -> Result<(), V::Error>;
}

/// The address at which compiled code calls `N`.
pub fn native_address<V: Vm, N: Native<V>>() -> u64 {
    trampolines::exit::<V, N> as *const () as u64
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
    stack: Stack<'a>,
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

    /// Integer or pointer argument register `n`, of 6.
    pub fn integer_argument(&self, n: usize) -> u64 {
        self.registers.integer[INTEGER_ARGUMENTS[n]].get()
    }

    /// The bits in float argument register `n`, of 8.
    pub fn float_argument(&self, n: usize) -> u64 {
        self.registers.xmm[..FLOAT_ARGUMENTS][n].get() as u64
    }

    /// Stack argument word `n`.
    pub fn stack_argument(&self, n: usize) -> u64 {
        self.stack.top_memory()[n].get()
    }

    /// Hidden argument `n`: r11, then r10.
    pub fn hidden_argument(&self, n: usize) -> u64 {
        self.registers.integer[HIDDEN[n]].get()
    }

    /// Sets integer or pointer result `n`, of 8.
    pub fn set_integer_result(&self, n: usize, value: u64) {
        self.registers.integer[INTEGER_RESULTS[n]].set(value);
    }

    /// Sets the bits of float result `n`, of 8.
    pub fn set_float_result(&self, n: usize, bits: u64) {
        self.registers.xmm[..FLOAT_ARGUMENTS][n].set(bits.into());
    }

    /// Fills every register that a C function may destroy with junk, arguments included, to expose
    /// code that relies on one.
    pub fn clobber_scratch(&self) {
        SCRATCH.iter().for_each(|&reg| self.registers.integer[reg].set(JUNK));
        self.registers.clobber_xmm();
    }
}

/// The Rust half of an exit. Returns zero to continue, or the entry frame to abandon the code to.
///
/// # Safety
/// Only the exit trampoline may call this, under an entry for `V`.
pub(super) unsafe extern "C" fn dispatch<V: Vm, N: Native<V>>(registers: &Registers) -> u64 {
    let (pc, sp) = (registers.pc.get(), registers.integer[SP].get());
    // SAFETY: that entry outlives this call, and the trampoline has saved its code's registers.
    let (entry, stack) = unsafe {
        let entry = Entry::<V>::running();
        (entry, entry.stack(&registers.integer, pc, sp, Activation::Caller))
    };
    registers.single_step.set(entry.call.single_step);
    match entry.in_vm(|vm| N::call(vm, &Exit { registers, stack })) {
        Some(()) => 0,
        None => entry.landing.frame.get(),
    }
}
