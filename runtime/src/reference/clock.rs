//! The clock that collections are timed by.

use std::time::Duration;

/// The processor time that this thread has used, or zero where compiled code cannot run.
pub(super) fn thread_time() -> Duration {
    cfg_select! {
        target_os = "linux" => {
            let mut time = libc::timespec::default();
            // SAFETY: the call writes only `time`.
            unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
            Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
        }
        _ => Duration::ZERO,
    }
}
