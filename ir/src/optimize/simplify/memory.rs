//! Redundant loads and dead stores.
//!
//! The *history* lists what has happened to memory on the way down the dominator tree. Where paths
//! join, one entry stands for all that they may write. An access searches it from the end, until it
//! finds its own place or something that may have changed that.
//!
//! Only atomics and calls let other threads' writes show, so both end every search.

use cranelift_entity::EntitySet;

use super::range::Range;
use super::{Outcome, Walk};
use crate::optimize::alias::Classes;
use crate::validate::result_types;
use crate::{
    Address, Binary, Conversion, Effect, Function, Inst, Op, Storage, Trap, Type, Unary, Value,
};

/// How many entries a search looks at. This also bounds the values that it keeps in registers.
const WINDOW: usize = 24;

#[derive(Clone, Copy, Debug)]
struct Location {
    /// It is unchecked.
    address: Address,
    storage: Storage,
    classes: Classes,
}

impl Location {
    fn is(&self, other: &Self) -> bool {
        (self.address, self.storage) == (other.address, other.storage)
    }

    fn may_overlap(&self, other: &Self, function: &Function) -> bool {
        let (a, b) = (self.address, other.address);
        let is_new = |base| matches!(function.defining(base), Some(Op::New(..)));
        if !self.classes.meets(other.classes) {
            false
        } else if (a.base, a.index()) == (b.base, b.index()) {
            let distance = i64::from(b.offset) - i64::from(a.offset);
            distance < self.storage.bytes().into() && -distance < other.storage.bytes().into()
        } else {
            a.base == b.base || !is_new(a.base) || !is_new(b.base)
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Event {
    Loaded(Location, Value),
    Stored(Location, Inst),
    /// This `new` made a zeroed object.
    Allocated(Inst),
    Changed(Classes),
}

#[derive(Debug, Default)]
pub(super) struct History {
    events: Vec<Event>,
    /// How many of them are from the blocks that dominate this one.
    inherited: usize,
    /// The stores before this event may have been seen by something other than the loads listed. Those
    /// after it are in the blocks that were walked last, each of which leads only to the next.
    seen: usize,
    dead: EntitySet<Inst>,
}

impl History {
    pub(super) fn clear(&mut self) {
        self.events.clear();
        (self.inherited, self.seen) = (0, 0);
        self.dead.clear();
    }

    pub(super) fn len(&self) -> u32 {
        self.events.len() as u32
    }

    /// Starts a block, from the first `kept` events and what may have been `written` since. Unless it
    /// only continues the last block, other paths may see the stores so far.
    pub(super) fn resume(&mut self, kept: u32, written: Classes, continues: bool) {
        self.inherited = kept as usize;
        self.events.truncate(self.inherited);
        self.change(written);
        if !continues {
            self.seen = self.events.len();
        }
    }

    fn change(&mut self, classes: Classes) {
        if classes == Classes::ALL {
            // No search will get past this.
            self.events.truncate(self.inherited);
            self.seen = self.inherited + 1;
        }
        if classes != Classes::NONE {
            self.events.push(Event::Changed(classes));
        }
    }
}

impl Walk<'_> {
    /// Simplifies an instruction that has an address.
    pub(super) fn access(&mut self, inst: Inst, op: Op) -> Outcome {
        if let Some(address) = op.address() {
            let exists = match self.function.ty(address.base) {
                Type::I64 => Some(true),
                _ => self.exists(address.base),
            };
            match exists.filter(|_| address.checked) {
                Some(true) => return Outcome::Becomes(op.with_address(address.unchecked())),
                Some(false) => return Outcome::Traps(Trap::NullReference),
                None => {}
            }
            // In code that never runs, a constant may lead where the validator would refuse it.
            if let Some(simpler) = self.simpler_address(address).map(|it| op.with_address(it))
                && result_types(self.function, &simpler).is_ok()
            {
                return Outcome::Becomes(simpler);
            }
            if let Some((index, _)) = address.index() {
                self.reach.limit(inst, address, self.range(index).least);
            }
        }

        let (result, known) =
            (self.function.result(inst), self.location(inst).and_then(|at| self.contents(at)));
        let outcome = match (op, known) {
            (Op::Load(storage, _), Some(value)) => Outcome::Equals(self.as_loaded(storage, value)),
            (Op::HeapConstant(_), Some(value)) => Outcome::Equals(value),
            (Op::Store(_, _, value), Some(old)) if old == value => Outcome::Goes,
            (Op::AddressOf(Address { base, index, offset: 0, checked: false, .. }), _)
                if index.is_none() && self.function.ty(base) == Type::Byref =>
            {
                Outcome::Equals(base)
            }
            (Op::AddressOf(_), _) => self.number(inst),
            _ => Outcome::Stays,
        };
        if let (Outcome::Stays, Some(result)) = (&outcome, result) {
            let range = match op {
                Op::Load(storage, _) | Op::Atomic { storage, .. } => Range::held_by(storage),
                Op::AddressOf(Address { base, checked: false, .. })
                    if self.function.ty(base) == Type::Byref && self.exists(base) != Some(true) =>
                {
                    Range::ANY
                }
                _ => Range::NOT_NULL,
            };
            self.buffers.facts.define(self.function, result, range);
        }
        outcome
    }

    /// Folds a known index, or the `addr` of a field, into an address.
    fn simpler_address(&self, address: Address) -> Option<Address> {
        if let Some((index, scale)) = address.index()
            && let Some(index) = self.range(index).only()
        {
            let scaled = i32::try_from(index.checked_mul(scale.factor().into())?).ok()?;
            let folded = Address::new(address.base, address.offset.checked_add(scaled)?);
            return Some(Address { checked: address.checked, ..folded });
        }
        let Op::AddressOf(field) = self.source(address.base)? else { return None };
        let offset = address.offset.checked_add(field.offset).filter(|_| field.index.is_none())?;
        Some(Address { base: field.base, offset, ..address.unchecked() })
    }

    /// Where a plain access is, unless it is in a no-GC region: those are left as they are written.
    fn location(&self, inst: Inst) -> Option<Location> {
        let (storage, address) = match *self.function.op(inst) {
            _ if self.open_regions > 0 => return None,
            Op::Load(storage, address) | Op::Store(storage, address, _) => (storage, address),
            Op::HeapConstant(cell) => (Storage::Ref, cell.into()),
            _ => return None,
        };
        let classes = self.reach.of_access(self.function, inst, storage, address);
        Some(Location { address: address.unchecked(), storage, classes })
    }

    /// What was last loaded from a place or stored in it, if it is still there.
    fn contents(&mut self, at: Location) -> Option<Value> {
        let function = &*self.function;
        for event in self.buffers.history.events.iter().rev().take(WINDOW) {
            match *event {
                Event::Loaded(other, value) if other.is(&at) => return Some(value),
                Event::Stored(other, store) if other.is(&at) => {
                    let Op::Store(.., value) = *function.op(store) else {
                        unreachable!("it is a store")
                    };
                    // A slot's address that went through memory must not come back as its name.
                    return (at.storage != Storage::Byref).then_some(value);
                }
                Event::Stored(other, _) if other.may_overlap(&at, function) => return None,
                Event::Changed(classes) if classes.meets(at.classes) => return None,
                Event::Allocated(new) if function.result(new) == Some(at.address.base) => {
                    return self.first_contents(new, at);
                }
                Event::Loaded(..) | Event::Stored(..) | Event::Changed(_) | Event::Allocated(_) => {
                }
            }
        }
        None
    }

    fn first_contents(
        &mut self,
        new: Inst,
        Location { address, storage, .. }: Location,
    ) -> Option<Value> {
        let Op::New(layout, length) = *self.function.op(new) else { unreachable!("it is a `new`") };
        let tail = self.function[layout].tail();
        let distance =
            tail.map_or(-8, |tail| i64::from(tail.length_offset) - i64::from(address.offset));
        match distance {
            _ if address.index.is_some() => None,
            0 if storage == Storage::I64 => length,
            _ if distance <= -8 || distance >= storage.bytes().into() => {
                Some(self.constant(storage.ty(), 0))
            }
            _ => None,
        }
    }

    /// What a load gives of a value that was stored.
    fn as_loaded(&mut self, storage: Storage, mut value: Value) -> Value {
        if self.function.ty(value) != storage.ty() {
            value = self.emit(Op::Convert(Conversion::Narrow, Type::I32, value), Type::I32);
        }
        let extension = match storage {
            Storage::I8 => Op::Unary(Unary::SignExtend8, value),
            Storage::I16 => Op::Unary(Unary::SignExtend16, value),
            Storage::U8 | Storage::U16 => {
                Op::Binary(Binary::And, value, self.int(Type::I32, Range::held_by(storage).most))
            }
            _ => return value,
        };
        self.emit(extension, Type::I32)
    }

    /// Adds an instruction that has been scheduled to the history.
    pub(super) fn remember(&mut self, inst: Inst) {
        let op = *self.function.op(inst);
        if op.effect() == Effect::None && !matches!(op, Op::Load(..) | Op::HeapConstant(_)) {
            return;
        }
        let written = self.reach.written_by(self.function, inst);
        self.ending.written |= written;
        let location = self.location(inst);
        // A plain address may rely on a pin, which is a store to a slot that nothing need read.
        let sees = |Address { base, checked, .. }| {
            checked
                || self.function.ty(base) == Type::I64 && self.function.symbol_of(base).is_none()
        };
        let history = &mut self.buffers.history;
        if !matches!(op, Op::Jump(_)) && (location.is_none() || op.address().is_some_and(sees)) {
            history.seen = history.events.len();
        }
        match (location, self.function.result(inst)) {
            (Some(at), Some(result)) => history.events.push(Event::Loaded(at, result)),
            (Some(at), None) => {
                self.overwrite(at);
                self.buffers.history.events.push(Event::Stored(at, inst));
            }
            (None, _) => {
                history.change(written);
                history.events.extend(matches!(op, Op::New(..)).then_some(Event::Allocated(inst)));
            }
        }
    }

    /// Finds the store that one to `at` makes dead.
    fn overwrite(&mut self, at: Location) {
        // A pin may be all that holds its object in place while another is let go.
        let may_pin = |at: &Location| {
            at.storage.is_pointer() && self.function.ty(at.address.base) == Type::Byref
        };
        let History { events, seen, dead, .. } = &mut self.buffers.history;
        for event in events[*seen..].iter().rev().take(WINDOW) {
            match *event {
                Event::Loaded(other, _) if other.may_overlap(&at, self.function) => return,
                Event::Stored(other, store) if other.is(&at) => {
                    dead.insert(store);
                    return;
                }
                Event::Stored(other, _) if may_pin(&at) && may_pin(&other) => return,
                _ => {}
            }
        }
    }

    pub(super) fn drop_dead_stores(&mut self) {
        let dead = &mut self.buffers.history.dead;
        if dead.is_empty() {
            return;
        }
        for store in dead.iter().collect::<Vec<_>>() {
            if let Some(address) = self.function.op(store).address().filter(|it| it.checked) {
                self.function.insts[store].op = Op::CheckNull(address.base);
                dead.remove(store);
            }
        }
        self.function.retain_insts(|_, inst| !dead.contains(inst));
    }
}
