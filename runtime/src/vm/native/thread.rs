//! The two stacks of a thread that runs compiled code: its own, and one for signals.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

use memmap2::MmapMut;

/// What [`stack_limit`] leaves for natives, a collector and signal handlers.
const RESERVE: u64 = 256 << 10;

/// The most stack that compiled code may use, so that runaway recursion ends promptly even when
/// the system sets no limit.
const MAX_DEPTH: u64 = 1 << 30;

const SIGNAL_STACK: usize = 256 << 10;
const PAGE: usize = 4096;

thread_local! {
    static THREAD: Thread = Thread { bounds: find_bounds(), _signal_stack: SignalStack::install() };
}

struct Thread {
    bounds: Range<u64>,
    _signal_stack: SignalStack,
}

/// The lowest stack pointer that compiled code on this thread should allow itself: 256 KiB above
/// the end of the thread's stack.
///
/// # Panics
/// If the system does not say where the stack is, or has no memory for a signal stack.
pub fn stack_limit() -> u64 {
    let Range { start, end } = bounds();
    start.max(end.saturating_sub(MAX_DEPTH)) + RESERVE
}

/// Makes the thread ready for signals.
pub(super) fn prepare() {
    THREAD.with(|_| {});
}

/// The addresses of this thread's stack.
pub(super) fn bounds() -> Range<u64> {
    THREAD.with(|thread| thread.bounds.clone())
}

fn find_bounds() -> Range<u64> {
    let mut attributes = MaybeUninit::uninit();
    let (mut start, mut size) = (ptr::null_mut(), 0);
    // SAFETY: the attributes are read only once initialised, and destroyed once.
    unsafe {
        let status = libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr());
        assert_eq!(status, 0, "the system does not say where this thread's stack is");
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    start as u64..start as u64 + size as u64
}

/// Replaces the standard library's signal stack, which is too small to collect on.
struct SignalStack(MmapMut);

impl SignalStack {
    fn install() -> Self {
        let mut memory = MmapMut::map_anon(SIGNAL_STACK).expect("no memory for a signal stack");
        let stack =
            libc::stack_t { ss_sp: memory.as_mut_ptr().cast(), ss_flags: 0, ss_size: SIGNAL_STACK };
        // SAFETY: the memory is ours, nothing reads its first page, which becomes a guard, and
        // `drop` withdraws it from the kernel before it is unmapped.
        unsafe {
            libc::mprotect(stack.ss_sp, PAGE, libc::PROT_NONE);
            libc::sigaltstack(&stack, ptr::null_mut());
        }
        Self(memory)
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        let none = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
        let mut current = none;
        // SAFETY: the pointers are valid or null, as the call allows.
        unsafe {
            libc::sigaltstack(ptr::null(), &mut current);
            if current.ss_sp == self.0.as_mut_ptr().cast() {
                libc::sigaltstack(&none, ptr::null_mut());
            }
        }
    }
}
