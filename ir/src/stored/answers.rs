//! What a host is asked, and what it answers.

use std::sync::Arc;

use super::{Reader, Stored, Unreadable, Writer};
use crate::host::{
    Access, Allocation, Barrier, BumpRegion, CallSite, CardTable, ContextField, Event, Guard,
    Guess, Hook, Moment, Place, Polls, TagScheme, ThreadLocal, Throwing, Word,
};
use crate::{Signature, Symbol, Type};

/// A [`CallSite`] that can be kept.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    caller: Symbol,
    position: Option<u32>,
    signature: Arc<Signature>,
}

impl From<CallSite<'_>> for Site {
    fn from(CallSite { caller, position, signature }: CallSite<'_>) -> Self {
        Self { caller: caller.clone(), position, signature: signature.clone().into() }
    }
}

impl<'a> From<&'a Site> for CallSite<'a> {
    fn from(Site { caller, position, signature }: &'a Site) -> Self {
        Self { caller, position: *position, signature }
    }
}

impl Access {
    /// Every access that a host could be asked about.
    #[doc(hidden)]
    pub fn all() -> Vec<Self> {
        use Moment::{AfterLoad, AfterStore, BeforeLoad, BeforeStore};
        let mut all = Vec::new();
        for moment in [BeforeLoad, AfterLoad, BeforeStore, AfterStore] {
            for place in [Place::Heap, Place::Raw, Place::Unknown] {
                for ty in [Type::Ref, Type::Tagged] {
                    let known = [(false, false), (false, true), (true, false), (true, true)];
                    all.extend(known.map(|(is_fresh, stores_no_object)| Self {
                        moment,
                        place,
                        ty,
                        is_fresh,
                        stores_no_object,
                    }));
                }
            }
        }
        all
    }
}

fields! { ContextField { 0: offset } }

fields! {
    Site { caller, position, signature }
    Guess { callee, guard }
    Throwing { throw, rethrow }
    Allocation { header, routine, inline }
    BumpRegion { cursor, limit, header_offset, overhead }
    Access { moment, place, ty, is_fresh, stores_no_object }
    CardTable { table, shift, wraps, dirty }
    Polls { flag, routine, on_entry }
    Hook { routine, handle }
    TagScheme { mask, ref_tag }
}

variants! {
    Guard {
        0 => Target,
        1 => Type { argument, offset, word },
    }
    Word {
        0 => Bits(bits),
        1 => Address(symbol),
    }
    Moment {
        0 => BeforeLoad,
        1 => AfterLoad,
        2 => BeforeStore,
        3 => AfterStore,
    }
    Place {
        0 => Heap,
        1 => Raw,
        2 => Unknown,
    }
    Barrier {
        0 => Card(table),
        1 => Call { routine, when },
        2 => Store(routine),
    }
    ThreadLocal {
        0 => Elf,
        1 => InBlock { block, offset },
    }
    Event {
        0 => Enter,
        1 => Leave,
        2 => TailCall,
    }
}
