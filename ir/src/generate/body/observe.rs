//! Bringing values into the checksum. A pointer is read through, so a stale one changes the sum.

use super::Body;
use super::places::Row;
use crate::generate::kinds::Kind;
use crate::generate::world::{CHECKSUM, NEXT, STAMP, global, global_types};
use crate::{Address, Binary, Condition, Conversion, Storage, TagOp, Type, Value};

/// How many objects are read in full at the end, and how many links are followed from each.
const HEAP_ROOTS: usize = 2;
const HEAP_LINKS: u64 = 3;

impl Body<'_, '_, '_> {
    /// Each step is one-to-one, so a single wrong value always changes the sum.
    fn mix(&mut self, word: Value) {
        let sum = self.builder.get(self.sum);
        let scaled = self.with(Binary::Mul, sum, 1_000_003);
        let sum = self.emit().binary(Binary::Add, scaled, word);
        self.set(self.sum, sum);
    }

    pub(super) fn observe(&mut self, kind: Kind, value: Value) {
        match kind {
            Kind::Scalar(Type::I64) => self.mix(value),
            Kind::Scalar(Type::I32) => {
                let op = self.choices.pick(&[Conversion::ZeroExtend, Conversion::SignExtend]);
                let word = self.emit().convert(op, Type::I64, value);
                self.mix(word);
            }
            Kind::Scalar(Type::V128) => self.observe_vector(value),
            Kind::Scalar(float) => {
                let to = if float == Type::F32 { Type::I32 } else { Type::I64 };
                let number = self.without_nan(value);
                let bits = self.emit().convert(Conversion::Bitcast, to, number);
                self.observe(Kind::Scalar(to), bits);
            }
            Kind::Object(_) if !self.choices.one_in(3) => self.observe_stamp(value),
            Kind::Object(_) | Kind::Span(_) => {
                let row = self.row_behind(kind, value);
                let address = self.simply(|body| body.element_of(row));
                self.observe_at(row.run.element, address);
            }
            Kind::Ref if self.choices.one_in(3) => {
                let object = self.or_constant(value);
                self.observe_stamp(object);
            }
            Kind::Record { id, .. } | Kind::Struct(id) => self.observe_struct(id, value),
            // An object's stamp is where a ref points, so both lead to an `i64`.
            Kind::Ref | Kind::Byref => {
                let null = self.builder.zero(kind.ty());
                let exists = self.emit().compare(Condition::Ne, value, null);
                self.when(exists, |body| body.observe_stamp(value));
            }
            Kind::Tagged => {
                let is_ref = self.emit().tag(TagOp::IsRef, value);
                self.either(is_ref, |body, is_ref| {
                    let (op, kind) = match is_ref {
                        true => (TagOp::UnwrapRef, Kind::Ref),
                        false => (TagOp::UnwrapBits, Kind::Scalar(Type::I64)),
                    };
                    let contents = body.emit().tag(op, value);
                    body.observe(kind, contents);
                });
            }
        }
    }

    fn observe_stamp(&mut self, object: Value) {
        self.observe_at(Storage::I64, Address::new(object, STAMP));
    }

    pub(super) fn observe_at(&mut self, element: Storage, address: Address) {
        let value = self.emit().load(element, address);
        self.observe(Kind::held_by(element), value);
    }

    pub(super) fn observe_row(&mut self, row: Row) {
        (0..row.run.count).for_each(|index| self.observe_at(row.run.element, row.at(index)));
    }

    /// Observes the variables from `first` on.
    pub(super) fn observe_locals(&mut self, first: usize) {
        for index in first..self.locals.len() {
            let local = self.locals[index];
            let value = self.read(local);
            self.observe(local.kind, value);
        }
    }

    /// Observes the globals, all of a few objects, and what those link to.
    pub(super) fn observe_heap(&mut self) {
        let globals = global_types().map(|ty| (ty, global(ty)));
        for (ty, symbol) in globals.chain([(Type::I64, CHECKSUM.into())]) {
            let address = self.cell(symbol);
            self.observe_at(ty.into(), address.into());
        }
        for _ in 0..HEAP_ROOTS {
            let shape = self.world.any_shape(self.choices);
            let base = self.simply(|body| body.value(Kind::Object(shape)));
            self.world
                .shape(shape)
                .runs
                .iter()
                .for_each(|&run| self.observe_row(Row { base, run }));

            let link = self.builder.variable("link", Type::Ref);
            self.set(link, base);
            self.repeat(HEAP_LINKS, |body| {
                let object = body.builder.get(link);
                let next = body.emit().load(Storage::Ref, Address::new(object, NEXT));
                let next = body.or_constant(next);
                body.observe_stamp(next);
                body.set(link, next);
            });
        }
    }

    pub(super) fn print_sum(&mut self) {
        let (print, sum) = (&self.world.print, self.builder.get(self.sum));
        self.emit().call(print, &[sum]);
    }
}
