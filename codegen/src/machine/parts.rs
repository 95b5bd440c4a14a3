//! Parts of instructions that every target has.

use rootwise_ir::{self as ir, BumpRef, Slot, SymbolRef};
use rootwise_lsra::Reg;

use super::{CallSite, Operands, Var};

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
    pub refill: CallSite,
    /// Where the new object must end up.
    pub object: Reg,
    /// Where the call takes the header. It may be `object`.
    pub header_register: Reg,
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
    /// Declares its operands.
    #[inline]
    pub fn operands(&mut self, visit: &mut impl Operands) {
        match &mut self.size {
            BumpSize::Known(_) => {}
            BumpSize::In(size) => visit.read(size),
        }
        visit.call(self.refill);
    }
}
