//! Raising exceptions. Whether one is raised usually depends on the checksum, so both ways run.

use super::Body;
use super::regions::CLASSES;
use crate::generate::kinds::Kind;
use crate::generate::world::STAMP;
use crate::{Address, Binary, Condition, Conversion, Storage, Trap, Type, Value};

impl Body<'_, '_, '_> {
    /// Something that may raise an exception, if any would be caught here; or else perhaps a `try`.
    pub(super) fn risk(&mut self) {
        // The nearer catches come last.
        let (caught, can_nest) = (&self.region.caught, self.can_nest_regions());
        let skipped = self.choices.below(caught.len().max(1));
        let class = self.choices.among(&caught[skipped..]).copied();
        if can_nest && self.choices.one_in(if class.is_some() { 4 } else { 2 }) {
            return self.deeper(Self::protected);
        }
        let Some(class) = class else { return };
        let throwers = self.affordable_routines().into_iter().filter(|routine| routine.throws);
        match self.choices.among(throwers) {
            Some(routine) if self.may_call(routine) && !self.is_leaf && self.choices.one_in(2) => {
                self.call_routine(routine);
            }
            _ if self.region.catching.is_some() && self.choices.one_in(3) => self.pass_on(None),
            _ => {
                let odds = self.choices.pick(&[1, 2, 2, 4]);
                let happens = self.chance(odds);
                self.raise(class, happens);
            }
        }
    }

    /// Raises an exception of this class, or of any, if `happens` is not zero.
    pub(super) fn raise(&mut self, class: Option<i64>, happens: Value) {
        let trap = match class {
            Some(class) => Trap::ALL.iter().copied().find(|trap| trap.class() == class),
            None => (self.is_leaf || !self.choices.one_in(3)).then(|| self.any_failure()),
        };
        if self.throws && self.choices.one_in(2) {
            self.publish();
        }
        match trap {
            Some(trap) => self.fail(trap, happens),
            None if self.is_leaf => {}
            None => self.when(happens, |body| body.throw(class)),
        }
    }

    fn throw(&mut self, class: Option<i64>) {
        let exception = match (class, &self.world.classless) {
            (None, Some(layout)) if self.choices.one_in(2) => self.emit().new_object(layout, None),
            // It may be null, or an object that a handler changes meanwhile.
            (None, _) if self.choices.one_in(3) => self.value(Kind::Ref),
            _ => {
                let shape = self.world.any_shape(self.choices);
                let object = self.new_object(shape);
                let class = self.builder.i64(class.unwrap_or_else(|| self.choices.pick(CLASSES)));
                self.emit().store(Storage::I64, Address::new(object, STAMP), class);
                object
            }
        };
        self.emit().throw(exception);
    }

    /// May throw again what a catch has taken.
    pub(super) fn pass_on(&mut self, exception: Option<Value>) {
        if self.region.catching.is_some_and(|class| self.region.takes(class)) {
            let odds = self.choices.pick(&[1, 2]);
            let happens = self.chance(odds);
            self.when(happens, |body| match exception {
                Some(exception) if body.choices.one_in(3) => body.emit().throw(exception),
                _ => body.emit().rethrow(),
            });
        }
    }

    /// A condition that holds once in `odds`, a power of two, and that no compiler can foresee.
    pub(super) fn chance(&mut self, odds: i64) -> Value {
        let sum = self.builder.get(self.sum);
        let shift = self.choices.below(8) as i64;
        let bits = self.with(Binary::Shr, sum, shift);
        let bits = self.emit().convert(Conversion::Narrow, Type::I32, bits);
        let (bits, zero) = (self.with(Binary::And, bits, odds - 1), self.builder.i32(0));
        self.emit().compare(Condition::Eq, bits, zero)
    }

    /// Sometimes gives a pointer that may be null, for an access that is to check it.
    pub(super) fn perhaps_null(&mut self, pointer: Value) -> Option<Value> {
        let is_allowed = self.type_of(pointer).is_pointer()
            && self.region.takes(Some(Trap::NullReference.class()));
        (is_allowed && self.choices.one_in(8)).then(|| {
            let happens = self.chance(4);
            self.null_if(happens, pointer)
        })
    }

    pub(super) fn null_if(&mut self, happens: Value, pointer: Value) -> Value {
        let null = self.builder.zero(self.type_of(pointer));
        self.emit().select(happens, null, pointer)
    }
}
