//! Living within the system's limits, such as those of `ulimit`: reaching one ends in a message.

#![allow(unsafe_code, reason = "these are calls of the C library")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Once;

use crate::exit::Exit;

/// Sets the process up. It must come before any other thread.
pub(crate) fn prepare() -> Result<(), Exit> {
    // A write past `ulimit -f` then fails like one to a full disk, and `build` can clean up.
    #[cfg(unix)]
    // SAFETY: ignoring a signal installs no code.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN)
    };

    // glibc would reserve 64 MiB for each thread's allocations, which counts against `ulimit -v`.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: the pointer is valid, and no other thread is allocating.
        unsafe {
            libc::getrlimit(libc::RLIMIT_AS, &mut limit);
            if limit.rlim_cur != libc::RLIM_INFINITY {
                libc::mallopt(libc::M_ARENA_MAX, 1);
            }
        }
    }

    // Left to itself, rayon would panic if the system refused it a thread.
    rayon::ThreadPoolBuilder::new().build_global().map_err(|error| {
        Exit::failed(format!("cannot start threads: {error}; RAYON_NUM_THREADS sets how many"))
    })
}

/// The system's allocator, but for ending the process with a message where Rust would abort it.
struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: each method is the system's, or does not return.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promises.
        granted(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promises.
        granted(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as the caller promises.
        granted(unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[inline]
fn granted(memory: *mut u8) -> *mut u8 {
    if memory.is_null() { out_of_memory() } else { memory }
}

/// Allocates nothing, and takes no lock that the failing thread could hold.
#[cold]
fn out_of_memory() -> ! {
    const MESSAGE: &str = "error: out of memory; the system or `ulimit -v` allows too little\n";
    static SAID: Once = Once::new();
    // SAFETY: the pointer and the length are the message's.
    SAID.call_once(|| _ = unsafe { libc::write(2, MESSAGE.as_ptr().cast(), MESSAGE.len() as _) });
    // SAFETY: it only ends the process.
    unsafe { libc::_exit(1) }
}
