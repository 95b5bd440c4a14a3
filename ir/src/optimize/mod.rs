//! The optimiser.
//!
//! It runs before [`Morph`](crate::Morph), where a pointer's store, an allocation or a check is still
//! one instruction and no loop has a poll yet. So it cannot part a store from its barrier, and it
//! need not prove that a card mark or a poll leaves the program's memory alone.
//!
//! Besides the program's behaviour, every step keeps these:
//!
//! - Nothing moves into or out of a no-GC region, and no raw conversion is merged or moved.
//! - An access, an `addr` or an unwrapping never runs where it would not have. What guards it may be
//!   any check or branch before it.
//! - Traps keep their order, among themselves and with stores and calls, and their positions.
//!
//! Each step is linear: wherever it searches, it looks at a bounded number of things.

mod alias;
mod dead;
mod flow;
mod hoist;
mod invert;
mod jumps;
mod simplify;

use self::alias::Reach;
use self::flow::Flow;
use crate::analysis::DepthFirst;
use crate::host::Host;
use crate::morph::copy_finally_handlers;
use crate::{Error, Function};

/// The optimiser. Keep one to reuse its buffers.
#[derive(Debug, Default)]
pub struct Optimize {
    walk: DepthFirst,
    flow: Flow,
    reach: Reach,
    simplify: simplify::Buffers,
    dead: dead::Buffers,
}

impl Optimize {
    /// Rewrites `function`, which has not been morphed, into one that does the same with less. After
    /// an error the function is of no further use.
    pub fn run(&mut self, function: &mut Function, host: &dyn Host) -> Result<(), Error> {
        // Then no edge runs a handler unseen.
        if function.has_handlers() {
            copy_finally_handlers(function)?;
        }
        self.reach.clear();
        self.simplify.clear();
        // Inlining leaves many blocks that need not be, and each would cost every step some time.
        jumps::merge(function);
        jumps::thread(function, &mut self.walk);
        self.flow.compute(function);
        self.simplify(function, host);
        if invert::run(function, &self.flow) {
            self.flow.compute(function);
            self.simplify(function, host);
        }
        hoist::run(function, &self.flow, &self.reach);
        dead::remove(function, &mut self.dead);
        // Simplifying leaves more that are mere tests.
        if jumps::thread(function, &mut self.walk) {
            self.flow.compute(function);
        }
        jumps::merge(function);
        Ok(())
    }

    fn simplify(&mut self, function: &mut Function, host: &dyn Host) {
        let Self { flow, reach, simplify, .. } = self;
        match simplify::run(function, flow, reach, host.tags(), simplify) {
            simplify::Edges::Kept => {}
            // Only what is done to loops needs the flow again.
            simplify::Edges::Removed if flow.is_acyclic() => {
                function.order.retain(|&it| simplify.has_reached(it))
            }
            simplify::Edges::Removed => flow.compute(function),
        }
    }
}
