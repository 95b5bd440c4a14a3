//! Arrays with an entry for each word of the frame, which cost only what they do not share.
//!
//! The analysis needs such an array at every block and every stopping place, and a frame may have
//! a hundred thousand words. So an array is an immutable tree, and two things keep it cheap:
//!
//! - **Equal subtrees are one subtree.** Nodes are interned, so a handle stands for its contents:
//!   copying and comparing take constant time, and a long run of one entry takes a node per level.
//! - **Combining two subtrees is remembered.** A join, or a check against a map, therefore visits
//!   only the paths on which one side differs from everything that was combined before.
//!
//! A leaf is eight one-byte entries and is its own handle. Handle 0 is all zeros at every level.
//! Recursion goes no deeper than the height, which is logarithmic in the size of the frame.

use std::marker::PhantomData;
use std::ops::Range;

use hashbrown::HashMap;

/// An entry of an array. A new array holds the entry that packs to 0.
pub(crate) trait Packed: Copy {
    fn pack(self) -> u8;
    fn unpack(byte: u8) -> Self;
}

impl Packed for bool {
    fn pack(self) -> u8 {
        self.into()
    }

    fn unpack(byte: u8) -> Self {
        byte != 0
    }
}

/// An array of `T` in a [`Forest`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Words<T>(Handle, PhantomData<T>);

impl<T> Words<T> {
    pub(crate) const BLANK: Self = Self(0, PhantomData);
}

/// Names the function that [`Forest::zip`] is given, so that its results can be remembered.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Zip {
    Join,
    Collect { decides_zeros: bool },
    Resume,
}

type Handle = u64;
type Node = [Handle; FANOUT];

const LEAF: usize = 8;
const FANOUT: usize = 4;

/// The number of entries under a handle at `level`, where leaves are at level 0.
fn span(level: u8) -> usize {
    LEAF << (FANOUT.ilog2() * u32::from(level))
}

/// The nodes of all the arrays of one function.
#[derive(Default)]
pub(crate) struct Forest {
    height: u8,
    nodes: Vec<Node>,
    handles: HashMap<Node, Handle>,
    zipped: HashMap<(Zip, u8, Handle, Handle), Handle>,
}

impl Forest {
    /// Forgets every array. New ones have room for `len` entries.
    pub(crate) fn reset(&mut self, len: usize) {
        // Clearing a table takes time in its capacity, which small functions should not inherit.
        const KEPT: usize = 2048;
        if self.handles.capacity().max(self.zipped.capacity()) > KEPT.max(4 * self.size()) {
            *self = Self::default();
        }
        self.height = (0..).find(|&level| span(level) >= len).expect("spans grow");
        self.nodes.clear();
        self.nodes.push([0; FANOUT]);
        self.handles.clear();
        self.zipped.clear();
    }

    /// Makes [`Self::zip`] call its function again for what it has already seen.
    pub(crate) fn forget_zips(&mut self) {
        self.zipped.clear();
    }

    /// A measure of the time and memory used so far.
    pub(crate) fn size(&self) -> usize {
        self.nodes.len() + self.zipped.len()
    }

    #[inline]
    pub(crate) fn get<T: Packed>(&self, words: Words<T>, index: usize) -> T {
        let child = |handle, level| self.nodes[handle as usize][index / span(level) % FANOUT];
        let leaf = (0..self.height).rev().fold(words.0, child);
        T::unpack(leaf.to_le_bytes()[index % LEAF])
    }

    pub(crate) fn set<T: Packed>(&mut self, words: Words<T>, index: usize, entry: T) -> Words<T> {
        self.fill(words, index..index + 1, entry)
    }

    pub(crate) fn fill<T: Packed>(
        &mut self,
        words: Words<T>,
        range: Range<usize>,
        entry: T,
    ) -> Words<T> {
        if range.is_empty() {
            return words;
        }
        Words(self.fill_under(words.0, self.height, range, entry.pack()), PhantomData)
    }

    /// The first index in `range` that does not hold `entry`.
    pub(crate) fn find_other<T: Packed>(
        &mut self,
        words: Words<T>,
        mut range: Range<usize>,
        entry: T,
    ) -> Option<usize> {
        let mut is_uniform = |range| self.fill(words, range, entry).0 == words.0;
        if is_uniform(range.clone()) {
            return None;
        }
        while range.len() > 1 {
            let middle = range.start.midpoint(range.end);
            let lower = range.start..middle;
            range = if is_uniform(lower.clone()) { middle..range.end } else { lower };
        }
        Some(range.start)
    }

    /// Combines two arrays entry by entry. `combine` also gets the index, but its result must not
    /// depend on that, and it is not called for subtrees that were combined before. It must leave
    /// two blank entries blank and, for a join, two equal entries as they are.
    pub(crate) fn zip<A: Packed, B: Packed>(
        &mut self,
        zip: Zip,
        a: Words<A>,
        b: Words<B>,
        mut combine: impl FnMut(usize, A, B) -> A,
    ) -> Words<A> {
        let mut bytes = |index, a, b| combine(index, A::unpack(a), B::unpack(b)).pack();
        Words(self.zip_under(zip, self.height, 0, a.0, b.0, &mut bytes), PhantomData)
    }

    /// `range` is not empty, and counts from the subtree's first entry.
    fn fill_under(&mut self, handle: Handle, level: u8, range: Range<usize>, byte: u8) -> Handle {
        if (handle, byte) == (0, 0) {
            return 0;
        }
        let Some(below) = level.checked_sub(1) else {
            let mask = u64::MAX >> (8 * (LEAF - range.len())) << (8 * range.start);
            return handle & !mask | u64::from_le_bytes([byte; LEAF]) & mask;
        };
        if range.len() == span(level) {
            let child = self.fill_under(0, below, 0..span(below), byte);
            return self.intern([child; FANOUT]);
        }
        let (old, step) = (self.nodes[handle as usize], span(below));
        let mut node = old;
        for child in range.start / step..range.end.div_ceil(step) {
            let first = child * step;
            let part = range.start.saturating_sub(first)..step.min(range.end - first);
            node[child] = self.fill_under(old[child], below, part, byte);
        }
        if node == old { handle } else { self.intern(node) }
    }

    fn zip_under(
        &mut self,
        zip: Zip,
        level: u8,
        first: usize,
        a: Handle,
        b: Handle,
        combine: &mut impl FnMut(usize, u8, u8) -> u8,
    ) -> Handle {
        if a == b && (a == 0 || zip == Zip::Join) {
            return a;
        }
        if let Some(&known) = self.zipped.get(&(zip, level, a, b)) {
            return known;
        }
        let result = if let Some(below) = level.checked_sub(1) {
            let (left, right) = (self.nodes[a as usize], self.nodes[b as usize]);
            let node = std::array::from_fn(|i| {
                self.zip_under(zip, below, first + i * span(below), left[i], right[i], combine)
            });
            if node == left { a } else { self.intern(node) }
        } else {
            let (left, right) = (a.to_le_bytes(), b.to_le_bytes());
            u64::from_le_bytes(std::array::from_fn(|i| combine(first + i, left[i], right[i])))
        };
        self.zipped.insert((zip, level, a, b), result);
        result
    }

    fn intern(&mut self, node: Node) -> Handle {
        if node == [0; FANOUT] {
            return 0;
        }
        *self.handles.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            self.nodes.len() as Handle - 1
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Packed for u8 {
        fn pack(self) -> u8 {
            self
        }

        fn unpack(byte: u8) -> Self {
            byte
        }
    }

    #[test]
    fn arrays_behave_like_vectors_and_equal_ones_share_a_handle() {
        let (mut rng, mut forest) = (fastrand::Rng::with_seed(1), Forest::default());
        for len in [1, 8, 9, 33, 700] {
            forest.reset(len);
            let mut arrays = vec![(Words::BLANK, vec![0u8; len])];
            for _ in 0..300 {
                let (mut words, mut model) = arrays[rng.usize(..arrays.len())].clone();
                let (start, entry) = (rng.usize(..len), rng.u8(..3));
                let range = start..rng.usize(start..=len);
                let other = range.clone().find(|&index| model[index] != entry);
                assert_eq!(forest.find_other(words, range.clone(), entry), other);

                if rng.bool() {
                    words = forest.fill(words, range.clone(), entry);
                    model[range].fill(entry);
                } else {
                    let (theirs, their_model) = &arrays[rng.usize(..arrays.len())];
                    words = forest.zip(Zip::Join, words, *theirs, |_, a: u8, b| a.max(b));
                    model.iter_mut().zip(their_model).for_each(|(a, &b)| *a = b.max(*a));
                }
                assert!((0..len).map(|index| forest.get(words, index)).eq(model.iter().copied()));
                assert!(arrays.iter().all(|(w, m)| (*w == words) == (*m == model)));
                arrays.push((words, model));
            }
        }
    }
}
