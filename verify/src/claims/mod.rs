//! The GC info, as claims about what each location holds at each instruction.
//!
//! Roots, save words and the return address are all claims. Every base is resolved to the caller's
//! stack pointer first, so two spellings of one word are seen to be one word.

mod exceptions;
mod points;
mod reader;

use rootwise_gcinfo::{Kind, Reg};

pub(crate) use self::points::Points;
use crate::value::Value;
use crate::words::{Packed, Words};

/// What a stack walker expects to find in a location.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Claim {
    Nothing,
    Root(Kind),
    /// The caller's value of this register.
    Saved(Reg),
    /// The caller's value of this float register.
    SavedFloat(Reg),
    ReturnAddress,
}

impl Claim {
    /// Gives zero, and sums that started from it, the kind that this claim implies. That is always
    /// safe, and rejects only a map that is wrong about a zero, which does no harm.
    pub(crate) fn decide(self, value: Value) -> Value {
        match (self, value) {
            (Self::Root(kind), Value::Zero) => Value::of(Some(kind)),
            (Self::Nothing, Value::Zero | Value::NullBased) => Value::Scalar,
            _ => value,
        }
    }

    /// What a collection leaves of `value`, or `None` if the claim is false of it.
    #[inline]
    pub(crate) fn collect(self, value: Value) -> Option<Value> {
        match (self, value) {
            (Self::Nothing, _) => Some(value.unreported()),
            // The collector may have taken it for a pointer, so it is no integer any more.
            (Self::Root(Kind::Interior), Value::NullBased) => Some(Value::Interior),
            (Self::Root(kind), _) => value.fits(Some(kind)).then_some(value),
            (Self::Saved(reg), _) => (value == Value::Saved(reg)).then_some(value),
            (Self::SavedFloat(reg), _) => (value == Value::SavedFloat(reg)).then_some(value),
            (Self::ReturnAddress, _) => (value == Value::ReturnAddress).then_some(value),
        }
    }
}

const KINDS: [Kind; 3] = [Kind::Ref, Kind::Interior, Kind::Tagged];

impl Packed for Claim {
    fn pack(self) -> u8 {
        match self {
            Self::Nothing => 0,
            Self::Root(kind) => 1 + kind as u8,
            Self::ReturnAddress => 4,
            Self::Saved(reg) => 5 + reg.number(),
            Self::SavedFloat(reg) => 37 + reg.number(),
        }
    }

    fn unpack(byte: u8) -> Self {
        match byte {
            0 => Self::Nothing,
            1..4 => Self::Root(KINDS[usize::from(byte - 1)]),
            4 => Self::ReturnAddress,
            5..37 => Self::Saved(Reg::new(byte - 5)),
            37.. => Self::SavedFloat(Reg::new(byte - 37)),
        }
    }
}

/// The claims on every location.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Claims {
    pub(crate) regs: [Claim; Reg::COUNT],
    pub(crate) words: Words<Claim>,
}
