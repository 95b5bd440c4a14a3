//! A typed SSA IR for garbage-collected languages.
//!
//! Whether a value is a pointer that the collector must see is part of its [`Type`], so no pass
//! can lose track of one. This crate knows no machine and no object model:
//!
//! - [`Builder`] makes a [`Function`] from straight-line code and reassignable variables, and
//!   [`text`] does the same from `.rw` source. Both [`validate`] what they return.
//! - [`interpret`] gives a [`Module`] its reference result.
//! - `generate`, behind the feature of that name, makes random modules for fuzzing.
//! - [`Inline`] replaces calls by the bodies that the host gives.
//! - [`Optimize`] makes a function do the same with less.
//! - [`Morph`] rewrites structs, allocation, barriers, checks, polls and handlers into the few
//!   primitives that a target lowers, as the embedder's [`host::Host`] describes them.
//!
//! ```
//! use rootwise_ir::{Binary, Builder, Signature, Type};
//!
//! let mut b = Builder::new("double", Signature::new([Type::I64], [Type::I64]));
//! let x = b.param(0);
//! let sum = b.binary(Binary::Add, x, x);
//! b.ret(&[sum]);
//! let function = b.finish()?;
//! assert_eq!(function.inst_count(), 2);
//! # Ok::<(), rootwise_ir::Error>(())
//! ```

#![forbid(unsafe_code)]

#[macro_use]
mod named;

mod analysis;
mod builder;
mod entities;
mod error;
mod function;
#[cfg(feature = "generate")]
pub mod generate;
pub mod host;
mod inline;
pub mod interpret;
mod layout;
pub mod limits;
mod module;
mod morph;
mod op;
mod optimize;
mod platform;
mod scalarize;
mod signature;
mod ssa;
mod stored;
pub mod text;
mod types;
mod validate;

pub use builder::{Builder, Destination, Handler};
pub use entities::{
    Block, BumpRef, CasesRef, ClausesRef, Edge, Edges, InlinedRef, Inst, LayoutRef, SignatureRef,
    Slot, StructRef, Symbol, SymbolRef, Value, ValueList, Values, Variable, VectorRef,
};
pub use error::Error;
pub use function::{Case, Constant, Definition, Function, Inlined, Source};
pub use inline::{Inline, InlineOptions};
pub use layout::{Element, Field, Layout, LayoutBuilder, LayoutError, Leaf, Pointers, Tail};
pub use module::{Data, Extern, Global, HeapConstant, Module};
pub use morph::{Interruptible, Morph, MorphOptions};
use op::Effect;
pub use op::{
    Address, Atomic, Binary, BumpPlan, Call, Checked, Clause, Condition, Conversion, Division,
    Lanes, Op, Order, Scale, TagOp, Trap, Unary, VectorOp, VectorOperand,
};
pub use optimize::Optimize;
pub use platform::{Flattened, Piece, Platform};
pub use scalarize::Scalarize;
pub use signature::{Callee, Clobbers, Convention, Param, Role, Signature};
pub use types::{Storage, Type};
pub use validate::{validate, validate_module};

/// What the other crates of Rootwise need of this one. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::analysis::{DepthFirst, Scope, ScopeData, ScopeKind, Scopes};
    pub use crate::op::Effect;
    pub use crate::text::print::{Annotated, Mention};

    pub mod stored {
        pub use crate::stored::{Reader, Site, Stored, Unreadable, Writer};
    }
}
