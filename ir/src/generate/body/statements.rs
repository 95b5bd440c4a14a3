//! The choice of statement, and those that do not branch.

use super::Body;
use crate::generate::kinds::{Kind, SCALARS};
use crate::generate::world::global;
use crate::{Address, Binary, Condition, Conversion, Storage, Type};

/// How deep statements nest.
const STATEMENT_DEPTH: usize = 4;

/// The room that a statement needs if it is to hold others.
const COMPOUND_STEPS: u64 = 40;

impl Body<'_, '_, '_> {
    /// Up to `most` statements, as far as the budget and the input go.
    pub(super) fn statements(&mut self, most: usize) {
        self.statement_depth += 1;
        for _ in 0..most {
            if self.room() == 0 || self.choices.is_exhausted() {
                break;
            }
            self.statement();
        }
        self.statement_depth -= 1;
    }

    /// The few statements inside another.
    pub(super) fn nested(&mut self) {
        let count = self.choices.within(1..=3);
        self.statements(count);
    }

    /// Whether a statement here may hold others.
    pub(super) fn can_nest(&self) -> bool {
        self.statement_depth < STATEMENT_DEPTH && self.room() >= COMPOUND_STEPS
    }

    /// Regions go deeper, and need less room.
    pub(super) fn can_nest_regions(&self) -> bool {
        self.statement_depth < STATEMENT_DEPTH + 1 && self.room() >= COMPOUND_STEPS / 4
    }

    /// Writes a statement as part of another.
    pub(super) fn deeper(&mut self, write: impl FnOnce(&mut Self)) {
        self.statement_depth += 1;
        write(self);
        self.statement_depth -= 1;
    }

    fn statement(&mut self) {
        let (nests, calls) = (usize::from(self.can_nest()), usize::from(!self.is_leaf));
        let tries = usize::from(self.world.has_handlers && self.can_nest_regions());
        let throws = usize::from(!self.region.caught.is_empty());
        let write = self.choices.weighted::<fn(&mut Self)>(&[
            (12, Self::assign),
            (10, Self::calculate),
            (3, Self::calculate_vector),
            (8, Self::store),
            (3, Self::update),
            (5, Self::atomic),
            (5, Self::move_struct),
            (4, Self::update_field),
            (2, Self::keep_alive),
            (3, Self::permute),
            (3, Self::no_gc_region),
            (4, Self::check),
            (2, Self::choose_arguments),
            (2, Self::escape),
            (8 * calls, Self::call),
            (6 * calls, Self::safepoint),
            (5 * calls * nests, Self::pin),
            (4 * nests, Self::scope),
            (5 * nests, Self::conditional),
            (3 * nests, Self::switch),
            (4 * nests, Self::counted_loop),
            (2 * nests, Self::irreducible_loop),
            (2 * nests, Self::cursor_loop),
            (16 * tries, Self::protected),
            (4 * throws, Self::risk),
        ]);
        write(self);
    }

    fn assign(&mut self) {
        if let Some(local) = self.local(|_| true) {
            let value = self.fresh(local.kind);
            self.replace(local, value);
        } else {
            self.calculate();
        }
    }

    fn calculate(&mut self) {
        let kind = Kind::Scalar(self.choices.pick(SCALARS));
        let value = self.fresh(kind);
        self.keep(kind, value);
    }

    /// Keeps more variables alive for a while: sometimes more than there are registers.
    fn scope(&mut self) {
        let first = self.locals.len();
        let count = if self.choices.one_in(2) {
            self.choices.within(12..=36)
        } else {
            self.choices.within(1..=6)
        };
        self.declare_some(count.min(self.room() as usize / 8));
        match self.choices.one_in(4) {
            true => self.repeat(2, Self::permute),
            false => self.nested(),
        }
        if !self.is_leaf && self.choices.one_in(2) {
            self.call();
        }
        self.observe_locals(first);
        self.locals.truncate(first);
    }

    /// Rotates the variables of one kind, which makes cycles of moves on a loop's back edge.
    pub(super) fn permute(&mut self) {
        let Some(chosen) = self.local(|_| true) else { return };
        let alike: Vec<_> = self.locals.iter().copied().filter(|l| l.kind == chosen.kind).collect();
        let mut values: Vec<_> = alike.iter().map(|&local| self.read(local)).collect();
        values.rotate_left(self.choices.within(1..=3) % alike.len());
        alike.into_iter().zip(values).for_each(|(local, value)| self.write(local, value));
    }

    /// A store, often of a new object into an old one, that is read back after a safepoint.
    fn store(&mut self) {
        let element = self.choices.element();
        let is_cut_short = element.ty() == Type::I32 && self.choices.one_in(4);
        let kind = if is_cut_short { Kind::Scalar(Type::I64) } else { Kind::held_by(element) };
        if !element.is_pointer() && self.choices.one_in(3) {
            // Its neighbours show whether it was too wide.
            let row = self.row(element, 1, false);
            let (address, value) = (self.element_of(row), self.value(kind));
            self.emit().store(element, address, value);
            return self.observe_row(row);
        }
        let (address, value) = (self.place(element), self.value(kind));
        self.emit().store(element, address, value);
        if !self.choices.one_in(4) {
            self.perhaps_safepoint();
            self.observe_at(element, address);
        }
    }

    /// Reads, changes and writes one place, as a target may do in one instruction.
    fn update(&mut self) {
        let ty = self.choices.pick(SCALARS);
        let (op, address) = (self.binary_op(ty), self.place(ty.into()));
        let change = self.second(op, ty);
        let old = self.emit().load(ty.into(), address);
        let new = self.emit().binary(op, old, change);
        self.emit().store(ty.into(), address, new);
        self.observe_at(ty.into(), address);
    }

    /// Reaches an element through its raw address.
    fn no_gc_region(&mut self) {
        let element = self.choices.element();
        let row = self.row(element, 1, false);
        let (offset, indexed) = (row.run.offset, self.element_of(row));
        let (value, is_nested) = (self.value(Kind::held_by(element)), self.choices.one_in(4));

        self.emit().begin_no_gc();
        let raw = self.emit().convert(Conversion::ToRaw, Type::I64, row.base);
        if is_nested {
            self.emit().begin_no_gc();
        }
        let sum = self.with(Binary::Add, raw, offset.into());
        let byref = self.emit().convert(Conversion::FromRaw, Type::Byref, sum);
        // Only a byref makes sure of a barrier.
        let is_raw = !element.is_pointer() && self.choices.one_in(2);
        let address = if is_raw { Address { base: raw, ..indexed } } else { byref.into() };
        let old = self.emit().load(element, address);
        if is_nested {
            self.emit().end_no_gc();
        }
        self.emit().store(element, address, value);
        // Finding a thread-local may be a call, though none that collects.
        let cell = self.choices.one_in(4).then(|| self.cell(global(Type::I64)));
        let is_above = self.emit().compare(Condition::UnsignedGt, sum, raw);
        self.emit().end_no_gc();

        cell.into_iter().for_each(|cell| self.observe_at(Storage::I64, cell.into()));
        self.observe(Kind::Scalar(Type::I32), is_above);
        self.observe(Kind::held_by(element), old);
        self.observe_at(element, if is_raw { indexed } else { byref.into() });
    }
}
