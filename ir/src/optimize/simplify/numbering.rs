//! Value numbering: an operation that a dominator has done on the same values is not done again.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
use smallvec::SmallVec;

use super::{Outcome, Walk};
use crate::{Block, Function, Inst, Op, Value, ValueList};

/// The table starts afresh when it holds this many. It then stays in the cache, and a value from so
/// far back would have been spilled anyway.
const CAPACITY: usize = 1792;

#[derive(Debug, Default)]
pub(super) struct Table {
    /// The latest instruction for each key, and its block.
    entries: HashTable<(Inst, Block)>,
    hasher: DefaultHashBuilder,
}

impl Table {
    pub(super) fn clear(&mut self) {
        self.entries.clear();
    }
}

/// What two instructions have in common if one can stand for the other.
fn key(function: &Function, inst: Inst) -> (Op, SmallVec<[Value; 4]>) {
    let op = match *function.op(inst) {
        Op::Binary(op, a, b) if op.commutes() => Op::Binary(op, a.min(b), a.max(b)),
        Op::Divide { op, args, .. } => Op::Divide { op, args, checked: false },
        Op::AddressOf(address) => Op::AddressOf(address.unchecked()),
        Op::Vector { op, lanes, operands } => {
            let list = SmallVec::from_slice(function.list(operands));
            return (Op::Vector { op, lanes, operands: ValueList::new() }, list);
        }
        op => op,
    };
    (op, SmallVec::new())
}

impl Walk<'_> {
    /// Finds an earlier twin of `inst`, or else enters it in the table.
    pub(super) fn number(&mut self, inst: Inst) -> Outcome {
        if self.open_regions > 0 {
            return Outcome::Stays;
        }
        let (function, Table { entries, hasher }) = (&*self.function, &mut self.buffers.numbers);
        if entries.len() == CAPACITY {
            entries.clear();
        }
        let own = key(function, inst);
        let entry = entries.entry(
            hasher.hash_one(&own),
            |&(other, _)| key(function, other) == own,
            |&(other, _)| hasher.hash_one(key(function, other)),
        );
        let (twin, home) = entry.or_insert((inst, self.block)).into_mut();
        if *twin != inst
            && self.flow.dominates(*home, self.block)
            && self.flow.place(*home) >= self.ending.floor
        {
            return Outcome::Equals(function.results(*twin).get(0));
        }
        (*twin, *home) = (inst, self.block);
        Outcome::Stays
    }
}
