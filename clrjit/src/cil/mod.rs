//! CIL, as ECMA-335 defines it, decoded into instructions with their prefixes and operands.

mod decode;
mod mentions;
mod regions;

pub(crate) use decode::{decode, only_throws};
pub(crate) use mentions::{Mentions, mentions};
pub(crate) use regions::{Catcher, Regions, Scope};
use rootwise::ir::{Binary, Checked, Condition, Division, Storage};

use crate::runtime::Token;

pub(crate) struct Instruction {
    /// That of its first prefix. Targets are offsets too.
    pub(crate) offset: u32,
    pub(crate) op: Op,
    pub(crate) prefixes: Prefixes,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Prefixes {
    pub(crate) constraint: Option<Token>,
    pub(crate) is_volatile: bool,
    pub(crate) is_read_only: bool,
}

pub(crate) enum Op {
    Nothing,
    Duplicate,
    Pop,
    Null,
    I32(i32),
    I64(i64),
    F32(f32),
    F64(f64),
    String(Token),
    Handle(Token),
    SizeOf(Token),

    Local(Action, Local),
    Field(Action, Token),
    StaticField(Action, Token),
    Element(Action, TypeName),
    Length,
    LoadIndirect(TypeName),
    StoreIndirect(TypeName),
    CopyObject(Token),
    ClearObject(Token),
    CopyBytes,
    FillBytes,
    ReserveStack,

    Arithmetic(Arithmetic),
    Negate,
    Not,
    Compare(Comparison),
    Convert(Conversion),
    CheckFinite,

    Call(Token),
    VirtualCall(Token),
    IndirectCall(Token),
    MethodAddress(Token),
    VirtualAddress(Token),
    New(Token),
    NewArray(Token),
    Box(Token),
    UnboxAddress(Token),
    Unbox(Token),
    Cast(Token),
    IsInstance(Token),

    Jump(u32),
    /// Jumps if a value is, or else is not, other than zero.
    JumpIf(bool, u32),
    JumpIfCompares(Comparison, u32),
    Switch(Box<[u32]>),
    Return,
    Leave(u32),
    EndFinally,
    EndFilter,
    Throw,
    Rethrow,

    /// The method is declined for this reason, if the instruction can be reached.
    Unsupported(&'static str),
}

impl Op {
    pub(crate) fn ends_block(&self) -> bool {
        use Op::*;
        !self.targets().is_empty()
            || matches!(
                self,
                Switch(_) | Return | EndFinally | EndFilter | Throw | Rethrow | Unsupported(_)
            )
    }

    pub(crate) fn calls(&self) -> bool {
        use Op::*;
        matches!(self, Call(_) | VirtualCall(_) | IndirectCall(_) | New(_) | NewArray(_) | Box(_))
    }

    pub(crate) fn targets(&self) -> &[u32] {
        match self {
            Self::Jump(target)
            | Self::JumpIf(_, target)
            | Self::JumpIfCompares(_, target)
            | Self::Leave(target) => std::slice::from_ref(target),
            Self::Switch(targets) => targets,
            _ => &[],
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Load,
    Store,
    Address,
}

#[derive(Clone, Copy)]
pub(crate) enum Local {
    Argument(u16),
    Variable(u16),
}

/// A type that is part of the opcode, or else its operand.
#[derive(Clone, Copy)]
pub(crate) enum TypeName {
    Scalar(Storage),
    Token(Token),
}

#[derive(Clone, Copy)]
pub(crate) enum Arithmetic {
    Wrapping(Binary),
    Checked(Checked),
    Divide(Division),
}

/// An unsigned order also holds if a float is NaN.
#[derive(Clone, Copy)]
pub(crate) struct Comparison(pub(crate) Condition);

#[derive(Clone, Copy)]
pub(crate) struct Conversion {
    pub(crate) to: Number,
    pub(crate) is_checked: bool,
    pub(crate) is_from_unsigned: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Number {
    /// Of so many bits.
    Signed(u32),
    Unsigned(u32),
    Float(u32),
}
