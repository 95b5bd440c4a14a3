//! Facts about a function's control flow and addresses. Each analysis keeps its buffers between functions, and
//! none recurses.

mod depth_first;
mod dominators;
mod frontiers;
mod grouped;
mod origin;

pub use depth_first::DepthFirst;
pub(crate) use dominators::Dominators;
pub(crate) use frontiers::Frontiers;
pub(crate) use grouped::Grouped;
pub(crate) use origin::{Origin, Region};
