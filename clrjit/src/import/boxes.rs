//! Boxing, unboxing and casts.

use rootwise::ir::{Address, Condition, Destination, Storage, Type, Value};

use super::Importer;
use super::stack::{Item, new_slot};
use crate::cil::Op;
use crate::outcome::{Result, decline};
use crate::runtime::{ClassFlags, Helper, Resolved, Token, TokenUse};
use crate::types::Ty;

/// Where a box has its value.
pub(super) const CONTENTS: i32 = 8;

const OBJECT: Ty = Ty::Scalar(Storage::Ref);

impl Importer<'_> {
    pub(super) fn box_value(&mut self, token: Token) -> Result<()> {
        let class = self.resolve_class(token, TokenUse::BOX)?;
        let ty = self.host.types.of_class(class.class())?;
        if ty == OBJECT {
            return Ok(());
        }
        // Generic code boxes a value to test it for null, or to change only the name of its type.
        let is_nullable = self.runtime.box_helper(class.class())? == Helper::BOX_NULLABLE;
        match self.peek() {
            Some(Op::JumpIf(..)) if !is_nullable => {
                return self.pop().and_then(|_| self.push(Item::Int(Type::I32, 1)));
            }
            Some(&Op::Unbox(other))
                if self
                    .runtime
                    .are_equal(class.class(), self.resolve(other, TokenUse::CLASS)?.class())?
                    == Some(true) =>
            {
                self.next += 1;
                return Ok(());
            }
            _ => {}
        }
        let item = self.pop()?;
        self.boxed(&class, &ty, &item).and_then(|object| self.push(Item::Value(object)))
    }

    pub(super) fn boxed(&mut self, class: &Resolved, ty: &Ty, item: &Item) -> Result<Value> {
        if self.runtime.class_flags(class.class())?.has(ClassFlags::BYREF_LIKE) {
            return decline("a box of a ref struct");
        }
        let handle = self.handle(class)?;
        if self.runtime.box_helper(class.class())? == Helper::BOX_NULLABLE {
            let at = self.operand(item, ty)?;
            return Ok(self.ask(Helper::BOX_NULLABLE, &[handle, at], Type::Ref));
        }
        let object = self.allocate(self.runtime.allocator(class.class())?, &[handle]);
        self.store(ty, Address::new(object, CONTENTS).unchecked(), item, false).map(|()| object)
    }

    pub(super) fn unbox_address(&mut self, token: Token) -> Result<()> {
        let class = self.resolve_class(token, TokenUse::CLASS)?;
        let ty = self.host.types.of_class(class.class())?;
        self.unboxed(&class, &ty).and_then(|at| self.push(Item::Value(at)))
    }

    pub(super) fn unbox(&mut self, token: Token) -> Result<()> {
        let class = self.resolve_class(token, TokenUse::CLASS)?;
        match self.host.types.of_class(class.class())? {
            OBJECT => self.cast(&class, true),
            ty => self
                .unboxed(&class, &ty)
                .and_then(|at| self.push_loaded(&ty, Address::from(at).unchecked(), false)),
        }
    }

    /// Pops a box, and gives the address of its value.
    fn unboxed(&mut self, class: &Resolved, ty: &Ty) -> Result<Value> {
        let (object, handle) = (self.pop_as(Type::Ref)?, self.handle(class)?);
        if self.runtime.unbox_helper(class.class())? == Helper::UNBOX_NULLABLE {
            // Its address may outlive the stack, so this is no temporary.
            self.settle();
            let at = new_slot(self.b, &ty.layout());
            self.call_helper(Helper::UNBOX_NULLABLE, &[at, handle, object], None);
            return Ok(at);
        }
        // An enumeration's box also suits its underlying type, which is for the helper to know.
        let slowly = |this: &mut Self| this.ask(Helper::UNBOX, &[handle, object], Type::Byref);
        let usual = |this: &mut Self, rare| {
            let found = this.class_of(object);
            this.divert_if(Condition::Ne, [found, handle], rare);
            this.b.address_of(Address::new(object, CONTENTS).unchecked())
        };
        Ok(if self.optimises() { self.unless_rare(usual, slowly) } else { slowly(self) })
    }

    /// Leaves the object on the stack if it is of the class. Otherwise it throws, or else leaves null.
    pub(super) fn cast(&mut self, class: &Resolved, throws: bool) -> Result<()> {
        let (object, handle) = (self.pop_as(Type::Ref)?, self.handle(class)?);
        let helper = self.runtime.cast_helper(class, throws)?;
        if !(self.optimises()
            && self.runtime.is_exact(class.class())?
            && self.is_its_own_box(class)?)
        {
            // An object may decide for itself which interfaces it has.
            self.settle();
            let result = self.ask(helper, &[handle, object], Type::Ref);
            return self.push(Item::Value(result));
        }
        let (join, null) = (self.b.block(), self.b.zero(Type::Ref));
        self.divert_if(Condition::Eq, [object, null], Destination(join, &[object]));
        let found = self.class_of(object);
        self.divert_if(Condition::Eq, [found, handle], Destination(join, &[object]));
        let mut result = null;
        if throws {
            self.b.set_cold(self.output.current);
            result = self.ask(helper, &[handle, object], Type::Ref);
        }
        self.b.jump(Destination(join, &[result]));
        self.switch_to(join);
        self.push_with(|b| b.block_param(join, Type::Ref))
    }

    /// A `Nullable` is boxed as what it holds.
    fn is_its_own_box(&self, class: &Resolved) -> Result<bool> {
        let is_value = self.runtime.class_flags(class.class())?.has(ClassFlags::VALUE_TYPE);
        Ok(!is_value || self.runtime.box_helper(class.class())? != Helper::BOX_NULLABLE)
    }
}
