//! An operand field of a machine instruction.

use std::fmt;
use std::num::NonZeroU32;

use rootwise_lsra::{Location, Reg, Value};

/// A virtual register until allocation, and the location it was given afterwards.
///
/// A register that the allocator does not manage, such as the context, is a location throughout.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Var(NonZeroU32);

/// The low bits of a `Var` say what its high bits number.
const TAG_BITS: u32 = 3;
const VIRTUAL: u32 = 1;
const INT: u32 = 2;
const FLOAT: u32 = 3;
const SLOT: u32 = 4;
const OUTGOING: u32 = 5;
const INCOMING: u32 = 6;
const UNASSIGNED: u32 = 7;

impl Var {
    /// A temporary that has no register yet.
    pub const TEMP: Self = Self::pack(UNASSIGNED, 0);

    /// Virtual registers are numbered below this.
    pub(crate) const LIMIT: usize = 1 << (32 - TAG_BITS);

    #[inline]
    const fn pack(tag: u32, number: u32) -> Self {
        Self(NonZeroU32::new(number << TAG_BITS | tag).expect("no tag is zero"))
    }

    #[inline]
    fn unpack(self) -> (u32, u32) {
        (self.0.get() % (1 << TAG_BITS), self.0.get() >> TAG_BITS)
    }

    /// The virtual register, until it has been given a location.
    #[inline]
    pub(crate) fn value(self) -> Option<Value> {
        let (tag, number) = self.unpack();
        (tag == VIRTUAL).then(|| Value::from_u32(number))
    }

    /// The location.
    ///
    /// # Panics
    ///
    /// If [`Target::operands`](crate::Target::operands) did not declare this operand.
    #[inline]
    pub fn location(self) -> Location {
        match self.unpack() {
            (INT, number) => Location::Reg(Reg::int(number as u8 % 32)),
            (FLOAT, number) => Location::Reg(Reg::float(number as u8 % 32)),
            (SLOT, slot) => Location::Slot(slot),
            (OUTGOING, word) => Location::Outgoing(word as u16),
            (INCOMING, word) => Location::Incoming(word as u16),
            _ => panic!("an operand was encoded but never declared"),
        }
    }

    /// The register.
    ///
    /// # Panics
    ///
    /// If the operand was not declared to need one.
    #[inline]
    pub fn reg(self) -> Reg {
        self.location().reg().expect("an operand that may be on the stack was used as a register")
    }
}

impl From<Value> for Var {
    #[inline]
    fn from(value: Value) -> Self {
        Self::pack(VIRTUAL, value.as_u32())
    }
}

impl From<Reg> for Var {
    #[inline]
    fn from(reg: Reg) -> Self {
        Self::pack(INT + reg.class() as u32, reg.number().into())
    }
}

impl From<Location> for Var {
    #[inline]
    fn from(location: Location) -> Self {
        match location {
            Location::Reg(reg) => reg.into(),
            Location::Slot(slot) => Self::pack(SLOT, slot),
            Location::Outgoing(word) => Self::pack(OUTGOING, word.into()),
            Location::Incoming(word) => Self::pack(INCOMING, word.into()),
        }
    }
}

impl fmt::Debug for Var {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.value() {
            Some(value) => value.fmt(f),
            None if *self == Self::TEMP => f.write_str("temp"),
            None => self.location().fmt(f),
        }
    }
}
