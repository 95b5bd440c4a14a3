//! The runtime's enumerations and sets of flags. Each is a number, since it may hold one that has no
//! name here.

macro_rules! numbers {
    ($($(#[$doc:meta])* $kind:ident $name:ident($repr:ty) {
        $($(#[$item_doc:meta])* $item:ident = $value:expr,)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub(crate) struct $name(pub(super) $repr);

        impl $name {
            $($(#[$item_doc])* pub(crate) const $item: Self = Self($value);)*
        }

        numbers!(@$kind $name);
    )*};
    (@one_of $name:ident) => {};
    (@flags $name:ident) => {
        impl $name {
            /// Whether it has any of these.
            pub(crate) fn has(self, flags: Self) -> bool {
                self.0 & flags.0 != 0
            }
        }

        impl std::ops::BitOr for $name {
            type Output = Self;

            fn bitor(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }
        }
    };
}

numbers! {
    /// How the method is to be compiled.
    flags JitFlags(u64) {
        DEBUGGABLE = 1 << 2,
        EDIT_AND_CONTINUE = 1 << 3,
        MIN_OPT = 1 << 5,
        ON_STACK_REPLACEMENT = 1 << 7,
        /// The method will never be unloaded.
        MAY_FREEZE = 1 << 9,
        PROFILER_HOOKS = 1 << 12,
        SECRET_PARAMETER = 1 << 22,
        CALLED_FROM_NATIVE_CODE = 1 << 24,
        TIER_0 = 1 << 26,
        NO_INLINING = 1 << 28,
        ASYNC = 1 << 31,
    }

    flags MethodFlags(u32) {
        STATIC = 0x8,
        FINAL = 0x10,
        SYNCHRONIZED = 0x20,
        VIRTUAL = 0x40,
        FORCE_INLINE = 0x1_0000,
        INVOKES_DELEGATE = 0x4_0000,
        INTRINSIC = 0x40_0000,
        CONSTRUCTOR = 0x80_0000,
        DONT_INLINE = 0x1000_0000,
        /// It looks for its caller's frame.
        NEEDS_CALLER = 0x2000_0000,
    }

    flags ClassFlags(u32) {
        INTRINSIC = 0x200,
        VALUE_TYPE = 0x1_0000,
        /// It stands for every instantiation over objects.
        SHARED = 0x2_0000,
        /// A string or an array.
        VARIES_IN_SIZE = 0x4_0000,
        ARRAY = 0x8_0000,
        OVERLAPPING_FIELDS = 0x10_0000,
        INTERFACE = 0x20_0000,
        HAS_REFS = 0x100_0000,
        DELEGATE = 0x200_0000,
        /// It may hold byrefs, and so lives only on a stack.
        BYREF_LIKE = 0x800_0000,
    }

    flags FieldFlags(u32) {
        STATIC = 0x1,
        READ_ONLY = 0x4,
        /// A static struct, which lies in a box.
        BOXED = 0x8,
        MAY_NEED_INITIALIZING = 0x20,
    }

    /// What a method's body needs.
    flags BodyFlags(u32) {
        ZEROES_LOCALS = 0x10,
        CONTEXT_IS_THIS = 0x20,
        CONTEXT_IS_METHOD = 0x40,
        CONTEXT_IS_CLASS = 0x80,
        KEEPS_CONTEXT = 0x100,
    }

    flags Convention(u32) {
        /// Any but the default: variable arguments, or native code.
        UNUSUAL = 0xf,
        HAS_THIS = 0x20,
        EXPLICIT_THIS = 0x40,
        TAKES_CONTEXT = 0x80,
        ASYNC = 0x100,
    }

    /// What a token is used for.
    one_of TokenUse(u32) {
        CLASS = 0x1,
        METHOD = 0x2,
        FIELD = 0x4,
        HANDLE = 0x17,
        CAST = 0x21,
        NEW_ARRAY = 0x41,
        BOX = 0x81,
        CONSTRAINT = 0x101,
        NEW_OBJECT = 0x202,
        VIRTUAL_ADDRESS = 0x402,
    }

    /// What is done with a method. Each asks for access checks.
    one_of MethodUse(u32) {
        CALL = 0x11,
        VIRTUAL_CALL = 0x13,
        ADDRESS = 0x30,
        VIRTUAL_ADDRESS = 0x32,
    }

    one_of FieldUse(u32) {
        LOAD = 0x100,
        STORE = 0x200,
        ADDRESS = 0x400,
    }

    one_of CallKind(u32) {
        DIRECT = 0,
        /// Through an address that a lookup gives.
        BY_LOOKUP = 1,
        /// Through a cell, whose address goes along as a hidden argument.
        BY_STUB = 2,
        /// Through an address that a helper finds.
        BY_HELPER = 3,
        BY_TABLE = 4,
    }

    /// What a constrained call does to the byref that it is given.
    one_of ThisChange(u32) {
        NONE = 0,
        BOX = 1,
        LOAD = 2,
    }

    one_of FieldKind(u32) {
        INSTANCE = 0,
        AT_ADDRESS = 4,
        IN_IMAGE = 5,
        BY_HELPER = 6,
        BY_GENERIC_HELPER = 7,
        PER_THREAD = 10,
        ZERO = 13,
        EMPTY_STRING = 14,
        IS_LITTLE_ENDIAN = 15,
    }

    flags Initialization(u32) {
        IS_DONE = 0x1,
        NEEDS_HELPER = 0x2,
        FORBIDS_INLINING = 0x4,
    }

    /// The methods of an array of several dimensions.
    one_of ArrayMethod(u32) {
        GET = 0,
        SET = 1,
        ADDRESS = 2,
    }

    one_of ClauseKind(u32) {
        CATCH = 0,
        FILTER = 1,
        FINALLY = 2,
        FAULT = 4,
    }

    /// Where shared generic code finds its type arguments.
    one_of ContextSource(u32) {
        THIS = 0,
        METHOD = 1,
        CLASS = 2,
    }
}
