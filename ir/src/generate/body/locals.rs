//! Variables, each of which always holds a value of its kind.

use super::Body;
use crate::generate::kinds::Kind;
use crate::{Layout, Storage, Value, Variable};

#[derive(Clone, Copy, Debug)]
pub(super) struct Local {
    pub(super) kind: Kind,
    home: Home,
}

#[derive(Clone, Copy, Debug)]
enum Home {
    Variable(Variable),
    /// The address of a slot. Only so does memory come to hold a byref.
    Slot(Value),
}

impl Body<'_, '_, '_> {
    pub(super) fn declare(&mut self, kind: Kind, value: Value) {
        let ty = kind.ty();
        let home = if self.choices.one_in(10) {
            let layout =
                Layout::builder(format!("Home_{ty}")).field("value", Storage::from(ty)).finish();
            let slot = self.builder.slot(&layout.expect("one field is a valid layout"));
            Home::Slot(self.builder.slot_address(slot))
        } else {
            Home::Variable(self.builder.variable(format!("x{}", self.locals.len()), ty))
        };
        self.locals.push(Local { kind, home });
        self.write(Local { kind, home }, value);
    }

    /// Declares variables with values of their own, as far as they can be made cheaply.
    pub(super) fn declare_some(&mut self, count: usize) {
        for kind in self.world.kinds(self.choices, count) {
            let value = self.simply(|body| body.fresh(kind));
            self.declare(kind, value);
        }
    }

    pub(super) fn read(&mut self, Local { kind, home }: Local) -> Value {
        match home {
            Home::Variable(variable) => self.builder.get(variable),
            Home::Slot(address) => self.emit().load(Storage::from(kind.ty()), address),
        }
    }

    pub(super) fn write(&mut self, Local { kind, home }: Local, value: Value) {
        match home {
            Home::Variable(variable) => self.builder.set(variable, value),
            Home::Slot(address) => self.emit().store(Storage::from(kind.ty()), address, value),
        }
    }

    /// One of the variables whose kind is `wanted`, if there are any.
    pub(super) fn local(&mut self, wanted: impl Fn(Kind) -> bool) -> Option<Local> {
        self.choices.among(self.locals.iter().copied().filter(|local| wanted(local.kind)))
    }

    /// Puts a value where it will be observed: in a variable, or else straight into the checksum.
    pub(super) fn keep(&mut self, kind: Kind, value: Value) {
        match self.local(|of| kind.is(of)) {
            Some(local) => self.replace(local, value),
            None => self.observe(kind, value),
        }
    }

    /// Assigns a variable. Its old value is observed first, so that it was not computed in vain.
    pub(super) fn replace(&mut self, local: Local, value: Value) {
        if !self.choices.one_in(8) {
            let old = self.read(local);
            self.observe(local.kind, old);
        }
        self.write(local, value);
    }

    /// Any value of a kind.
    pub(super) fn value(&mut self, kind: Kind) -> Value {
        let simple = |body: &mut Self| match body.local(|of| of.is(kind)) {
            Some(local) if !body.choices.one_in(if kind.ty().is_pointer() { 12 } else { 4 }) => {
                body.read(local)
            }
            _ => body.constant(kind),
        };
        self.operand(simple, |body| body.fresh(kind))
    }

    /// A value for a list of them, which would be long if each were elaborate.
    pub(super) fn argument(&mut self, kind: Kind) -> Value {
        let is_fresh = self.choices.one_in(3);
        self.simply(|body| if is_fresh { body.fresh(kind) } else { body.value(kind) })
    }

    /// A value that is computed here.
    pub(super) fn fresh(&mut self, kind: Kind) -> Value {
        if self.choices.one_in(10) {
            let (a, b, condition) = (self.value(kind), self.value(kind), self.condition());
            return self.emit().select(condition, a, b);
        }
        match kind {
            Kind::Scalar(ty) => self.computed(ty),
            Kind::Object(shape) => self.new_object(shape),
            Kind::Ref => self.any_ref(),
            Kind::Tagged => self.any_tagged(),
            Kind::Span(span) => self.span(span),
        }
    }

    /// A value that needs no variable.
    fn constant(&mut self, kind: Kind) -> Value {
        match kind {
            Kind::Scalar(ty) => self.number(ty),
            Kind::Object(shape) => self.heap_constant(shape),
            Kind::Ref => self.builder.zero(kind.ty()),
            Kind::Tagged => self.tagged_constant(),
            Kind::Span(span) => self.span(span),
        }
    }
}
