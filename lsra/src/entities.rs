//! The dense indices of the input and the output.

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
    /// A basic block of the input, numbered in layout order.
    Block = "block",
    /// An instruction of the input, numbered in layout order.
    Inst = "inst",
    /// An SSA value: a virtual register.
    Value = "v",
    /// A block of the final schedule, numbered in layout order.
    OutBlock = "out_block",
    /// The dense number of a [`Root`](crate::Root), for [`Allocation::root`](crate::Allocation::root).
    RootId = "root",
}
