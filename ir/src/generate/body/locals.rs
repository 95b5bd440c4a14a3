//! Variables, each of which always holds a value of its kind.

use super::Body;
use super::structs::Reach;
use crate::generate::kinds::{Kind, Span};
use crate::{Builder, Layout, Storage, Type, Value, Variable};

#[derive(Clone, Copy, Debug)]
pub(super) struct Local {
    pub(super) kind: Kind,
    home: Home,
}

#[derive(Clone, Copy, Debug)]
enum Home {
    Variable(Variable),
    /// The address of a slot.
    Slot(Value),
    /// The address of a slot that holds a struct, and whether byrefs may be made from it.
    Struct(Value, Reach),
}

impl Local {
    /// Whether the address of a struct variable may go so far.
    pub(super) fn allows(self, reach: Reach) -> bool {
        matches!(self.home, Home::Struct(_, most) if reach == Reach::Here || reach == most)
    }
}

impl Body<'_, '_, '_> {
    /// Declares a variable that holds `value`. A struct must be in a slot that has no other owner.
    pub(super) fn adopt(&mut self, kind: Kind, value: Value) {
        let home = match kind {
            Kind::Struct(_) => {
                Home::Struct(value, self.choices.pick(&[Reach::Here, Reach::Escaping]))
            }
            _ if !self.is_tiny && self.choices.one_in(10) => self.slot_for(kind.ty()),
            _ => {
                Home::Variable(self.builder.variable(format!("x{}", self.locals.len()), kind.ty()))
            }
        };
        self.locals.push(Local { kind, home });
        if !matches!(home, Home::Struct(..)) {
            self.write(Local { kind, home }, value);
        }
    }

    /// The same byref, stored in a slot and read back.
    pub(super) fn by_way_of_slot(&mut self, address: Value) -> Value {
        let holder = Local { kind: Kind::Byref, home: self.slot_for(Type::Byref) };
        self.write(holder, address);
        self.read(holder)
    }

    /// A slot that is promoted, or has too many bytes for that, or is pinned or exposed.
    fn slot_for(&mut self, ty: Type) -> Home {
        let form =
            self.choices.weighted(&[(2, "Home"), (2, "Wide"), (1, "Exposed"), (1, "Pinned")]);
        let mut layout = Layout::builder(format!("{form}_{ty}")).field("value", Storage::from(ty));
        if form == "Wide" {
            layout = layout.array("gap", Storage::U8, 16);
        }
        let layout = layout.finish().expect("the layout is valid");
        let add = match form {
            "Pinned" => Builder::pinned_slot,
            "Exposed" => Builder::exposed_slot,
            _ => Builder::slot,
        };
        let slot = add(&mut self.builder, &layout);
        Home::Slot(self.builder.slot_address(slot))
    }

    /// Declares variables with values of their own, as far as they can be made cheaply.
    pub(super) fn declare_some(&mut self, count: usize) {
        for kind in self.world.kinds(self.choices, count) {
            let value = match kind {
                Kind::Struct(id) => self.new_struct(id),
                _ => self.simply(|body| body.fresh(kind)),
            };
            self.adopt(kind, value);
        }
    }

    pub(super) fn read(&mut self, Local { kind, home }: Local) -> Value {
        match home {
            Home::Variable(variable) => self.builder.get(variable),
            Home::Slot(address) => self.emit().load(Storage::from(kind.ty()), address),
            Home::Struct(address, _) => address,
        }
    }

    pub(super) fn write(&mut self, Local { kind, home }: Local, value: Value) {
        match home {
            Home::Variable(variable) => self.set(variable, value),
            Home::Slot(address) => self.emit().store(Storage::from(kind.ty()), address, value),
            Home::Struct(address, _) => {
                let Kind::Struct(id) = kind else { unreachable!("{kind:?} is no struct") };
                self.copy(id, address, value);
            }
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

    /// An argument or a result. A struct is charged for its journey.
    pub(super) fn passed(&mut self, kind: Kind) -> Value {
        if let Kind::Struct(id) = kind {
            self.charge_for(id);
        }
        self.argument(kind)
    }

    /// A value that is computed here.
    pub(super) fn fresh(&mut self, kind: Kind) -> Value {
        if self.choices.one_in(10) {
            let (a, b, condition) = (self.value(kind), self.value(kind), self.condition());
            return self.emit().select(condition, a, b);
        }
        self.made(kind)
    }

    fn made(&mut self, kind: Kind) -> Value {
        match kind {
            Kind::Scalar(ty) => self.computed(ty),
            Kind::Object(shape) => self.new_object(shape),
            Kind::Ref => self.any_ref(),
            Kind::Tagged => self.any_tagged(),
            Kind::Span(span) => self.span(span),
            Kind::Byref => self.value(Kind::Span(Span::WORD)),
            Kind::Record { id, durable: true } => self.struct_at(id, Reach::Durable),
            Kind::Record { id, durable: false } => self.struct_at(id, Reach::Escaping),
            Kind::Struct(id) if self.choices.one_in(2) => self.new_struct(id),
            Kind::Struct(id) => self.struct_at(id, Reach::Here),
        }
    }

    /// A value that needs no variable.
    fn constant(&mut self, kind: Kind) -> Value {
        match kind {
            Kind::Scalar(ty) => self.number(ty),
            Kind::Object(shape) => self.heap_constant(shape),
            Kind::Ref | Kind::Byref => self.builder.zero(kind.ty()),
            Kind::Tagged => self.tagged_constant(),
            Kind::Span(_) | Kind::Record { .. } | Kind::Struct(_) => self.made(kind),
        }
    }
}
