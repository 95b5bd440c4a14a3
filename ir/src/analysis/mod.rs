//! Facts about a function's control flow. Each analysis keeps its buffers between functions, and
//! none recurses.

mod depth_first;
mod dominators;
mod frontiers;
mod grouped;

pub use depth_first::DepthFirst;
pub(crate) use dominators::Dominators;
pub(crate) use frontiers::Frontiers;
pub(crate) use grouped::Grouped;
