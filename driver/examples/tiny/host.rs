//! Tiny's runtime, as the compiler sees it.

use std::mem::offset_of;

use rootwise::ir::host::{
    Access, Allocation, Barrier, BumpRegion, ContextField, Host, Moment, TagScheme, Word,
};
use rootwise::ir::{Callee, Layout, Signature, Storage, Trap, Type};

use crate::heap::Context;

/// A value is an integer times two, or an object's address plus one.
pub(crate) const TAGS: TagScheme = TagScheme { mask: 1, ref_tag: 1 };

/// The offsets of an object's fields. Only a closure has code.
pub(crate) const LENGTH: i32 = 0;
pub(crate) const KIND: i32 = 8;
pub(crate) const CODE: i32 = 16;

pub(crate) struct Layouts {
    /// Its kind is 0.
    pub(crate) array: Layout,
    /// Its kind is one more than its number of parameters, and its items are what it captures.
    pub(crate) closure: Layout,
}

impl Layouts {
    pub(crate) fn new() -> crate::Result<Self> {
        let start =
            |name| Layout::builder(name).field("length", Storage::I64).field("kind", Storage::I64);
        let array = start("Array").tail("items", Storage::Tagged, "length").finish()?;
        let closure = start("Closure").field("code", Storage::I64);
        Ok(Self { array, closure: closure.tail("items", Storage::Tagged, "length").finish()? })
    }
}

pub(crate) struct TinyHost;

impl Host for TinyHost {
    fn tags(&self) -> TagScheme {
        TAGS
    }

    fn trap(&self, trap: Trap) -> Callee {
        Callee::new(trap.name(), Signature::new([], []).c().no_gc().no_return())
    }

    fn has_context(&self) -> bool {
        true
    }

    fn stack_limit(&self) -> Option<ContextField> {
        Some(ContextField(offset_of!(Context, stack_limit) as i32))
    }

    fn allocation(&self, layout: &Layout) -> Result<Allocation, String> {
        let signature = Signature::new([Type::I64, Type::I64], [Type::Ref]).c();
        let routine = Callee::new("allocate", signature.clobbering([]));
        // All that the collector needs to know is where the items start.
        let header = Word::Bits(layout.size().into());
        Ok(Allocation::new(header, routine).bumping(BumpRegion {
            cursor: ContextField(offset_of!(Context, cursor) as i32),
            limit: ContextField(offset_of!(Context, limit) as i32),
            header_offset: -8,
            overhead: 8,
        }))
    }

    fn barrier(&self, access: Access) -> Option<Barrier> {
        // Only a store can make an old object point to a young one, and a fresh object is young.
        if access.moment != Moment::AfterStore || access.stores_no_object || access.is_fresh {
            return None;
        }
        let signature = Signature::new([Type::Byref], []).c().no_gc().clobbering([]);
        Some(Barrier::Call { routine: Callee::new("remember", signature), when: None })
    }
}
