//! What a run is given, and what it counts.

use std::fmt;
use std::time::Duration;

use super::Tagging;

/// How a [`Runtime`](super::Runtime) behaves. Start from the default and set the fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunOptions {
    /// The bytes that may stay alive through a full collection: 1 GiB by default. A value above
    /// [`RunOptions::MAX_HEAP_LIMIT`] counts as that.
    pub heap_limit: u64,
    /// The encoding of tagged words.
    pub tagging: Tagging,
    /// When to collect without need.
    pub stress: Option<GcStress>,
    /// Under [`GcStress::Instruction`], how many compiled instructions may run, on all threads.
    pub step_budget: Option<u64>,
}

impl RunOptions {
    /// The old space must fit the 4 GiB that the card table can tell apart.
    pub const MAX_HEAP_LIMIT: u64 = 3 << 30;
}

impl Default for RunOptions {
    fn default() -> Self {
        Self { heap_limit: 1 << 30, tagging: Tagging::default(), stress: None, step_budget: None }
    }
}

/// A stress mode. Each includes those before it, and in all of them a collection moves every
/// unpinned object, poisons the old copies, and checks each root, field and barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum GcStress {
    /// Collect at every allocation.
    Alloc,
    /// Collect at every poll, and in every routine that may collect.
    Safepoint,
    /// Single-step compiled code, and collect at every stopping place. Most small allocations then
    /// take the inline path, which has stopping places of its own.
    Instruction,
}

/// What a runtime has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Collections of any kind.
    pub collections: u64,
    /// Objects copied, over all collections.
    pub objects_moved: u64,
    /// The processor time of all collections, finding the roots included. It stays zero under stress,
    /// whose runs are exactly repeatable.
    pub collector_time: Duration,
    /// Calls of `spawn`.
    pub threads_started: u64,
    /// The collections that stopped some thread by a signal, and not at a call's return address.
    pub collections_by_signal: u64,
    /// Compiled instructions executed under [`GcStress::Instruction`].
    pub instructions: u64,
    /// Those of them before which a collection ran.
    pub instructions_with_collection: u64,
}

/// One line, one more if threads were started, and one more if instructions were counted.
impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} collections, {} objects moved", self.collections, self.objects_moved)?;
        if let Self { threads_started: threads @ 1.., collections_by_signal: signalled, .. } = self
        {
            write!(f, "\n{threads} threads started, {signalled} collections stopped a thread ")?;
            f.write_str("by signal away from a call")?;
        }
        let (all, stopped) = (self.instructions, self.instructions_with_collection);
        if all > 0 {
            let share = 100.0 * stopped as f64 / all as f64;
            write!(f, "\n{all} instructions executed, {stopped} with a collection ({share:.1}%)")?;
        }
        Ok(())
    }
}
