//! The values that an integer may have.

use crate::{Binary, Conversion, Division, Storage, Type, Unary};

/// From `least` to `most`, both included and signed. For a `ref` or a `byref`, 0 stands for null
/// and 1 for anything else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Range {
    pub(super) least: i64,
    pub(super) most: i64,
}

impl Range {
    pub(super) const ANY: Self = Self::new(i64::MIN, i64::MAX);
    pub(super) const NOT_NULL: Self = Self::just(1);

    pub(super) const fn new(least: i64, most: i64) -> Self {
        Self { least, most }
    }

    pub(super) const fn just(value: i64) -> Self {
        Self::new(value, value)
    }

    #[inline]
    pub(super) const fn of(ty: Type) -> Self {
        match ty {
            Type::I32 => Self::new(i32::MIN as i64, i32::MAX as i64),
            Type::Ref | Type::Byref => Self::new(0, 1),
            Type::I64 | Type::F32 | Type::F64 | Type::Tagged | Type::V128 => Self::ANY,
        }
    }

    /// What a load gives.
    pub(super) fn held_by(storage: Storage) -> Self {
        match storage {
            Storage::I8 => Self::new(i8::MIN.into(), i8::MAX.into()),
            Storage::U8 => Self::new(0, u8::MAX.into()),
            Storage::I16 => Self::new(i16::MIN.into(), i16::MAX.into()),
            Storage::U16 => Self::new(0, u16::MAX.into()),
            _ => Self::of(storage.ty()),
        }
    }

    #[inline]
    pub(super) fn only(self) -> Option<i64> {
        (self.least == self.most).then_some(self.least)
    }

    pub(super) fn contains(self, value: i64) -> bool {
        (self.least..=self.most).contains(&value)
    }

    /// Whether no value in it is negative, so that it means the same signed and unsigned.
    #[inline]
    pub(super) fn is_natural(self) -> bool {
        self.least >= 0
    }

    #[inline]
    pub(super) fn lies_in(self, other: Self) -> bool {
        other.least <= self.least && self.most <= other.most
    }

    pub(super) fn union(self, other: Self) -> Self {
        Self::new(self.least.min(other.least), self.most.max(other.most))
    }

    /// What both allow. Where that is nothing, no run arrives, and any answer will do.
    #[inline]
    pub(super) fn within(self, other: Self) -> Self {
        let both = Self::new(self.least.max(other.least), self.most.min(other.most));
        if both.least <= both.most { both } else { self }
    }

    /// The range of a sum, a difference or a product, if that cannot wrap.
    #[inline]
    pub(super) fn exactly(op: Binary, ty: Type, a: Self, b: Self) -> Option<Self> {
        let range = match op {
            Binary::Add => Self::new(a.least.checked_add(b.least)?, a.most.checked_add(b.most)?),
            Binary::Sub => Self::new(a.least.checked_sub(b.most)?, a.most.checked_sub(b.least)?),
            Binary::Mul => {
                let times = |x: i64| {
                    Some(
                        Self::just(x.checked_mul(b.least)?)
                            .union(Self::just(x.checked_mul(b.most)?)),
                    )
                };
                times(a.least)?.union(times(a.most)?)
            }
            _ => return None,
        };
        range.lies_in(Self::of(ty)).then_some(range)
    }

    pub(super) fn unary(op: Unary, ty: Type) -> Self {
        match op {
            Unary::Clz | Unary::Ctz | Unary::Popcount => Self::new(0, ty.bits().into()),
            Unary::SignExtend8 => Self::held_by(Storage::I8),
            Unary::SignExtend16 => Self::held_by(Storage::I16),
            _ => Self::of(ty),
        }
    }

    #[inline]
    pub(super) fn binary(op: Binary, ty: Type, a: Self, b: Self) -> Self {
        let count = b.only().map(|count| count as u32 % ty.bits());
        let known = match (op, count) {
            (Binary::And, _) => {
                let bounds = [a, b].into_iter().filter(|it| it.is_natural()).map(|it| it.most);
                bounds.min().map(|most| Self::new(0, most))
            }
            (Binary::Or | Binary::Xor, _) if a.is_natural() && b.is_natural() => {
                Some(Self::new(0, ones_up_to(a.most | b.most)))
            }
            (Binary::Shl, Some(count @ ..63)) => {
                Self::exactly(Binary::Mul, ty, a, Self::just(1 << count))
            }
            (Binary::Sar, Some(count)) => Some(Self::new(a.least >> count, a.most >> count)),
            (Binary::Shr, Some(count)) if a.is_natural() => {
                Some(Self::new(a.least >> count, a.most >> count))
            }
            (Binary::Shr, Some(count @ 1..)) => {
                Some(Self::new(0, Self::of(ty).most >> (count - 1)))
            }
            (Binary::Shr | Binary::Sar, None) if a.is_natural() => Some(Self::new(0, a.most)),
            _ => Self::exactly(op, ty, a, b),
        };
        known.unwrap_or(Self::of(ty))
    }

    /// The range of a quotient or a remainder, once there is one.
    pub(super) fn division(op: Division, ty: Type, a: Self, b: Self) -> Self {
        let (divisor, largest) = (b.least.max(1), b.most.max(1) - 1);
        match op {
            _ if !b.is_natural() => Self::of(ty),
            Division::Div | Division::UnsignedDiv if a.is_natural() => {
                Self::new(0, a.most / divisor)
            }
            Division::Rem if !a.is_natural() => Self::new(-largest, largest),
            Division::Rem | Division::UnsignedRem => Self::new(0, largest),
            Division::Div | Division::UnsignedDiv => Self::of(ty),
        }
    }

    pub(super) fn conversion(op: Conversion, to: Type, a: Self) -> Self {
        match op {
            Conversion::SignExtend => a,
            Conversion::ZeroExtend if a.is_natural() => a,
            Conversion::ZeroExtend => Self::new(0, u32::MAX.into()),
            Conversion::Narrow if a.lies_in(Self::of(to)) => a,
            _ => Self::of(to),
        }
    }
}

/// The least number of the form 2ⁿ - 1 that is no less than `natural`.
pub(super) fn ones_up_to(natural: i64) -> i64 {
    i64::MAX >> (natural.leading_zeros() - 1)
}
