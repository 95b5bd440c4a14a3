//! The parts that instructions are made of.

use rootwise_codegen::ir::{Scale, Type};
use rootwise_codegen::machine::{Base, Operands, Size, Var};

/// `base + index * scale + displacement`.
#[derive(Clone, Copy, Debug)]
pub struct Mem {
    pub base: Base,
    pub index: Option<Var>,
    pub scale: Scale,
    pub displacement: i32,
    /// The type of what is there, for the verifier.
    pub holds: Type,
}

impl Mem {
    pub(crate) fn at(base: impl Into<Var>, displacement: i32) -> Self {
        let base = Base::Reg(base.into());
        Self { base, index: None, scale: Scale::One, displacement, holds: Type::I64 }
    }

    pub(crate) fn indexed(self, index: impl Into<Var>, scale: Scale) -> Self {
        Self { index: Some(index.into()), scale, ..self }
    }

    #[inline(always)]
    pub(super) fn read(&mut self, visit: &mut impl Operands) {
        self.base.read(visit);
        if let Some(index) = &mut self.index {
            visit.read(index);
        }
    }
}

/// A value to read, wherever it is.
#[derive(Clone, Copy, Debug)]
pub enum Rm {
    /// In a register, or in the place on the stack where the allocator keeps it.
    Var(Var),
    Mem(Mem),
    /// A constant in the function's data. The bits are split to keep the type small.
    Literal([u32; 2]),
}

impl Rm {
    pub(crate) fn literal(bits: u64) -> Self {
        Self::Literal([bits as u32, (bits >> 32) as u32])
    }

    #[inline(always)]
    pub(super) fn read(&mut self, visit: &mut impl Operands) {
        match self {
            Self::Var(var) => visit.read_anywhere(var),
            Self::Mem(mem) => mem.read(visit),
            Self::Literal(_) => {}
        }
    }
}

impl<T: Into<Var>> From<T> for Rm {
    fn from(var: T) -> Self {
        Self::Var(var.into())
    }
}

/// A register or a sign-extended immediate.
#[derive(Clone, Copy, Debug)]
pub enum Ri {
    Reg(Var),
    Imm(i32),
}

impl Ri {
    #[inline(always)]
    pub(super) fn read(&mut self, visit: &mut impl Operands) {
        match self {
            Self::Reg(var) => visit.read(var),
            Self::Imm(_) => {}
        }
    }
}

/// An [`Rm`] or a sign-extended immediate.
#[derive(Clone, Copy, Debug)]
pub enum Rmi {
    Rm(Rm),
    Imm(i32),
}

impl Rmi {
    #[inline(always)]
    pub(super) fn read(&mut self, visit: &mut impl Operands) {
        match self {
            Self::Rm(rm) => rm.read(visit),
            Self::Imm(_) => {}
        }
    }
}

/// A condition on the flags, numbered as in `jcc`, `setcc` and `cmovcc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cc {
    Overflow = 0,
    NoOverflow = 1,
    Below = 2,
    AboveOrEqual = 3,
    Equal = 4,
    NotEqual = 5,
    BelowOrEqual = 6,
    Above = 7,
    Parity = 10,
    NoParity = 11,
    Less = 12,
    GreaterOrEqual = 13,
    LessOrEqual = 14,
    Greater = 15,
}

impl std::ops::Not for Cc {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Overflow => Self::NoOverflow,
            Self::NoOverflow => Self::Overflow,
            Self::Below => Self::AboveOrEqual,
            Self::AboveOrEqual => Self::Below,
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::BelowOrEqual => Self::Above,
            Self::Above => Self::BelowOrEqual,
            Self::Parity => Self::NoParity,
            Self::NoParity => Self::Parity,
            Self::Less => Self::GreaterOrEqual,
            Self::GreaterOrEqual => Self::Less,
            Self::LessOrEqual => Self::Greater,
            Self::Greater => Self::LessOrEqual,
        }
    }
}

/// An instruction that only sets the flags. It is always fused with the one that reads them.
#[derive(Clone, Copy, Debug)]
pub struct Test {
    pub op: TestOp,
    pub size: Size,
    pub rm: Rm,
    pub ri: Ri,
    /// What the flags say when the test holds.
    pub cc: Cc,
}

#[derive(Clone, Copy, Debug)]
pub enum TestOp {
    /// `cmp rm, ri`
    Compare,
    /// `test rm, ri`
    Bits,
    /// `ucomiss ri, rm` or `ucomisd`
    Float,
}

impl std::ops::Not for Test {
    type Output = Self;

    fn not(self) -> Self {
        Self { cc: !self.cc, ..self }
    }
}

impl Test {
    #[inline(always)]
    pub(crate) fn read(&mut self, visit: &mut impl Operands) {
        self.rm.read(visit);
        self.ri.read(visit);
    }
}
