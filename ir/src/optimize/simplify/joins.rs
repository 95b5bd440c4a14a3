//! What is known at the start of a block, from the edges that lead to it.

use cranelift_entity::EntityRef;

use super::{Ending, Walk};
use crate::analysis::Arrival;
use crate::optimize::alias::Classes;
use crate::{Block, Op, Value};

/// How many blocks are looked at on one way from a block's dominator to it.
const WAY: usize = 12;

impl Walk<'_> {
    /// Moves the walk to the start of `block`, unless no edge that is left leads there.
    pub(super) fn enter(&mut self, block: Block) -> bool {
        self.block = block;
        let Some(parent) = self.flow.parent(block) else {
            self.ending = Ending { is_reached: true, ..Ending::default() };
            return true;
        };
        let (entries, returns) = self.flow.entries_and_returns(block);
        let mut taken = entries.iter().filter(|it| self.buffers.is_taken[it.edge.index()]);
        let (first, is_alone) = (taken.next().copied(), taken.next().is_none());
        let (above, is_tangled) =
            (self.buffers.endings[parent.index()], self.flow.is_tangled(block));
        if !above.is_reached || first.is_none() && !is_tangled {
            return false;
        }

        self.buffers.facts.go_back(above.facts);
        self.ending = Ending { written: self.written_on_the_way(parent), ..above };
        let continues = entries.len() + returns.len() == 1
            && self.flow.place(block) == self.flow.place(parent) + 1
            && matches!(self.function.terminator(parent), Op::Jump(_));
        self.buffers.history.resume(above.history, self.ending.written, continues);
        if let Op::Try(..) = self.function.terminator(parent) {
            // To be reused in a handler or after one, a value would have to be stored on every path.
            self.ending.floor = self.flow.place(block);
        }
        let Some(first) = first else { return true };
        let only_entry = Some(first).filter(|_| is_alone && !is_tangled);
        if let Some((condition, holds)) = only_entry.and_then(|entry| self.condition_on(entry)) {
            self.buffers.facts.assume_that(self.function, condition, holds);
        }
        for index in 0..self.function.params(block).len() {
            self.join(index, first, only_entry);
        }
        true
    }

    /// The condition that sends control along an edge, and whether it holds there.
    pub(super) fn condition_on(&self, Arrival { from, edge }: Arrival) -> Option<(Value, bool)> {
        let Op::Branch(condition, edges) = *self.function.terminator(from) else { return None };
        Some((condition, edge == edges.get(0)))
    }

    fn written_on_the_way(&self, parent: Block) -> Classes {
        if self.flow.is_tangled(self.block) {
            return Classes::ALL;
        }
        let mut written = self.written_by_loops[self.block];
        for entry in self.flow.entries_and_returns(self.block).0 {
            if !self.buffers.is_taken[entry.edge.index()] {
                continue;
            }
            let way = std::iter::successors(Some(entry.from), |&block| self.flow.parent(block));
            for (steps, block) in way.take_while(|&block| block != parent).enumerate() {
                written |= self.buffers.endings[block.index()].written;
                if steps == WAY || written == Classes::ALL {
                    return Classes::ALL;
                }
            }
        }
        written
    }

    /// Learns what it can of the parameter at `index`. The arguments that come round a cycle have not
    /// been simplified yet.
    fn join(&mut self, index: usize, first: Arrival, only_entry: Option<Arrival>) {
        let param = self.function.params(self.block)[index];
        let value = self.function.args(first.edge)[index];
        let (entries, returns) = self.flow.entries_and_returns(self.block);
        let (mut range, mut is_same) = (self.range(value), true);
        for entry in entries.iter().filter(|it| self.buffers.is_taken[it.edge.index()]) {
            let arg = self.function.args(entry.edge)[index];
            (range, is_same) = (range.union(self.range(arg)), is_same && arg == value);
        }
        is_same &= returns
            .iter()
            .all(|it| [param, value].contains(&self.meant(self.function.args(it.edge)[index])));

        if is_same {
            self.alias(param, value);
        } else if returns.is_empty() {
            self.buffers.facts.define(self.function, param, range);
        } else if only_entry.is_some() {
            self.induce(index, value);
        }
    }
}
