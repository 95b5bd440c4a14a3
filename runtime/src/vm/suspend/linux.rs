//! Interrupting a thread on Linux.
//!
//! The signal is `SIGURG`. It is ignored by default, debuggers let it pass, and it does not queue.
//! Since ours may merge with anyone else's, each is also passed to the previous handler.

use std::ffi::{c_int, c_void};
use std::sync::{Once, OnceLock};
use std::{mem, ptr};

use libc::{SIGURG, siginfo_t, ucontext_t};

use crate::vm::native::signals;

/// The action that the signal had before.
static PREVIOUS: OnceLock<libc::sigaction> = OnceLock::new();

/// The kernel's number for a thread. Unlike a `pthread_t`, it is harmless once the thread is gone.
pub(super) struct Thread(libc::c_long);

impl Thread {
    /// The calling thread, made able to receive the signal whatever mask it has inherited.
    pub(super) fn current() -> Self {
        // SAFETY: the set is initialised before it is read, and the old mask is not asked for.
        unsafe {
            let mut set = mem::zeroed();
            libc::sigemptyset(&mut set);
            libc::sigaddset(&mut set, SIGURG);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
            Self(libc::syscall(libc::SYS_gettid))
        }
    }

    pub(super) fn interrupt(&self) {
        install();
        // SAFETY: the call takes only numbers.
        unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), self.0, SIGURG) };
    }
}

/// Installs the handler, once. A process with one mutator never does.
fn install() {
    static INSTALL: Once = Once::new();
    // SAFETY: zero is a valid `sigaction`, the pointers are valid or null as the call allows, and
    // `handle` has the signature that `SA_SIGINFO` asks for.
    INSTALL.call_once(|| unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(SIGURG, ptr::null(), &mut action);
        PREVIOUS.get_or_init(|| action);
        action = mem::zeroed();
        action.sa_sigaction = handle as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
        libc::sigaction(SIGURG, &action, ptr::null_mut());
    });
}

unsafe extern "C" fn handle(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid `ucontext_t`, which is ours until we return, and the previous
    // handler gets what the kernel gave. `errno` is this thread's own.
    unsafe {
        let errno = *libc::__errno_location();
        signals::interrupt(&mut (*context.cast::<ucontext_t>()).uc_mcontext);
        if let Some(previous) = PREVIOUS.get()
            && ![libc::SIG_DFL, libc::SIG_IGN].contains(&previous.sa_sigaction)
        {
            signals::call_handler(previous, signal, info, context);
        }
        *libc::__errno_location() = errno;
    }
}
