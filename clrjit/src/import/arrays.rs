//! Arrays.

use rootwise::ir::{Address, Binary, Storage, Type, Value};

use super::Importer;
use super::stack::Item;
use crate::cil::{Action, TypeName};
use crate::outcome::Result;
use crate::runtime::{ArrayMethod, CallInfo, Class, Helper, Token, TokenUse};
use crate::types::Ty;

/// Where an array or a string has its length, an `i32`.
pub(super) const LENGTH: i32 = 8;
pub(super) const ELEMENTS: i32 = 16;

impl Importer<'_> {
    pub(super) fn new_array(&mut self, token: Token) -> Result<()> {
        let class = self.resolve_class(token, TokenUse::NEW_ARRAY)?;
        let (length, handle) = (self.pop_as(Type::I64)?, self.handle(&class)?);
        let array = self.allocate(self.runtime.array_allocator(class.class())?, &[handle, length]);
        self.push(Item::Value(array))
    }

    /// CIL says that this is a native integer, but every use allows either.
    pub(super) fn length(&mut self) -> Result<()> {
        let array = self.pop_as(Type::Ref)?;
        self.push_with(|b| b.load(Storage::I32, Address::new(array, LENGTH)))
    }

    pub(super) fn element(
        &mut self,
        action: Action,
        name: TypeName,
        is_read_only: bool,
    ) -> Result<()> {
        let stored = if action == Action::Store { Some(self.pop()?) } else { None };
        let (index, array, ty) = (self.pop_value()?, self.pop_as(Type::Ref)?, self.named(name)?);
        // An array of objects may be one of a narrower type than it seems.
        match (&stored, name) {
            _ if ty != Ty::Scalar(Storage::Ref) => {}
            (Some(item), _) if self.value_as(item, Type::Ref)? != self.b.zero(Type::Ref) => {
                let args =
                    [array, self.coerced(index, Type::I64)?, self.value_as(item, Type::Ref)?];
                self.settle();
                self.call_helper(Helper::STORE_ELEMENT, &args, None);
                return Ok(());
            }
            (None, TypeName::Token(token)) if action == Action::Address && !is_read_only => {
                let class = self.resolve(token, TokenUse::CLASS)?;
                let args = [array, self.coerced(index, Type::I64)?, self.handle(&class)?];
                let address = self.ask(Helper::ELEMENT_ADDRESS, &args, Type::Byref);
                return self.push(Item::Value(address));
            }
            _ => {}
        }
        let length = self.b.load(Storage::I32, Address::new(array, LENGTH));
        let address = self.within(Address::new(array, ELEMENTS), index, length, ty.bytes());
        match stored {
            Some(item) => self.store(&ty, address, &item, false),
            None if action == Action::Load => self.push_loaded(&ty, address, false),
            None => self.push_with(|b| b.address_of(address)),
        }
    }

    /// Imports a method of an array of several dimensions, unless it must test the type of an object.
    /// The length of each dimension comes before the elements, and then each lower bound.
    pub(super) fn array_method(&mut self, array: Class, call: &CallInfo) -> Result<bool> {
        let (rank, method) =
            (self.runtime.rank_of(array)? as i32, self.runtime.array_method(call.method())?);
        let ty = self.host.types.of_kind(self.runtime.element_of(array)?)?;
        let is_plain = match method {
            ArrayMethod::GET => true,
            ArrayMethod::SET | ArrayMethod::ADDRESS => ty != Ty::Scalar(Storage::Ref),
            _ => false,
        };
        if rank < 2 || !is_plain {
            return Ok(false);
        }
        let stored = if method == ArrayMethod::SET { Some(self.pop()?) } else { None };
        let indices = (0..rank).map(|_| self.pop_as(Type::I32)).collect::<Result<Vec<_>>>()?;
        let (array, mut flat) = (self.pop_as(Type::Ref)?, None);
        for (&index, at) in indices.iter().rev().zip((ELEMENTS..).step_by(4)) {
            let [length, least] =
                [at, at + 4 * rank].map(|at| self.b.load(Storage::I32, Address::new(array, at)));
            let index = self.b.binary(Binary::Sub, index, least);
            self.b.check_bounds(index, length);
            let rows = flat.map(|flat| self.b.binary(Binary::Mul, flat, length));
            flat = Some(rows.map_or(index, |rows| self.b.binary(Binary::Add, rows, index)));
        }
        let index = self.zero_extended(flat.expect("it has dimensions"));
        let address = self.indexed(
            Address::new(array, ELEMENTS + 8 * rank).unchecked(),
            index,
            ty.bytes().into(),
        );
        match stored {
            Some(item) => self.store(&ty, address, &item, false)?,
            None if method == ArrayMethod::GET => self.push_loaded(&ty, address, false)?,
            None => self.push_with(|b| b.address_of(address))?,
        }
        Ok(true)
    }

    /// The address of an element, whose index is checked.
    pub(super) fn within(
        &mut self,
        first: Address,
        index: Value,
        length: Value,
        stride: u32,
    ) -> Address {
        let length = if self.ty(index) == Type::I32 { length } else { self.zero_extended(length) };
        self.b.check_bounds(index, length);
        let index = self.zero_extended(index);
        self.indexed(first.unchecked(), index, stride.into())
    }
}
