//! Facts about a function's control flow and addresses. No analysis recurses.

mod depth_first;
mod dominators;
mod frontiers;
mod grouped;
mod liveness;
mod origin;
mod scopes;

pub use depth_first::DepthFirst;
pub(crate) use dominators::{Arrival, Dominators};
pub(crate) use frontiers::Frontiers;
pub(crate) use grouped::Grouped;
pub(crate) use liveness::live_into;
pub(crate) use origin::{Origin, Region};
pub use scopes::{Scope, ScopeData, ScopeKind, Scopes};
