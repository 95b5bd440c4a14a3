//! Fields, and the initialisation of classes.

use rootwise::ir::{Address, Binary, Condition, Storage, Type, Value};

use super::Importer;
use super::boxes::CONTENTS;
use super::stack::{Item, wrapped};
use crate::cil::Action;
use crate::outcome::{Result, decline, invalid};
use crate::runtime::{
    Class, ClassFlags, ContextSource, FieldFlags, FieldInfo, FieldKind, FieldUse, Helper,
    Initialization, Kind, Location, Lookup, Resolved, StaticsKey, Token, TokenUse,
};
use crate::types::Ty;

impl Importer<'_> {
    /// `ldfld` and its like may name a static field too, and then drop their object.
    pub(super) fn field(
        &mut self,
        action: Action,
        token: Token,
        is_static: bool,
        is_volatile: bool,
    ) -> Result<()> {
        let purpose = match action {
            Action::Load => FieldUse::LOAD,
            Action::Store => FieldUse::STORE,
            Action::Address => FieldUse::ADDRESS,
        };
        let (fields, key) =
            (&self.host.knowledge.meanings.fields, (self.body.scope, token, purpose));
        let known = if is_static { None } else { fields.borrow().get(&key).cloned() };
        if let Some((offset, ty)) = known {
            return self.instance_field(action, offset, ty, is_volatile);
        }
        let field = self.resolve(token, TokenUse::FIELD)?;
        let info = self.runtime.field_info(&field, self.body.method, purpose)?;
        if info.flags.has(FieldFlags::STATIC) {
            let stored = if action == Action::Store { Some(self.pop()?) } else { None };
            if !is_static {
                self.pop()?;
            }
            return self.static_field(action, (&field, &info), stored, is_volatile);
        } else if is_static {
            return Err(invalid("an instance field without its object"));
        } else if info.kind != FieldKind::INSTANCE {
            return decline("a field added by edit and continue");
        }
        let ty = self.accessed_type(action, &info)?;
        // A copy is between places that are the same or apart.
        let may_overlap = matches!((action, &ty), (Action::Load, Some(Ty::Struct(_))))
            && self.runtime.class_flags(field.class())?.has(ClassFlags::OVERLAPPING_FIELDS);
        if !may_overlap {
            fields.borrow_mut().insert(key, (info.offset, ty.clone()));
        }
        self.instance_field(action, info.offset, ty, is_volatile)?;
        if may_overlap {
            self.settle();
        }
        Ok(())
    }

    /// A field's type, unless only its address is wanted.
    fn accessed_type(&self, action: Action, info: &FieldInfo) -> Result<Option<Ty>> {
        (action != Action::Address).then(|| self.host.types.of_kind(info.ty()?)).transpose()
    }

    fn instance_field(
        &mut self,
        action: Action,
        offset: i32,
        ty: Option<Ty>,
        is_volatile: bool,
    ) -> Result<()> {
        let stored = if action == Action::Store { Some(self.pop()?) } else { None };
        let address = match (self.pop()?, &ty) {
            (Item::Struct { at, temporary: owner, .. }, Some(ty)) if stored.is_none() => {
                self.push_loaded(ty, Address::new(at, offset).unchecked(), false)?;
                if let Some(Item::Struct { temporary, .. }) = self.stack.last_mut() {
                    *temporary = owner;
                }
                return Ok(());
            }
            // A native pointer's field is only a sum.
            (Item::Value(base), None) if self.ty(base) == Type::I64 => {
                let sum = self.with_int(Binary::Add, base, offset.into());
                return self.push(Item::Value(sum));
            }
            (base, _) => Address::new(self.base(base)?, offset),
        };
        self.access(address, ty, stored, is_volatile)
    }

    fn static_field(
        &mut self,
        action: Action,
        (field, info): (&Resolved, &FieldInfo),
        stored: Option<Item>,
        is_volatile: bool,
    ) -> Result<()> {
        let known = if action == Action::Load { self.constant(field, info)? } else { None };
        if let Some(known) = known {
            self.push(known)?;
        } else {
            // What is stored stays on the stack for now, to be settled with the rest.
            let is_store = stored.is_some();
            self.stack.extend(stored);
            let address = self.static_address(field, info)?;
            let stored = is_store.then(|| self.pop()).transpose()?;
            self.access(address, self.accessed_type(action, info)?, stored, is_volatile)?;
        }
        let is_fixed =
            action == Action::Load && self.optimises() && info.flags.has(FieldFlags::READ_ONLY);
        if let (true, FieldKind::AT_ADDRESS, Some(field), Ok(Kind::Scalar(Storage::Ref))) =
            (is_fixed, info.kind, field.field, info.ty())
        {
            self.know_class(self.runtime.constant_class(field)?);
        }
        Ok(())
    }

    fn access(
        &mut self,
        address: Address,
        ty: Option<Ty>,
        stored: Option<Item>,
        is_volatile: bool,
    ) -> Result<()> {
        match (ty, stored) {
            (None, _) => self.byref(address).and_then(|address| self.push(Item::Value(address))),
            (Some(ty), Some(item)) => self.store(&ty, address, &item, is_volatile),
            (Some(ty), None) => self.push_loaded(&ty, address, is_volatile),
        }
    }

    /// What a static field is known to hold.
    fn constant(&mut self, field: &Resolved, info: &FieldInfo) -> Result<Option<Item>> {
        let is_fixed = self.optimises() && info.flags.has(FieldFlags::READ_ONLY);
        Ok(Some(match (info.kind, field.field, info.ty()?) {
            (FieldKind::ZERO, ..) => Item::Int(Type::I64, 0),
            (FieldKind::IS_LITTLE_ENDIAN, ..) => Item::Int(Type::I32, 1),
            (FieldKind::EMPTY_STRING, ..) => {
                Item::Value(self.object_at(self.runtime.empty_string()?))
            }
            (FieldKind::AT_ADDRESS, Some(field), Kind::Scalar(storage)) if is_fixed => {
                match (self.runtime.constant_content(field, storage)?, storage.ty()) {
                    (None, _) => return Ok(None),
                    (Some(bits), ty @ (Type::I32 | Type::I64)) => {
                        Item::Int(ty, wrapped(bits as i64, storage))
                    }
                    (Some(object @ 1..), Type::Ref) => {
                        Item::Value(self.object_at(Location::At(object)))
                    }
                    (Some(bits), ty) => Item::Value(self.b.bits(ty, bits)),
                }
            }
            _ => return Ok(None),
        }))
    }

    fn static_address(&mut self, field: &Resolved, info: &FieldInfo) -> Result<Address> {
        if info.flags.has(FieldFlags::MAY_NEED_INITIALIZING)
            && self.needs_initializing(Some(field))?
        {
            self.settle();
            match self.runtime.lookup(field, true, self.body.method)?.decode()? {
                Lookup::Fixed(_) => self.initialize(field.class())?,
                Lookup::InDictionary(..) => {
                    let class = self.owner_handle(field)?;
                    self.call_helper(Helper::INITIALIZE_CLASS, &[class], None);
                }
            }
        }
        let address = match (info.kind, info.helper.for_statics()) {
            (FieldKind::AT_ADDRESS | FieldKind::IN_IMAGE, _) => {
                Address::from(self.word_at(info.location()?))
            }
            (
                FieldKind::BY_HELPER | FieldKind::BY_GENERIC_HELPER | FieldKind::PER_THREAD,
                Some((helper, key)),
            ) => {
                // The helper may run the class's constructor.
                self.settle();
                let key = self.statics_key(field, key)?;
                Address::new(self.ask(helper, &[key], Type::Byref), info.offset)
            }
            _ => return decline("an unusual static field"),
        };
        Ok(match info.flags.has(FieldFlags::BOXED) {
            true => {
                Address::new(self.b.load(Storage::Ref, address.unchecked()), CONTENTS).unchecked()
            }
            false => address.unchecked(),
        })
    }

    fn statics_key(&mut self, field: &Resolved, key: StaticsKey) -> Result<Value> {
        let (runtime, class) = (self.runtime, field.class());
        Ok(match key {
            StaticsKey::Class => self.owner_handle(field)?,
            StaticsKey::Record { per_thread: false } => {
                self.b.i64(runtime.statics_record(class)? as i64)
            }
            StaticsKey::Record { per_thread: true } => {
                self.b.i64(runtime.thread_statics_record(class)? as i64)
            }
            StaticsKey::Index { has_refs } => {
                let field = field.field.ok_or_else(|| invalid("a token that is no field"))?;
                self.b.i32(runtime.thread_statics_index(field, has_refs)? as i32)
            }
        })
    }

    /// Whether a class's constructor must have run before the field is used, or else this method.
    fn needs_initializing(&self, field: Option<&Resolved>) -> Result<bool> {
        let method = Some(self.body.method).filter(|_| field.is_some() || !self.is_root());
        let answer = self.runtime.initialization(
            field.and_then(|it| it.field),
            method,
            self.body.context,
        )?;
        if !answer.has(Initialization::IS_DONE) && !self.is_root() {
            let class = field
                .map_or_else(|| self.runtime.class_of(self.body.method), |it| Ok(it.class()))?;
            // Shared code will always need the helper.
            if !self.runtime.class_flags(class)?.has(ClassFlags::SHARED) {
                self.host.meets_uninitialized(class, !answer.has(Initialization::NEEDS_HELPER))?;
            }
        }
        if answer.has(Initialization::FORBIDS_INLINING) && field.is_none() && !self.is_root() {
            return decline("a class that cannot be initialised here");
        }
        Ok(answer.has(Initialization::NEEDS_HELPER))
    }

    pub(super) fn initialize_own_class(&mut self) -> Result<()> {
        if !self.needs_initializing(None)? {
            return Ok(());
        }
        self.settle();
        let (runtime, method) = (self.runtime, self.body.method);
        let Some(source) = (if self.is_root() { runtime.own_class_source(method)? } else { None })
        else {
            // An inlined method is given an exact context, or else the runtime has forbidden it.
            let exact = self.body.context.class().filter(|_| !self.is_root());
            let owner = self.body.context.method().unwrap_or(method);
            return self.initialize(exact.map_or_else(|| runtime.class_of(owner), Ok)?);
        };
        let context = self.generic_context(self.frame, source)?;
        match source {
            ContextSource::CLASS => self.call_helper(Helper::INITIALIZE_CLASS, &[context], None),
            _ => {
                let args = match source {
                    ContextSource::THIS => [context, self.b.i64(method.address() as i64)],
                    _ => [self.b.i64(0), context],
                };
                self.call_helper(Helper::INITIALIZE_INSTANTIATION, &args, None)
            }
        };
        Ok(())
    }

    fn initialize(&mut self, class: Class) -> Result<()> {
        let handle = self.b.i64(class.address() as i64);
        let Some(flags) = self.runtime.initialized_flag(class)? else {
            self.call_helper(Helper::INITIALIZE_CLASS, &[handle], None);
            return Ok(());
        };
        let flags = self.b.i64(flags as i64);
        let flags = self.b.load(Storage::I32, flags);
        let (flag, zero) = (self.with_int(Binary::And, flags, 1), self.b.i32(0));
        let usual = |this: &mut Self, rare| {
            this.divert_if(Condition::Eq, [flag, zero], rare);
            zero
        };
        self.unless_rare(usual, |this| {
            this.call_helper(Helper::INITIALIZE_CLASS, &[handle], None);
            zero
        });
        Ok(())
    }
}
