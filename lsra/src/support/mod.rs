//! Containers and a dataflow solver, which know nothing of registers.

mod bitset;
mod dataflow;
mod graph;
mod live_sets;
mod table;

pub(crate) use bitset::{BitSet, chunk_and_bit, members};
pub(crate) use dataflow::Dataflow;
pub(crate) use graph::Graph;
pub(crate) use live_sets::{Change, LiveSets};
pub(crate) use table::{Table, refill, span};
