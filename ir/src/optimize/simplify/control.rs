//! Checks and branches: those whose outcome is known, and what the others teach.

use super::range::Range;
use super::{Edges, Outcome, Walk};
use crate::{Address, Condition, Edge, Inst, Op, Trap, Type, Value, limits};

impl Walk<'_> {
    pub(super) fn control(&mut self, op: Op) -> Outcome {
        let (function, facts) = (&*self.function, &self.buffers.facts);
        let check = |passes: Option<bool>, trap| match passes {
            Some(true) => Outcome::Goes,
            Some(false) => Outcome::Traps(trap),
            None => Outcome::Stays,
        };
        match op {
            Op::CheckNull(pointer) => check(self.exists(pointer), Trap::NullReference),
            Op::CheckBounds(index, length) => check(
                facts.decide(function, Condition::UnsignedLt, index, length),
                Trap::IndexOutOfRange,
            ),
            Op::TrapIf(condition, trap) => {
                check(facts.truth(function, condition).map(|it| !it), trap)
            }
            Op::CallIf(condition, call) => match facts.truth(function, condition) {
                Some(true) => Outcome::Becomes(Op::Call(call)),
                Some(false) => Outcome::Goes,
                None => Outcome::Stays,
            },
            Op::Branch(condition, edges) => {
                let [a, b] =
                    [0, 1].map(|it| (function.target(edges.get(it)), function.args(edges.get(it))));
                match facts.truth(function, condition).or((a == b).then_some(true)) {
                    Some(holds) => self.jump(edges.get(usize::from(!holds))),
                    None => Outcome::Stays,
                }
            }
            Op::Switch(value, cases, edges) if let Some(value) = self.range(value).only() => {
                let case = function[cases].iter().find(|case| case.value == value);
                self.jump(edges.get(case.map_or(0, |case| case.edge as usize)))
            }
            _ => Outcome::Stays,
        }
    }

    fn jump(&mut self, edge: Edge) -> Outcome {
        self.edges = Edges::Removed;
        Outcome::Becomes(Op::Jump(crate::Edges::new(edge, 1)))
    }

    /// Whether a `ref` or a `byref` is not null, if that is known.
    pub(super) fn exists(&self, pointer: Value) -> Option<bool> {
        self.range(pointer).only().map(|it| it != 0)
    }

    /// Learns what must hold if control gets past `inst`, by its check or by the front end's promise.
    pub(super) fn learn_from(&mut self, inst: Inst) {
        let (function, facts) = (&*self.function, &mut self.buffers.facts);
        let mut exists = |pointer: Value| {
            if function.ty(pointer) != Type::I64 {
                facts.narrow(function, pointer, Range::NOT_NULL);
            }
        };
        match *function.op(inst) {
            // An empty slice may start at null.
            Op::AddressOf(Address { base, checked: false, .. })
                if function.ty(base) == Type::Byref => {}
            Op::Load(_, Address { base, .. })
            | Op::Store(_, Address { base, .. }, _)
            | Op::Atomic { address: Address { base, .. }, .. }
            | Op::AddressOf(Address { base, .. })
            | Op::CheckNull(base)
            | Op::Clear(_, base) => exists(base),
            Op::Copy(_, to, from) => [to, from].into_iter().for_each(exists),
            Op::CheckBounds(index, length) => {
                facts.assume(function, Condition::UnsignedLt, index, length)
            }
            Op::TrapIf(condition, _) => facts.assume_that(function, condition, false),
            Op::New(_, length) => {
                facts.define(function, function.results(inst).get(0), Range::NOT_NULL);
                if let Some(length) = length {
                    facts.narrow(function, length, Range::new(0, limits::TAIL_LENGTH));
                }
            }
            Op::Exception => facts.define(function, function.results(inst).get(0), Range::NOT_NULL),
            Op::Divide { args: [_, divisor], .. } => {
                let zero = self.int(self.function.ty(divisor), 0);
                self.buffers.facts.assume(self.function, Condition::Ne, divisor, zero);
            }
            _ => {}
        }
    }
}
