//! The evaluation stack, and the conversions that CIL makes without saying.
//!
//! A struct on the stack is only an address. It is *borrowed* from where it was loaded until something
//! may write there, and so most are copied once, straight to where they go. An instruction that can
//! write to memory first pops its operands, and then [`settle`](Importer::settle)s the rest. One that
//! can run the program's code on the way, such as a class's constructor, settles its operands too.

use std::rc::Rc;

use hashbrown::HashMap;
use rootwise::ir::{Address, Binary, Builder, Conversion, Layout, Storage, Type, Unary, Value};

use super::Importer;
use crate::outcome::{Refusal, Result, decline, invalid};
use crate::runtime::{Helper, Method, Resolved};
use crate::types::{SMALL_BYTES, Ty};

#[derive(Clone)]
pub(super) enum Item {
    Value(Value),
    /// A constant, sign-extended from its type.
    Int(Type, i64),
    /// The struct at a byref. Unless it is borrowed, it lies in this temporary.
    Struct {
        at: Value,
        layout: Layout,
        temporary: Option<Value>,
    },
    /// The address of a method, of which a delegate may be made.
    Method(Value, Method),
    /// The handle struct of a class or of a field, or a class's `Type`. Most are only compared, or
    /// taken apart again, and so never made.
    FieldHandle(Rc<Resolved>),
    TypeHandle(Rc<Resolved>),
    Type(Rc<Resolved>),
}

/// Slots for the structs on the stack.
#[derive(Default)]
pub(super) struct Temporaries {
    by_layout: HashMap<Layout, Vec<Value>>,
    /// Those that the current instruction has, which are no longer on the stack or not yet.
    in_hand: Vec<Value>,
}

impl Temporaries {
    pub(super) fn start_instruction(&mut self) {
        self.in_hand.clear();
    }
}

pub(super) fn underflow() -> Refusal {
    invalid("the stack is empty")
}

/// The address of a slot that is made for the purpose.
pub(super) fn new_slot(b: &mut Builder, layout: &Layout) -> Value {
    let slot = b.slot(layout);
    b.slot_address(slot)
}

impl Importer<'_> {
    #[allow(clippy::unnecessary_wraps, reason = "it is how most instructions end")]
    pub(super) fn push(&mut self, item: Item) -> Result<()> {
        self.stack.push(item);
        Ok(())
    }

    pub(super) fn push_with(&mut self, make: impl FnOnce(&mut Builder) -> Value) -> Result<()> {
        let value = make(self.b);
        self.push(Item::Value(value))
    }

    /// Gives a value, a constant or a struct.
    pub(super) fn pop(&mut self) -> Result<Item> {
        let item = self.stack.pop().ok_or_else(underflow)?;
        self.realised(item)
    }

    /// How deep the first of the top `count` items lies.
    pub(super) fn base_of(&self, count: usize) -> Result<usize> {
        self.stack.len().checked_sub(count).ok_or_else(underflow)
    }

    pub(super) fn realised(&mut self, item: Item) -> Result<Item> {
        match item {
            Item::Struct { temporary, .. } => self.output.temporaries.in_hand.extend(temporary),
            Item::Value(_) | Item::Int(..) => {}
            Item::Method(address, _) => return Ok(Item::Value(address)),
            Item::Type(class) => return self.type_object(&class).map(Item::Value),
            Item::FieldHandle(field) => return self.member_handle(&field, Helper::FIELD_OBJECT),
            Item::TypeHandle(class) => {
                let object = self.type_object(&class)?;
                return self.wrapped_handle(&class, object);
            }
        }
        Ok(item)
    }

    pub(super) fn pop_value(&mut self) -> Result<Value> {
        let item = self.pop()?;
        self.value(&item)
    }

    pub(super) fn pop_as(&mut self, ty: Type) -> Result<Value> {
        let item = self.pop()?;
        self.value_as(&item, ty)
    }

    pub(super) fn value(&mut self, item: &Item) -> Result<Value> {
        match *item {
            Item::Value(value) => Ok(value),
            Item::Int(ty, value) => Ok(self.b.bits(ty, value as u64)),
            _ => Err(invalid("a struct where a scalar is needed")),
        }
    }

    pub(super) fn value_as(&mut self, item: &Item, to: Type) -> Result<Value> {
        match (item, to) {
            (&Item::Int(_, value), Type::I32 | Type::I64) => Ok(self.b.bits(to, value as u64)),
            (Item::Int(_, 0), Type::Ref | Type::Byref) => Ok(self.b.zero(to)),
            _ => self.value(item).and_then(|value| self.coerced(value, to)),
        }
    }

    pub(super) fn coerced(&mut self, value: Value, to: Type) -> Result<Value> {
        let conversion = match (self.ty(value), to) {
            (from, to) if from == to => return Ok(value),
            (Type::I32, Type::I64) => Conversion::SignExtend,
            (Type::I64, Type::I32) => Conversion::Narrow,
            (Type::F32, Type::F64) => Conversion::Promote,
            (Type::F64, Type::F32) => Conversion::Demote,
            (Type::I64, Type::Byref) => Conversion::FromRaw,
            // The program answers for the pin.
            (Type::Ref | Type::Byref, Type::I64) => Conversion::ToPinned,
            (Type::I32, Type::Byref) | (Type::Byref, Type::I32) => {
                return self.coerced(value, Type::I64).and_then(|word| self.coerced(word, to));
            }
            (Type::Ref, Type::Byref) if value == self.b.zero(Type::Ref) => {
                return Ok(self.b.zero(to));
            }
            (from, to) => return decline(format!("a value of type {from} used as {to}")),
        };
        Ok(self.b.convert(conversion, to, value))
    }

    /// What an item would be after a trip through memory of this type.
    pub(super) fn value_for(&mut self, item: &Item, storage: Storage) -> Result<Value> {
        match *item {
            Item::Int(_, value) if storage.ty() == Type::I32 => {
                Ok(self.b.i32(wrapped(value, storage) as i32))
            }
            _ => self.value_as(item, storage.ty()).map(|value| self.narrowed(value, storage)),
        }
    }

    pub(super) fn narrowed(&mut self, value: Value, storage: Storage) -> Value {
        match storage {
            Storage::I8 => self.b.unary(Unary::SignExtend8, value),
            Storage::I16 => self.b.unary(Unary::SignExtend16, value),
            Storage::U8 | Storage::U16 => self.with_int(Binary::And, value, wrapped(-1, storage)),
            _ => value,
        }
    }

    pub(super) fn with_int(&mut self, op: Binary, value: Value, constant: i64) -> Value {
        let constant = self.b.bits(self.ty(value), constant as u64);
        self.b.binary(op, value, constant)
    }

    /// An item as the IR takes it for a parameter or a result: a struct by its address.
    pub(super) fn operand(&mut self, item: &Item, ty: &Ty) -> Result<Value> {
        match (item, ty) {
            (_, &Ty::Scalar(storage)) => self.value_as(item, storage.ty()),
            (Item::Struct { at, layout, .. }, Ty::Struct(wanted))
                if layout.size() == wanted.size() =>
            {
                Ok(*at)
            }
            _ => decline("a value that is used as a struct of another size"),
        }
    }

    /// Copies each borrowed struct on the stack.
    pub(super) fn settle(&mut self) {
        for index in 0..self.stack.len() {
            if let Item::Struct { at, ref layout, temporary: None } = self.stack[index] {
                self.stack[index] = self.copied(at, &layout.clone());
            }
        }
    }

    pub(super) fn copied(&mut self, from: Value, layout: &Layout) -> Item {
        let to = self.temporary(layout);
        self.b.copy(layout, to, from);
        Item::Struct { at: to, layout: layout.clone(), temporary: Some(to) }
    }

    /// The address of a slot that nothing on the stack is in.
    pub(super) fn temporary(&mut self, layout: &Layout) -> Value {
        // A small one will become variables, unless some other use of it takes its address.
        if self.optimises() && layout.size() <= SMALL_BYTES {
            return new_slot(self.b, layout);
        }
        let Temporaries { by_layout, in_hand } = &mut self.output.temporaries;
        let pool = by_layout.entry(layout.clone()).or_default();
        let is_free = |&slot: &Value| {
            let holds = |item: &Item| matches!(*item, Item::Struct { temporary, .. } if temporary == Some(slot));
            !in_hand.contains(&slot) && !self.stack.iter().any(holds)
        };
        let slot = pool.iter().copied().find(is_free).unwrap_or_else(|| {
            let address = new_slot(self.b, layout);
            pool.push(address);
            address
        });
        in_hand.push(slot);
        slot
    }

    /// What has been put in a temporary, as an item.
    pub(super) fn contents_of(&mut self, temporary: Value, ty: &Ty) -> Item {
        match ty {
            &Ty::Scalar(storage) => Item::Value(self.b.load(storage, Address::from(temporary))),
            Ty::Struct(layout) => {
                Item::Struct { at: temporary, layout: layout.clone(), temporary: Some(temporary) }
            }
        }
    }
}

/// An integer, cut to the size of `storage` and extended again.
pub(super) fn wrapped(value: i64, storage: Storage) -> i64 {
    match storage {
        Storage::I8 => (value as i8).into(),
        Storage::U8 => (value as u8).into(),
        Storage::I16 => (value as i16).into(),
        Storage::U16 => (value as u16).into(),
        Storage::I32 => (value as i32).into(),
        _ => value,
    }
}
