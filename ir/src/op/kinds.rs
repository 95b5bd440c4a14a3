//! The families of operations that share one shape of instruction.
//!
//! Each operation has one result on every target, but for the sign and payload of a NaN.

named_enum! {
    /// An operation whose result has the type of its one operand.
    #[non_exhaustive]
    Unary {
        /// Negation. Integers wrap; a float's sign bit flips.
        Neg = "neg",
        /// Bitwise complement.
        Not = "not",
        /// The number of leading zero bits; the width, for zero.
        Clz = "clz",
        /// The number of trailing zero bits; the width, for zero.
        Ctz = "ctz",
        /// The number of one bits.
        Popcount = "popcount",
        /// The bytes in reverse order.
        ByteSwap = "bswap",
        /// The low 8 bits, sign-extended.
        SignExtend8 = "sext8",
        /// The low 16 bits, sign-extended.
        SignExtend16 = "sext16",
        /// A float with its sign bit cleared.
        Abs = "abs",
        /// A float's square root.
        Sqrt = "sqrt",
        /// A float rounded down.
        Floor = "floor",
        /// A float rounded up.
        Ceil = "ceil",
        /// A float rounded toward zero.
        Trunc = "trunc",
        /// A float rounded to the nearest integer, ties to even.
        Nearest = "nearest",
    }
}

named_enum! {
    /// An operation whose two operands and result have one type, and which cannot trap.
    ///
    /// Integers wrap. A shift or rotation takes its count modulo the width, and the count may be
    /// of either integer type.
    #[non_exhaustive]
    Binary {
        /// The sum.
        Add = "add",
        /// The difference.
        Sub = "sub",
        /// The product; its low half, for integers.
        Mul = "mul",
        /// The high half of the signed product.
        MulHigh = "mulhi",
        /// The high half of the unsigned product.
        UnsignedMulHigh = "umulhi",
        /// Bitwise and.
        And = "and",
        /// Bitwise or.
        Or = "or",
        /// Bitwise exclusive or.
        Xor = "xor",
        /// Shift left.
        Shl = "shl",
        /// Shift right, filling with zeros.
        Shr = "shr",
        /// Shift right, filling with the sign.
        Sar = "sar",
        /// Rotate left.
        Rotl = "rotl",
        /// Rotate right.
        Rotr = "rotr",
        /// The quotient of floats.
        FloatDiv = "fdiv",
        /// The lesser float; NaN if either is, and -0 is less than +0.
        Min = "min",
        /// The greater float; NaN if either is, and +0 is greater than -0.
        Max = "max",
        /// The first float with the sign of the second.
        CopySign = "copysign",
    }
}

impl Binary {
    /// Whether its operands can change places.
    pub(crate) const fn commutes(self) -> bool {
        use Binary::{Add, And, Mul, MulHigh, Or, UnsignedMulHigh, Xor};
        matches!(self, Add | Mul | MulHigh | UnsignedMulHigh | And | Or | Xor)
    }

    /// Whether the second operand is a count of bits.
    pub const fn is_shift(self) -> bool {
        matches!(self, Self::Shl | Self::Shr | Self::Sar | Self::Rotl | Self::Rotr)
    }
}

named_enum! {
    /// Integer arithmetic that traps with [`Trap::Overflow`] where it would wrap.
    Checked {
        /// The signed sum.
        Add = "add.checked",
        /// The signed difference.
        Sub = "sub.checked",
        /// The signed product.
        Mul = "mul.checked",
        /// The unsigned sum.
        UnsignedAdd = "uadd.checked",
        /// The unsigned difference.
        UnsignedSub = "usub.checked",
        /// The unsigned product.
        UnsignedMul = "umul.checked",
    }
}

named_enum! {
    /// Integer division, rounding toward zero. A zero divisor traps.
    Division {
        /// The signed quotient. The least integer divided by -1 traps with [`Trap::Overflow`].
        Div = "div",
        /// The signed remainder, with the sign of the dividend. Anything modulo -1 is 0.
        Rem = "rem",
        /// The unsigned quotient.
        UnsignedDiv = "udiv",
        /// The unsigned remainder.
        UnsignedRem = "urem",
    }
}

impl Division {
    /// Whether the operands are signed.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::Div | Self::Rem)
    }
}

named_enum! {
    /// A comparison of two values of one type, giving the `i32` 1 or 0.
    ///
    /// All but `v128` have equality. Only `ne` holds for a NaN. The unsigned orders also apply to two
    /// byrefs into one object.
    Condition {
        /// Equal.
        Eq = "eq",
        /// Not equal.
        Ne = "ne",
        /// Less, as signed integers or floats.
        Lt = "lt",
        /// Less or equal, as signed integers or floats.
        Le = "le",
        /// Greater, as signed integers or floats.
        Gt = "gt",
        /// Greater or equal, as signed integers or floats.
        Ge = "ge",
        /// Less, unsigned.
        UnsignedLt = "ult",
        /// Less or equal, unsigned.
        UnsignedLe = "ule",
        /// Greater, unsigned.
        UnsignedGt = "ugt",
        /// Greater or equal, unsigned.
        UnsignedGe = "uge",
    }
}

impl Condition {
    /// The condition that means the same with the operands exchanged.
    pub const fn swapped(self) -> Self {
        match self {
            Self::Eq => Self::Eq,
            Self::Ne => Self::Ne,
            Self::Lt => Self::Gt,
            Self::Le => Self::Ge,
            Self::Gt => Self::Lt,
            Self::Ge => Self::Le,
            Self::UnsignedLt => Self::UnsignedGt,
            Self::UnsignedLe => Self::UnsignedGe,
            Self::UnsignedGt => Self::UnsignedLt,
            Self::UnsignedGe => Self::UnsignedLe,
        }
    }
}

named_enum! {
    /// A change of type.
    #[non_exhaustive]
    Conversion {
        /// `i32` to `i64`, signed.
        SignExtend = "sext",
        /// `i32` to `i64`, unsigned.
        ZeroExtend = "zext",
        /// `i64` to `i32`, keeping the low half.
        Narrow = "narrow",
        /// A signed integer to the nearest float.
        FromSigned = "from_int",
        /// An unsigned integer to the nearest float.
        FromUnsigned = "from_uint",
        /// A float to a signed integer, toward zero and saturating. NaN gives 0.
        ToSigned = "to_int",
        /// A float to an unsigned integer, toward zero and saturating. NaN gives 0.
        ToUnsigned = "to_uint",
        /// `f32` to `f64`.
        Promote = "promote",
        /// `f64` to the nearest `f32`.
        Demote = "demote",
        /// The same bits, from an integer to a float of its width or back.
        Bitcast = "bitcast",
        /// A `ref` or `byref` to its present address, as an `i64`. Allowed only in a no-GC region,
        /// and nothing computed from it may leave the region.
        ToRaw = "to_raw",
        /// A `ref` or `byref` to its address, as an ordinary `i64`. An object must be held by a
        /// pinned slot for as long as the address is used.
        ToPinned = "to_pinned",
        /// An `i64` address to a `byref`. It lies outside the heap, or came from one of those two.
        FromRaw = "from_raw",
    }
}

named_enum! {
    /// An operation on `tagged` words.
    TagOp {
        /// Whether the word holds a ref, as an `i32`.
        IsRef = "is_ref",
        /// The bits under the host's tag mask, as an `i64`.
        TagOf = "tag_of",
        /// A `ref` as a word.
        WrapRef = "wrap_ref",
        /// The `ref` in a word, which must hold one.
        UnwrapRef = "unwrap_ref",
        /// An `i64` as a word. Its bits must not have the tag of a ref.
        WrapBits = "wrap_bits",
        /// The bits of a word, which must not hold a ref.
        UnwrapBits = "unwrap_bits",
    }
}

named_enum! {
    /// Why a program cannot go on.
    #[non_exhaustive]
    Trap {
        /// An access through null.
        NullReference = "null_reference",
        /// A failed bounds check.
        IndexOutOfRange = "index_out_of_range",
        /// A zero divisor.
        DivisionByZero = "division_by_zero",
        /// A result that does not fit.
        Overflow = "overflow",
        /// An allocation whose length is negative or above [`TAIL_LENGTH`](crate::limits::TAIL_LENGTH).
        BadLength = "bad_length",
        /// A frame that would pass the stack limit.
        StackOverflow = "stack_overflow",
        /// A place that the front end believed control could not reach.
        Unreachable = "unreachable",
        /// A failed check of the front end's own.
        Assertion = "assertion",
    }
}
