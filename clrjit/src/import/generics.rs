//! The handles of classes, methods and fields.
//!
//! One body serves every instantiation over objects. It finds what depends on its type arguments in a
//! *dictionary*, by way of its *generic context*: the class of `this`, or a hidden argument.

use std::cell::Cell;
use std::rc::Rc;

use rootwise::ir::{Builder, Condition, Storage, Type, Value};

use super::calls::Site;
use super::stack::Item;
use super::{Body, Importer};
use crate::outcome::{Result, invalid};
use crate::runtime::{
    BodyFlags, ClassFlags, ContextSource, Helper, Location, Lookup, Path, RawLookup, Resolved,
    Token, TokenUse,
};
use crate::types::Ty;

/// One use of a body, and where that has its generic context.
pub(super) struct Frame<'a> {
    pub(super) body: &'a Body,
    pub(super) this: Option<Value>,
    pub(super) hidden: Hidden<'a>,
    /// How many accessors deep it is.
    pub(super) depth: u32,
    /// The context, once something has used it. An accessor has no branches, so that comes first.
    pub(super) known_context: Cell<Option<Value>>,
}

pub(super) enum Hidden<'a> {
    Param(Option<Value>),
    /// It is what this call, in that frame, would have passed.
    OfCall(&'a Site, &'a Frame<'a>),
}

impl<'a> Frame<'a> {
    pub(super) fn outermost(body: &'a Body, b: &mut Builder) -> Self {
        let this = body.this.map(|_| b.param(0));
        let hidden =
            Hidden::Param(body.prototype.takes_context().then(|| b.param(this.iter().len())));
        Self { body, this, hidden, depth: 0, known_context: Cell::new(None) }
    }
}

impl Importer<'_> {
    pub(super) fn handle(&mut self, token: &Resolved) -> Result<Value> {
        self.handle_in(self.frame, token, false)
    }

    /// That of a member's class.
    pub(super) fn owner_handle(&mut self, member: &Resolved) -> Result<Value> {
        self.handle_in(self.frame, member, true)
    }

    fn handle_in(&mut self, frame: &Frame<'_>, token: &Resolved, of_class: bool) -> Result<Value> {
        self.look_up_in(frame, &self.runtime.lookup(token, of_class, frame.body.method)?)
    }

    pub(super) fn look_up(&mut self, lookup: &RawLookup) -> Result<Value> {
        self.look_up_in(self.frame, lookup)
    }

    fn look_up_in(&mut self, frame: &Frame<'_>, lookup: &RawLookup) -> Result<Value> {
        Ok(match lookup.decode()? {
            Lookup::Fixed(location) => self.word_at(location),
            Lookup::InDictionary(source, path) => {
                let context = self.generic_context(frame, source)?;
                self.follow(context, path)
            }
        })
    }

    /// What shared code is told of its instantiation, by a call in `frame`.
    pub(super) fn callee_context(&mut self, frame: &Frame<'_>, site: &Site) -> Result<Value> {
        let Site { token, info, is_read_only, .. } = site;
        match (info.context().class(), info.context_is_shared()) {
            // Null spares an array's `Address` the test of its type.
            (Some(_), _) if *is_read_only && info.class_flags.has(ClassFlags::ARRAY) => {
                Ok(self.b.i64(0))
            }
            (_, false) => Ok(self.b.i64(info.context().address() as i64)),
            (class, true) => self.handle_in(frame, token, class.is_some()),
        }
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
    pub(super) fn generic_context(
        &mut self,
        frame: &Frame<'_>,
        source: ContextSource,
    ) -> Result<Value> {
        let context = match (frame.known_context.get(), &frame.hidden) {
            _ if source == ContextSource::THIS => frame.this,
            (Some(known), _) => Some(known),
            (None, &Hidden::Param(param)) => param,
            (None, &Hidden::OfCall(site, caller)) => Some(self.callee_context(caller, site)?),
        };
        frame.known_context.set(context);
        let context = context.ok_or_else(|| invalid("a generic context that is not passed"))?;
        Ok(if source == ContextSource::THIS { self.class_of(context) } else { context })
    }

    pub(super) fn may_expose_context(&self) -> bool {
        use BodyFlags as F;
        self.is_root()
            && self.body.flags.has(F::CONTEXT_IS_THIS | F::CONTEXT_IS_CLASS | F::CONTEXT_IS_METHOD)
    }

    /// Shows the runtime the context, so that it cannot unload the type arguments while they are in use.
    pub(super) fn expose_context(&mut self) {
        let flags = self.body.flags;
        if self.frame.known_context.get().is_none() && !flags.has(BodyFlags::KEEPS_CONTEXT) {
            return;
        }
        // As a pointer, it is null until it is stored.
        let (index, storage) =
            match flags.has(BodyFlags::CONTEXT_IS_CLASS | BodyFlags::CONTEXT_IS_METHOD) {
                true => (self.body.this.iter().len(), Storage::Byref),
                false => (0, Storage::Ref),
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
        let item = match (resolved.method, resolved.field) {
            (Some(_), _) => self.member_handle(&resolved, Helper::METHOD_OBJECT)?,
            (_, Some(_)) => Item::FieldHandle(Rc::new(resolved)),
            (None, None) => Item::TypeHandle(Rc::new(resolved)),
        };
        self.push(item)
    }

    pub(super) fn member_handle(&mut self, member: &Resolved, helper: Helper) -> Result<Item> {
        let handle = self.handle(member)?;
        let object = self.ask(helper, &[handle], Type::Ref);
        self.wrapped_handle(member, object)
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
        let lookup = self.runtime.lookup(class, false, self.body.method)?;
        if let Lookup::Fixed(_) = lookup.decode()?
            && let object @ 1.. = self.runtime.type_object(class.class())?
        {
            return Ok(self.object_at(Location::At(object)));
        }
        self.look_up(&lookup).map(|handle| self.ask(Helper::TYPE_OBJECT, &[handle], Type::Ref))
    }
}
