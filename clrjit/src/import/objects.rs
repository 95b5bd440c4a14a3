//! `newobj`: of a class, a struct, a string, a delegate or an array of several dimensions.

use rootwise::ir::{Address, Signature, Storage, Type, Value};

use super::Importer;
use super::calls::Site;
use super::stack::Item;
use crate::outcome::{Result, invalid};
use crate::runtime::{ClassFlags, Context, Helper, Method, MethodUse, Named, Token, TokenUse};
use crate::types::{Prototype, Ty, by_words};

impl Importer<'_> {
    pub(super) fn new_object(&mut self, token: Token) -> Result<()> {
        let site = self.site(self.resolve(token, TokenUse::NEW_OBJECT)?, None, MethodUse::CALL)?;
        let (class, flags) = (site.token.class(), site.info.class_flags);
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
            prototype.result =
                Some(self.host.types.passed(crate::runtime::Kind::Scalar(Storage::Ref))?);
            self.invoke(&site, &prototype, None, &args)
        } else if flags.has(ClassFlags::VALUE_TYPE) {
            let ty = self.host.types.of_class(class)?;
            let temporary = self.temporary(&ty.layout());
            self.clear(&ty, temporary);
            self.invoke(&site, &prototype, Some(temporary), &args)?;
            let made = self.contents_of(temporary, &ty);
            self.push(made)
        } else {
            let handle = self.owner_handle(&site.token)?;
            let object = self.ask(self.runtime.allocator(class)?, &[handle], Type::Ref);
            match target.filter(|_| flags.has(ClassFlags::DELEGATE)) {
                Some(target) => {
                    self.construct_delegate(&site, &prototype, target, object, &args)?
                }
                None => self.invoke(&site, &prototype, Some(object), &args)?,
            }
            self.push(Item::Value(object))
        }
    }

    /// The declared constructor would have to find the method again from its address.
    fn construct_delegate(
        &mut self,
        site: &Site,
        prototype: &Prototype,
        target: Method,
        delegate: Value,
        args: &[Value],
    ) -> Result<()> {
        let (declared, class) = (site.info.method(), site.token.class());
        let (constructor, more) =
            self.runtime.delegate_constructor(declared, class, target, self.info.method)?;
        if constructor == declared {
            return self.invoke(site, prototype, Some(delegate), args);
        }
        let more = more.into_iter().map(|word| self.b.i64(word as i64));
        let args: Vec<_> = [delegate].into_iter().chain(args.iter().copied()).chain(more).collect();
        let signature = Signature::new(args.iter().map(|&arg| self.ty(arg)), []).c();
        let constructor =
            self.b.symbol(Named::Method(constructor, Context::of_method(constructor)).symbol());
        self.finish_call(constructor, signature, args, None::<&Ty>)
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
