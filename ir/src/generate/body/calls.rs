//! Calls, and the other places where a collection can start.

use super::Body;
use super::structs::Reach;
use crate::generate::interface::Interface;
use crate::generate::kinds::Kind;
use crate::generate::world::{Cost, OPAQUE, Routine};
use crate::{Binary, Callee, Condition, Storage, Value};

/// The most times that a routine calls itself.
const RECURSION: usize = 40;

impl<'a> Body<'a, '_, '_> {
    /// Calls a routine that the budget allows, or else the host.
    pub(super) fn call(&mut self) {
        let mut routines = self.affordable_routines();
        routines.retain(|routine| self.may_call(routine) || self.can_nest_regions());
        match self.choices.among(routines) {
            Some(routine) => self.call_safely(routine),
            None => self.safepoint(),
        }
    }

    pub(super) fn affordable_routines(&self) -> Vec<&'a Routine> {
        let is_affordable =
            |cost: Cost| cost.steps <= self.room() && (cost.restarts == 0 || self.may_restart());
        self.world.routines.iter().filter(|routine| is_affordable(routine.cost)).collect()
    }

    /// Calls a routine, in a `try` if it needs one.
    pub(super) fn call_safely(&mut self, routine: &Routine) {
        match self.may_call(routine) {
            true => self.call_routine(routine),
            false => self.deeper(|body| body.protect(true, |body| body.call_routine(routine))),
        }
    }

    /// Whether what escapes `routine` would be caught, and its restarts can be counted.
    pub(super) fn may_call(&self, Routine { throws, cost, .. }: &Routine) -> bool {
        (!throws || self.region.takes(None)) && (cost.restarts == 0 || self.may_restart())
    }

    /// Charges for so many activations of a routine.
    pub(super) fn charge(&mut self, cost: Cost, activations: u64) {
        self.steps += self.repeats * cost.steps * activations;
        self.restarts += self.repeats * cost.restarts * activations;
    }

    pub(super) fn call_routine(&mut self, routine: &Routine) {
        let Routine { name, interface, cost, .. } = routine;
        let depth = interface.recurses.then(|| {
            let affordable = (self.room() / cost.steps * 2 / 3).max(1);
            (self.choices.within(1..=RECURSION) as u64).min(affordable)
        });
        let mut args: Vec<_> =
            depth.map(|depth| self.builder.i32(depth as i32)).into_iter().collect();
        args.extend(self.arguments(interface));

        let mut dearest = *cost;
        let (callee, world) = (Callee::new(name, interface.signature.clone()), self.world);
        let results = match self.choices.below(6) {
            1..=4 if interface.is_callback() => {
                let code = self.builder.symbol(name);
                self.emit().call(&world.call_back, &[code, args[0]])
            }
            1 | 2 if interface.results.is_empty() && interface.signature.is_flat() => {
                let condition = self.condition();
                self.emit().call_if(condition, &callee, &args);
                Vec::new()
            }
            3 | 4 => {
                let target;
                (target, dearest) = self.computed_target(routine);
                self.emit().call_indirect(target, &callee.signature, &args)
            }
            _ => self.emit().call(&callee, &args),
        };
        self.charge(dearest, depth.unwrap_or(0) + 1);
        self.keep_results(interface, &args, results);
    }

    /// Calls this function again, while its first parameter is not zero.
    pub(super) fn recurse(&mut self) {
        let (depth, zero) = (self.builder.param(0), self.builder.i32(0));
        let goes_on = self.emit().compare(Condition::Gt, depth, zero);
        self.when(goes_on, |body| {
            let (name, interface) = (body.name, body.interface);
            let mut args = vec![body.with(Binary::Sub, depth, 1)];
            if interface.can_become(interface, body.world) && body.choices.one_in(3) {
                return body.start_again(args[0]);
            }
            let mut call = |body: &mut Self| {
                args.extend(body.arguments(interface));
                let callee = Callee::new(name, interface.signature.clone());
                let results = body.emit().call(&callee, &args);
                body.keep_results(interface, &args, results);
            };
            match body.throws && body.choices.one_in(2) {
                true => body.protect(true, call),
                false => call(body),
            }
        });
    }

    /// Passes `null` for a struct, or as the place for one, if any routine has either.
    pub(super) fn call_with_null_struct(&mut self, null: Value) -> bool {
        let routines = self.world.routines.iter();
        let places = routines.flat_map(|routine| {
            let signature = &routine.interface.signature;
            let takers = signature.params.iter().chain(&signature.results).enumerate();
            takers.filter(|(_, taker)| taker.layout.is_some()).map(move |(at, _)| (routine, at))
        });
        let Some((Routine { name, interface, .. }, at)) = self.choices.among(places) else {
            return false;
        };
        let mut args = Vec::from_iter(interface.recurses.then(|| self.builder.i32(0)));
        args.extend(self.arguments(interface));
        args[at] = null;
        self.emit().call(&Callee::new(name, interface.signature.clone()), &args);
        true
    }

    /// The arguments, and then the place for a struct result.
    fn arguments(&mut self, interface: &Interface) -> Vec<Value> {
        let mut args: Vec<_> = interface.params.iter().map(|&kind| self.passed(kind)).collect();
        if let [Kind::Struct(id)] = interface.results[..] {
            let is_alike = |kind: Kind| kind == Kind::Struct(id) || kind.is(Kind::record(id));
            let alike = interface.params.iter().zip(&args).filter(|(kind, _)| is_alike(**kind));
            let destination = match self.choices.among(alike) {
                Some((_, &argument)) if !self.choices.one_in(3) => argument,
                _ if self.choices.one_in(5) => self.blank_struct(id),
                _ => self.simply(|body| body.struct_at(id, Reach::Here)),
            };
            self.charge_for(id);
            args.push(destination);
        }
        args
    }

    fn keep_results(&mut self, interface: &Interface, args: &[Value], results: Vec<Value>) {
        if let (&[Kind::Struct(id)], &[.., destination]) = (&interface.results[..], args) {
            self.perhaps_safepoint();
            self.observe_struct(id, destination);
        }
        for (&kind, result) in interface.results.iter().zip(results) {
            if !self.choices.one_in(10) {
                self.keep(kind, result);
            }
        }
    }

    /// The address of `routine` or of a twin, and the most that either costs.
    pub(super) fn computed_target(&mut self, routine: &Routine) -> (Value, Cost) {
        let twins = self.world.routines.iter().filter(|other| other.interface == routine.interface);
        let twins: Vec<_> = twins.filter(|other| self.may_call(other)).collect();
        let twin = self.choices.among(twins).unwrap_or(routine);
        let [a, b] = [routine, twin].map(|routine| self.builder.symbol(&routine.name));
        if a == b {
            return (self.hide(a), routine.cost);
        }
        let condition = self.condition();
        (self.emit().select(condition, a, b), routine.cost.max(twin.cost))
    }

    /// The same `i64`, by way of memory.
    pub(super) fn hide(&mut self, value: Value) -> Value {
        let cell = self.builder.symbol(OPAQUE);
        self.emit().store(Storage::I64, cell, value);
        self.emit().load(Storage::I64, cell)
    }

    pub(super) fn perhaps_safepoint(&mut self) {
        if !self.is_leaf && self.choices.one_in(2) {
            self.safepoint();
        }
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
