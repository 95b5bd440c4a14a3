//! Where an address points. This is the one classifier: the validator, barriers, return buffers and
//! promotion all ask it, so they cannot disagree about a way of spelling an address.

use crate::host::Place;
use crate::{Address, Constant, Definition, Function, Op, Slot, Type, Value};

/// A field of a field is common; a longer chain of `addr` is not worth a quadratic walk.
const LONGEST_CHAIN: usize = 8;

/// The memory that an address lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Region {
    /// One of the function's own slots.
    Stack(Slot),
    /// The heap, memory outside it, or either.
    Outside(Place),
}

/// What a pointer was made from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin {
    pub(crate) region: Region,
    /// The first pointer of the chain of `addr` that ends in this one.
    pub(crate) root: Value,
    /// The distance from `root`, unless an index hides it.
    pub(crate) offset: Option<i64>,
}

impl Origin {
    pub(crate) fn of(function: &Function, pointer: Value) -> Self {
        Self::of_address(function, pointer.into())
    }

    pub(crate) fn of_address(function: &Function, mut address: Address) -> Self {
        let (mut offset, mut links) = (Some(0), 0);
        let region = loop {
            let here = address.index().is_none().then_some(i64::from(address.offset()));
            offset = offset.zip(here).map(|(so_far, here)| so_far + here);
            match (function.ty(address.base()), function.definition(address.base())) {
                (Type::Ref, _) => break Region::Outside(Place::Heap),
                (Type::I64, _) => break Region::Outside(Place::Raw),
                (_, Definition::Constant(Constant::Slot(slot))) => break Region::Stack(slot),
                (_, Definition::Result(inst))
                    if let Op::AddressOf(inner) = *function.op(inst)
                        && links < LONGEST_CHAIN =>
                {
                    (address, links) = (inner, links + 1);
                }
                _ => break Region::Outside(Place::Unknown),
            }
        };
        Self { region, root: address.base(), offset }
    }

    pub(crate) fn slot(self) -> Option<Slot> {
        match self.region {
            Region::Stack(slot) => Some(slot),
            Region::Outside(_) => None,
        }
    }
}
