//! What holds of a loop's parameter in every round.
//!
//! Two arguments, both by induction over the rounds:
//!
//! - If a value goes round only after a test against something that the loop does not change, and
//!   the first value passes that test too, then the parameter always does.
//! - If it only ever steps one way, and a test keeps each step from wrapping, then it never goes back
//!   past its first value.
//!
//! Together they give `0 <= i < n` in a counted loop, whether it tests at its top or its bottom.

use smallvec::SmallVec;

use super::Walk;
use super::facts::{negated, stepped};
use super::range::Range;
use crate::analysis::Arrival;
use crate::{Binary, Condition, Definition, Op, Value};

/// The most edges back to a header whose parameters are studied.
const LATCHES: usize = 4;

/// How many dominators of a latch are searched for tests.
const TESTS: usize = 12;

/// That some value stands in a condition to this one.
type Bound = (Condition, Value);

impl Walk<'_> {
    /// Studies the parameter at `index` of the current header, which enters the loop as `first`.
    pub(super) fn induce(&mut self, index: usize, first: Value) {
        let param = self.function.params(self.block)[index];
        let latches = self.flow.entries_and_returns(self.block).1;
        if latches.len() > LATCHES || !self.function.ty(param).is_int() {
            return;
        }
        let rounds =
            latches.iter().map(|&latch| (latch, self.meant(self.function.args(latch.edge)[index])));
        let rounds: SmallVec<[_; LATCHES]> = rounds.filter(|&(_, next)| next != param).collect();
        let Some(&(latch, next)) = rounds.first() else { return };

        for bound @ (condition, limit) in self.bounds(latch, next) {
            if self.is_invariant(limit)
                && self.buffers.facts.proves(self.function, condition, first, limit)
                && rounds[1..]
                    .iter()
                    .all(|&(latch, next)| self.bounds(latch, next).contains(&bound))
            {
                self.buffers.facts.assume(self.function, condition, param, limit);
            }
        }

        let mut directions = rounds.iter().map(|&(latch, next)| self.direction(latch, param, next));
        if let Some(Some(direction)) = directions.next()
            && directions.all(|other| other == Some(direction))
        {
            self.buffers.facts.assume(self.function, direction, param, first);
        }
    }

    /// How `next` is sure to compare with `param`, if it is a step from it that cannot wrap.
    fn direction(&self, latch: Arrival, param: Value, next: Value) -> Option<Condition> {
        let ty = self.function.ty(param);
        let (start, step) = stepped(self.function, next)?;
        if self.meant(start) != param {
            return None;
        }
        let mut range = self.range(param);
        for (condition, limit) in self.bounds(latch, param) {
            let Range { least, most } = self.range(limit);
            range = range.within(match condition {
                Condition::Lt => Range::new(i64::MIN, most.saturating_sub(1)),
                Condition::Le => Range::new(i64::MIN, most),
                Condition::Gt => Range::new(least.saturating_add(1), i64::MAX),
                Condition::Ge => Range::new(least, i64::MAX),
                _ => Range::ANY,
            });
        }
        Range::exactly(Binary::Add, ty, range, Range::just(step))?;
        Some(if step > 0 { Condition::Ge } else { Condition::Le })
    }

    /// The tests that `value` has passed on its way from the header to a latch's edge.
    fn bounds(&self, latch: Arrival, value: Value) -> SmallVec<[Bound; 4]> {
        let (flow, header) = (self.flow, self.block);
        let above = std::iter::successors(Some(latch.from), |&block| flow.parent(block));
        let above = above.take_while(|&block| block != header).take(TESTS);
        let only_ways = above.filter_map(|block| match flow.entries_and_returns(block) {
            (&[only], _) if !flow.is_tangled(block) => Some(only),
            _ => None,
        });
        let mut bounds = SmallVec::new();
        for arrival in [latch].into_iter().chain(only_ways) {
            if let Some((test, holds)) = self.condition_on(arrival)
                && let Some(&Op::Compare(condition, a, b)) = self.function.defining(test)
            {
                let (a, b) = (self.meant(a), self.meant(b));
                let condition = if holds { condition } else { negated(condition) };
                bounds.extend((a == value).then_some((condition, b)));
                bounds.extend((b == value).then_some((condition.swapped(), a)));
            }
        }
        bounds
    }

    /// Whether a value that the loop uses comes from before it.
    fn is_invariant(&self, value: Value) -> bool {
        match self.function.definition(value) {
            Definition::Constant(_) => true,
            Definition::Param(home) => self.flow.place(home) < self.flow.place(self.block),
            Definition::Result(inst) => self.buffers.scheduled.contains(inst),
        }
    }
}
