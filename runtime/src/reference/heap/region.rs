//! Memory from the system.

use std::cell::Cell;
use std::ops::Range;
use std::slice;

use memmap2::{MmapOptions, MmapRaw};

use crate::reference::Cause;

/// Zeroed, page-aligned memory that costs nothing until it is touched.
pub(super) struct Region(MmapRaw);

impl Region {
    pub(super) fn new(bytes: u64) -> Result<Self, Cause> {
        let bytes = bytes.next_multiple_of(4096) as usize;
        let map = MmapOptions::new().len(bytes).no_reserve_swap().map_anon();
        Ok(Self(map.map_err(Cause::OutOfMemory)?.into()))
    }

    /// Asks for huge pages, except at the start, which is all that a short run touches.
    pub(super) fn prefer_huge_pages(&self) {
        #[cfg(target_os = "linux")]
        {
            const SMALL: usize = 1 << 20;
            if let Some(rest) = self.0.len().checked_sub(SMALL) {
                // Only advice: a system that refuses it is merely slower.
                let _ = self.0.advise_range(memmap2::Advice::HugePage, SMALL, rest);
            }
        }
    }

    pub(super) fn addresses(&self) -> Range<u64> {
        let start = self.0.as_ptr() as u64;
        start..start + self.0.len() as u64
    }

    pub(super) fn words(&self) -> &[Cell<u64>] {
        // SAFETY: the mapping is aligned, initialised and ours for as long as `self`. Only cells and
        // compiled code on this thread reach it.
        unsafe { slice::from_raw_parts(self.0.as_mut_ptr().cast(), self.0.len() / 8) }
    }

    pub(super) fn bytes(&self) -> &[Cell<u8>] {
        // SAFETY: as for `words`.
        unsafe { slice::from_raw_parts(self.0.as_mut_ptr().cast(), self.0.len()) }
    }
}
