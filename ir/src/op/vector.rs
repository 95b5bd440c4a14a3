//! Operations on the lanes of a `v128`.
//!
//! An operation that shares its name with a scalar one does the same in each lane.

use crate::{Binary, Condition, Storage, Type, Unary};

named_enum! {
    /// How an operation divides a `v128`. Lane 0 has the lowest bits, and the lowest address.
    Lanes {
        /// Sixteen 8-bit integers.
        I8x16 = "i8x16",
        /// Eight 16-bit integers.
        I16x8 = "i16x8",
        /// Four `i32`s.
        I32x4 = "i32x4",
        /// Two `i64`s.
        I64x2 = "i64x2",
        /// Four `f32`s.
        F32x4 = "f32x4",
        /// Two `f64`s.
        F64x2 = "f64x2",
    }
}

impl Lanes {
    /// How one lane lies in memory.
    pub const fn storage(self) -> Storage {
        match self {
            Self::I8x16 => Storage::I8,
            Self::I16x8 => Storage::I16,
            Self::I32x4 => Storage::I32,
            Self::I64x2 => Storage::I64,
            Self::F32x4 => Storage::F32,
            Self::F64x2 => Storage::F64,
        }
    }

    /// The type of one lane on its own. A narrow lane is the low bits of an `i32`.
    pub const fn scalar(self) -> Type {
        self.storage().ty()
    }

    /// The width of one lane in bits.
    pub const fn bits(self) -> u32 {
        8 * self.storage().bytes()
    }

    /// How many lanes there are.
    pub const fn count(self) -> u32 {
        128 / self.bits()
    }

    /// Whether the lanes are floats.
    pub const fn is_float(self) -> bool {
        self.scalar().is_float()
    }

    /// The integer lanes of the same width.
    #[doc(hidden)]
    pub const fn as_int(self) -> Self {
        match self {
            Self::F32x4 => Self::I32x4,
            Self::F64x2 => Self::I64x2,
            _ => self,
        }
    }

    /// The bits of a lane with all of them set.
    #[doc(hidden)]
    pub const fn ones(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The bits of one lane of `vector`, zero-extended.
    pub const fn get(self, vector: u128, lane: u32) -> u64 {
        (vector >> (lane * self.bits())) as u64 & self.ones()
    }

    /// The vector in which each lane has the low bits of `lane(index)`.
    pub fn build(self, mut lane: impl FnMut(u32) -> u64) -> u128 {
        (0..self.count()).map(|at| u128::from(lane(at) & self.ones()) << (at * self.bits())).sum()
    }

    /// The vector in which every lane has the low bits of `bits`.
    pub fn splat(self, bits: u64) -> u128 {
        self.build(|_| bits)
    }
}

named_enum! {
    /// An operation on vectors. None can trap. A conversion's [`Lanes`] are those of its result.
    #[non_exhaustive]
    VectorOp {
        /// A scalar in every lane.
        Splat = "splat",
        /// One lane, zero-extended if it is narrow.
        Extract = "extract",
        /// The vector with one lane replaced.
        Insert = "insert",
        /// Bytes of two vectors, chosen by the bytes of a constant: 0 to 15, then 16 to 31.
        Shuffle = "shuffle",

        /// The sum.
        Add = "add",
        /// The difference.
        Sub = "sub",
        /// The product; its low half, for integers.
        Mul = "mul",
        /// The negation.
        Neg = "neg",
        /// The magnitude. The least integer stays as it is.
        Abs = "abs",
        /// The lesser, as signed integers or floats.
        Min = "min",
        /// The greater, as signed integers or floats.
        Max = "max",
        /// The lesser, unsigned.
        UnsignedMin = "umin",
        /// The greater, unsigned.
        UnsignedMax = "umax",
        /// The signed sum, saturating.
        AddSaturating = "add_sat",
        /// The signed difference, saturating.
        SubSaturating = "sub_sat",
        /// The unsigned sum, saturating.
        UnsignedAddSaturating = "uadd_sat",
        /// The unsigned difference, saturating.
        UnsignedSubSaturating = "usub_sat",
        /// The quotient of floats.
        FloatDiv = "fdiv",
        /// The square root.
        Sqrt = "sqrt",
        /// Rounded down.
        Floor = "floor",
        /// Rounded up.
        Ceil = "ceil",
        /// Rounded toward zero.
        Trunc = "trunc",
        /// Rounded to the nearest integer, ties to even.
        Nearest = "nearest",

        /// Bitwise and.
        And = "and",
        /// Bitwise or.
        Or = "or",
        /// Bitwise exclusive or.
        Xor = "xor",
        /// Bitwise complement.
        Not = "not",
        /// The bits of the second vector where the first has ones, and of the third elsewhere.
        Select = "select",
        /// Shift left, by an `i32` modulo the width of a lane.
        Shl = "shl",
        /// Shift right likewise, filling with zeros.
        Shr = "shr",
        /// Shift right likewise, filling with the sign.
        Sar = "sar",

        /// Equal. A comparison sets all the bits of a lane where it holds, and none elsewhere.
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
        /// An `i32` whose bit `n` is the top bit of lane `n`.
        Bitmask = "bitmask",
        /// The `i32` 1 if any lane is not zero, else 0.
        Any = "any",
        /// The `i32` 1 if no lane is zero, else 0.
        All = "all",

        /// Signed integers to the nearest floats of their width.
        FromSigned = "from_int",
        /// Unsigned integers to the nearest floats of their width.
        FromUnsigned = "from_uint",
        /// Floats to signed integers of their width, toward zero and saturating. NaN gives 0.
        ToSigned = "to_int",
        /// Floats to unsigned integers of their width, toward zero and saturating. NaN gives 0.
        ToUnsigned = "to_uint",
        /// The two low `f32`s as `f64`s.
        Promote = "promote",
        /// Two `f64`s as the nearest `f32`s, and then two zeros.
        Demote = "demote",
        /// The lower half of the lanes, sign-extended to twice their width.
        SignExtendLow = "sext_low",
        /// The upper half of the lanes, sign-extended to twice their width.
        SignExtendHigh = "sext_high",
        /// The lower half of the lanes, zero-extended to twice their width.
        ZeroExtendLow = "zext_low",
        /// The upper half of the lanes, zero-extended to twice their width.
        ZeroExtendHigh = "zext_high",
        /// The signed lanes of two vectors in turn, saturated to signed ones of half the width.
        NarrowSaturating = "narrow_sat",
        /// The signed lanes of two vectors in turn, saturated to unsigned ones of half the width.
        UnsignedNarrowSaturating = "unarrow_sat",
    }
}

/// What a [`VectorOp`] takes in one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum VectorOperand {
    /// A `v128`.
    Vector,
    /// The value of one lane.
    Scalar,
    /// A count of bits, an `i32`.
    Count,
    /// The number of a lane, a literal `i32`.
    Lane,
    /// A constant `v128` whose bytes are all less than 32.
    Pattern,
}

impl VectorOperand {
    /// Its type.
    pub const fn ty(self, lanes: Lanes) -> Type {
        match self {
            Self::Vector | Self::Pattern => Type::V128,
            Self::Scalar => lanes.scalar(),
            Self::Count | Self::Lane => Type::I32,
        }
    }
}

impl VectorOp {
    /// The lanes that it works on.
    pub const fn lanes(self) -> &'static [Lanes] {
        use {Lanes::*, VectorOp::*};
        match self {
            Splat | Extract | Insert | Add | Sub | Mul | Neg | Abs | Min | Max | And | Or | Xor
            | Not | Select | Eq | Ne | Lt | Le | Gt | Ge | Bitmask => Lanes::ALL,
            UnsignedMin | UnsignedMax | Shl | Shr | Sar | UnsignedLt | UnsignedLe | UnsignedGt
            | UnsignedGe | Any | All => &[I8x16, I16x8, I32x4, I64x2],
            AddSaturating | SubSaturating | UnsignedAddSaturating | UnsignedSubSaturating => {
                &[I8x16, I16x8]
            }
            NarrowSaturating | UnsignedNarrowSaturating => &[I8x16, I16x8],
            FloatDiv | Sqrt | Floor | Ceil | Trunc | Nearest | FromSigned | FromUnsigned => {
                &[F32x4, F64x2]
            }
            ToSigned | ToUnsigned => &[I32x4, I64x2],
            SignExtendLow | SignExtendHigh | ZeroExtendLow | ZeroExtendHigh => {
                &[I16x8, I32x4, I64x2]
            }
            Shuffle => &[I8x16],
            Promote => &[F64x2],
            Demote => &[F32x4],
        }
    }

    /// What it takes.
    pub const fn operands(self) -> &'static [VectorOperand] {
        use {VectorOp::*, VectorOperand::*};
        match self {
            Splat => &[Scalar],
            Extract => &[Vector, Lane],
            Insert => &[Vector, Lane, Scalar],
            Shuffle => &[Vector, Vector, Pattern],
            Select => &[Vector, Vector, Vector],
            Shl | Shr | Sar => &[Vector, Count],
            Neg | Abs | Sqrt | Floor | Ceil | Trunc | Nearest | Not | Bitmask | Any | All
            | FromSigned | FromUnsigned | ToSigned | ToUnsigned | Promote | Demote
            | SignExtendLow | SignExtendHigh | ZeroExtendLow | ZeroExtendHigh => &[Vector],
            Add | Sub | Mul | Min | Max | UnsignedMin | UnsignedMax | FloatDiv | And | Or | Xor
            | Eq | Ne | Lt | Le | Gt | Ge | UnsignedLt | UnsignedLe | UnsignedGt | UnsignedGe => {
                &[Vector, Vector]
            }
            AddSaturating | SubSaturating | UnsignedAddSaturating | UnsignedSubSaturating => {
                &[Vector, Vector]
            }
            NarrowSaturating | UnsignedNarrowSaturating => &[Vector, Vector],
        }
    }

    /// The type of its result.
    pub const fn result(self, lanes: Lanes) -> Type {
        match self {
            Self::Extract => lanes.scalar(),
            Self::Bitmask | Self::Any | Self::All => Type::I32,
            _ => Type::V128,
        }
    }

    /// The lanes of the vectors that it takes, when it is given `lanes` that it works on.
    pub const fn source(self, lanes: Lanes) -> Lanes {
        use {Lanes::*, VectorOp::*};
        match (self, lanes) {
            (FromSigned | FromUnsigned, _) => lanes.as_int(),
            (ToSigned | ToUnsigned, I32x4) | (Promote, _) => F32x4,
            (ToSigned | ToUnsigned | Demote, _) => F64x2,
            (SignExtendLow | SignExtendHigh | ZeroExtendLow | ZeroExtendHigh, _) => match lanes {
                I16x8 => I8x16,
                I32x4 => I16x8,
                _ => I32x4,
            },
            (NarrowSaturating | UnsignedNarrowSaturating, I8x16) => I16x8,
            (NarrowSaturating | UnsignedNarrowSaturating, _) => I32x4,
            _ => lanes,
        }
    }

    /// The scalar comparison that it makes in each lane, if it is one.
    pub fn condition(self) -> Option<Condition> {
        Condition::from_name(self.name())
    }

    /// The scalar operation on one value that has its name.
    pub(crate) fn unary(self) -> Option<Unary> {
        Unary::from_name(self.name())
    }

    /// The scalar operation on two values that has its name.
    pub(crate) fn binary(self) -> Option<Binary> {
        Binary::from_name(self.name())
    }
}
