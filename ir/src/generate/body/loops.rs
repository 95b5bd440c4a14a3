//! Loops. Each counts a trip before its body can go round again, so all end.

use super::Body;
use crate::generate::kinds::{INTEGERS, Kind, RUN};
use crate::generate::world::World;
use crate::{Address, Binary, Block, Condition, Type, Value, Variable};

/// The room that one trip should have.
const TRIP_STEPS: u64 = 20;

impl Body<'_, '_, '_> {
    /// Writes code that runs up to `trips` times, and that may leave for `exits`.
    fn looping(&mut self, trips: u64, exits: &[Block], fill: impl FnOnce(&mut Self)) {
        let outer = (self.repeats, self.exits.len());
        self.repeats *= trips;
        self.exits.extend(exits.iter().map(|&exit| (exit, self.region.depth)));
        fill(self);
        self.repeats = outer.0;
        self.exits.truncate(outer.1);
    }

    /// Two trips at least, so that the back edge is taken.
    fn trips(&mut self) -> u64 {
        (self.choices.within(2..=6) as u64).min(self.room() / TRIP_STEPS).max(2)
    }

    fn counter(&mut self, trips: u64) -> Variable {
        let ty = self.choices.pick(INTEGERS);
        let (counter, trips) = (self.builder.variable("trips", ty), self.builder.bits(ty, trips));
        self.set(counter, trips);
        counter
    }

    /// Takes one from a counter, and gives whether any is left.
    fn count_down(&mut self, counter: Variable) -> Value {
        let before = self.builder.get(counter);
        let after = self.with(Binary::Sub, before, 1);
        self.set(counter, after);
        let condition = self.choices.pick(&[Condition::Ne, Condition::Gt, Condition::UnsignedGt]);
        let zero = self.builder.zero(self.type_of(after));
        self.emit().compare(condition, after, zero)
    }

    /// A loop that tests at its bottom.
    pub(super) fn repeat(&mut self, trips: u64, fill: impl FnOnce(&mut Self)) {
        let (counter, head, done) =
            (self.counter(trips), self.builder.block(), self.builder.block());
        self.emit().jump(head);
        self.builder.switch_to(head);
        self.looping(trips, &[done], |body| {
            fill(body);
            let again = body.count_down(counter);
            body.emit().branch(again, head, done);
        });
        self.builder.switch_to(done);
    }

    fn trip(&mut self) {
        self.nested();
        if self.choices.one_in(2) {
            self.permute();
        }
    }

    pub(super) fn counted_loop(&mut self) {
        let trips = self.trips();
        if self.choices.one_in(2) {
            return self.repeat(trips, Self::trip);
        }
        let counter = self.counter(trips + 1);
        let [head, inside, done] = [(); 3].map(|()| self.builder.block());
        self.emit().jump(head);
        self.builder.switch_to(head);
        self.looping(trips + 1, &[], |body| {
            let again = body.count_down(counter);
            body.emit().branch(again, inside, done);
        });
        self.builder.switch_to(inside);
        self.looping(trips, &[head, done], |body| {
            body.trip();
            body.emit().jump(head);
        });
        self.builder.switch_to(done);
    }

    /// A ring of blocks with two ways in, and chords across it.
    pub(super) fn irreducible_loop(&mut self) {
        let trips = self.trips() + 1;
        let (counter, done) = (self.counter(trips), self.builder.block());
        let ring: Vec<_> = (0..self.choices.within(2..=3)).map(|_| self.block()).collect();
        let condition = self.condition();
        self.emit().branch(condition, ring[0], ring[1]);
        self.looping(trips, &[done], |body| {
            body.alternatives(&ring, |body, index| {
                body.statements(1);
                body.permute();
                let (again, onward) = (body.count_down(counter), body.builder.block());
                body.emit().branch(again, onward, done);
                body.builder.switch_to(onward);
                let (next, chord) = (ring[(index + 1) % ring.len()], body.choices.pick(&ring));
                let condition = body.simply(Self::condition);
                body.emit().branch(condition, next, chord);
            });
        });
        self.builder.switch_to(done);
    }

    /// Walks a byref along an array. On the last trip both pointers are one past its end.
    pub(super) fn cursor_loop(&mut self) {
        let element = self.choices.element();
        let (array, size) =
            (self.value(Kind::Object(World::array_of(element))), element.bytes() as i32);
        let bounds = [self.start_of(array, element), self.end_of(array, element)];
        let [start, end] = bounds.map(|address| self.emit().address_of(address));
        let cursor = self.builder.variable("cursor", Type::Byref);
        self.set(cursor, start);

        let [head, done] = [(); 2].map(|()| self.builder.block());
        self.emit().jump(head);
        self.builder.switch_to(head);
        self.looping(2 * RUN as u64 - 1, &[done], |body| {
            let here = body.builder.get(cursor);
            let next = body.emit().address_of(Address::new(here, size));
            body.set(cursor, next);
            body.statements(1);
            body.observe_at(element, Address::new(next, -size));
            let condition = body.choices.pick(&[Condition::UnsignedLt, Condition::Ne]);
            let again = body.emit().compare(condition, next, end);
            body.emit().branch(again, head, done);
        });
        self.builder.switch_to(done);
    }
}
