//! Finding, making, moving and reading structs. Every struct that can be reached has all its fields
//! written, and nothing reads its padding.

use super::Body;
use crate::generate::kinds::{Kind, RUN, StructId, elements};
use crate::generate::structs::{Struct, contains, leads_to};
use crate::{Address, Binary, Conversion, Element, Layout, Leaf, Scale, Storage, Type, Value};

/// What is asked of the address of a struct.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reach {
    /// It is used at once, so a slot may still be promoted.
    Here,
    /// It may be kept, or passed on.
    Escaping,
    /// It may outlive the frame.
    Durable,
}

impl Body<'_, '_, '_> {
    /// The address of some struct.
    pub(super) fn struct_at(&mut self, id: StructId, reach: Reach) -> Value {
        let (world, wanted) = (self.world, self.world.structure(id));
        let holds = |outer| contains(&world.structure(outer).layout, &wanted.layout);
        let at_hand = self.locals.iter().filter_map(|&local| match local.kind {
            Kind::Struct(outer) if local.allows(reach) => Some((local, outer)),
            Kind::Record { id, durable } if durable || reach != Reach::Durable => Some((local, id)),
            _ => None,
        });
        let at_hand = self.choices.among(at_hand.filter(|&(_, outer)| holds(outer)));
        if let Some((local, outer)) = at_hand.filter(|_| !self.choices.one_in(3)) {
            let mut base = self.read(local);
            if reach == Reach::Escaping && self.choices.one_in(6) {
                base = self.by_way_of_slot(base);
            }
            return self.part_of(base, outer, id);
        }
        let is_in_heap = reach == Reach::Durable || self.choices.below(5) < 3;
        let is_outer = |it: &Struct| {
            contains(&it.layout, &wanted.layout) && (it.is_modest() || it.layout == wanted.layout)
        };
        let is_in_heap = is_in_heap && wanted.holder.is_some();
        let outer = world
            .any_struct(self.choices, |it| is_outer(it) && (it.holder.is_some() || !is_in_heap));
        let base = if is_in_heap { self.struct_in_heap(outer) } else { self.new_struct(outer) };
        self.part_of(base, outer, id)
    }

    /// An address of which nothing shows whether it is in a frame or in the heap.
    fn unknown_struct(&mut self, id: StructId) -> Value {
        let [a, b] = [(); 2].map(|()| self.simply(|body| body.struct_at(id, Reach::Escaping)));
        let condition = self.simply(Self::condition);
        self.emit().select(condition, a, b)
    }

    /// A field of an object, or an element of its tail.
    fn struct_in_heap(&mut self, id: StructId) -> Value {
        let Struct { layout, holder, .. } = self.world.structure(id);
        let shape = holder.expect("objects can hold it");
        let (object, outer) = (self.value(Kind::Object(shape)), &self.world.shape(shape).layout);
        let address = match outer.tail() {
            Some(_) if self.choices.one_in(2) => {
                self.any_of(Address::new(object, outer.size() as i32), RUN as u32, layout)
            }
            _ => field(object, outer, "held"),
        };
        self.emit().address_of(address)
    }

    /// Goes down from the struct at `base` to one within it, by a chain of `addr`.
    fn part_of(&mut self, mut base: Value, outer: StructId, wanted: StructId) -> Value {
        let [mut outer, wanted] = [outer, wanted].map(|id| &self.world.structure(id).layout);
        while outer != wanted {
            let ways = outer.fields().iter().filter(|field| leads_to(&field.element, wanted));
            let way = self.choices.among(ways).expect("it lies within");
            let Element::Struct(inner) = &way.element else { unreachable!("it leads on") };
            let address = if way.count > 1 && self.choices.one_in(3) {
                self.any_of(Address::new(base, way.offset as i32), way.count, inner)
            } else {
                let skipped = self.choices.below(way.count as usize) as u32 * inner.size();
                Address::new(base, (way.offset + skipped) as i32)
            };
            (base, outer) = (self.emit().address_of(address), inner);
        }
        base
    }

    /// One of `count` structs that start at `first`, by an index.
    fn any_of(&mut self, first: Address, count: u32, layout: &Layout) -> Address {
        let index = self.fitted(Type::I64, Binary::And, (1 << count.ilog2()) - 1);
        first.indexed(self.with(Binary::Mul, index, layout.size().into()), Scale::One)
    }

    /// The address of a slot that nothing has written yet.
    pub(super) fn blank_struct(&mut self, id: StructId) -> Value {
        let slot = self.builder.slot(&self.world.structure(id).layout);
        self.builder.slot_address(slot)
    }

    /// A slot with values of its own.
    pub(super) fn new_struct(&mut self, id: StructId) -> Value {
        let (base, structure) = (self.blank_struct(id), self.world.structure(id));
        if !structure.is_all_probes() {
            self.clear(id, base);
        }
        structure.probes.iter().for_each(|&leaf| self.set_field(id, base, leaf));
        base
    }

    fn set_field(&mut self, id: StructId, base: Value, Leaf { offset, storage }: Leaf) {
        let kind = Kind::held_by(storage);
        let mut value = match storage.is_pointer() && self.choices.one_in(3) {
            true => self.simply(|body| body.fresh(kind)),
            false => self.simply(|body| body.value(kind)),
        };
        // Another field may show its bits.
        if storage.ty().is_float() && self.world.structure(id).layout.overlaps() {
            value = self.without_nan(value);
        }
        self.emit().store(storage, Address::new(base, offset as i32), value);
    }

    pub(super) fn copy(&mut self, id: StructId, to: Value, from: Value) {
        let layout = self.charge_for(id);
        self.emit().copy(&layout, to, from);
    }

    fn clear(&mut self, id: StructId, at: Value) {
        let layout = self.charge_for(id);
        self.emit().clear(&layout, at);
    }

    /// Charges for moving a struct, and gives its layout.
    pub(super) fn charge_for(&mut self, id: StructId) -> Layout {
        let structure = self.world.structure(id);
        self.steps += self.repeats * structure.weight();
        structure.layout.clone()
    }

    /// Observes all the probes of a struct, or only two if the budget is spent.
    pub(super) fn observe_struct(&mut self, id: StructId, base: Value) {
        let probes = &self.world.structure(id).probes;
        let count = if self.room() == 0 { 2 } else { probes.len() };
        let first = self.choices.below(probes.len());
        for leaf in probes.iter().cycle().skip(first).take(count.min(probes.len())) {
            self.observe_at(leaf.storage, Address::new(base, leaf.offset as i32));
        }
    }

    fn affordable_struct(&mut self) -> StructId {
        let room = self.room();
        let is_affordable = |it: &Struct| it.is_modest() || 2 * it.weight() <= room;
        // An earlier struct may lie within a later one, and so in more sorts of place.
        let [a, b] = [(); 2].map(|()| self.world.any_struct(self.choices, is_affordable));
        StructId(a.0.min(b.0))
    }

    pub(super) fn move_struct(&mut self) {
        let id = self.affordable_struct();
        self.move_one(id);
    }

    /// Copies or clears a struct, and often reads it back after a safepoint.
    pub(super) fn move_one(&mut self, id: StructId) {
        let structure = self.world.structure(id);
        let (to, guard) = match structure.holder {
            Some(shape) if self.choices.one_in(4) => {
                let (object, outer) = (self.value(Kind::Object(shape)), self.world.shape(shape));
                let to = self.emit().address_of(field(object, &outer.layout, "held"));
                (to, Some(field(object, &outer.layout, "guard")))
            }
            _ if self.choices.one_in(6) => (self.unknown_struct(id), None),
            _ => (self.struct_at(id, Reach::Here), None),
        };
        let from = match self.choices.below(8) {
            0..=2 => Some(self.struct_at(id, Reach::Here)),
            3 => Some(self.unknown_struct(id)),
            4 | 5 => Some(self.new_struct(id)),
            6 => self.choices.one_in(2).then_some(to),
            _ => None,
        };
        let to = self.perhaps_null(to).unwrap_or(to);
        let from = from.map(|from| self.perhaps_null(from).unwrap_or(from));
        // The byte after it shows whether the move was too wide.
        if let Some(guard) = guard {
            let mark = self.builder.i32(0x5a);
            self.emit().store(Storage::U8, guard, mark);
        }

        let is_in_region = structure.is_modest() && self.choices.one_in(5);
        if is_in_region {
            self.emit().begin_no_gc();
        }
        match from {
            Some(from) => self.copy(id, to, from),
            None => self.clear(id, to),
        }
        if is_in_region {
            self.emit().end_no_gc();
        }
        self.perhaps_safepoint();
        self.observe_struct(id, to);
        guard.into_iter().for_each(|guard| self.observe_at(Storage::U8, guard));
    }

    /// Writes one field. A number is sometimes written or read as another type.
    pub(super) fn update_field(&mut self) {
        let id = self.affordable_struct();
        let base = self.struct_at(id, Reach::Here);
        let leaf = self.choices.pick(&self.world.structure(id).probes);
        let address = Address::new(base, leaf.offset as i32);
        if leaf.storage.is_pointer() || self.choices.one_in(3) {
            self.set_field(id, base, leaf);
            self.perhaps_safepoint();
            return self.observe_at(leaf.storage, address);
        }

        let numbers = || elements().filter(|it| !it.is_pointer());
        let alike: Vec<_> = numbers().filter(|it| it.bytes() == leaf.storage.bytes()).collect();
        let [written, mut read] = [(); 2].map(|()| self.choices.pick(&alike));
        if self.choices.one_in(8) {
            let narrower = numbers().filter(|it| it.bytes() < written.bytes());
            read = self.choices.among(narrower).unwrap_or(read);
        }
        let mut value = self.scalar(written.ty());
        if written.ty().is_float() {
            value = self.without_nan(value);
        }
        self.emit().store(written, address, value);
        self.observe_at(read, address);
    }

    /// Traps, by giving a null byref where a struct is wanted.
    pub(super) fn use_null_struct(&mut self) {
        let null = if self.choices.one_in(4) {
            self.builder.zero(Type::Byref)
        } else {
            let zero = self.builder.i64(0);
            let zero = self.hide(zero);
            self.emit().convert(Conversion::FromRaw, Type::Byref, zero)
        };
        if !self.is_leaf && self.choices.one_in(2) && self.call_with_null_struct(null) {
            return;
        }
        let id = self.world.any_struct(self.choices, Struct::is_modest);
        let other = self.struct_at(id, Reach::Here);
        match self.choices.below(3) {
            0 => self.clear(id, null),
            1 => self.copy(id, null, other),
            _ => self.copy(id, other, null),
        }
    }
}

fn field(object: Value, layout: &Layout, name: &str) -> Address {
    Address::new(object, layout.offset_of(name).expect("every holder has it") as i32)
}
