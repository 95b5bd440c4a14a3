//! Refs, byrefs and tagged words.

use super::Body;
use crate::generate::kinds::{Kind, RUN, ShapeId, Span};
use crate::generate::world::{LENGTH, NEXT, STAMP, World};
use crate::{Address, Binary, Condition, Scale, Storage, TagOp, Type, Value};

impl Body<'_, '_, '_> {
    pub(super) fn heap_constant(&mut self, shape: ShapeId) -> Value {
        let cell = self.world.shape(shape).constant();
        self.emit().heap_constant(cell)
    }

    /// A new object with a stamp of its own. A leaf makes do with an old one.
    pub(super) fn new_object(&mut self, shape: ShapeId) -> Value {
        if self.is_leaf {
            return self.heap_constant(shape);
        }
        // These are live while the object is allocated.
        let next = self.choices.one_in(3).then(|| self.value(Kind::Ref));
        let stamp = self.varying(Type::I64);
        let layout = &self.world.shape(shape).layout;
        let length = layout.tail().map(|_| match self.choices.one_in(2) {
            true => {
                let extra = self.fitted(Type::I64, Binary::And, (RUN - 1).into());
                self.with(Binary::Add, extra, RUN.into())
            }
            false => self.builder.i64(i64::from(RUN) + self.choices.below(RUN as usize) as i64),
        });
        let object = self.emit().new_object(layout, length);
        self.emit().store(Storage::I64, Address::new(object, STAMP), stamp);
        if let Some(next) = next {
            self.emit().store(Storage::Ref, Address::new(object, NEXT), next);
        }
        object
    }

    fn any_object(&mut self) -> Value {
        let shape = self.world.any_shape(self.choices);
        self.new_object(shape)
    }

    pub(super) fn any_ref(&mut self) -> Value {
        match self.choices.below(8) {
            0..=3 => self.any_object(),
            4 if !self.is_leaf => {
                // Too short for its own kind, and perhaps empty.
                let array = self.world.shape(World::array_of(self.choices.element()));
                let length = self.fitted(Type::I64, Binary::And, (RUN - 1).into());
                self.emit().new_object(&array.layout, Some(length))
            }
            5 => {
                let word = self.value(Kind::Tagged);
                let null = self.builder.bits(Type::Tagged, self.world.tags.ref_tag);
                let is_ref = self.emit().tag(TagOp::IsRef, word);
                let wrapped = self.emit().select(is_ref, word, null);
                self.emit().tag(TagOp::UnwrapRef, wrapped)
            }
            _ => self.load(Storage::Ref),
        }
    }

    /// `object`, or some other object in place of null.
    pub(super) fn or_constant(&mut self, object: Value) -> Value {
        let shape = self.world.any_shape(self.choices);
        let (stand_in, null) = (self.heap_constant(shape), self.builder.zero(Type::Ref));
        let is_null = self.emit().compare(Condition::Eq, object, null);
        self.emit().select(is_null, stand_in, object)
    }

    pub(super) fn any_tagged(&mut self) -> Value {
        match self.choices.below(6) {
            0 if let Some(tag) = self.immediate_tag() => {
                let payload = self.fitted(Type::I64, Binary::And, !self.world.tags.mask as i64);
                let bits = self.with(Binary::Or, payload, tag as i64);
                self.emit().tag(TagOp::WrapBits, bits)
            }
            1 => self.load(Storage::Tagged),
            choice => {
                let object = if choice == 2 { self.value(Kind::Ref) } else { self.any_object() };
                self.emit().tag(TagOp::WrapRef, object)
            }
        }
    }

    /// An immediate, or a wrapped null.
    pub(super) fn tagged_constant(&mut self) -> Value {
        let bits = match self.immediate_tag() {
            Some(tag) if !self.choices.one_in(4) => {
                (self.choices.number(Type::I64) & !self.world.tags.mask) | tag
            }
            _ => self.world.tags.ref_tag,
        };
        self.builder.bits(Type::Tagged, bits)
    }

    /// Any tag but a ref's, if the scheme has another.
    fn immediate_tag(&mut self) -> Option<u64> {
        let tags = self.world.tags;
        let lowest = tags.mask & tags.mask.wrapping_neg();
        let tag = lowest.wrapping_mul(self.choices.below(256) as u64) & tags.mask;
        [tag, tag ^ lowest].into_iter().find(|&tag| tag != tags.ref_tag)
    }

    /// A byref. Into a new object, it is all that keeps the object alive.
    pub(super) fn span(&mut self, span: Span) -> Value {
        let Span { element, count, past, durable } = span;
        if self.choices.one_in(3) {
            let array = self.new_object(World::array_of(element));
            let address =
                if past { self.end_of(array, element) } else { self.start_of(array, element) };
            return self.emit().address_of(address);
        }
        let row = self.row(element, count, durable);
        let first = if count == row.run.count { row.at(0) } else { self.element_of(row) };
        let skipped = if past { count * element.bytes() as i32 } else { 0 };
        self.emit().address_of(Address { offset: first.offset + skipped, ..first })
    }

    /// The address of an array's first element.
    pub(super) fn start_of(&self, array: Value, element: Storage) -> Address {
        Address::new(array, self.world.shape(World::array_of(element)).layout.size() as i32)
    }

    /// The address one past the end of an array, and so of its object.
    pub(super) fn end_of(&mut self, array: Value, element: Storage) -> Address {
        let length = self.emit().load(Storage::I64, Address::new(array, LENGTH));
        let (index, scale) = match Scale::from_factor(element.bytes()) {
            Some(scale) => (length, scale),
            None => (self.with(Binary::Mul, length, (element.bytes() / 8).into()), Scale::Eight),
        };
        self.start_of(array, element).indexed(index, scale)
    }
}
