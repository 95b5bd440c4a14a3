//! Containers and a dataflow solver, which know nothing of registers.

mod bitset;
mod dataflow;
mod graph;
mod table;

pub(crate) use bitset::{BitSet, Word};
pub(crate) use dataflow::Dataflow;
pub(crate) use graph::Graph;
pub(crate) use table::{Table, refill, span};
