//! Which accesses can touch the same memory.
//!
//! Memory falls into 64 *classes*, and two accesses meet only if they share one. The classes follow
//! from the IR's rules alone, so a front end declares nothing:
//!
//! - A pointer is accessed only under its own type, so pointers and scalars are apart.
//! - A `ref` is an object's start, so each word of an object is a class, whatever the object.
//! - Objects, slots and symbols are apart, though a `byref` or a plain address may lead to any.

use std::ops::{BitOr, BitOrAssign};

use cranelift_entity::{EntityRef, SecondaryMap};

use super::flow::Flow;
use crate::analysis::{Origin, Region};
use crate::host::Place;
use crate::{Address, Block, Function, Inst, Op, Slot, Storage};

/// A set of classes. The low half is for scalars, and the high half is the same for pointers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Classes(u64);

/// Each word of an object up to this one has a class. It shares its own with all that follow.
const LAST_WORD: u32 = 23;
/// The slots take turns at the next classes.
const SLOT_CLASSES: u32 = 6;
const OUTSIDE: u32 = 1 << 30;
/// Whatever is reached by a plain address, which the runtime too may know and write.
const SHARED: u32 = 1 << 31;

impl Classes {
    pub(super) const NONE: Self = Self(0);
    pub(super) const ALL: Self = Self(u64::MAX);
    /// What may change at a poll or an allocation.
    pub(super) const AT_A_STOP: Self = Self(SHARED as u64 | (SHARED as u64) << 32);

    #[inline]
    pub(super) fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Classes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Classes {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// The first word of its object that each indexed access can touch, as far as that is known.
#[derive(Debug, Default)]
pub(super) struct Reach(SecondaryMap<Inst, u8>);

impl Reach {
    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    /// Notes that the index of an access is never below `least`. An address does not wrap.
    pub(super) fn limit(&mut self, inst: Inst, address: Address, least: i64) {
        let offset = least.saturating_mul(address.scale.factor().into());
        let word = word_at(offset.saturating_add(address.offset.into())) as u8;
        self.0[inst] = self.0[inst].max(word);
    }

    /// The classes that an access may touch.
    pub(super) fn of_access(
        &self,
        function: &Function,
        inst: Inst,
        storage: Storage,
        address: Address,
    ) -> Classes {
        let Origin { region, root, offset } = Origin::of_address(function, address);
        let words = |first: u32, last: u32| (2 << last) - (1 << first);
        let half = match (region, offset) {
            (Region::Outside(Place::Heap), Some(offset)) => {
                words(word_at(offset), word_at(offset + i64::from(storage.bytes()) - 1))
            }
            (Region::Outside(Place::Heap), None) => {
                words(if root == address.base { self.0[inst].into() } else { 0 }, LAST_WORD)
            }
            (Region::Stack(slot), _) => class_of(slot),
            (Region::Outside(Place::Raw), _) if function.symbol_of(root).is_some() => {
                OUTSIDE | SHARED
            }
            (Region::Outside(Place::Raw), _) => u32::MAX,
            (Region::Outside(Place::Unknown), _) => !SHARED,
        };
        Classes(u64::from(half) << if storage.is_pointer() { 32 } else { 0 })
    }

    /// The classes that an instruction may write, or let other threads' writes show in.
    pub(super) fn written_by(&self, function: &Function, inst: Inst) -> Classes {
        match *function.op(inst) {
            Op::Store(storage, address, _) => self.of_access(function, inst, storage, address),
            Op::New(..) | Op::Poll => Classes::AT_A_STOP,
            Op::Copy(_, to, _) | Op::Clear(_, to)
                if let Some(slot) = Origin::of(function, to).slot() =>
            {
                // A long one is a loop, which polls.
                Classes(u64::from(class_of(slot)) * (1 << 32 | 1)) | Classes::AT_A_STOP
            }
            // A handler is entered from wherever its body stopped, which no edge shows.
            Op::Try(..)
            | Op::Atomic { .. }
            | Op::Fence(_)
            | Op::Copy(..)
            | Op::Clear(..)
            | Op::Call(_)
            | Op::CallIf(..)
            | Op::Bump { .. } => Classes::ALL,
            Op::Unary(..)
            | Op::Binary(..)
            | Op::Checked(..)
            | Op::Divide { .. }
            | Op::Compare(..)
            | Op::Convert(..)
            | Op::Tag(..)
            | Op::Select(..)
            | Op::Vector { .. }
            | Op::Load(..)
            | Op::AddressOf(_)
            | Op::Distance(..)
            | Op::HeapConstant(_)
            | Op::ThreadAddress(_)
            | Op::KeepAlive(_)
            | Op::CheckNull(_)
            | Op::CheckBounds(..)
            | Op::TrapIf(..)
            | Op::Exception
            | Op::NoGcBegin
            | Op::NoGcEnd
            | Op::Jump(_)
            | Op::Branch(..)
            | Op::Switch(..)
            | Op::Return(_)
            | Op::TailCall(_)
            | Op::Trap(_)
            | Op::Leave(_)
            | Op::EndFinally
            | Op::EndFilter(_)
            | Op::Throw(_)
            | Op::Rethrow => Classes::NONE,
        }
    }

    /// What each loop may write, by its header. That includes the poll that it will get.
    pub(super) fn written_by_loops(
        &self,
        function: &Function,
        flow: &Flow,
    ) -> SecondaryMap<Block, Classes> {
        let mut written = SecondaryMap::<Block, Classes>::new();
        for &block in flow.order() {
            if let Some(header) = flow.innermost(block) {
                let mut insts = function.insts(block).iter();
                let classes = &mut written[header];
                while let Some(&inst) = insts.next().filter(|_| *classes != Classes::ALL) {
                    *classes |= self.written_by(function, inst);
                }
            }
        }
        for &header in flow.headers() {
            written[header] |= Classes::AT_A_STOP;
            if let Some(outer) = flow.enclosing(header) {
                written[outer] = written[outer] | written[header];
            }
        }
        written
    }
}

fn class_of(slot: Slot) -> u32 {
    2 << LAST_WORD << (slot.index() as u32 % SLOT_CLASSES)
}

fn word_at(offset: i64) -> u32 {
    (offset / 8).clamp(0, LAST_WORD.into()) as u32
}
