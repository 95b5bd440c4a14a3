//! `newobj`: of a class, a struct, a string, a delegate or an array of several dimensions.

use rootwise::ir::{Address, Signature, Storage, Type, Value};

use super::Importer;
use super::calls::Site;
use super::stack::Item;
use crate::cil::Prefixes;
use crate::outcome::{Result, invalid};
use crate::runtime::{
    ClassFlags, Context, Helper, Kind, Method, MethodUse, Named, Token, TokenUse,
};
use crate::types::{Prototype, Ty, by_words};

impl Importer<'_> {
    pub(super) fn new_object(&mut self, token: Token) -> Result<()> {
        let site =
            self.site(token, (TokenUse::NEW_OBJECT, MethodUse::CALL), Prefixes::default())?;
        let (class, flags) = (site.token.class(), site.info.class_flags);
        if flags.has(ClassFlags::VALUE_TYPE) {
            let ty = self.host.types.of_class(class)?;
            let layout = ty.layout();
            let at = self.temporary(&layout);
            self.clear(&ty, at);
            self.construct(&site, Item::Struct { at, layout, temporary: Some(at) }, at)?;
            if matches!(ty, Ty::Scalar(_)) && !self.b.is_ended() {
                let made = self.pop().map(|_| self.contents_of(at, &ty))?;
                self.push(made)?;
            }
            return Ok(());
        } else if !flags.has(ClassFlags::ARRAY | ClassFlags::VARIES_IN_SIZE | ClassFlags::DELEGATE)
        {
            let handle = self.owner_handle(&site.token)?;
            let object = self.allocate(self.runtime.allocator(class)?, &[handle]);
            if self.optimises() && !site.info.context_is_shared() {
                self.output.classes.insert(object, class);
            }
            return self.construct(&site, Item::Value(object), object);
        }

        let mut prototype = self.host.types.prototype(&site.info.signature)?;
        let target = if let Some(&Item::Method(_, method)) = self.stack.last() {
            Some(method)
        } else {
            None
        };
        let args = self.pop_arguments(&prototype)?;
        self.settle();
        if flags.has(ClassFlags::ARRAY) {
            self.new_rectangular_array(&site, &args)
        } else if flags.has(ClassFlags::VARIES_IN_SIZE) {
            // A string's constructor allocates it.
            prototype.result = Some(self.host.types.passed(Kind::Scalar(Storage::Ref))?);
            self.make_call(&site, Some(&site.callee), &prototype, None, &args)
        } else {
            let handle = self.owner_handle(&site.token)?;
            let delegate = self.allocate(self.runtime.allocator(class)?, &[handle]);
            self.construct_delegate(&site, &prototype, target, delegate, &args)?;
            self.push(Item::Value(delegate))
        }
    }

    /// Calls a constructor on `this`, and leaves what it has `made` on the stack.
    fn construct(&mut self, site: &Site, made: Item, this: Value) -> Result<()> {
        let base = self.base_of(site.info.signature.count().into())?;
        self.stack.splice(base..base, [made, Item::Value(this)]);
        self.invoke(site)
    }

    /// The declared constructor would have to find the method again from its address.
    fn construct_delegate(
        &mut self,
        site: &Site,
        prototype: &Prototype,
        target: Option<Method>,
        delegate: Value,
        args: &[Value],
    ) -> Result<()> {
        let (declared, class) = (site.info.method(), site.token.class());
        let find =
            |target| self.runtime.delegate_constructor(declared, class, target, self.body.method);
        let Some((constructor, more)) = target.map(find).transpose()?.filter(|it| it.0 != declared)
        else {
            return self.make_call(site, Some(&site.callee), prototype, Some(delegate), args);
        };
        let more = more.into_iter().map(|word| self.b.i64(word as i64));
        let args: Vec<_> = [delegate].into_iter().chain(args.iter().copied()).chain(more).collect();
        let signature = Signature::new(args.iter().map(|&arg| self.ty(arg)), []).c();
        let constructor =
            self.b.symbol(Named::Method(constructor, Context::of_method(constructor)).symbol());
        self.finish_call(constructor, &signature.into(), args, None::<&Ty>)
    }

    fn new_rectangular_array(&mut self, site: &Site, bounds: &[Value]) -> Result<()> {
        if bounds.is_empty() {
            return Err(invalid("an array of no dimensions"));
        }
        let list = self.temporary(&by_words(4 * bounds.len() as u32, &[], &[])?);
        for (&bound, offset) in bounds.iter().zip((0..).step_by(4)) {
            self.b.store(Storage::I32, Address::new(list, offset), bound);
        }
        let is_rectangular = self.runtime.rank_of(site.token.class())? > 1;
        let helper = if is_rectangular {
            Helper::NEW_RECTANGULAR_ARRAY
        } else {
            Helper::NEW_ARRAY_WITH_BOUNDS
        };
        let args = [self.owner_handle(&site.token)?, self.b.i32(bounds.len() as i32), list];
        let array = self.ask(helper, &args, Type::Ref);
        self.push(Item::Value(array))
    }
}
