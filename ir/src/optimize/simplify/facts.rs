//! What is known of integers and pointers at one place, from the branches and checks that dominate it.
//!
//! Each value has a [`Range`], and a list of the values that it is known to be less or greater than.
//! Learning is undone as the walk goes back up the dominator tree.

use cranelift_entity::EntityRef;

use super::range::Range;
use crate::{Binary, Condition, Constant, Function, Op, Type, Value};

/// How many of a value's relations are looked at, newest first.
const RELATIONS: usize = 6;

/// How many relations and constant steps one proof may chain.
const CHAIN: u8 = 2;

#[derive(Clone, Copy, Debug)]
struct Known {
    range: Range,
    /// One more than the index of its newest relation.
    newest: u32,
}

const UNKNOWN: Known = Known { range: Range::ANY, newest: 0 };

/// The value whose list it is in stands in `condition` to `other`.
#[derive(Clone, Copy, Debug)]
struct Relation {
    condition: Condition,
    other: Value,
    older: u32,
}

/// A state to go back to.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Mark {
    changes: u32,
    relations: u32,
}

/// A question: is one value below another, or at least not above it?
#[derive(Clone, Copy)]
struct Below {
    is_strict: bool,
    is_signed: bool,
}

impl Below {
    fn of(condition: Condition) -> Option<Self> {
        use Condition::*;
        let (is_strict, is_signed) =
            (matches!(condition, Lt | UnsignedLt), matches!(condition, Lt | Le));
        matches!(condition, Lt | Le | UnsignedLt | UnsignedLe)
            .then_some(Self { is_strict, is_signed })
    }

    /// What is left to show after a step.
    fn after(self, is_strict: bool) -> Self {
        Self { is_strict: self.is_strict && !is_strict, ..self }
    }

    fn holds_of(self, a: Range, b: Range) -> bool {
        let in_order = a.most < b.least || !self.is_strict && a.most == b.least;
        match self.is_signed {
            true => in_order,
            false if a.is_natural() => in_order || b.most < 0 || !self.is_strict && a.most == 0,
            false => in_order && b.most < 0,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Facts {
    /// Each value's index in `known`. Most share the first, which says nothing.
    indices: Vec<u32>,
    known: Vec<Known>,
    relations: Vec<Relation>,
    /// What each change hid.
    changes: Vec<(Value, Known)>,
}

impl Facts {
    pub(super) fn reset(&mut self, function: &Function) {
        self.indices.clear();
        self.indices.resize(function.value_bound(), 0);
        self.known.clear();
        self.known.push(UNKNOWN);
        self.relations.clear();
        self.changes.clear();
    }

    pub(super) fn mark(&self) -> Mark {
        Mark { changes: self.changes.len() as u32, relations: self.relations.len() as u32 }
    }

    pub(super) fn go_back(&mut self, mark: Mark) {
        for (value, known) in self.changes.drain(mark.changes as usize..).rev() {
            self.known[self.indices[value.index()] as usize] = known;
        }
        self.relations.truncate(mark.relations as usize);
    }

    #[inline]
    fn get(&self, value: Value) -> Known {
        self.known[self.indices.get(value.index()).map_or(0, |&index| index as usize)]
    }

    #[inline]
    fn get_mut(&mut self, value: Value) -> &mut Known {
        if self.indices.len() <= value.index() {
            self.indices.resize(value.index() + 1, 0);
        }
        let index = &mut self.indices[value.index()];
        if *index == 0 {
            *index = self.known.len() as u32;
            self.known.push(UNKNOWN);
        }
        &mut self.known[*index as usize]
    }

    #[inline]
    pub(super) fn range(&self, function: &Function, value: Value) -> Range {
        Range::of(function.ty(value)).within(self.get(value).range)
    }

    /// Gives a new value the range that it has wherever it is.
    #[inline]
    pub(super) fn define(&mut self, function: &Function, value: Value, range: Range) {
        if !Range::of(function.ty(value)).lies_in(range) {
            self.get_mut(value).range = range;
        }
    }

    pub(super) fn define_constant(&mut self, function: &Function, value: Value) {
        let range = match function.constant(value) {
            Some(Constant::Slot(_)) => Some(Range::NOT_NULL),
            _ if matches!(function.ty(value), Type::F32 | Type::F64 | Type::Tagged) => None,
            _ => function.literal(value).map(Range::just),
        };
        self.define(function, value, range.unwrap_or(Range::ANY));
    }

    /// Learns that a value lies in a range.
    pub(super) fn narrow(&mut self, function: &Function, value: Value, range: Range) {
        let old = self.range(function, value);
        if old.within(range) != old {
            self.changes.push((value, self.get(value)));
            self.get_mut(value).range = old.within(range);
        }
    }

    fn relate(&mut self, function: &Function, value: Value, condition: Condition, other: Value) {
        if function.constant(value).is_none() {
            let old = self.get(value);
            self.changes.push((value, old));
            self.relations.push(Relation { condition, other, older: old.newest });
            self.get_mut(value).newest = self.relations.len() as u32;
        }
    }

    fn relations(&self, value: Value) -> impl Iterator<Item = Relation> {
        let at = |number: u32| number.checked_sub(1).map(|index| self.relations[index as usize]);
        std::iter::successors(at(self.get(value).newest), move |it| at(it.older)).take(RELATIONS)
    }

    /// Learns whether a condition holds.
    pub(super) fn assume_that(&mut self, function: &Function, condition: Value, holds: bool) {
        if let Some(&Op::Compare(test, a, b)) = function.defining(condition) {
            self.assume(function, if holds { test } else { negated(test) }, a, b);
        }
        match holds {
            true => self.exclude(function, condition, 0),
            false => self.narrow(function, condition, Range::just(0)),
        }
    }

    fn exclude(&mut self, function: &Function, value: Value, excluded: i64) {
        let Range { least, most } = self.range(function, value);
        if least < most {
            let rest = Range::new(
                least + i64::from(least == excluded),
                most - i64::from(most == excluded),
            );
            self.narrow(function, value, rest);
        }
    }

    /// Learns that `a` stands in `condition` to `b`.
    pub(super) fn assume(&mut self, function: &Function, condition: Condition, a: Value, b: Value) {
        if !is_followed(function.ty(a), condition) {
            return;
        }
        let (x, y) = (self.range(function, a), self.range(function, b));
        let Some(Below { is_strict, is_signed }) = Below::of(condition) else {
            return match condition {
                Condition::Eq | Condition::Ne => self.assume_equality(function, condition, a, b),
                _ => self.assume(function, condition.swapped(), b, a),
            };
        };
        // What is below a natural number as unsigned is natural too, and below it as signed.
        let mut condition = condition;
        if is_signed || y.is_natural() {
            let (gap, floor) =
                (i64::from(is_strict), if is_signed { x.least } else { x.least.max(0) });
            self.narrow(function, a, Range::new(floor, y.most.saturating_sub(gap)));
            self.narrow(function, b, Range::new(floor.saturating_add(gap), y.most));
            if x.only().is_some() || y.only().is_some() {
                return;
            }
            condition = if is_strict { Condition::Lt } else { Condition::Le };
        }
        self.relate(function, a, condition, b);
        self.relate(function, b, condition.swapped(), a);
    }

    fn assume_equality(&mut self, function: &Function, condition: Condition, a: Value, b: Value) {
        for (a, b) in [(a, b), (b, a)] {
            let other = self.range(function, b);
            match (condition, self.identity(function, b)) {
                (Condition::Eq, _) => self.narrow(function, a, other),
                (_, Some(excluded)) => self.exclude(function, a, excluded),
                (_, None) => {}
            }
            if function.ty(a).is_int() || function.constant(b).is_none() {
                self.relate(function, a, condition, b);
            }
        }
    }

    /// The one value that `value` can have. Two pointers that are not null need not be equal.
    fn identity(&self, function: &Function, value: Value) -> Option<i64> {
        self.range(function, value).only().filter(|&it| it == 0 || function.ty(value).is_int())
    }

    /// Whether a condition holds, if that is known.
    pub(super) fn truth(&self, function: &Function, condition: Value) -> Option<bool> {
        let range = self.range(function, condition);
        match function.defining(condition) {
            _ if !range.contains(0) => Some(true),
            _ if range.only().is_some() => Some(false),
            Some(&Op::Compare(test, a, b)) => self.decide(function, test, a, b),
            _ => None,
        }
    }

    /// Whether `a` stands in `condition` to `b`, if that is known.
    pub(super) fn decide(
        &self,
        function: &Function,
        condition: Condition,
        a: Value,
        b: Value,
    ) -> Option<bool> {
        let tests = [(condition, true), (negated(condition), false)].into_iter();
        tests.into_iter().find(|&(test, _)| self.proves(function, test, a, b)).map(|(_, it)| it)
    }

    pub(super) fn proves(
        &self,
        function: &Function,
        condition: Condition,
        a: Value,
        b: Value,
    ) -> bool {
        use Condition::*;
        if !is_followed(function.ty(a), condition) {
            return false;
        }
        let is_related = |any: &[Condition]| {
            let mut both = self
                .relations(a)
                .filter(|it| it.other == b)
                .chain(self.relations(b).filter(|it| it.other == a));
            both.any(|it| any.contains(&it.condition))
        };
        match (condition, Below::of(condition)) {
            (_, Some(below)) => self.is_below(function, below, a, b, CHAIN),
            (Eq, _) => {
                let value = self.identity(function, a);
                a == b
                    || value.is_some() && value == self.identity(function, b)
                    || is_related(&[Eq])
            }
            (Ne, _) => {
                let (x, y) = (self.range(function, a), self.range(function, b));
                x.most < y.least
                    || y.most < x.least
                    || is_related(&[Ne, Lt, Gt, UnsignedLt, UnsignedGt])
            }
            _ => self.proves(function, condition.swapped(), b, a),
        }
    }

    fn is_below(&self, function: &Function, asked: Below, a: Value, b: Value, chain: u8) -> bool {
        let (x, y) = (self.range(function, a), self.range(function, b));
        if asked.holds_of(x, y) || a == b && !asked.is_strict {
            return true;
        }
        let Some(chain) = chain.checked_sub(1) else { return false };
        let rest = |asked, a, b| self.is_below(function, asked, a, b, chain);

        // Whether `b` is far enough above something that `from` is below.
        let through = |from: Value, left: &dyn Fn(Below) -> Option<Below>| {
            self.relations(from).any(|Relation { condition, other, .. }| {
                let Some((step, left)) = Below::of(condition).and_then(|it| Some((it, left(it)?)))
                else {
                    return false;
                };
                if step.is_signed == asked.is_signed {
                    return rest(left, other, b);
                }
                // Upward from a natural number, the signed order is part of the unsigned one.
                step.is_signed
                    && self.range(function, from).is_natural()
                    && (rest(Below { is_signed: true, ..left }, other, b) || rest(left, other, b))
            })
        };
        let from_above = || {
            self.relations(b).any(|Relation { condition, other, .. }| {
                Below::of(condition.swapped()).is_some_and(|step| {
                    step.is_signed == asked.is_signed
                        && asked.after(step.is_strict).holds_of(x, self.range(function, other))
                })
            })
        };
        let by_a_step = || match stepped(function, a) {
            // It cannot have wrapped, if there is something above where it started.
            Some((start, 1)) => through(start, &|step| step.is_strict.then_some(asked)),
            Some((start, step)) if step < 0 => {
                let (ty, from) = (function.ty(a), self.range(function, start));
                let went_down = match asked.is_signed {
                    true => Range::exactly(Binary::Add, ty, from, Range::just(step)).is_some(),
                    false => x.is_natural() && step > Range::of(ty).least,
                };
                went_down && rest(asked.after(true), start, b)
            }
            _ => false,
        };
        through(a, &|step| Some(asked.after(step.is_strict))) || from_above() || by_a_step()
    }
}

/// `value` as another plus a constant.
pub(super) fn stepped(function: &Function, value: Value) -> Option<(Value, i64)> {
    match *function.defining(value).filter(|_| function.ty(value).is_int())? {
        Op::Binary(Binary::Add, start, step) => Some((start, function.literal(step)?)),
        Op::Binary(Binary::Sub, start, step) => {
            let step = function.literal(step)?.checked_neg()?;
            Range::of(function.ty(value)).contains(step).then_some((start, step))
        }
        _ => None,
    }
}

/// Whether anything is learnt from comparing values of this type.
fn is_followed(ty: Type, condition: Condition) -> bool {
    let is_equality = matches!(condition, Condition::Eq | Condition::Ne);
    ty.is_int() || is_equality && matches!(ty, Type::Ref | Type::Byref)
}

/// The condition that holds when this one does not, but for a NaN's order.
pub(super) fn negated(condition: Condition) -> Condition {
    use Condition::*;
    match condition {
        Eq => Ne,
        Ne => Eq,
        Lt => Ge,
        Le => Gt,
        Gt => Le,
        Ge => Lt,
        UnsignedLt => UnsignedGe,
        UnsignedLe => UnsignedGt,
        UnsignedGt => UnsignedLe,
        UnsignedGe => UnsignedLt,
    }
}
