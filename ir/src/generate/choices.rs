//! Decisions, read from a fuzzer's bytes.
//!
//! Zero always means the simplest choice: no, stop, the first. Exhausted input reads as zeros, so
//! the program is then finished as briefly as it can be.

use std::ops::RangeInclusive;

use arbitrary::Unstructured;

pub(super) struct Choices<'a, 'data>(&'a mut Unstructured<'data>);

impl<'a, 'data> Choices<'a, 'data> {
    pub(super) fn new(input: &'a mut Unstructured<'data>) -> Self {
        Self(input)
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn within(&mut self, range: RangeInclusive<usize>) -> usize {
        // As `u32`, so that the same bytes mean the same on every machine.
        let (least, most) = (*range.start() as u32, *range.end() as u32);
        self.0.int_in_range(least..=most).unwrap_or(least) as usize
    }

    pub(super) fn below(&mut self, bound: usize) -> usize {
        self.within(0..=bound - 1)
    }

    pub(super) fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    pub(super) fn bits(&mut self) -> u64 {
        self.0.arbitrary().unwrap_or(0)
    }

    /// One of some items, of which there is at least one.
    pub(super) fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// One of some items, if there are any.
    pub(super) fn among<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let mut items: Vec<T> = items.into_iter().collect();
        (!items.is_empty()).then(|| items.swap_remove(self.below(items.len())))
    }

    /// One of some items, each as likely as its weight.
    pub(super) fn weighted<T: Copy>(&mut self, items: &[(usize, T)]) -> T {
        let mut rest = self.below(items.iter().map(|&(weight, _)| weight).sum());
        for &(weight, item) in items {
            match rest.checked_sub(weight) {
                Some(less) => rest = less,
                None => return item,
            }
        }
        unreachable!("the choice is below the sum of the weights")
    }
}

/// More input than a program needs, from the SplitMix64 sequence.
pub(super) fn noise(seed: u64) -> Vec<u8> {
    let scramble = |z: u64| {
        let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    };
    let state = |n: u64| seed.wrapping_add(n.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    (1..=4096).flat_map(|n| scramble(state(n)).to_le_bytes()).collect()
}
