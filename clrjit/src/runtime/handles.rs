//! The runtime's names for things, and the symbols that stand for them in the IR.

use std::num::NonZeroU64;

use rootwise::ir::Symbol;

use super::Helper;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub(crate) struct $name(pub(super) NonZeroU64);
    )*};
}

handles! {
    /// Any type.
    Class,
    Method,
    Field,
    /// What a token is looked up in.
    Module,
    /// The method or class that gives a method's type variables their values.
    Context,
    /// A place in a signature.
    Argument,
}

/// A row of a module's metadata.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Token(pub(crate) u32);

impl Class {
    /// What compiled code knows it by.
    pub(crate) fn address(self) -> u64 {
        self.0.get()
    }
}

impl Method {
    /// What compiled code knows it by. This is not its code.
    pub(crate) fn address(self) -> u64 {
        self.0.get()
    }
}

impl Context {
    /// That of the method that the runtime has offered.
    pub(crate) const OF_ROOT: Self = Self(NonZeroU64::MIN);

    pub(crate) fn of_method(method: Method) -> Self {
        Self(method.0)
    }

    pub(crate) fn class(self) -> Option<Class> {
        NonZeroU64::new(self.address()).filter(|_| self.0.get() & 1 == 1).map(Class)
    }

    pub(crate) fn method(self) -> Option<Method> {
        (self.0.get() & 1 == 0).then_some(Method(self.0))
    }

    /// That of its method or class.
    pub(crate) fn address(self) -> u64 {
        self.0.get() & !1
    }
}

/// What a symbol stands for. Its name says it all, so no table is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Named {
    /// A method's code. The context is the one in which to inline it.
    Method(Method, Context),
    Helper(Helper),
    /// Memory of the runtime's, at this address.
    Data(u64),
    /// A word after the code, which holds this.
    Holder(u64),
}

impl Named {
    pub(crate) fn symbol(self) -> Symbol {
        match self {
            Self::Method(method, context) => format!("method_{:x}_{:x}", method.0, context.0),
            Self::Helper(helper) => format!("helper_{:x}_{}", helper.0, helper.name()),
            Self::Data(address) => format!("data_{address:x}"),
            Self::Holder(word) => format!("holder_{word:x}"),
        }
        .into()
    }

    /// # Panics
    /// Unless [`symbol`](Self::symbol) made it, as it does every symbol in this crate's IR.
    pub(crate) fn of(symbol: &Symbol) -> Self {
        let parse = || {
            let mut parts = symbol.as_str().split('_');
            let kind = parts.next()?;
            let mut number = || u64::from_str_radix(parts.next()?, 16).ok();
            Some(match kind {
                "method" => Self::Method(
                    Method(NonZeroU64::new(number()?)?),
                    Context(NonZeroU64::new(number()?)?),
                ),
                "helper" => Self::Helper(Helper(number()? as u32)),
                "data" => Self::Data(number()?),
                "holder" => Self::Holder(number()?),
                _ => return None,
            })
        };
        parse().unwrap_or_else(|| panic!("`{symbol}` is not one of our symbols"))
    }
}
