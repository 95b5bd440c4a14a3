//! Memory from the system.

use std::cell::Cell;
use std::ops::Range;
use std::slice;
use std::sync::Arc;

use memmap2::{MmapOptions, MmapRaw};

use crate::reference::Cause;

/// Zeroed, page-aligned memory that costs nothing until it is touched. Its clones share it, and it
/// is unmapped with the last of them.
#[derive(Clone)]
pub(super) struct Region {
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "it is only held"))]
    map: Arc<MmapRaw>,
    /// The mapping's bounds, a load nearer for the copying loops.
    start: *mut u8,
    len: usize,
}

// SAFETY: the pointer is the mapping's own. The heap sees to it that two threads never touch a word
// at once: each holds its lock, or has a `Block` to itself.
unsafe impl Send for Region {}

impl PartialEq for Region {
    fn eq(&self, other: &Self) -> bool {
        self.start == other.start
    }
}

impl Region {
    pub(super) fn new(bytes: u64) -> Result<Self, Cause> {
        let len = bytes.next_multiple_of(4096) as usize;
        let map = MmapOptions::new().len(len).no_reserve_swap().map_anon();
        let map = MmapRaw::from(map.map_err(Cause::OutOfMemory)?);
        Ok(Self { start: map.as_mut_ptr(), len, map: Arc::new(map) })
    }

    /// Asks for huge pages, except at the start, which is all that a short run touches.
    pub(super) fn prefer_huge_pages(&self) {
        #[cfg(target_os = "linux")]
        {
            const SMALL: usize = 1 << 20;
            if let Some(rest) = self.len.checked_sub(SMALL) {
                // Only advice: a system that refuses it is merely slower.
                let _ = self.map.advise_range(memmap2::Advice::HugePage, SMALL, rest);
            }
        }
    }

    /// Lets the system have every page that holds none of these ascending ranges of words. What
    /// those pages held is lost.
    #[cfg(target_os = "linux")]
    pub(super) fn discard_all_but(&self, kept: impl Iterator<Item = Range<usize>>) {
        use memmap2::{Advice, UncheckedAdvice};
        // SAFETY: this only reads a constant of the system.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        // Or the system would fill the gaps again, to make huge pages.
        let _ = self.map.advise(Advice::NoHugePage);
        for gap in self.gaps(kept) {
            let (start, end) = ((8 * gap.start).next_multiple_of(page), 8 * gap.end / page * page);
            if start < end {
                let advice = UncheckedAdvice::DontNeed;
                // SAFETY: this zeroes whole pages of the mapping, which Rust sees only as cells.
                let _ = unsafe { self.map.unchecked_advise_range(advice, start, end - start) };
            }
        }
    }

    #[cfg(not(target_os = "linux"))]
    pub(super) fn discard_all_but(&self, _: impl Iterator<Item = Range<usize>>) {}

    /// The ranges of words before, between and after some ascending ones. Some may be empty.
    pub(super) fn gaps(
        &self,
        taken: impl Iterator<Item = Range<usize>>,
    ) -> impl Iterator<Item = Range<usize>> {
        let end = self.len / 8;
        taken.chain(std::iter::once(end..end)).scan(0, |free, next| {
            let gap = *free..next.start;
            *free = next.end.max(*free);
            Some(gap)
        })
    }

    pub(super) fn addresses(&self) -> Range<u64> {
        self.start as u64..self.start as u64 + self.len as u64
    }

    pub(super) fn words(&self) -> &[Cell<u64>] {
        // SAFETY: the mapping is aligned, initialised and ours for as long as `self`. Only cells and
        // compiled code reach it.
        unsafe { slice::from_raw_parts(self.start.cast(), self.len / 8) }
    }

    pub(super) fn bytes(&self) -> &[Cell<u8>] {
        // SAFETY: as for `words`.
        unsafe { slice::from_raw_parts(self.start.cast(), self.len) }
    }
}
