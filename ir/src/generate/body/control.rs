//! Branches and switches.

use super::Body;
use super::regions::Region;
use crate::generate::kinds::{INTEGERS, Kind};
use crate::interpret::arithmetic::signed;
use crate::{Binary, Block, Destination, Type, Value};

impl Body<'_, '_, '_> {
    /// A new block, which is sometimes marked cold whether or not it is.
    pub(super) fn block(&mut self) -> Block {
        let block = self.builder.block();
        if self.choices.one_in(8) {
            self.builder.set_cold(block);
        }
        block
    }

    /// Fills blocks of which control enters one, and charges for the dearest.
    pub(super) fn alternatives(
        &mut self,
        blocks: &[Block],
        mut fill: impl FnMut(&mut Self, usize),
    ) {
        let (before, mut most) = (self.steps, self.steps);
        for (index, &block) in blocks.iter().enumerate() {
            self.steps = before;
            self.builder.switch_to(block);
            fill(self, index);
            most = most.max(self.steps);
        }
        self.steps = most;
    }

    /// Fills alternatives that meet again at `join`, and goes on from there.
    fn arms(&mut self, blocks: &[Block], join: Block, mut fill: impl FnMut(&mut Self, usize)) {
        self.alternatives(blocks, |body, index| {
            fill(body, index);
            if !body.builder.is_ended() {
                body.emit().jump(join);
            }
        });
        self.builder.switch_to(join);
    }

    /// Runs what `fill` writes if `condition` holds. That may end its block.
    pub(super) fn when(&mut self, condition: Value, mut fill: impl FnMut(&mut Self)) {
        let (then, join) = (self.block(), self.builder.block());
        self.emit().branch(condition, then, join);
        self.arms(&[then], join, |body, _| fill(body));
    }

    /// Tells `fill` whether it is writing the arm for when `condition` holds.
    pub(super) fn either(&mut self, condition: Value, mut fill: impl FnMut(&mut Self, bool)) {
        let (arms, join) = ([self.block(), self.block()], self.builder.block());
        self.emit().branch(condition, arms[0], arms[1]);
        self.arms(&arms, join, |body, index| fill(body, index == 0));
    }

    pub(super) fn conditional(&mut self) {
        let condition = self.condition();
        match self.choices.one_in(2) {
            true => self.either(condition, |body, _| body.nested()),
            false => self.when(condition, Self::nested),
        }
    }

    /// Two edges to one block, which differ only in their arguments.
    pub(super) fn choose_arguments(&mut self) {
        let count = self.choices.within(1..=3);
        let kinds = self.world.kinds(self.choices, count);
        let [first, second] =
            [(); 2].map(|()| kinds.iter().map(|&kind| self.argument(kind)).collect::<Vec<_>>());
        let (condition, join) = (self.condition(), self.builder.block());
        let params: Vec<_> =
            kinds.iter().map(|kind| self.builder.block_param(join, kind.ty())).collect();
        self.emit().branch(condition, Destination(join, &first), Destination(join, &second));
        self.builder.switch_to(join);
        kinds.into_iter().zip(params).for_each(|(kind, param)| self.keep(kind, param));
    }

    /// Sometimes goes round a loop, leaves one, or returns early, from within any regions.
    pub(super) fn escape(&mut self) {
        match self.choices.among(self.exits.clone()) {
            Some((exit, depth)) if depth == self.region.depth => {
                let (condition, rest) = (self.condition(), self.builder.block());
                self.emit().branch(condition, exit, rest);
                self.builder.switch_to(rest);
            }
            Some((exit, depth)) => {
                let condition = self.condition();
                self.when(condition, |body| {
                    body.leave_until(depth);
                    body.emit().jump(exit);
                });
            }
            None if self.name.as_str() == "main" || self.region.is_sealed => {}
            None => {
                let (condition, first) = (self.condition(), self.locals.len().saturating_sub(2));
                self.when(condition, |body| {
                    body.leave_until(0);
                    body.within(Region::function(body.throws), |body| body.end(first));
                });
            }
        }
    }

    pub(super) fn switch(&mut self) {
        let ty = self.choices.pick(INTEGERS);
        let (selector, mut values) =
            if self.choices.one_in(3) { self.sparse(ty) } else { self.dense(ty) };
        values.sort_unstable();
        values.dedup();

        let arms: Vec<_> = (0..self.choices.within(1..=4)).map(|_| self.block()).collect();
        let join = self.builder.block();
        let targets: Vec<_> = arms.iter().copied().chain([join]).collect();
        let first = self.choices.below(targets.len());
        let turns = targets.iter().cycle().skip(first).map(|&block| Destination::from(block));
        let default = self.choices.pick(&targets);
        self.emit().switch(selector, values.into_iter().zip(turns), default);
        self.arms(&arms, join, |body, index| {
            // Even a short arm shows which way control went.
            let mark = body.builder.i64(index as i64);
            body.observe(Kind::Scalar(Type::I64), mark);
            body.statements(1);
        });
    }

    /// Neighbouring cases with a few holes, and a selector that falls on either side of them too.
    fn dense(&mut self, ty: Type) -> (Value, Vec<i64>) {
        let start = if self.choices.one_in(2) { self.choices.number(ty) } else { 0 };
        let span = self.choices.pick(&[4, 8, 16, 32]);
        let offset = self.fitted(ty, Binary::And, span as i64 - 1);
        let mut selector = self.with(Binary::Add, offset, start as i64);
        if self.choices.one_in(4) {
            let (far, condition) = (self.scalar(ty), self.condition());
            selector = self.emit().select(condition, far, selector);
        }
        let offsets = (0..span).filter(|_| !self.choices.one_in(5));
        (selector, offsets.map(|offset| signed(ty, start.wrapping_add(offset))).collect())
    }

    /// Scattered cases, and a selector that often hits one.
    fn sparse(&mut self, ty: Type) -> (Value, Vec<i64>) {
        let values: Vec<_> =
            (0..self.choices.within(1..=10)).map(|_| self.choices.number(ty)).collect();
        let hit = self.builder.bits(ty, self.choices.pick(&values));
        let other = match self.choices.one_in(2) {
            true => self
                .builder
                .bits(ty, self.choices.pick(&values) ^ self.choices.pick(&[0, 1, 1 << 32])),
            false => self.scalar(ty),
        };
        let condition = self.condition();
        let selector = self.emit().select(condition, hit, other);
        (selector, values.into_iter().map(|bits| signed(ty, bits)).collect())
    }
}
