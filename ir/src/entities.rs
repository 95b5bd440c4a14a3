//! The dense indices that name the parts of a function, and the symbols that name what is outside.

use std::fmt;
use std::sync::Arc;

use cranelift_entity::{EntityList, ListPool};

/// Declares indices. Unlike those of `entity_impl!`, they show nothing of the crate whose tables they
/// are keys of, so we are free to change it.
macro_rules! entities {
    ($($(#[$doc:meta])* $name:ident = $prefix:literal,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $name {
            /// The one with this number, which must be below `u32::MAX`.
            #[inline]
            pub const fn from_u32(number: u32) -> Self {
                debug_assert!(number < u32::MAX);
                Self(number)
            }

            /// Its number. They count from zero, so it suits a table.
            #[inline]
            pub const fn as_u32(self) -> u32 {
                self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, concat!($prefix, "{}"), self.0)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }

        #[doc(hidden)]
        impl cranelift_entity::EntityRef for $name {
            #[inline]
            fn new(index: usize) -> Self {
                debug_assert!(index < u32::MAX as usize);
                Self(index as u32)
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }

        #[doc(hidden)]
        impl cranelift_entity::packed_option::ReservedValue for $name {
            #[inline]
            fn reserved_value() -> Self {
                Self(u32::MAX)
            }

            #[inline]
            fn is_reserved_value(&self) -> bool {
                self.0 == u32::MAX
            }
        }
    )*};
}

entities! {
    /// An SSA value: an instruction's result, a block's parameter or a constant.
    Value = "v",
    /// An instruction.
    Inst = "inst",
    /// A basic block.
    Block = "b",
    /// A way from a terminator to a block, with the arguments for that block's parameters.
    Edge = "edge",
    /// A piece of the function's stack frame.
    Slot = "slot",
    /// A [`Symbol`] that the function mentions.
    SymbolRef = "symbol",
    /// A [`Signature`](crate::Signature) that the function calls with.
    SignatureRef = "signature",
    /// A [`Layout`](crate::Layout) that the function allocates.
    LayoutRef = "layout",
    /// The [`Layout`](crate::Layout) of a struct that the function copies or clears.
    StructRef = "struct",
    /// The cases of one `switch`.
    CasesRef = "cases",
    /// The clauses of one `try`.
    ClausesRef = "clauses",
    /// The [`BumpPlan`](crate::BumpPlan) of an inline allocation.
    BumpRef = "bump",
    /// The bits of a `v128` constant.
    VectorRef = "vector",
    /// A call that has been [`Inlined`](crate::Inlined).
    InlinedRef = "inlined",
    /// A typed name that can be assigned many times, while a function is being built.
    Variable = "var",
}

/// A list of values, read through [`Function::list`](crate::Function::list).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ValueList(EntityList<Value>);

/// Holds the contents of one function's lists.
pub(crate) type Lists = ListPool<Value>;

impl ValueList {
    pub(crate) fn new() -> Self {
        Self::default()
    }

    #[inline]
    pub(crate) fn from_slice(values: &[Value], lists: &mut Lists) -> Self {
        Self(EntityList::from_slice(values, lists))
    }

    #[inline]
    pub(crate) fn as_slice(self, lists: &Lists) -> &[Value] {
        self.0.as_slice(lists)
    }

    #[inline]
    pub(crate) fn as_mut_slice<'a>(&'a mut self, lists: &'a mut Lists) -> &'a mut [Value] {
        self.0.as_mut_slice(lists)
    }

    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(crate) fn len(self, lists: &Lists) -> usize {
        self.0.len(lists)
    }

    pub(crate) fn deep_clone(self, lists: &mut Lists) -> Self {
        Self(self.0.deep_clone(lists))
    }

    #[inline]
    pub(crate) fn push(&mut self, value: Value, lists: &mut Lists) {
        self.0.push(value, lists);
    }

    pub(crate) fn extend(&mut self, values: impl IntoIterator<Item = Value>, lists: &mut Lists) {
        self.0.extend(values, lists);
    }

    pub(crate) fn truncate(&mut self, length: usize, lists: &mut Lists) {
        self.0.truncate(length, lists);
    }
}

macro_rules! runs {
    ($($(#[$doc:meta])* $name:ident of $entity:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name {
            start: u32,
            end: u32,
        }

        impl $name {
            pub(crate) fn new(first: $entity, count: usize) -> Self {
                Self { start: first.0, end: first.0 + count as u32 }
            }

            /// How many there are.
            #[inline]
            pub fn len(self) -> usize {
                (self.end - self.start) as usize
            }

            /// Whether there are none.
            #[inline]
            pub fn is_empty(self) -> bool {
                self.start == self.end
            }

            /// The one at `index`.
            ///
            /// # Panics
            ///
            /// If there are not that many.
            #[inline]
            pub fn get(self, index: usize) -> $entity {
                assert!(index < self.len(), "index {index} of {}", self.len());
                $entity(self.start + index as u32)
            }

            /// Each in turn.
            #[inline]
            pub fn iter(self) -> impl DoubleEndedIterator<Item = $entity> + ExactSizeIterator + Clone {
                (self.start..self.end).map($entity)
            }
        }
    )*};
}

runs! {
    /// The results of one instruction.
    Values of Value,
    /// The outgoing edges of one terminator.
    Edges of Edge,
}

/// The name of a function, a global, a layout or anything else. Cheap to clone.
///
/// Code refers to addresses only by symbol; whoever loads the code supplies them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(Arc<str>);

impl Symbol {
    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Symbol {
    fn from(name: &str) -> Self {
        Self(name.into())
    }
}

impl From<String> for Symbol {
    fn from(name: String) -> Self {
        Self(name.into())
    }
}

impl From<&Symbol> for Symbol {
    fn from(symbol: &Symbol) -> Self {
        symbol.clone()
    }
}

impl std::borrow::Borrow<str> for Symbol {
    fn borrow(&self) -> &str {
        &self.0
    }
}

/// Whether showing a character could command a terminal, break a line or reorder the text around it.
pub(crate) fn disturbs(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Control characters, line separators and bidirectional controls are escaped, so that a name cannot
/// disturb a message or a listing.
impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match disturbs(c) {
            true => write!(f, "{}", c.escape_default()),
            false => write!(f, "{c}"),
        })
    }
}
