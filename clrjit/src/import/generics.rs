//! The handles of classes, methods and fields.
//!
//! One body serves every instantiation over objects. It finds what depends on its type arguments in a
//! *dictionary*, by way of its *generic context*: the class of `this`, or a hidden argument.

use std::rc::Rc;

use rootwise::ir::{Condition, Storage, Type, Value};

use super::Importer;
use super::stack::Item;
use crate::outcome::{Result, invalid};
use crate::runtime::{
    BodyFlags, ContextSource, Helper, Location, Lookup, Path, RawLookup, Resolved, Token, TokenUse,
};
use crate::types::Ty;

impl Importer<'_> {
    pub(super) fn handle(&mut self, token: &Resolved) -> Result<Value> {
        self.look_up(&self.runtime.lookup(token, false, self.info.method)?)
    }

    /// That of a member's class.
    pub(super) fn owner_handle(&mut self, member: &Resolved) -> Result<Value> {
        self.look_up(&self.runtime.lookup(member, true, self.info.method)?)
    }

    pub(super) fn look_up(&mut self, lookup: &RawLookup) -> Result<Value> {
        Ok(match lookup.decode()? {
            Lookup::Fixed(location) => self.word_at(location),
            Lookup::InDictionary(source, path) => {
                let context = self.generic_context(source);
                self.follow(context, path)
            }
        })
    }

    fn follow(&mut self, context: Value, path: &Path) -> Value {
        let slowly = |this: &mut Self| {
            let key = this.b.i64(path.key as i64);
            this.ask(path.helper, &[context, key], Type::I64)
        };
        let Some(offsets) = path.offsets() else { return slowly(self) };
        let Some((&last, first)) = offsets.split_last() else { return context };
        let table = first.iter().fold(context, |base, &offset| self.load_word(base, offset as i32));
        if !path.may_be_empty() {
            return self.load_word(table, last as i32);
        }
        let usual = |this: &mut Self, rare| {
            if let Some(offset) = path.size_offset() {
                let ends = [this.load_word(table, offset), this.b.i64(last)];
                this.divert_if(Condition::Le, ends, rare);
            }
            let (entry, zero) = (this.load_word(table, last as i32), this.b.i64(0));
            this.divert_if(Condition::Eq, [entry, zero], rare);
            entry
        };
        self.unless_rare(usual, slowly)
    }

    /// The handle of a class or of a method.
    pub(super) fn generic_context(&mut self, source: ContextSource) -> Value {
        self.uses_context = true;
        match source {
            ContextSource::THIS => {
                let this = self.b.param(0);
                self.class_of(this)
            }
            _ => self.b.param(self.prototype.has_this.into()),
        }
    }

    /// Shows the runtime the context, so that it cannot unload the type arguments while they are in use.
    pub(super) fn expose_context(&mut self) {
        let flags = self.info.flags;
        let is_hidden = flags.has(BodyFlags::CONTEXT_IS_CLASS | BodyFlags::CONTEXT_IS_METHOD);
        let has_context = is_hidden || flags.has(BodyFlags::CONTEXT_IS_THIS);
        if !(self.is_root()
            && has_context
            && (self.uses_context || flags.has(BodyFlags::KEEPS_CONTEXT)))
        {
            return;
        }
        // As a pointer, it is null until it is stored.
        let (index, storage) = if is_hidden {
            (self.prototype.has_this.into(), Storage::Byref)
        } else {
            (0, Storage::Ref)
        };
        let (slot, context) =
            (self.b.exposed_slot(&Ty::Scalar(storage).layout()), self.b.param(index));
        let context = self.coerced(context, storage.ty()).expect("an address can be a byref");
        let at = self.b.slot_address(slot);
        self.b.store(storage, at, context);
    }

    /// `ldtoken`.
    pub(super) fn load_handle(&mut self, token: Token) -> Result<()> {
        let resolved = self.resolve(token, TokenUse::HANDLE)?;
        let helper = match (resolved.method, resolved.field) {
            (Some(_), _) => Helper::METHOD_OBJECT,
            (_, Some(_)) => Helper::FIELD_OBJECT,
            (None, None) => return self.push(Item::TypeHandle(Rc::new(resolved))),
        };
        let handle = self.handle(&resolved)?;
        let object = self.ask(helper, &[handle], Type::Ref);
        self.wrapped_handle(&resolved, object).and_then(|handle| self.push(handle))
    }

    /// The struct that managed code knows a token by, which holds only this object.
    pub(super) fn wrapped_handle(&mut self, token: &Resolved, object: Value) -> Result<Item> {
        let ty = self.host.types.of_class(self.runtime.handle_class(token)?)?;
        if ty.bytes() != 8 || !ty.has_pointers() {
            return Err(invalid("a handle that is no object"));
        }
        let temporary = self.temporary(&ty.layout());
        self.b.store(Storage::Ref, temporary, object);
        Ok(self.contents_of(temporary, &ty))
    }

    pub(super) fn type_object(&mut self, class: &Resolved) -> Result<Value> {
        let lookup = self.runtime.lookup(class, false, self.info.method)?;
        if let Lookup::Fixed(_) = lookup.decode()?
            && let object @ 1.. = self.runtime.type_object(class.class())?
        {
            return Ok(self.object_at(Location::At(object)));
        }
        self.look_up(&lookup).map(|handle| self.ask(Helper::TYPE_OBJECT, &[handle], Type::Ref))
    }
}
