//! `rootwise_main`: from C's arguments and the linker's symbols to a run, and an exit status.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{mem, process, slice};

use super::Program;
use super::run::run;
use crate::vm::CodeMap;

// The symbols are weak, since only a linked program has them.
std::arch::global_asm!(
    ".pushsection .data.rel.ro.rootwise_linked,\"aw\"",
    ".balign 8",
    ".weak rootwise_linked",
    ".hidden rootwise_linked",
    "rootwise_linked:",
    ".irp symbol, rootwise_program, __start_rootwise_gc, __stop_rootwise_gc",
    r".weak \symbol",
    r".hidden \symbol",
    r".quad \symbol",
    ".endr",
    ".popsection",
);

/// What the linker has put beside this copy of the runtime. A missing part is null.
#[repr(C)]
struct Linked {
    program: *const u8,
    gc_start: *const u8,
    gc_stop: *const u8,
}

unsafe extern "C" {
    static rootwise_linked: Linked;
    static mut stdout: *mut libc::FILE;
}

/// The globals can be the roots of only one heap at a time.
static RUNNING: AtomicBool = AtomicBool::new(false);

/// Why a run did not end well.
pub(super) enum Failure {
    /// The program trapped: status 1.
    Failed(String),
    /// The arguments, the settings or the objects are wrong: status 2.
    BadInput(String),
    /// Whoever reads the output has seen enough.
    PipeClosed,
}

impl Failure {
    pub(super) fn bad_input(cause: impl Display) -> Self {
        Self::BadInput(cause.to_string())
    }
}

/// A failure to write the output.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::PipeClosed,
            _ => Self::Failed(format!("cannot write the output: {error}")),
        }
    }
}

/// Writes a line to standard error. If that fails, there is nobody left to tell.
pub(super) fn note(message: impl Display) {
    _ = writeln!(io::stderr(), "{message}");
}

/// # Safety
/// `argv` must hold `argc` strings, and the linked program must be fit for
/// [`Runtime::call`](crate::reference::Runtime::call).
pub(super) unsafe extern "C" fn main(argc: c_int, argv: *const *const c_char) -> c_int {
    // SAFETY: as the caller promises.
    let arguments = (1..argc).map(|n| unsafe { CStr::from_ptr(*argv.add(n as usize)) });
    let arguments: Vec<_> = arguments.map(CStr::to_string_lossy).collect();
    let outcome = if is_interposed() {
        Err(Failure::bad_input("another library replaces this one's symbols; link with -Bsymbolic"))
    } else if RUNNING.swap(true, Ordering::Acquire) {
        Err(Failure::bad_input("the program is already running"))
    } else {
        // SAFETY: the loader has filled in the table, and nothing writes it.
        let outcome = unsafe { &rootwise_linked }.load().and_then(|(program, code)| {
            // SAFETY: as the caller promises, and no other run is in progress.
            unsafe { run(&program, &code, &arguments, &mut Stdout) }
        });
        RUNNING.store(false, Ordering::Release);
        outcome
    };
    let (cause, status) = match outcome {
        Ok(()) | Err(Failure::PipeClosed) => return 0,
        Err(Failure::Failed(cause)) => (cause, 1),
        Err(Failure::BadInput(cause)) => (cause, 2),
    };
    note(format_args!("error: {cause}"));
    status
}

impl Linked {
    fn load(&self) -> Result<(Program<u64>, CodeMap), Failure> {
        if self.program.is_null() || self.gc_start.is_null() {
            return Err(Failure::bad_input("no object from `rootwise build` is linked in"));
        }
        // SAFETY: every version starts with such a head, which gives the size of the whole. The
        // linker puts the other two symbols around one section. All of it is read-only.
        let (description, section) = unsafe {
            let size = Program::stored_size(&*self.program.cast()).map_err(Failure::bad_input)?;
            let section_size = self.gc_stop.addr() - self.gc_start.addr();
            let section = slice::from_raw_parts(self.gc_start, section_size);
            (slice::from_raw_parts(self.program, size), section)
        };
        let program = Program::decode(description, self.program as u64);
        let code = CodeMap::new();
        code.add_section(section, self.gc_start as u64).map_err(Failure::bad_input)?;
        Ok((program.map_err(Failure::bad_input)?, code))
    }
}

/// Whether the dynamic linker has bound this shared library's Rust symbols to another's. It binds
/// only those that are exported, so the two would disagree about their state.
fn is_interposed() -> bool {
    let file_of = |address: *const c_void| {
        // SAFETY: zeros are a valid `Dl_info`, and any address may be asked about.
        unsafe {
            let mut info = mem::zeroed();
            libc::dladdr(address, &mut info);
            info.dli_fbase
        }
    };
    file_of(process::abort as _) != file_of((&raw const rootwise_linked).cast())
}

/// C's `stdout`, so that what the program prints stays in order with what its C functions print.
struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: the bytes are a slice, and the stream is the C library's own.
        let written = unsafe { libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), stdout) };
        if written == bytes.len() { Ok(written) } else { Err(io::Error::last_os_error()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        // SAFETY: the stream is the C library's own.
        if unsafe { libc::fflush(stdout) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}
