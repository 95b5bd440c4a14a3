//! gdb's interface for JIT compilers: a list of symbol files in memory, and a function to break in
//! when it changes.

#![allow(unsafe_code, reason = "the debugger reads these structures")]

use std::arch::global_asm;
use std::ptr::{self, NonNull};
use std::sync::{Mutex, PoisonError};

use crate::{Code, Target, object};

// gdb finds both by name. They are weak, so that a program may also link another JIT compiler.
global_asm!(
    ".pushsection .text.__jit_debug_register_code, \"ax\"",
    ".weak __jit_debug_register_code",
    ".type __jit_debug_register_code, @function",
    ".balign 4",
    "__jit_debug_register_code: ret",
    ".size __jit_debug_register_code, . - __jit_debug_register_code",
    ".popsection",
    ".pushsection .data.__jit_debug_descriptor, \"aw\"",
    ".weak __jit_debug_descriptor",
    ".type __jit_debug_descriptor, @object",
    ".balign 8",
    "__jit_debug_descriptor: .4byte 1, 0, 0, 0, 0, 0",
    ".size __jit_debug_descriptor, . - __jit_debug_descriptor",
    ".popsection",
);

unsafe extern "C" {
    fn __jit_debug_register_code();
    static mut __jit_debug_descriptor: Descriptor;
}

/// Guards the descriptor and the links of every entry.
static LIST: Mutex<()> = Mutex::new(());

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut Entry,
    first: *mut Entry,
}

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    file: *const u8,
    file_bytes: u64,
}

const NO_ACTION: u32 = 0;
const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

/// A function that gdb knows of, until this is dropped.
#[derive(Debug)]
pub(super) struct Registration {
    entry: NonNull<Entry>,
    _file: Vec<u8>,
}

// SAFETY: the entry is used only under the lock.
unsafe impl Send for Registration {}

impl Registration {
    pub(super) fn new(target: Target, code: &Code, address: u64) -> Self {
        let file = object::symbol_file(target, code, address);
        let _list = LIST.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the lock is held, and every entry in the list is alive.
        unsafe {
            let (next, previous) = (__jit_debug_descriptor.first, ptr::null_mut());
            let entry =
                Entry { next, previous, file: file.as_ptr(), file_bytes: file.len() as u64 };
            let entry = NonNull::from(Box::leak(Box::new(entry)));
            if let Some(next) = next.as_mut() {
                next.previous = entry.as_ptr();
            }
            __jit_debug_descriptor.first = entry.as_ptr();
            announce(REGISTER, entry.as_ptr());
            Self { entry, _file: file }
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let _list = LIST.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: as in `new`. The entry came from a box, and is in the list no more.
        unsafe {
            let Entry { next, previous, .. } = *self.entry.as_ptr();
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => __jit_debug_descriptor.first = next,
            }
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
            announce(UNREGISTER, self.entry.as_ptr());
            drop(Box::from_raw(self.entry.as_ptr()));
        }
    }
}

/// # Safety
/// The lock must be held.
unsafe fn announce(action: u32, entry: *mut Entry) {
    // SAFETY: as the caller promises. The function only returns.
    unsafe {
        (__jit_debug_descriptor.action, __jit_debug_descriptor.relevant) = (action, entry);
        __jit_debug_register_code();
        __jit_debug_descriptor.action = NO_ACTION;
    }
}
