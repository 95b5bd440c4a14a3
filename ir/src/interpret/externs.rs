//! What passes between a program and whoever runs it.

use super::Cause;
use super::memory::Memory;
use super::stop::fault;
use super::vector::joined;
use crate::host::Event;
use crate::{Convention, Symbol, Type};

/// An argument or a result.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Datum {
    /// An `i32`.
    I32(i32),
    /// An `i64`.
    I64(i64),
    /// An `f32`.
    F32(f32),
    /// An `f64`.
    F64(f64),
    /// A `ref`.
    Ref(Pointer),
    /// A `byref`.
    Byref(Pointer),
    /// A `tagged` word.
    Tagged(Pointer),
    /// A `v128`.
    V128(u128),
}

/// A word that the collector must see. Holding one does not keep its object alive, so it is good
/// only until the program runs on. The default is null.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pointer(u64);

impl Datum {
    /// Its type.
    pub fn ty(self) -> Type {
        match self {
            Self::I32(_) => Type::I32,
            Self::I64(_) => Type::I64,
            Self::F32(_) => Type::F32,
            Self::F64(_) => Type::F64,
            Self::Ref(_) => Type::Ref,
            Self::Byref(_) => Type::Byref,
            Self::Tagged(_) => Type::Tagged,
            Self::V128(_) => Type::V128,
        }
    }

    pub(super) fn bits(self) -> u64 {
        match self {
            Self::I32(n) => (n as u32).into(),
            Self::I64(n) => n as u64,
            Self::F32(x) => x.to_bits().into(),
            Self::F64(x) => x.to_bits(),
            Self::Ref(word) | Self::Byref(word) | Self::Tagged(word) => word.0,
            Self::V128(bits) => bits as u64,
        }
    }

    /// The upper half of a vector, or else zero.
    pub(super) fn upper_bits(self) -> u64 {
        if let Self::V128(bits) = self { (bits >> 64) as u64 } else { 0 }
    }

    /// Only a vector has an `upper` half.
    pub(super) fn new(ty: Type, bits: u64, upper: impl FnOnce() -> u64) -> Self {
        match ty {
            Type::I32 => Self::I32(bits as i32),
            Type::I64 => Self::I64(bits as i64),
            Type::F32 => Self::F32(f32::from_bits(bits as u32)),
            Type::F64 => Self::F64(f64::from_bits(bits)),
            Type::Ref => Self::Ref(Pointer(bits)),
            Type::Byref => Self::Byref(Pointer(bits)),
            Type::Tagged => Self::Tagged(Pointer(bits)),
            Type::V128 => Self::V128(joined(bits, upper())),
        }
    }
}

/// Checks that `data` have the `expected` types, or else lists both.
pub(super) fn check_types(
    data: &[Datum],
    expected: impl Iterator<Item = Type> + Clone,
) -> Result<(), String> {
    fn list(types: impl Iterator<Item = Type>) -> String {
        types.map(Type::name).collect::<Vec<_>>().join(", ")
    }
    let found = data.iter().map(|datum| datum.ty());
    match found.clone().eq(expected.clone()) {
        true => Ok(()),
        false => Err(format!("({}), not ({})", list(expected), list(found))),
    }
}

/// The functions that a module declares as `extern`.
pub trait Externs {
    /// Runs the function `symbol`. The arguments have the types that the module declared, which
    /// need not be the ones expected. A struct, as an argument or a result, is a byref to it.
    fn call(&mut self, symbol: &str, args: &[Datum], guest: Guest<'_>) -> Result<Reply, Cause>;

    /// Is told what a profiler's hooks would be.
    fn observe(&mut self, _event: Event, _function: &Symbol) {}
}

/// The externs of a module that calls none.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoExterns;

impl Externs for NoExterns {
    fn call(&mut self, symbol: &str, _: &[Datum], _: Guest<'_>) -> Result<Reply, Cause> {
        Err(Cause::Extern(format!("nothing defines `{}`", symbol.escape_debug()).into()))
    }
}

/// How an extern ends.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Reply {
    /// With these results.
    Return(Vec<Datum>),
    /// By calling a function of the program, whose results become the extern's.
    CallBack {
        /// The function's address.
        code: i64,
        /// The convention that the function must have.
        convention: Convention,
        /// Its arguments.
        args: Vec<Datum>,
    },
    /// By starting a thread on a function of the program. The result is the thread's number, an `i64`
    /// that counts from 1.
    Spawn {
        /// The function's address.
        code: i64,
        /// The convention that the function must have.
        convention: Convention,
        /// Its arguments.
        args: Vec<Datum>,
    },
    /// With the results of the thread of this number, which only one call can have. Until it has
    /// ended, the extern is called again and again.
    Join(i64),
    /// With no result, and the next thread's turn.
    Yield,
}

/// An extern's view of the program that called it.
#[derive(Clone, Copy, Debug)]
pub struct Guest<'a> {
    pub(super) memory: &'a Memory<'a>,
    pub(super) in_no_gc_region: bool,
}

impl<'a> Guest<'a> {
    /// The `length` bytes behind an `i64` address, a `ref` or a `byref`. They are checked as the
    /// program's own loads are.
    pub fn bytes(self, address: Datum, length: i64) -> Result<&'a [u8], Cause> {
        let Ok(length) = u64::try_from(length) else { return fault!("a read of {length} bytes") };
        let address = match address.ty() {
            Type::I64 => self.memory.check_raw(address.bits(), self.in_no_gc_region)?,
            Type::Ref | Type::Byref => address.bits(),
            ty => return fault!("a value of type {ty} is used as an address"),
        };
        self.memory.scalars(address, length)
    }
}
