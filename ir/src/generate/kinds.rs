//! Types with invariants, which make every use of a value safe.

use super::choices::Choices;
use crate::{Storage, Type};

pub(super) const SCALARS: &[Type] = &[Type::I64, Type::I32, Type::F64, Type::F32];
pub(super) const INTEGERS: &[Type] = &[Type::I64, Type::I32];

/// How many elements a run has, unless it has one. A power of two, so that a mask makes an index.
pub(super) const RUN: i32 = 4;

/// An index into [`World::shapes`](super::world::World::shapes).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ShapeId(pub(super) usize);

/// An index into [`World::structs`](super::world::World::structs).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct StructId(pub(super) usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Any number, or a vector with no NaN whose bits are unknown.
    Scalar(Type),
    /// An object of this shape, never null.
    Object(ShapeId),
    /// Null, or an object of any shape.
    Ref,
    /// An immediate, or a wrapped [`Kind::Ref`].
    Tagged,
    /// A byref, never null.
    Span(Span),
    /// Null, or a byref to an `i64` outside the stack.
    Byref,
    /// A byref to a struct, never null. If it is `durable`, it does not point into a frame.
    Record { id: StructId, durable: bool },
    /// A struct, which is assigned and passed by value. An operand is its address.
    Struct(StructId),
}

/// What a byref points to: elements that are written, and may be written again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Span {
    pub(super) element: Storage,
    /// 1 or [`RUN`].
    pub(super) count: i32,
    /// Whether it points just past the elements, which may be one past the object's end.
    pub(super) past: bool,
    /// Whether it is known not to point into a frame, and so may be returned.
    pub(super) durable: bool,
}

impl Span {
    /// A [`Kind::Byref`] that is not null.
    pub(super) const WORD: Self =
        Self { element: Storage::I64, count: 1, past: false, durable: true };
}

impl Kind {
    /// What memory of this storage holds. Zeroed memory does too.
    pub(super) fn held_by(storage: Storage) -> Self {
        match storage.ty() {
            Type::Ref => Self::Ref,
            Type::Tagged => Self::Tagged,
            Type::Byref => Self::Byref,
            scalar => Self::Scalar(scalar),
        }
    }

    /// A byref to a struct that may be anywhere.
    pub(super) fn record(id: StructId) -> Self {
        Self::Record { id, durable: false }
    }

    pub(super) fn ty(self) -> Type {
        match self {
            Self::Scalar(ty) => ty,
            Self::Object(_) | Self::Ref => Type::Ref,
            Self::Tagged => Type::Tagged,
            Self::Span(_) | Self::Byref | Self::Record { .. } | Self::Struct(_) => Type::Byref,
        }
    }

    /// Whether every value of this kind is also one of `other`.
    pub(super) fn is(self, other: Self) -> bool {
        self == other
            || self == other.durable()
            || matches!((self, other), (Self::Object(_), Self::Ref))
    }

    /// The same, for a value that outlives its frame.
    pub(super) fn durable(self) -> Self {
        match self {
            Self::Span(span) => Self::Span(Span { durable: true, ..span }),
            Self::Record { id, .. } => Self::Record { id, durable: true },
            _ => self,
        }
    }
}

/// What an object can hold.
pub(super) fn elements() -> impl Iterator<Item = Storage> {
    Storage::ALL.iter().copied().filter(|&storage| storage != Storage::Byref)
}

impl Choices<'_, '_> {
    /// What some memory holds: more often than not, one of the few that pointers are about.
    pub(super) fn element(&mut self) -> Storage {
        match self.one_in(2) {
            true => self.among(elements()).expect("there are elements"),
            false => self.pick(&[Storage::I64, Storage::Ref, Storage::Tagged]),
        }
    }

    pub(super) fn count(&mut self) -> i32 {
        self.pick(&[1, RUN])
    }
}
