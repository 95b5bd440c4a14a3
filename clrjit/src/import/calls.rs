//! Calls of every kind, and the addresses of methods.

use rootwise::ir::{Address, Param, Role, Signature, Storage, Type, Value};

use super::Importer;
use super::stack::Item;
use crate::cil::{Op, Prefixes};
use crate::outcome::{Result, decline, invalid};
use crate::runtime::{
    CallInfo, CallKind, ClassFlags, Helper, MethodFlags, MethodUse, Named, Resolved, ThisChange,
    Token, TokenUse,
};
use crate::types::{Prototype, Ty};

/// Where a delegate has the object and the code that it calls.
const DELEGATE_OBJECT: i32 = 8;
const DELEGATE_CODE: i32 = 24;

/// A method, and how it is to be called from here.
pub(super) struct Site {
    pub(super) token: Resolved,
    pub(super) info: CallInfo,
    pub(super) is_read_only: bool,
}

impl Importer<'_> {
    pub(super) fn site(
        &self,
        token: Resolved,
        constraint: Option<&Resolved>,
        purpose: MethodUse,
    ) -> Result<Site> {
        let info = self.runtime.call_info(&token, constraint, self.info.method, purpose)?;
        if info.flags.has(MethodFlags::NEEDS_CALLER) && !self.is_root() {
            return decline("a callee that looks for its caller");
        }
        Ok(Site { token, info, is_read_only: false })
    }

    pub(super) fn call(
        &mut self,
        token: Token,
        is_virtual: bool,
        prefixes: Prefixes,
    ) -> Result<()> {
        let constraint = prefixes
            .constraint
            .map(|token| self.resolve(token, TokenUse::CONSTRAINT))
            .transpose()?;
        let purpose = if is_virtual { MethodUse::VIRTUAL_CALL } else { MethodUse::CALL };
        let mut site =
            self.site(self.resolve(token, TokenUse::METHOD)?, constraint.as_ref(), purpose)?;
        site.is_read_only = prefixes.is_read_only;
        if site.info.flags.has(MethodFlags::INTRINSIC) && self.intrinsic(&site.info)? {
            return Ok(());
        }
        let prototype = self.host.types.prototype(&site.info.signature)?;
        let args = self.pop_arguments(&prototype)?;
        let mut this = self.pop_this(&prototype)?;
        self.settle();
        match (site.info.this_change, this, &constraint) {
            (ThisChange::NONE, ..) => {}
            (ThisChange::LOAD, Some(at), _) => this = Some(self.b.load(Storage::Ref, at)),
            (ThisChange::BOX, Some(at), Some(class)) => {
                let ty = self.host.types.of_class(class.class())?;
                let item = self.push_loaded(&ty, at.into(), false).and_then(|()| self.pop())?;
                this = Some(self.boxed(class, &ty, &item)?);
            }
            _ => return Err(invalid("a constraint on no object")),
        }
        self.invoke(&site, &prototype, this, &args)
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
        prototype.has_this.then(|| self.pop_base()).transpose()
    }

    pub(super) fn invoke(
        &mut self,
        site: &Site,
        prototype: &Prototype,
        mut this: Option<Value>,
        args: &[Value],
    ) -> Result<()> {
        let Site { token, info, .. } = site;
        let (mut cell, mut unchecked) = (None, this.filter(|_| info.checks_null()));
        let target = match (info.kind, this) {
            (_, Some(delegate)) if info.flags.has(MethodFlags::INVOKES_DELEGATE) => {
                // It may be closed over null.
                unchecked = None;
                this = Some(self.b.load(Storage::Ref, Address::new(delegate, DELEGATE_OBJECT)));
                self.load_word(delegate, DELEGATE_CODE)
            }
            (CallKind::DIRECT, _) => {
                self.b.symbol(Named::Method(info.method(), info.context()).symbol())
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
        let context = prototype.takes_context.then(|| self.callee_context(site)).transpose()?;
        if let Some(this) = unchecked {
            self.b.check_null(this);
        }
        let hidden = cell.map(|_| Param::fixed(Type::I64, Role::Hidden(0)));
        let signature = prototype.signature(this.map(|this| self.ty(this)), hidden);
        let args =
            this.into_iter().chain(context).chain(args.iter().copied()).chain(cell).collect();
        self.finish_call(
            target,
            signature,
            args,
            prototype.result.as_ref().map(|result| &result.ty),
        )
    }

    /// The address of the cell that has an interface call's stub.
    fn dispatch_cell(&mut self, info: &CallInfo) -> Result<Value> {
        use crate::runtime::{Location, Lookup};
        match info.lookup.decode()? {
            Lookup::Fixed(Location::InCell(cell)) => Ok(self.b.symbol(Named::Data(cell).symbol())),
            Lookup::Fixed(Location::At(_)) => decline("a stub without a cell"),
            Lookup::InDictionary(..) => self.look_up(&info.lookup),
        }
    }

    /// What shared code is told of its instantiation.
    fn callee_context(&mut self, Site { token, info, is_read_only }: &Site) -> Result<Value> {
        match (info.context().class(), info.context_is_shared()) {
            // Null spares an array's `Address` the test of its type.
            (Some(_), _) if *is_read_only && info.class_flags.has(ClassFlags::ARRAY) => {
                Ok(self.b.i64(0))
            }
            (_, false) => Ok(self.b.i64(info.context().address() as i64)),
            (Some(_), true) => self.owner_handle(token),
            (None, true) => self.handle(token),
        }
    }

    pub(super) fn finish_call(
        &mut self,
        target: Value,
        signature: Signature,
        mut args: Vec<Value>,
        result: Option<&Ty>,
    ) -> Result<()> {
        // The runtime wants every return buffer on the stack.
        let buffer =
            if let Some(Ty::Struct(layout)) = result { Some(self.temporary(layout)) } else { None };
        args.extend(buffer);
        let values = self.b.call_indirect(target, &signature.into(), &args);
        let item = buffer.zip(result).map(|(buffer, ty)| self.contents_of(buffer, ty));
        self.stack.extend(item.or(values.first().map(|&value| Item::Value(value))));
        Ok(())
    }

    pub(super) fn call_indirect(&mut self, token: Token) -> Result<()> {
        let prototype = self.host.types.prototype(&self.runtime.signature(
            self.info.module,
            self.context,
            token,
        )?)?;
        if prototype.takes_context {
            return decline("an indirect call of shared code");
        }
        let (target, args) = (self.pop_as(Type::I64)?, self.pop_arguments(&prototype)?);
        let this = self.pop_this(&prototype)?;
        self.settle();
        let signature = prototype.signature(this.map(|this| self.ty(this)), []);
        self.finish_call(
            target,
            signature,
            this.into_iter().chain(args).collect(),
            prototype.result.as_ref().map(|it| &it.ty),
        )
    }

    /// `ldftn`.
    pub(super) fn method_address(&mut self, token: Token, constraint: Option<Token>) -> Result<()> {
        let constraint =
            constraint.map(|token| self.resolve(token, TokenUse::CONSTRAINT)).transpose()?;
        let site = self.site(
            self.resolve(token, TokenUse::METHOD)?,
            constraint.as_ref(),
            MethodUse::ADDRESS,
        )?;
        let address = self.fixed_address(&site.info)?;
        self.push(match site.token.method.filter(|_| constraint.is_none()) {
            Some(method) => Item::Method(address, method),
            None => Item::Value(address),
        })
    }

    /// `ldvirtftn`.
    pub(super) fn virtual_address(&mut self, token: Token) -> Result<()> {
        let site = self.site(
            self.resolve(token, TokenUse::VIRTUAL_ADDRESS)?,
            None,
            MethodUse::VIRTUAL_ADDRESS,
        )?;
        let (object, flags) = (self.pop_as(Type::Ref)?, site.info.flags);
        self.b.check_null(object);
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
