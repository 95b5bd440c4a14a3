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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

impl Module {
    /// Whether it stands for code that is made at run time, and may be freed.
    pub(crate) fn is_dynamic(self) -> bool {
        self.0.get() & 1 == 1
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
        let (kind, numbers, suffix) = match self {
            Self::Method(method, context) => {
                ("method", [Some(method.0.get()), Some(context.0.get())], None)
            }
            Self::Helper(helper) => ("helper", [Some(helper.0.into()), None], helper.name()),
            Self::Data(address) => ("data", [Some(address), None], None),
            Self::Holder(word) => ("holder", [Some(word), None], None),
        };
        // `format!` is too slow for each call in the program.
        let mut name = String::with_capacity(48) + kind;
        for number in numbers.into_iter().flatten() {
            let digit =
                |place: u32| char::from(b"0123456789abcdef"[(number >> (4 * place) & 15) as usize]);
            name.push('_');
            name.extend((0..=number.checked_ilog2().unwrap_or(0) / 4).rev().map(digit));
        }
        name.extend(suffix.into_iter().flat_map(|suffix| ["_", suffix]));
        name.into()
    }

    /// # Panics
    /// Unless [`symbol`](Self::symbol) made it, as it does every symbol in this crate's IR.
    pub(crate) fn of(symbol: &Symbol) -> Self {
        let parse = || {
            let mut parts = symbol.as_str().as_bytes().split(|&byte| byte == b'_');
            let kind = parts.next()?;
            let digit =
                |number, &byte| Some(number << 4 | u64::from(char::from(byte).to_digit(16)?));
            let mut number = || parts.next()?.iter().try_fold(0, digit);
            Some(match kind {
                b"method" => Self::Method(
                    Method(NonZeroU64::new(number()?)?),
                    Context(NonZeroU64::new(number()?)?),
                ),
                b"helper" => Self::Helper(Helper(number()? as u32)),
                b"data" => Self::Data(number()?),
                b"holder" => Self::Holder(number()?),
                _ => return None,
            })
        };
        parse().unwrap_or_else(|| panic!("`{symbol}` is not one of our symbols"))
    }
}
