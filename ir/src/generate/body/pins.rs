//! Objects that stay in place, and objects that stay alive.

use super::Body;
use super::places::Row;
use crate::generate::kinds::{Kind, elements};
use crate::{Address, Binary, Conversion, Layout, Storage, TagOp, Type};

impl Body<'_, '_, '_> {
    /// Uses a plain address across allocations and calls. The pin is often the object's only root.
    pub(super) fn pin(&mut self) {
        let numbers = elements().filter(|element| !element.is_pointer());
        let element = self.choices.among(numbers).expect("there are numbers");
        let row = self.row(element, 1, false);
        let pin = match (self.type_of(row.base), self.choices.below(3)) {
            (Type::Ref, 1) => self.emit().tag(TagOp::WrapRef, row.base),
            (_, 2) => self.emit().address_of(row.at(row.run.count)),
            _ => row.base,
        };
        let (storage, count) = (Storage::from(self.type_of(pin)), self.choices.within(1..=2));
        let layout = Layout::builder(format!("Pin_{storage}_{count}"))
            .array("pins", storage, count as u32)
            .finish();
        let slot = self.builder.pinned_slot(&layout.expect("one field is a valid layout"));
        let cell =
            Address::new(self.builder.slot_address(slot), 8 * self.choices.below(count) as i32);
        self.emit().store(storage, cell, pin);
        let plain =
            Row { base: self.emit().convert(Conversion::ToPinned, Type::I64, row.base), ..row };

        let (address, value) = (self.element_of(plain), self.value(Kind::held_by(element)));
        self.emit().store(element, address, value);
        self.statements(1);
        self.call();
        self.observe_at(element, address);
        if self.choices.one_in(2) {
            let again = self.emit().convert(Conversion::ToPinned, Type::I64, row.base);
            let moved = self.emit().binary(Binary::Sub, again, plain.base);
            self.observe(Kind::Scalar(Type::I64), moved);
        }
        if !self.choices.one_in(4) {
            let nothing = match storage {
                Storage::Tagged => self.tagged_constant(),
                _ => self.builder.zero(storage.ty()),
            };
            self.emit().store(storage, cell, nothing);
        }
    }

    /// Keeps a pointer that may have no other use.
    pub(super) fn keep_alive(&mut self) {
        let kind = self.world.pointer_kind(self.choices);
        let pointer = self.value(kind);
        self.perhaps_safepoint();
        self.emit().keep_alive(pointer);
    }
}
