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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Any number.
    Scalar(Type),
    /// An object of this shape, never null.
    Object(ShapeId),
    /// Null, or an object of any shape.
    Ref,
    /// An immediate, or a wrapped [`Kind::Ref`].
    Tagged,
    /// A byref, never null.
    Span(Span),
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

impl Kind {
    /// What memory of this storage holds. Zeroed memory does too.
    pub(super) fn held_by(storage: Storage) -> Self {
        match storage.ty() {
            Type::Ref => Self::Ref,
            Type::Tagged => Self::Tagged,
            Type::Byref => unreachable!("no run holds byrefs"),
            scalar => Self::Scalar(scalar),
        }
    }

    pub(super) fn ty(self) -> Type {
        match self {
            Self::Scalar(ty) => ty,
            Self::Object(_) | Self::Ref => Type::Ref,
            Self::Tagged => Type::Tagged,
            Self::Span(_) => Type::Byref,
        }
    }

    /// Whether every value of this kind is also one of `other`.
    pub(super) fn is(self, other: Self) -> bool {
        match (self, other) {
            (Self::Object(_), Self::Ref) => true,
            (Self::Span(span), Self::Span(of)) => {
                span == of || span == Span { durable: true, ..of }
            }
            _ => self == other,
        }
    }

    /// The same, for a value that outlives its frame.
    pub(super) fn durable(self) -> Self {
        match self {
            Self::Span(span) => Self::Span(Span { durable: true, ..span }),
            _ => self,
        }
    }
}

/// What an object can hold.
pub(super) fn elements() -> impl Iterator<Item = Storage> {
    Storage::ALL
        .iter()
        .copied()
        .filter(|&storage| !matches!(storage, Storage::Byref | Storage::V128))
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
