//! What a caller must know about a callee.

use std::fmt;
use std::sync::Arc;

use crate::{Layout, Symbol, Type};

named_enum! {
    /// How arguments and results travel.
    #[non_exhaustive]
    Convention {
        /// Rootwise's own: the platform's argument registers, more result registers, and a callee
        /// that pops its stack arguments. A large struct is never passed by reference, so that any
        /// call can be a tail call.
        Rootwise = "rootwise",
        /// The platform's C convention. Two results travel as a struct of two 8-byte fields.
        C = "c",
    }
}

/// A register, named by its job so that one description serves every target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// The register of the n-th integer argument.
    Argument(u8),
    /// The register of the n-th integer result.
    Result(u8),
    /// The n-th scratch register that carries no ordinary argument. Every target has two.
    Hidden(u8),
    /// The register in which C passes the address of a return buffer.
    Buffer,
    /// The register of the n-th float argument, which is also that of the n-th float result.
    Float(u8),
    /// No register, but the next word of the stack arguments. For parameters.
    Stack,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Argument(n) => write!(f, "argument{n}"),
            Self::Result(n) => write!(f, "result{n}"),
            Self::Hidden(n) => write!(f, "hidden{n}"),
            Self::Buffer => f.write_str("buffer"),
            Self::Float(n) => write!(f, "float{n}"),
            Self::Stack => f.write_str("stack"),
        }
    }
}

/// A parameter or a result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Param {
    /// Its type. That of a struct is `byref`.
    pub ty: Type,
    /// Its register, if the convention is not to choose one. For a struct result, that of the
    /// return buffer, which it then has however small it is.
    pub register: Option<Role>,
    /// Its layout, if it is a struct. The operand is then the struct's address, and the struct is
    /// passed by value.
    pub layout: Option<Layout>,
}

impl Param {
    /// A parameter or result that travels in `register`.
    pub fn fixed(what: impl Into<Self>, register: Role) -> Self {
        Self { register: Some(register), ..what.into() }
    }
}

impl From<Type> for Param {
    fn from(ty: Type) -> Self {
        Self { ty, register: None, layout: None }
    }
}

impl From<&Layout> for Param {
    fn from(layout: &Layout) -> Self {
        Self { ty: Type::Byref, register: None, layout: Some(layout.clone()) }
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
        Self::of(params.into_iter().map(Param::from), results.into_iter().map(Param::from))
    }

    /// Like [`Signature::new`], where some parameters or results are structs or have fixed registers.
    pub fn of(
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

    /// The layout of the result, if that is a struct. It is then the only one. A call has no result
    /// values, but one more argument: the byref at which to put the struct.
    pub fn struct_result(&self) -> Option<&Layout> {
        self.results.first()?.layout.as_ref()
    }

    /// Whether it has neither a struct nor a vector, so that morph can leave it as it is.
    pub fn is_flat(&self) -> bool {
        let mut all = self.params.iter().chain(&self.results);
        all.all(|param| param.layout.is_none() && param.ty != Type::V128)
    }

    /// The layouts that it names.
    pub fn layouts(&self) -> impl Iterator<Item = &Layout> {
        self.params.iter().chain(&self.results).filter_map(|param| param.layout.as_ref())
    }
}

/// Something to call by name: a compiled function, or a routine of the runtime. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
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
