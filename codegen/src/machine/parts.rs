//! Parts of instructions that every target has.

use rootwise_ir::{self as ir, BumpRef, Slot, SymbolRef, Type};
use rootwise_lsra::Reg;

use super::operands::Walk;
use super::{CallSite, Operands, Var};

/// The width of an operation on scalars. For floats, single and double.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    /// 32 bits.
    S32,
    /// 64 bits.
    S64,
}

impl Size {
    /// 32 or 64.
    #[inline]
    pub const fn bits(self) -> u8 {
        32 << self as u8
    }
}

impl From<Type> for Size {
    #[inline]
    fn from(ty: Type) -> Self {
        if ty.bits() == 32 { Self::S32 } else { Self::S64 }
    }
}

/// What an address counts from.
#[derive(Clone, Copy, Debug)]
pub enum Base {
    /// A register.
    Reg(Var),
    /// One of the IR's stack slots.
    Slot(Slot),
    /// A symbol that the host says is near.
    Symbol(SymbolRef),
}

impl Base {
    /// Declares its register.
    #[inline]
    pub fn read(&mut self, visit: &mut impl Operands) {
        match self {
            Self::Reg(base) => visit.read(base),
            Self::Slot(_) | Self::Symbol(_) => {}
        }
    }
}

/// An inline allocation, and the call that it falls back on.
#[derive(Clone, Copy, Debug)]
pub struct Bump {
    /// Where to read and write.
    pub plan: BumpRef,
    /// The header word, a constant.
    pub header: ir::Value,
    /// How far the cursor advances.
    pub size: BumpSize,
    /// The call. It declares the registers below: the length is read, the others written early.
    pub(crate) refill: CallSite,
    /// Where the new object must end up.
    pub object: Reg,
    /// Where the call takes the header. It may be `object`.
    pub(crate) header_register: Reg,
    /// Another register that may be overwritten.
    pub end: Var,
    /// Where the length is, if there is one.
    pub length: Option<Reg>,
}

/// The size of a new object, in bytes.
#[derive(Clone, Copy, Debug)]
pub enum BumpSize {
    /// A constant.
    Known(i32),
    /// In a register.
    In(Var),
}

impl Bump {
    /// Whether the fast path has no other use for the header's register, and so loads that for both.
    pub(crate) fn loads_header_first(&self) -> bool {
        self.header_register != self.object && self.end != self.header_register.into()
    }

    /// Declares its operands.
    #[inline]
    pub(super) fn operands(&mut self, visit: &mut impl Walk) {
        if self.end == Var::TEMP {
            visit.temp(&mut self.end);
        }
        match &mut self.size {
            BumpSize::Known(_) => {}
            BumpSize::In(size) => visit.read(size),
        }
        visit.call(self.refill);
    }
}
