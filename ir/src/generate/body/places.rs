//! Addresses that are always in bounds, in every form.

use super::Body;
use crate::generate::kinds::{Kind, RUN};
use crate::generate::world::{Run, TABLE, TABLE_BYTES, global, has_global};
use crate::{Address, Binary, Conversion, Scale, Storage, Symbol, Type, Value};

const SCALES: &[Scale] = &[Scale::One, Scale::Two, Scale::Four, Scale::Eight];

/// What to take from an index and add to the offset. Base plus either alone is then far outside
/// the object, so a target that adds them in two steps has a hole.
const BIASES: &[i32] = &[1, -1, 15, -17, 256, -2049, 4096, -(1 << 16), 1 << 27, -(1 << 27)];

/// A run of elements, from a base that is not null.
#[derive(Clone, Copy, Debug)]
pub(super) struct Row {
    pub(super) base: Value,
    pub(super) run: Run,
}

impl Row {
    /// The address of the element at `index`, or just past the last.
    pub(super) fn at(self, index: i32) -> Address {
        Address::new(self.base, self.run.offset + index * self.run.element.bytes() as i32)
    }
}

impl Body<'_, '_, '_> {
    /// The address of a global, which may be this thread's own.
    pub(super) fn cell(&mut self, symbol: Symbol) -> Value {
        match self.world.thread_locals.contains(&symbol) {
            true => self.emit().thread_address(symbol),
            false => self.builder.symbol(symbol),
        }
    }

    /// At least `count` elements, anywhere; but outside the stack, if they must be `durable`.
    pub(super) fn row(&mut self, element: Storage, count: i32, durable: bool) -> Row {
        let fits = |of: Storage, length: i32| of == element && length >= count;
        let span = |kind| matches!(kind, Kind::Span(s) if fits(s.element, s.count) && (s.durable || !durable));
        let source = self.choices.below(8);
        if matches!(source, 1..=3)
            && let Some(local) = self.local(span)
        {
            let base = self.read(local);
            return self.row_behind(local.kind, base);
        }
        let slot_runs = self.slot_runs.iter().filter(|(_, run)| fits(run.element, run.count));
        if matches!(source, 3..=5)
            && !durable
            && let Some(&(slot, run)) = self.choices.among(slot_runs)
        {
            let base = self.builder.slot_address(slot);
            let base = if self.choices.one_in(6) { self.by_way_of_slot(base) } else { base };
            return Row { base, run };
        }
        if source == 6 && count == 1 && has_global(element) {
            let address = self.cell(global(element.ty()));
            let base = self.emit().convert(Conversion::FromRaw, Type::Byref, address);
            return Row { base, run: Run { offset: 0, element, count: 1 } };
        }
        let runs = self.world.runs_of(element, count);
        let is_at_hand =
            |&(shape, _): &_| self.locals.iter().any(|l| l.kind == Kind::Object(shape));
        let at_hand: Vec<_> = runs.iter().copied().filter(is_at_hand).collect();
        let (shape, run) = self.choices.pick(if at_hand.is_empty() { &runs } else { &at_hand });
        Row { base: self.value(Kind::Object(shape)), run }
    }

    /// Some of what a byref or an object gives access to.
    pub(super) fn row_behind(&mut self, kind: Kind, base: Value) -> Row {
        let run = match kind {
            Kind::Object(shape) => self.choices.pick(&self.world.shape(shape).runs),
            Kind::Span(span) => {
                let bytes = span.count * span.element.bytes() as i32;
                let offset = if span.past { -bytes } else { 0 };
                Run { offset, element: span.element, count: span.count }
            }
            _ => unreachable!("{kind:?} leads to no row"),
        };
        Row { base, run }
    }

    /// The address of one element of a row. Where a null check would be caught, it may fail one.
    pub(super) fn element_of(&mut self, row: Row) -> Address {
        let nullable = self.perhaps_null(row.base);
        let row = Row { base: nullable.unwrap_or(row.base), ..row };
        let Run { offset, element, count } = row.run;
        let address = if self.choices.one_in(if count == 1 { 8 } else { 2 }) {
            let scale = match Scale::from_factor(element.bytes()) {
                Some(natural) if !self.choices.one_in(3) => natural,
                _ => self.choices.pick(SCALES),
            };
            let mask = (count - 1) * element.bytes() as i32 / scale.factor() as i32;
            let mut index = self.fitted(Type::I64, Binary::And, mask.into());
            let bias = if self.choices.one_in(3) { self.choices.pick(BIASES) } else { 0 };
            if bias != 0 {
                index = self.with(Binary::Sub, index, bias.into());
            }
            Address::new(row.base, offset + bias * scale.factor() as i32).indexed(index, scale)
        } else {
            row.at(self.choices.below(count as usize) as i32)
        };
        if nullable.is_none() && self.choices.one_in(2) { address.unchecked() } else { address }
    }

    /// Somewhere to read and write one element.
    pub(super) fn place(&mut self, element: Storage) -> Address {
        if has_global(element) && self.choices.one_in(6) {
            return self.cell(global(element.ty())).into();
        }
        let row = self.row(element, 1, false);
        self.element_of(row)
    }

    pub(super) fn load(&mut self, element: Storage) -> Value {
        let address = match !element.is_pointer() && self.choices.one_in(4) {
            true => self.in_table(element),
            false => self.place(element),
        };
        self.emit().load(element, address)
    }

    /// Somewhere in the read-only data, from an `i64` base.
    pub(super) fn in_table(&mut self, element: Storage) -> Address {
        let mut base = self.builder.symbol(TABLE);
        if self.choices.one_in(2) {
            let skipped = self.fitted(Type::I64, Binary::And, (TABLE_BYTES / 2).into());
            base = self.emit().binary(Binary::Add, base, skipped);
        }
        let count = RUN.min(TABLE_BYTES / 2 / element.bytes() as i32);
        self.element_of(Row { base, run: Run { offset: 0, element, count } })
    }
}
