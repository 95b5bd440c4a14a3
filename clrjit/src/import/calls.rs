//! Calls of every kind, and the addresses of methods.

use std::rc::Rc;
use std::sync::Arc;

use rootwise::ir::{Address, Signature, Storage, Trap, Type, Value};

use super::Importer;
use super::stack::Item;
use crate::cil::{Op, Prefixes};
use crate::knowledge::Callee;
use crate::outcome::{Result, decline, invalid};
use crate::runtime::{
    CallInfo, CallKind, ClassFlags, Helper, Location, Lookup, MethodFlags, MethodUse, Named,
    Resolved, ThisChange, Token, TokenUse,
};
use crate::types::{Prototype, Ty, Use};

/// Where a delegate has the object and the code that it calls.
const DELEGATE_OBJECT: i32 = 8;
const DELEGATE_CODE: i32 = 24;

/// A method, and how it is to be called from here.
pub(super) struct Site {
    pub(super) token: Resolved,
    pub(super) info: CallInfo,
    pub(super) callee: Rc<Callee>,
    constraint: Option<Resolved>,
    pub(super) is_read_only: bool,
}

impl Site {
    /// Whether a direct call in its place would have to check `this`.
    pub(super) fn checks_null(&self) -> bool {
        self.info.checks_null() || self.info.kind != CallKind::DIRECT
    }
}

impl Importer<'_> {
    pub(super) fn site(
        &self,
        token: Token,
        uses: (TokenUse, MethodUse),
        prefixes: Prefixes,
    ) -> Result<Rc<Site>> {
        let (calls, key) = (
            &self.host.knowledge.meanings.calls,
            (self.body.scope, token, uses.1, prefixes.constraint),
        );
        let is_same = |site: &&Rc<Site>| {
            site.is_read_only == prefixes.is_read_only && site.token.purpose() == uses.0
        };
        if let Some(known) = calls.borrow().get(&key).filter(is_same) {
            return Ok(known.clone());
        }
        let constraint =
            prefixes.constraint.map(|it| self.resolve(it, TokenUse::CONSTRAINT)).transpose()?;
        let token = self.resolve(token, uses.0)?;
        let info = self.runtime.call_info(&token, constraint.as_ref(), self.body.method, uses.1)?;
        let needs_caller = info.flags.has(MethodFlags::NEEDS_CALLER);
        if needs_caller && !self.is_root() {
            return decline("a callee that looks for its caller");
        }
        let callee = self.host.knowledge.callee(info.method(), info.context());
        let site =
            Rc::new(Site { token, info, callee, constraint, is_read_only: prefixes.is_read_only });
        // An interface call is quicker with a cell of its own.
        if site.info.kind != CallKind::BY_STUB && !needs_caller {
            calls.borrow_mut().insert(key, site.clone());
        }
        Ok(site)
    }

    pub(super) fn call(
        &mut self,
        token: Token,
        is_virtual: bool,
        prefixes: Prefixes,
    ) -> Result<()> {
        let purpose = if is_virtual { MethodUse::VIRTUAL_CALL } else { MethodUse::CALL };
        let site = self.site(token, (TokenUse::METHOD, purpose), prefixes)?;
        let (info, is_intrinsic) = (&site.info, site.info.flags.has(MethodFlags::INTRINSIC));
        if info.class_flags.has(ClassFlags::ARRAY)
            && self.optimises()
            && self.array_method(site.token.class(), info)?
            || is_intrinsic && self.intrinsic(info)?
        {
            return Ok(());
        }
        if info.this_change != ThisChange::NONE {
            self.constrain_this(&site)?;
        }
        self.invoke(&site)?;
        if is_intrinsic && self.optimises() {
            self.know_class(self.class_of_result(&site)?);
        }
        Ok(())
    }

    /// Makes an object of the byref that a constrained call is given.
    fn constrain_this(&mut self, Site { info, constraint, .. }: &Site) -> Result<()> {
        let index = self.base_of(1 + usize::from(info.signature.count()))?;
        let at = self.value_as(&self.stack[index].clone(), Type::Byref)?;
        self.stack[index] = Item::Value(match (info.this_change, constraint) {
            (ThisChange::LOAD, _) => self.b.load(Storage::Ref, at),
            (ThisChange::BOX, Some(class)) => {
                let ty = self.host.types.of_class(class.class())?;
                let item = self.push_loaded(&ty, at.into(), false).and_then(|()| self.pop())?;
                self.boxed(class, &ty, &item)?
            }
            _ => return Err(invalid("a constraint on no object")),
        });
        Ok(())
    }

    /// Makes a call whose arguments are on the stack, or does what it would.
    pub(super) fn invoke(&mut self, site: &Site) -> Result<()> {
        site.callee.count_call();
        let prototype = site.callee.prototype(self.host, &site.info.signature)?;
        let base = self.base_of(prototype.arguments())?;
        let this = self.stack.get(base).filter(|_| prototype.has_this());
        let direct = self.direct_callee(site, this)?;
        if let Some(callee) = &direct
            && let Some(body) = self.accessor(callee)
            && body.prototype.arguments() == prototype.arguments()
        {
            return self.expand_accessor(site, callee, body, base);
        } else if site.info.kind == CallKind::BY_HELPER {
            // An object may find the method for itself, before the arguments are copied.
            self.settle();
        }
        let (args, this) = (self.pop_arguments(&prototype)?, self.pop_this(&prototype)?);
        self.settle();
        self.make_call(site, direct.as_deref(), &prototype, this, &args)
    }

    pub(super) fn pop_arguments(&mut self, prototype: &Prototype) -> Result<Vec<Value>> {
        let operands = prototype
            .params
            .iter()
            .rev()
            .map(|param| self.pop().and_then(|item| self.operand(&item, &param.ty)));
        let mut operands = operands.collect::<Result<Vec<_>>>()?;
        operands.reverse();
        Ok(operands)
    }

    fn pop_this(&mut self, prototype: &Prototype) -> Result<Option<Value>> {
        prototype.has_this().then(|| self.pop_base()).transpose()
    }

    pub(super) fn make_call(
        &mut self,
        site: &Site,
        direct: Option<&Callee>,
        prototype: &Prototype,
        mut this: Option<Value>,
        args: &[Value],
    ) -> Result<()> {
        let Site { token, info, .. } = site;
        let (mut cell, mut unchecked) =
            (None, this.filter(|_| info.checks_null() || direct.is_some() && site.checks_null()));
        let target = match (info.kind, this) {
            _ if let Some(callee) = direct => self.b.symbol(&callee.symbol),
            (_, Some(delegate)) if info.flags.has(MethodFlags::INVOKES_DELEGATE) => {
                // It may be closed over null.
                unchecked = None;
                this = Some(self.b.load(Storage::Ref, Address::new(delegate, DELEGATE_OBJECT)));
                self.load_word(delegate, DELEGATE_CODE)
            }
            (CallKind::BY_LOOKUP, _) => self.look_up(&info.lookup)?,
            (CallKind::BY_STUB, Some(_)) => {
                let cell = *cell.insert(self.dispatch_cell(info)?);
                self.load_word(cell, 0)
            }
            (CallKind::BY_HELPER, Some(object)) => self.virtual_function(object, token)?,
            (CallKind::BY_TABLE, Some(object)) => {
                unchecked = None;
                let class = self.class_of(object);
                self.runtime
                    .table_offsets(info.method())?
                    .into_iter()
                    .fold(class, |base, offset| self.load_word(base, offset))
            }
            _ => return decline("an unusual kind of call"),
        };
        let context =
            prototype.takes_context().then(|| self.callee_context(self.frame, site)).transpose()?;
        if let Some(this) = unchecked {
            self.b.check_null(this);
        }
        let source =
            direct.filter(|_| self.host.inlines).and_then(|callee| callee.source(self.host));
        let returns = !source.is_some_and(|source| source.only_throws);
        let how = Use { this: this.map(|this| self.ty(this)), has_cell: cell.is_some(), returns };
        let args =
            this.into_iter().chain(context).chain(args.iter().copied()).chain(cell).collect();
        self.finish_call(
            target,
            &prototype.signature(how),
            args,
            prototype.result.as_ref().map(|it| &it.ty),
        )
    }

    /// The address of the cell that has an interface call's stub.
    fn dispatch_cell(&mut self, info: &CallInfo) -> Result<Value> {
        match info.lookup.decode()? {
            Lookup::Fixed(Location::InCell(cell)) => Ok(self.b.symbol(Named::Data(cell).symbol())),
            Lookup::Fixed(Location::At(_)) => decline("a stub without a cell"),
            Lookup::InDictionary(..) => self.look_up(&info.lookup),
        }
    }

    pub(super) fn finish_call(
        &mut self,
        target: Value,
        signature: &Arc<Signature>,
        mut args: Vec<Value>,
        result: Option<&Ty>,
    ) -> Result<()> {
        // The runtime wants every return buffer on the stack.
        let (mut buffer, mut temporary) = (None, None);
        if let Some(ty @ Ty::Struct(layout)) = result {
            buffer =
                self.take_store_of(ty).or_else(|| Some(*temporary.insert(self.temporary(layout))));
        }
        args.extend(buffer);
        let values = self.b.call_indirect(target, signature, &args);
        let item = temporary.zip(result).map(|(temporary, ty)| self.contents_of(temporary, ty));
        self.stack.extend(item.or(values.first().map(|&value| Item::Value(value))));
        if !signature.returns {
            self.b.trap(Trap::Unreachable);
        }
        Ok(())
    }

    pub(super) fn call_indirect(&mut self, token: Token) -> Result<()> {
        let prototype = self.host.types.prototype(&self.runtime.signature(
            self.body.module,
            self.body.context,
            token,
        )?)?;
        if prototype.takes_context() {
            return decline("an indirect call of shared code");
        }
        let (target, args) = (self.pop_as(Type::I64)?, self.pop_arguments(&prototype)?);
        let this = self.pop_this(&prototype)?;
        self.settle();
        let signature = prototype.signature(Use::plain(this.map(|this| self.ty(this))));
        self.finish_call(
            target,
            &signature,
            this.into_iter().chain(args).collect(),
            prototype.result.as_ref().map(|it| &it.ty),
        )
    }

    /// `ldftn`.
    pub(super) fn method_address(&mut self, token: Token, prefixes: Prefixes) -> Result<()> {
        let site = self.site(token, (TokenUse::METHOD, MethodUse::ADDRESS), prefixes)?;
        let address = self.fixed_address(&site.info)?;
        self.push(match site.token.method.filter(|_| site.constraint.is_none()) {
            Some(method) => Item::Method(address, method),
            None => Item::Value(address),
        })
    }

    /// `ldvirtftn`.
    pub(super) fn virtual_address(&mut self, token: Token) -> Result<()> {
        let site = self.site(
            token,
            (TokenUse::VIRTUAL_ADDRESS, MethodUse::VIRTUAL_ADDRESS),
            Prefixes::default(),
        )?;
        let (object, flags) = (self.pop_as(Type::Ref)?, site.info.flags);
        self.b.check_null(object);
        self.settle();
        let address = match flags.has(MethodFlags::VIRTUAL)
            && !flags.has(MethodFlags::FINAL | MethodFlags::STATIC)
        {
            true => self.virtual_function(object, &site.token)?,
            false => self.fixed_address(&site.info)?,
        };
        self.push(
            site.token.method.map_or(Item::Value(address), |method| Item::Method(address, method)),
        )
    }

    fn fixed_address(&mut self, info: &CallInfo) -> Result<Value> {
        match info.kind {
            CallKind::DIRECT => {
                let is_for_delegate = matches!(self.peek(), Some(Op::New(_)));
                Ok(self.word_at(self.runtime.fixed_entry_point(info.method(), is_for_delegate)?))
            }
            CallKind::BY_LOOKUP => self.look_up(&info.lookup),
            _ => decline("the address of an unusual kind of method"),
        }
    }

    fn virtual_function(&mut self, object: Value, method: &Resolved) -> Result<Value> {
        let args = [object, self.owner_handle(method)?, self.handle(method)?];
        Ok(self.ask(Helper::VIRTUAL_FUNCTION, &args, Type::I64))
    }
}
