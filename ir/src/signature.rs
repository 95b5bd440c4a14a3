//! What a caller must know about a callee.

use std::fmt;
use std::sync::Arc;

use crate::{Symbol, Type};

named_enum! {
    /// How arguments and results travel.
    Convention {
        /// Rootwise's own: the platform's argument registers, more result registers, and a callee
        /// that pops its stack arguments.
        Rootwise = "rootwise",
        /// The platform's C convention. Two results travel as a struct of two 8-byte fields.
        C = "c",
    }
}

/// An integer register, named by its job so that one description serves every target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// The register of the n-th integer argument.
    Argument(u8),
    /// The register of the n-th integer result.
    Result(u8),
    /// The n-th scratch register that carries no ordinary argument. Every target has two.
    Hidden(u8),
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Argument(n) => write!(f, "argument{n}"),
            Self::Result(n) => write!(f, "result{n}"),
            Self::Hidden(n) => write!(f, "hidden{n}"),
        }
    }
}

/// A parameter or a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Param {
    /// Its type.
    pub ty: Type,
    /// Its register, if the convention is not to choose one.
    pub register: Option<Role>,
}

impl Param {
    /// A parameter or result that travels in `register`.
    pub fn fixed(ty: Type, register: Role) -> Self {
        Self { ty, register: Some(register) }
    }
}

impl From<Type> for Param {
    fn from(ty: Type) -> Self {
        Self { ty, register: None }
    }
}

/// The registers that a callee may overwrite, besides those of its results.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Clobbers {
    /// Every register that the platform does not call callee-saved.
    Volatile,
    /// Only these. Values, and so roots, stay in all other registers across the call.
    Only(Vec<Role>),
}

/// The types, registers and effects of a call.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Signature {
    /// The parameters.
    pub params: Vec<Param>,
    /// The results.
    pub results: Vec<Param>,
    /// How they travel.
    pub convention: Convention,
    /// What the callee overwrites.
    pub clobbers: Clobbers,
    /// Whether objects may move during the call.
    pub collects: bool,
    /// Whether the call may return.
    pub returns: bool,
}

impl Signature {
    /// An ordinary function in Rootwise's own convention.
    pub fn new(
        params: impl IntoIterator<Item = Type>,
        results: impl IntoIterator<Item = Type>,
    ) -> Self {
        Self::with_registers(
            params.into_iter().map(Param::from),
            results.into_iter().map(Param::from),
        )
    }

    /// Like [`Signature::new`], where some parameters or results have fixed registers.
    pub fn with_registers(
        params: impl IntoIterator<Item = Param>,
        results: impl IntoIterator<Item = Param>,
    ) -> Self {
        Self {
            params: params.into_iter().collect(),
            results: results.into_iter().collect(),
            convention: Convention::Rootwise,
            clobbers: Clobbers::Volatile,
            collects: true,
            returns: true,
        }
    }

    /// The same in the platform's C convention.
    pub fn c(self) -> Self {
        Self { convention: Convention::C, ..self }
    }

    /// The same for a callee that overwrites only `registers` and its results.
    pub fn clobbering(self, registers: impl IntoIterator<Item = Role>) -> Self {
        Self { clobbers: Clobbers::Only(registers.into_iter().collect()), ..self }
    }

    /// The same for a callee during which no object moves.
    pub fn no_gc(self) -> Self {
        Self { collects: false, ..self }
    }

    /// The same for a callee that never returns.
    pub fn no_return(self) -> Self {
        Self { returns: false, ..self }
    }

    /// The types of the parameters.
    pub fn param_types(&self) -> impl ExactSizeIterator<Item = Type> + Clone + '_ {
        self.params.iter().map(|param| param.ty)
    }

    /// The types of the results.
    pub fn result_types(&self) -> impl ExactSizeIterator<Item = Type> + Clone + '_ {
        self.results.iter().map(|result| result.ty)
    }
}

/// Something to call by name: a compiled function, or a routine of the runtime. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Callee {
    /// Its name.
    pub symbol: Symbol,
    /// How to call it.
    pub signature: Arc<Signature>,
}

impl Callee {
    /// Describes the function named `symbol`.
    pub fn new(symbol: impl Into<Symbol>, signature: impl Into<Arc<Signature>>) -> Self {
        Self { symbol: symbol.into(), signature: signature.into() }
    }
}
