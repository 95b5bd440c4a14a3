//! The types of values and of memory.

named_enum! {
    /// The type of a value. It says whether, and how, the collector must see the value.
    Type {
        /// A 32-bit integer, and the result of a comparison.
        I32 = "i32",
        /// A 64-bit integer, or an address that the collector has no part in.
        I64 = "i64",
        /// An IEEE 754 single.
        F32 = "f32",
        /// An IEEE 754 double.
        F64 = "f64",
        /// Null, or the start of an object.
        Ref = "ref",
        /// An address inside an object, on the stack, or outside the heap.
        Byref = "byref",
        /// A ref or an immediate, told apart by the host's [`TagScheme`](crate::host::TagScheme).
        Tagged = "tagged",
        /// 128 bits, which each operation divides into [`Lanes`](crate::Lanes).
        V128 = "v128",
    }
}

impl Type {
    /// Every type but `v128`.
    pub const SCALARS: &[Self] =
        &[Self::I32, Self::I64, Self::F32, Self::F64, Self::Ref, Self::Byref, Self::Tagged];

    /// Whether this is `i32` or `i64`.
    pub const fn is_int(self) -> bool {
        matches!(self, Self::I32 | Self::I64)
    }

    /// Whether this is `f32` or `f64`.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether a live value of this type is a root.
    pub const fn is_pointer(self) -> bool {
        matches!(self, Self::Ref | Self::Byref | Self::Tagged)
    }

    /// The width in bits.
    pub const fn bits(self) -> u32 {
        match self {
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 | Self::Ref | Self::Byref | Self::Tagged => 64,
            Self::V128 => 128,
        }
    }
}

named_enum! {
    /// How a value lies in memory. The narrow integers load as `i32`.
    Storage {
        /// A byte, sign-extended when loaded.
        I8 = "i8",
        /// A byte, zero-extended when loaded.
        U8 = "u8",
        /// Two bytes, sign-extended when loaded.
        I16 = "i16",
        /// Two bytes, zero-extended when loaded.
        U16 = "u16",
        /// An `i32`.
        I32 = "i32",
        /// An `i64`.
        I64 = "i64",
        /// An `f32`.
        F32 = "f32",
        /// An `f64`.
        F64 = "f64",
        /// A `ref`.
        Ref = "ref",
        /// A `byref`. Only a stack slot may hold one.
        Byref = "byref",
        /// A `tagged` word.
        Tagged = "tagged",
        /// A `v128`. An access needs no alignment.
        V128 = "v128",
    }
}

impl Storage {
    /// The type of the value that a load gives.
    pub const fn ty(self) -> Type {
        match self {
            Self::I8 | Self::U8 | Self::I16 | Self::U16 | Self::I32 => Type::I32,
            Self::I64 => Type::I64,
            Self::F32 => Type::F32,
            Self::F64 => Type::F64,
            Self::Ref => Type::Ref,
            Self::Byref => Type::Byref,
            Self::Tagged => Type::Tagged,
            Self::V128 => Type::V128,
        }
    }

    /// The size in bytes, which is also the alignment.
    pub const fn bytes(self) -> u32 {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::I64 | Self::F64 | Self::Ref | Self::Byref | Self::Tagged => 8,
            Self::V128 => 16,
        }
    }

    /// Whether the collector must see this memory.
    pub const fn is_pointer(self) -> bool {
        self.ty().is_pointer()
    }
}

impl From<Type> for Storage {
    fn from(ty: Type) -> Self {
        match ty {
            Type::I32 => Self::I32,
            Type::I64 => Self::I64,
            Type::F32 => Self::F32,
            Type::F64 => Self::F64,
            Type::Ref => Self::Ref,
            Type::Byref => Self::Byref,
            Type::Tagged => Self::Tagged,
            Type::V128 => Self::V128,
        }
    }
}
