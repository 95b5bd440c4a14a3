//! What the loader asks of the operating system.

#![allow(unsafe_code, reason = "these are system calls")]

use std::io;
use std::ops::Range;

use memmap2::MmapRaw;

pub(super) fn page_size() -> usize {
    // SAFETY: `sysconf` only reads a setting.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Makes whole pages of `memory` read-only, and ready to run if asked.
pub(super) fn seal(memory: &MmapRaw, pages: Range<usize>, executable: bool) -> io::Result<()> {
    let [start, end] = [pages.start, pages.end].map(|it| memory.as_mut_ptr().wrapping_add(it));
    protect(memory, pages, executable)?;
    if executable { flush_instruction_cache(start..end) } else { Ok(()) }
}

/// Makes whole pages of `memory` read-only, and executable too if asked.
pub(super) fn protect(memory: &MmapRaw, pages: Range<usize>, executable: bool) -> io::Result<()> {
    // Linux accepts an empty range, but qemu-user does not.
    if pages.is_empty() {
        return Ok(());
    }
    let start = memory.as_mut_ptr().wrapping_add(pages.start);
    let protection = libc::PROT_READ | if executable { libc::PROT_EXEC } else { 0 };
    // SAFETY: these are pages of our own mapping, and no Rust reference points into it.
    if unsafe { libc::mprotect(start.cast(), pages.len(), protection) } != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

/// Makes every processor fetch the instructions that were just written as data.
pub(super) fn flush_instruction_cache(code: Range<*mut u8>) -> io::Result<()> {
    cfg_select! {
        target_arch = "aarch64" => {
            unsafe extern "C" {
                fn __clear_cache(start: *mut u8, end: *mut u8);
            }
            // SAFETY: the range is mapped, and cleaning the caches changes none of it.
            unsafe { __clear_cache(code.start, code.end) };
            Ok(())
        }
        all(target_arch = "riscv64", target_os = "linux") => {
            // `fence.i` would reach only this hart, and the thread may move to another.
            const RISCV_FLUSH_ICACHE: libc::c_long = 259;
            // SAFETY: the call reads and writes no memory of ours.
            match unsafe { libc::syscall(RISCV_FLUSH_ICACHE, code.start, code.end, 0usize) } {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            }
        }
        // x64 keeps its caches coherent.
        _ => {
            _ = code;
            Ok(())
        }
    }
}
