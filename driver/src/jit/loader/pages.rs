//! Executable memory that can be added to while threads run in it.
//!
//! Code is written to a copy of its pages, which is made executable and then moved over the
//! original. A thread that runs there meanwhile waits in a page fault, and finds the same bytes.
//!
//! The alternatives are worse. Changing the protection leaves a page writable and executable, or else
//! not executable under a running thread. A second, writable view must be shared memory, which a
//! forked child would share too.

#![allow(unsafe_code, reason = "these are system calls, and the memory that they give")]

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::{io, mem, slice};

use memmap2::{MmapMut, MmapOptions, MmapRaw, UncheckedAdvice};

use crate::jit::system;

/// The least that is copied at once.
pub(super) fn least_unit() -> usize {
    system::page_size().max(16 << 10)
}

/// Code, and after it writable cells.
#[derive(Debug)]
pub(super) struct Pages {
    memory: MmapRaw,
    code_bytes: usize,
    /// What is copied at once. Each unit may become a mapping of its own, and a process has about 65,000
    /// of those, so there are at most 2¹³. The last may be cut short.
    unit: usize,
}

impl Pages {
    /// Both sizes are multiples of the [`least_unit`].
    pub(super) fn reserve(code_bytes: usize, cell_bytes: usize) -> io::Result<Self> {
        let memory =
            MmapOptions::new().len(code_bytes + cell_bytes).no_reserve_swap().map_anon()?;
        let memory = MmapRaw::from(memory);
        system::protect(&memory, 0..code_bytes, true)?;
        let unit = least_unit().max(code_bytes.next_power_of_two() >> 13);
        Ok(Self { memory, code_bytes, unit })
    }

    pub(super) fn code(&self) -> Range<u64> {
        let start = self.memory.as_ptr() as u64;
        start..start + self.code_bytes as u64
    }

    pub(super) fn cells(&self) -> &[AtomicU64] {
        let words = (self.memory.len() - self.code_bytes) / 8;
        // SAFETY: these are aligned, writable words of our mapping, which compiled code only reads.
        unsafe { slice::from_raw_parts(self.code().end as *const AtomicU64, words) }
    }

    /// Puts each run of bytes at its address, where no thread is running.
    pub(super) fn write(&mut self, runs: &mut [(u64, Vec<u8>)]) -> io::Result<()> {
        runs.sort_unstable_by_key(|&(address, _)| address);
        let units = |(address, bytes): &(u64, Vec<u8>)| {
            self.units_around(*address..address + bytes.len() as u64)
        };
        for group in runs.chunk_by(|first, second| units(first).end >= units(second).start) {
            let span = units(&group[0]).start..units(&group[group.len() - 1]).end;
            let original = self.memory.as_mut_ptr().wrapping_add(span.start);
            let mut copy: MmapMut = MmapOptions::new().len(span.len()).populate().map_anon()?;
            // SAFETY: the span is readable, and only this function changes it.
            copy.copy_from_slice(unsafe { slice::from_raw_parts(original, span.len()) });
            for (address, bytes) in group {
                copy[*address as usize - original as usize..][..bytes.len()].copy_from_slice(bytes);
            }
            let copy = copy.make_exec()?;
            let (from, flags) =
                (copy.as_ptr().cast_mut(), libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED);
            // SAFETY: both ranges are ours, and each byte that a thread may fetch is the same in both.
            if unsafe { libc::mremap(from.cast(), span.len(), span.len(), flags, original) }
                == libc::MAP_FAILED
            {
                return Err(io::Error::last_os_error());
            }
            // Its pages have moved, and its addresses may be someone else's by now.
            mem::forget(copy);
            system::flush_instruction_cache(original..original.wrapping_add(span.len()))?;
        }
        synchronize_processors()
    }

    /// Gives the system the memory around `freed`, as far as whole units of it are `unused`.
    pub(super) fn discard(&mut self, freed: Range<u64>, unused: Range<u64>) {
        let (around, base) = (self.units_around(freed), self.code().start);
        let start = around.start.max(((unused.start - base) as usize).next_multiple_of(self.unit));
        let end = around.end.min((unused.end - base) as usize / self.unit * self.unit);
        if start < end {
            // SAFETY: these pages hold no code. If the system refuses, they only stay in memory.
            _ = unsafe {
                self.memory.unchecked_advise_range(UncheckedAdvice::DontNeed, start, end - start)
            };
        }
    }

    /// The offsets of the units that hold these addresses.
    fn units_around(&self, addresses: Range<u64>) -> Range<usize> {
        let [start, end] =
            [addresses.start, addresses.end].map(|it| (it - self.code().start) as usize);
        start / self.unit * self.unit..end.next_multiple_of(self.unit).min(self.code_bytes)
    }
}

/// Makes the other threads drop any instructions that they have fetched ahead. On x64 moving the
/// pages has done that, and on riscv64 flushing the cache.
fn synchronize_processors() -> io::Result<()> {
    if cfg!(target_arch = "aarch64") {
        let register = libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE;
        for command in [register, libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE] {
            // SAFETY: the call takes only numbers.
            if unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) } != 0 {
                return Err(io::Error::last_os_error());
            }
        }
    }
    Ok(())
}
