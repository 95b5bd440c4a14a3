//! The addresses that hold no code.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Ranges that do not touch, each in both collections.
#[derive(Debug, Default)]
pub(super) struct FreeList {
    end_by_start: BTreeMap<u64, u64>,
    by_size: BTreeSet<(u64, u64)>,
}

impl FreeList {
    pub(super) fn new(all: Range<u64>) -> Self {
        let mut list = Self::default();
        list.insert(all);
        list
    }

    /// Takes the start of the smallest range that is large enough.
    pub(super) fn take(&mut self, bytes: u64) -> Option<Range<u64>> {
        let &(size, start) = self.by_size.range((bytes, 0)..).next()?;
        self.remove(start);
        self.insert(start + bytes..start + size);
        Some(start..start + bytes)
    }

    /// Takes a range back, and gives the whole of the free range that it is now in.
    pub(super) fn give(&mut self, Range { mut start, mut end }: Range<u64>) -> Range<u64> {
        if let Some((&before, &its_end)) = self.end_by_start.range(..start).next_back()
            && its_end == start
        {
            self.remove(before);
            start = before;
        }
        end = self.remove(end).unwrap_or(end);
        self.insert(start..end);
        start..end
    }

    fn insert(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            self.end_by_start.insert(range.start, range.end);
            self.by_size.insert((range.end - range.start, range.start));
        }
    }

    fn remove(&mut self, start: u64) -> Option<u64> {
        self.end_by_start
            .remove(&start)
            .inspect(|end| _ = self.by_size.remove(&(end - start, start)))
    }
}
