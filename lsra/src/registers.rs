//! Physical registers, sets of them, and the register file that a target describes.

use std::fmt;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Sub, SubAssign};

/// A bank of interchangeable registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum RegClass {
    /// Integers and pointers: registers 0 to 31.
    #[default]
    Int,
    /// Floating point: registers 32 to 63.
    Float,
}

/// A physical register.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(u8);

impl Reg {
    /// The integer register with this number. Panics unless it is below 32.
    #[inline]
    pub const fn int(number: u8) -> Self {
        assert!(number < 32, "a class has 32 registers");
        Self(number)
    }

    /// The floating-point register with this number. Panics unless it is below 32.
    #[inline]
    pub const fn float(number: u8) -> Self {
        Self(32 + Self::int(number).0)
    }

    /// The register's number within its class, below 32.
    #[inline]
    pub const fn number(self) -> u8 {
        self.0 % 32
    }

    /// The register's position among those of both classes, below 64.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize % 64
    }

    /// The class that the register belongs to.
    #[inline]
    pub const fn class(self) -> RegClass {
        if self.0 < 32 { RegClass::Int } else { RegClass::Float }
    }

    #[inline]
    pub(crate) const fn from_index(index: usize) -> Self {
        Self(index as u8)
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.class() {
            RegClass::Int => write!(f, "r{}", self.number()),
            RegClass::Float => write!(f, "f{}", self.number()),
        }
    }
}

/// A set of physical registers. Iteration is in increasing [`Reg::index`].
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct RegSet(u64);

impl RegSet {
    /// No register.
    pub const EMPTY: Self = Self(0);

    /// The set in which bit [`Reg::index`] stands for each register.
    #[inline]
    pub const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    /// The inverse of [`from_bits`](Self::from_bits).
    #[inline]
    pub const fn bits(self) -> u64 {
        self.0
    }

    /// The set of the listed registers.
    pub const fn of(mut regs: &[Reg]) -> Self {
        let mut set = Self::EMPTY;
        while let [first, rest @ ..] = regs {
            set = set.with(*first);
            regs = rest;
        }
        set
    }

    /// Every register of a class.
    #[inline]
    pub const fn class(class: RegClass) -> Self {
        Self((u32::MAX as u64) << (32 * class as u32))
    }

    /// This set, with `reg`.
    #[inline]
    #[must_use]
    pub const fn with(self, reg: Reg) -> Self {
        Self(self.0 | 1 << reg.index())
    }

    /// This set, without `reg`.
    #[inline]
    #[must_use]
    pub const fn without(self, reg: Reg) -> Self {
        Self(self.0 & !(1 << reg.index()))
    }

    /// `self | other`, for constants.
    #[inline]
    #[must_use]
    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// `self - other`, for constants.
    #[inline]
    #[must_use]
    pub const fn difference(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Whether `reg` is in the set.
    #[inline]
    pub const fn contains(self, reg: Reg) -> bool {
        self.0 >> reg.index() & 1 != 0
    }

    /// Whether the set has no register.
    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// How many registers the set has.
    #[inline]
    pub const fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// The register with the lowest index.
    #[inline]
    pub const fn first(self) -> Option<Reg> {
        if self.is_empty() { None } else { Some(Reg(self.0.trailing_zeros() as u8)) }
    }

    /// The registers, in increasing index.
    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = Reg> + Clone {
        std::iter::from_fn(move || {
            let reg = self.first()?;
            self.0 &= self.0 - 1;
            Some(reg)
        })
    }
}

macro_rules! set_operator {
    ($Op:ident $op:ident, $Assign:ident $assign:ident, |$a:ident, $b:ident| $bits:expr) => {
        impl $Op for RegSet {
            type Output = Self;
            #[inline]
            fn $op(self, other: Self) -> Self {
                let ($a, $b) = (self.0, other.0);
                Self($bits)
            }
        }

        impl $Assign for RegSet {
            #[inline]
            fn $assign(&mut self, other: Self) {
                *self = self.$op(other);
            }
        }
    };
}

set_operator!(BitOr bitor, BitOrAssign bitor_assign, |a, b| a | b);
set_operator!(BitAnd bitand, BitAndAssign bitand_assign, |a, b| a & b);
set_operator!(Sub sub, SubAssign sub_assign, |a, b| a & !b);

impl From<Reg> for RegSet {
    #[inline]
    fn from(reg: Reg) -> Self {
        Self::EMPTY.with(reg)
    }
}

impl FromIterator<Reg> for RegSet {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Reg>>(regs: I) -> Self {
        regs.into_iter().fold(Self::EMPTY, Self::with)
    }
}

impl fmt::Debug for RegSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

/// The registers of a target, under one calling convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RegisterFile<'a> {
    /// The registers that the allocator may use. No operand may name another.
    pub allocatable: RegSet,
    /// The registers that cost a save and a restore if the function writes them at all.
    ///
    /// This only steers choices. What a call destroys is said by its clobbers.
    pub callee_saved: RegSet,
    /// The registers that never hold a [wide](crate::ValueInfo::is_wide) value, such as those of
    /// which a callee keeps only half. An instruction with a wide operand must be satisfiable
    /// without them.
    pub narrow: RegSet,
    /// The order in which to pick among equally good registers, both classes in one list.
    /// Allocatable registers that are not listed come last; others are ignored.
    pub preference: &'a [Reg],
}

impl<'a> RegisterFile<'a> {
    /// A file in which no register is narrow.
    pub const fn new(allocatable: RegSet, callee_saved: RegSet, preference: &'a [Reg]) -> Self {
        Self { allocatable, callee_saved, narrow: RegSet::EMPTY, preference }
    }
}
