//! Roots as numbers, in the order in which the format lists them.

use super::{Tuning, WORD};
use crate::{Base, Kind, Location, Root};

/// The number of *classes*: each kind, unpinned and pinned.
pub(crate) const CLASSES: usize = 2 * KINDS.len();

const KINDS: [Kind; 3] = [Kind::Ref, Kind::Interior, Kind::Tagged];
const BASES: [Base; 3] = [Base::FramePointer, Base::StackPointer, Base::CallerSp];

/// A root as one number. From the top: its area (0 for registers, or 1 plus its base), its class,
/// and its position (a register's rank, or a stack word's index, biased to sort as unsigned).
///
/// So registers sort first, and adjacent stack words of one class have consecutive keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key(pub(crate) u64);

/// The stack roots with the `len` keys from `first`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub(crate) first: Key,
    pub(crate) len: u64,
}

impl Key {
    const BIAS: i64 = 1 << 31;

    fn new(area: u64, class: u64, position: u64) -> Self {
        Self(area << 40 | class << 32 | position)
    }

    pub(crate) fn reg(class: usize, rank: u32) -> Self {
        Self::new(0, class as u64, rank.into())
    }

    /// The key of a stack root, if there is such a base, class and word.
    pub(crate) fn stack(base: u64, class: u64, word: i64) -> Option<Self> {
        let words = i64::from(i32::MIN / WORD)..=i64::from(i32::MAX / WORD);
        let valid = base < BASES.len() as u64 && class < CLASSES as u64 && words.contains(&word);
        valid.then(|| Self::new(1 + base, class, (word + Self::BIAS) as u64))
    }

    /// The key of a root whose stack offset, if it has one, is aligned.
    #[cfg(feature = "alloc")]
    pub(crate) fn of(root: Root, tuning: &Tuning) -> Self {
        let class = root.kind as usize + usize::from(root.pinned) * KINDS.len();
        match root.location {
            Location::Reg(reg) => Self::reg(class, tuning.rank(reg)),
            Location::Stack { base, offset } => {
                let position = i64::from(offset / WORD) + Self::BIAS;
                Self::new(1 + base as u64, class as u64, position as u64)
            }
        }
    }

    #[inline]
    pub(crate) fn root(self, tuning: &Tuning) -> Root {
        let location = match self.base() {
            None => Location::Reg(tuning.reg(self.rank())),
            Some(base) => Location::Stack { base: BASES[base], offset: self.word() as i32 * WORD },
        };
        let pinned = self.class() >= KINDS.len();
        Root { location, kind: KINDS[self.class() % KINDS.len()], pinned }
    }

    /// The number of a stack root's base, or `None` for a register.
    pub(crate) fn base(self) -> Option<usize> {
        ((self.0 >> 40) as usize).checked_sub(1)
    }

    pub(crate) fn class(self) -> usize {
        usize::from((self.0 >> 32) as u8)
    }

    /// The rank of a register root.
    pub(crate) fn rank(self) -> u32 {
        self.0 as u32
    }

    /// The offset of a stack root, in words.
    pub(crate) fn word(self) -> i64 {
        i64::from(self.0 as u32) - Self::BIAS
    }
}

impl Span {
    /// The first key after this span.
    pub(crate) fn end(self) -> Key {
        Key(self.first.0 + self.len)
    }

    pub(crate) fn keys(self) -> impl Iterator<Item = Key> {
        (self.first.0..self.end().0).map(Key)
    }
}
