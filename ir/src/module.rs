//! A whole program: functions, and the symbols they refer to.

use std::sync::Arc;

use crate::{Function, Layout, Signature, Symbol, Type};

/// What one `.rw` file holds.
///
/// A [`Function`] compiles on its own; a module only gives meaning to its symbols, for a loader
/// or the interpreter. [`validate_module`](crate::validate_module) checks that they agree.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Module {
    /// The functions.
    pub functions: Vec<Function>,
    /// The symbols that are defined elsewhere.
    pub externs: Vec<Extern>,
    /// The mutable cells.
    pub globals: Vec<Global>,
    /// The read-only bytes.
    pub data: Vec<Data>,
    /// The objects that exist before the program starts.
    pub heap_constants: Vec<HeapConstant>,
}

impl Module {
    /// The function called `name`.
    pub fn function(&self, name: &str) -> Option<&Function> {
        self.functions.iter().find(|function| function.name().as_str() == name)
    }
}

/// A symbol that the host defines.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Extern {
    /// Its name.
    pub symbol: Symbol,
    /// How to call it, if it is a function.
    pub signature: Option<Arc<Signature>>,
}

impl Extern {
    /// Declares a function if it has a `signature`, and otherwise data.
    pub fn new(symbol: impl Into<Symbol>, signature: Option<Arc<Signature>>) -> Self {
        Self { symbol: symbol.into(), signature }
    }
}

/// A mutable cell of one value. A `ref` or `tagged` global is a root.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Global {
    /// The symbol of its address.
    pub symbol: Symbol,
    /// What it holds; neither `byref` nor `v128`.
    pub ty: Type,
    /// The bits of its first value; zero for a pointer.
    pub initial: u64,
    /// Whether each thread has one of its own. Its address then comes from
    /// [`Op::ThreadAddress`](crate::Op::ThreadAddress).
    pub per_thread: bool,
}

impl Global {
    /// One that starts as zero, and that all threads share.
    pub fn new(symbol: impl Into<Symbol>, ty: Type) -> Self {
        Self { symbol: symbol.into(), ty, initial: 0, per_thread: false }
    }
}

/// Read-only bytes, aligned to 8.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Data {
    /// The symbol of their address.
    pub symbol: Symbol,
    /// The bytes.
    pub bytes: Vec<u8>,
}

impl Data {
    /// Puts `bytes` at `symbol`.
    pub fn new(symbol: impl Into<Symbol>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { symbol: symbol.into(), bytes: bytes.into() }
    }
}

/// An object that is allocated when the module is loaded. Code reaches it through a cell that the
/// collector updates, with [`Op::HeapConstant`](crate::Op::HeapConstant).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeapConstant {
    /// The symbol of the cell.
    pub symbol: Symbol,
    /// The object's layout. Its fields start as zero, but for the tail's length.
    pub layout: Layout,
    /// The contents of its tail: whole elements, all zero if they are pointers.
    pub tail: Vec<u8>,
}

impl HeapConstant {
    /// An object of `layout`, with nothing in its tail.
    pub fn new(symbol: impl Into<Symbol>, layout: &Layout) -> Self {
        Self { symbol: symbol.into(), layout: layout.clone(), tail: Vec::new() }
    }
}
