//! The runtime's routines, by its numbers for them.

/// A routine of the runtime. Many are chosen by the runtime, and need no name here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Helper(pub(super) u32);

/// What a routine that finds a class's static fields takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StaticsKey {
    Class,
    /// The class's record of its statics, or of its thread-statics.
    Record {
        per_thread: bool,
    },
    /// The number of its block in each thread.
    Index {
        has_refs: bool,
    },
}

impl Helper {
    /// The routine to call for this one, which the runtime has chosen for a static field.
    pub(crate) fn for_statics(self) -> Option<(Self, StaticsKey)> {
        Some(match self.0 {
            91 | 92 | 97 | 98 | 103 | 104 | 107 | 108 => (self, StaticsKey::Class),
            93..=96 | 99..=102 => (self, StaticsKey::Record { per_thread: false }),
            105 | 106 | 109 | 110 => (self, StaticsKey::Record { per_thread: true }),
            111 | 112 => (self, StaticsKey::Index { has_refs: self.0 == 111 }),
            // That one exists only as a sequence for a compiler to expand.
            113 | 114 => (Self::THREAD_STATICS_BY_INDEX, StaticsKey::Index { has_refs: false }),
            _ => return None,
        })
    }
}

macro_rules! helpers {
    ($($name:ident = $number:literal,)*) => {
        impl Helper {
            $(pub(crate) const $name: Self = Self($number);)*

            pub(super) fn name(self) -> Option<&'static str> {
                match self {
                    $(Self::$name => Some(stringify!($name)),)*
                    _ => None,
                }
            }
        }
    };
}

helpers! {
    F64_TO_I32_CHECKED = 19,
    F64_TO_I64_CHECKED = 21,
    F64_TO_U32_CHECKED = 22,
    F64_TO_U64_CHECKED = 24,
    F32_REMAINDER = 25,
    F64_REMAINDER = 26,
    NEW_RECTANGULAR_ARRAY = 34,
    NEW_ARRAY_WITH_BOUNDS = 35,
    INITIALIZE_CLASS = 42,
    INITIALIZE_INSTANTIATION = 43,
    IS_INSTANCE = 47,
    BOX_NULLABLE = 55,
    UNBOX = 56,
    UNBOX_NULLABLE = 58,
    STORE_ELEMENT = 60,
    ELEMENT_ADDRESS = 61,
    THROW = 62,
    RETHROW = 63,
    THROW_OUT_OF_RANGE = 66,
    THROW_OVERFLOW = 67,
    THROW_DIVISION_BY_ZERO = 68,
    THROW_NULL_REFERENCE = 69,
    FAIL_FAST = 71,
    STORE_REF = 83,
    STORE_REF_ANYWHERE = 84,
    THREAD_STATICS_BY_INDEX = 114,
    FILL_MEMORY = 123,
    COPY_MEMORY = 125,
    TYPE_OBJECT = 129,
    METHOD_OBJECT = 131,
    FIELD_OBJECT = 132,
    VIRTUAL_FUNCTION = 135,
}
