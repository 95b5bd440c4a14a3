//! Loads and stores of any type, at any address.

use rootwise::ir::{Address, Order, Storage, Type, Value};

use super::Importer;
use super::stack::Item;
use crate::outcome::Result;
use crate::runtime::{Helper, Location, Named};
use crate::types::Ty;

impl Importer<'_> {
    pub(super) fn push_loaded(
        &mut self,
        ty: &Ty,
        address: Address,
        is_volatile: bool,
    ) -> Result<()> {
        self.order(is_volatile);
        let item = match ty {
            &Ty::Scalar(storage) => Item::Value(self.b.load(storage, address)),
            Ty::Struct(layout) => match self.byref(address)? {
                at if is_volatile => self.copied(at, layout),
                at => Item::Struct { at, layout: layout.clone(), temporary: None },
            },
        };
        self.order(is_volatile);
        self.push(item)
    }

    pub(super) fn store(
        &mut self,
        ty: &Ty,
        address: Address,
        item: &Item,
        is_volatile: bool,
    ) -> Result<()> {
        self.settle();
        let operand = self.operand(item, ty)?;
        self.order(is_volatile);
        match ty {
            &Ty::Scalar(storage) => self.b.store(storage, address, operand),
            Ty::Struct(layout) => self.byref(address).map(|to| self.b.copy(layout, to, operand))?,
        }
        self.order(is_volatile);
        Ok(())
    }

    /// Every load acquires and every store releases on x64, so a volatile one has only to stay in place.
    pub(super) fn order(&mut self, is_volatile: bool) {
        if is_volatile {
            self.b.fence(Order::AcquireRelease);
        }
    }

    pub(super) fn clear(&mut self, ty: &Ty, at: Value) {
        match ty {
            &Ty::Scalar(storage) => {
                let zero = self.b.zero(storage.ty());
                self.b.store(storage, at, zero);
            }
            Ty::Struct(layout) => self.b.clear(layout, at),
        }
    }

    /// An address as a value, with any null check that it asks for.
    pub(super) fn byref(&mut self, address: Address) -> Result<Value> {
        let (base, offset) = (address.base(), address.offset());
        match (self.ty(base), address.index(), offset, address.is_checked()) {
            (Type::I64, ..) => {
                let base = self.coerced(base, Type::Byref)?;
                self.byref(Address::new(base, offset).unchecked())
            }
            (Type::Byref, None, 0, false) => Ok(base),
            _ => Ok(self.b.address_of(address)),
        }
    }

    /// Pops what may be followed: an object, a managed pointer or a native one.
    pub(super) fn pop_base(&mut self) -> Result<Value> {
        let item = self.pop()?;
        self.base(item)
    }

    pub(super) fn base(&mut self, item: Item) -> Result<Value> {
        match item {
            Item::Value(object) if self.ty(object) == Type::Ref => Ok(object),
            _ => self.value_as(&item, Type::Byref),
        }
    }

    pub(super) fn load_indirect(&mut self, ty: &Ty, is_volatile: bool) -> Result<()> {
        self.pop_base().and_then(|base| self.push_loaded(ty, base.into(), is_volatile))
    }

    pub(super) fn store_indirect(&mut self, ty: &Ty, is_volatile: bool) -> Result<()> {
        let (item, base) = (self.pop()?, self.pop_base()?);
        self.store(ty, base.into(), &item, is_volatile)
    }

    pub(super) fn clear_indirect(&mut self, ty: &Ty) -> Result<()> {
        let at = self.pop_as(Type::Byref)?;
        self.settle();
        self.clear(ty, at);
        Ok(())
    }

    /// `cpblk` or `initblk`.
    pub(super) fn on_bytes(&mut self, helper: Helper, source: Type) -> Result<()> {
        let count = self.pop_value().map(|count| self.zero_extended(count))?;
        let (source, to) = (self.pop_as(source)?, self.pop_as(Type::Byref)?);
        self.settle();
        self.call_helper(helper, &[to, source, count], None);
        Ok(())
    }

    /// A word of the runtime's, which is known not to be behind null.
    pub(super) fn load_word(&mut self, base: Value, offset: i32) -> Value {
        self.b.load(Storage::I64, Address::new(base, offset).unchecked())
    }

    /// Calls a helper that makes an object.
    pub(super) fn allocate(&mut self, helper: Helper, args: &[Value]) -> Value {
        let object = self.ask(helper, args, Type::Ref);
        self.vouch_for(object);
        object
    }

    /// Tells the optimiser that an object is not null. That leaves no code.
    pub(super) fn vouch_for(&mut self, object: Value) {
        if self.optimises() {
            self.b.address_of(Address::from(object).unchecked());
        }
    }

    /// What an object's class is known by. It checks for null.
    pub(super) fn class_of(&mut self, object: Value) -> Value {
        self.b.load(Storage::I64, object)
    }

    pub(super) fn word_at(&mut self, location: Location) -> Value {
        match location {
            Location::At(word) => self.b.i64(word as i64),
            Location::InCell(cell) => {
                let cell = self.b.symbol(Named::Data(cell).symbol());
                self.load_word(cell, 0)
            }
        }
    }

    /// An object that never moves, or one whose cell the collector updates.
    pub(super) fn object_at(&mut self, location: Location) -> Value {
        let cell = match location {
            Location::At(object) => Named::Holder(object),
            Location::InCell(cell) => Named::Data(cell),
        };
        self.b.heap_constant(cell.symbol())
    }

    pub(super) fn push_object(&mut self, location: Location) -> Result<()> {
        let object = self.object_at(location);
        self.push(Item::Value(object))
    }
}
