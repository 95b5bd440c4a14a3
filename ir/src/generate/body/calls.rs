//! Calls, and the other places where a collection can start.

use super::Body;
use crate::generate::kinds::Kind;
use crate::generate::world::{Interface, OPAQUE, Routine};
use crate::{Binary, Callee, Condition, Storage, Value};

/// The most times that a routine calls itself.
const RECURSION: usize = 40;

impl Body<'_, '_, '_> {
    /// Calls a routine that the budget allows, or else the host.
    pub(super) fn call(&mut self) {
        let room = self.room();
        let affordable = self.world.routines.iter().filter(|routine| routine.steps <= room);
        match self.choices.among(affordable) {
            Some(routine) => self.call_routine(routine),
            None => self.safepoint(),
        }
    }

    pub(super) fn call_routine(&mut self, routine: &Routine) {
        let Routine { name, interface, steps } = routine;
        let depth = interface.recurses.then(|| {
            let affordable = (self.room() / steps * 2 / 3).max(1);
            (self.choices.within(1..=RECURSION) as u64).min(affordable)
        });
        let mut args: Vec<_> =
            depth.map(|depth| self.builder.i32(depth as i32)).into_iter().collect();
        args.extend(self.arguments(interface));

        let mut dearest = *steps;
        let (callee, world) = (Callee::new(name, interface.signature.clone()), self.world);
        let results = match self.choices.below(6) {
            1..=4 if interface.is_callback() => {
                let code = self.builder.symbol(name);
                self.emit().call(&world.call_back, &[code, args[0]])
            }
            1 | 2 if interface.results.is_empty() => {
                let condition = self.condition();
                self.emit().call_if(condition, &callee, &args);
                Vec::new()
            }
            3 | 4 => {
                let is_twin = |other: &&Routine| other.interface == *interface;
                let twin =
                    self.choices.among(world.routines.iter().filter(is_twin)).unwrap_or(routine);
                dearest = dearest.max(twin.steps);
                let target = self.either_address(routine, twin);
                self.emit().call_indirect(target, &callee.signature, &args)
            }
            _ => self.emit().call(&callee, &args),
        };
        self.steps += self.repeats * dearest * (depth.unwrap_or(0) + 1);
        self.keep_results(interface, results);
    }

    /// Calls this function again, while its first parameter is not zero.
    pub(super) fn recurse(&mut self) {
        let (depth, zero) = (self.builder.param(0), self.builder.i32(0));
        let goes_on = self.emit().compare(Condition::Gt, depth, zero);
        self.when(goes_on, |body| {
            let (name, interface) = (body.name, body.interface);
            let mut args = vec![body.with(Binary::Sub, depth, 1)];
            args.extend(body.arguments(interface));
            let results = body.emit().call(&Callee::new(name, interface.signature.clone()), &args);
            body.keep_results(interface, results);
        });
    }

    fn arguments(&mut self, interface: &Interface) -> Vec<Value> {
        interface.params.iter().map(|&kind| self.argument(kind)).collect()
    }

    fn keep_results(&mut self, interface: &Interface, results: Vec<Value>) {
        for (&kind, result) in interface.results.iter().zip(results) {
            if !self.choices.one_in(10) {
                self.keep(kind, result);
            }
        }
    }

    fn either_address(&mut self, first: &Routine, second: &Routine) -> Value {
        let [a, b] = [first, second].map(|routine| self.builder.symbol(&routine.name));
        if a == b {
            return self.hide(a);
        }
        let condition = self.condition();
        self.emit().select(condition, a, b)
    }

    /// The same `i64`, by way of memory.
    pub(super) fn hide(&mut self, value: Value) -> Value {
        let cell = self.builder.symbol(OPAQUE);
        self.emit().store(Storage::I64, cell, value);
        self.emit().load(Storage::I64, cell)
    }

    /// Something short that live pointers must survive.
    pub(super) fn safepoint(&mut self) {
        let world = self.world;
        match self.choices.below(8) {
            0 | 1 => drop(self.emit().call(&world.collect, &[])),
            2 => self.emit().poll(),
            3 => self.print_sum(),
            4 => {
                let condition = self.condition();
                self.emit().call_if(condition, &world.collect, &[]);
            }
            5 => {
                let (sum, condition) = (self.builder.get(self.sum), self.condition());
                self.emit().call_if(condition, &world.print, &[sum]);
            }
            _ => {
                let shape = world.any_shape(self.choices);
                let object = self.new_object(shape);
                self.keep(Kind::Object(shape), object);
            }
        }
    }
}
