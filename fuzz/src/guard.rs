//! Surviving a test that panics, crashes or hangs.

#![allow(unsafe_code, reason = "forking is a system call")]

use std::cell::RefCell;
use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitStatus;
use std::sync::Once;

/// The CPU seconds after which an isolated test counts as hung.
const PATIENCE: libc::rlim_t = 20;

thread_local! {
    /// Present within [`catch`], for the hook to fill in.
    static PANIC: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Turns a panic into its message. It goes unseen by the usual hook, which under libFuzzer aborts.
pub(crate) fn catch<T>(test: impl FnOnce() -> T) -> Result<T, String> {
    install_hook();
    let outer = PANIC.replace(Some(String::new()));
    let result = panic::catch_unwind(AssertUnwindSafe(test));
    let message = PANIC.replace(outer);
    result.map_err(|_| message.unwrap_or_default())
}

fn install_hook() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            PANIC.with_borrow_mut(|caught| match caught {
                Some(message) => *message = info.to_string(),
                None => usual(info),
            });
        }));
    });
}

/// Runs `test` in a copy of this process. Gives its answer, or else how it died.
pub(crate) fn isolate(test: impl FnOnce() -> String) -> Result<String, String> {
    install_hook();
    let (mut reader, mut writer) = io::pipe().expect("the system has a pipe to spare");
    // SAFETY: the child only computes, allocates and writes to its pipe, and leaves by `_exit`. The
    // C library keeps its allocator usable after a fork.
    let child = unsafe { libc::fork() };
    assert!(child >= 0, "cannot fork: {}", io::Error::last_os_error());
    if child == 0 {
        for (resource, limit) in [(libc::RLIMIT_CPU, PATIENCE), (libc::RLIMIT_CORE, 0)] {
            // SAFETY: the pointer is to a valid `rlimit`.
            unsafe {
                libc::setrlimit(resource, &libc::rlimit { rlim_cur: limit, rlim_max: limit })
            };
        }
        let answer = catch(test);
        let (Ok(text) | Err(text)) = &answer;
        let failed = writer.write_all(text.as_bytes()).is_err() || answer.is_err();
        // SAFETY: this ends the child, without the parent's destructors and exit handlers.
        unsafe { libc::_exit(failed.into()) };
    }

    drop(writer);
    let (mut bytes, mut status) = (Vec::new(), 0);
    reader.read_to_end(&mut bytes).expect("a pipe can be read");
    // SAFETY: the child is ours, and `status` is valid to write.
    while unsafe { libc::waitpid(child, &mut status, 0) } != child {
        assert_eq!(io::Error::last_os_error().kind(), io::ErrorKind::Interrupted);
    }
    let (text, status) = (String::from_utf8_lossy(&bytes), ExitStatus::from_raw(status));
    if status.success() {
        Ok(text.into())
    } else {
        Err(format!("the process died ({status}) {text}"))
    }
}

#[test]
fn a_panic_or_a_crash_becomes_an_error() {
    assert_eq!(isolate(|| "fine".into()).as_deref(), Ok("fine"));
    assert!(isolate(|| panic!("on purpose")).unwrap_err().contains("on purpose"));
    assert!(isolate(|| std::process::abort()).unwrap_err().contains("SIGABRT"));
}
