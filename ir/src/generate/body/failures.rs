//! Checks that fail if a condition holds. Most are straight-line code, whose operands decide.

use super::Body;
use crate::generate::kinds::{INTEGERS, Kind, RUN};
use crate::generate::world::World;
use crate::{Address, Checked, Division, Trap, Type, Value, limits};

/// On both sides of the sizes that a host's null page may have.
const NULL_OFFSETS: &[i32] = &[0, 8, 2032, 2040, 2048, 4080, 4088, 4096, 1 << 16, 1 << 27];

impl Body<'_, '_, '_> {
    /// Not a stack overflow: a real one is too slow, and a second while it is handled ends the run.
    pub(super) fn any_failure(&mut self) -> Trap {
        self.choices.weighted(&[
            (6, Trap::NullReference),
            (2, Trap::IndexOutOfRange),
            (2, Trap::DivisionByZero),
            (3, Trap::Overflow),
            (1, Trap::BadLength),
            (1, Trap::Assertion),
            (1, Trap::Unreachable),
        ])
    }

    /// Traps if `happens` is not zero.
    pub(super) fn fail(&mut self, trap: Trap, happens: Value) {
        let ty = self.choices.pick(INTEGERS);
        let least = 1 << (ty.bits() - 1);
        let either = |body: &mut Self, ty, bad: i64, good: i64| {
            let [bad, good] = [bad, good].map(|number| body.builder.bits(ty, number as u64));
            body.emit().select(happens, bad, good)
        };
        let result = match trap {
            Trap::NullReference => return self.use_null(happens),
            Trap::IndexOutOfRange => {
                let (bad, length) = self.choices.pick(&[(-1, least), (least, least), (4, 4)]);
                let (index, length) = (either(self, ty, bad, 3), either(self, ty, length, 5));
                return self.emit().check_bounds(index, length);
            }
            Trap::DivisionByZero => {
                let (op, dividend) = (self.choices.pick(Division::ALL), self.scalar(ty));
                let divisor = either(self, ty, 0, 7);
                self.emit().divide(op, dividend, divisor)
            }
            Trap::Overflow if self.choices.one_in(6) => {
                let (dividend, divisor) = (either(self, ty, least, 9), either(self, ty, -1, -1));
                self.emit().divide(Division::Div, dividend, divisor)
            }
            Trap::Overflow => {
                let op = self.choices.pick(Checked::ALL);
                let (a, b) = if op == Checked::Sub { (0, least) } else { (least, -1) };
                let (a, b) = (either(self, ty, a, 5), either(self, ty, b, 3));
                self.emit().checked(op, a, b)
            }
            Trap::BadLength if !self.is_leaf => {
                let bad = self.choices.pick(&[-1, limits::TAIL_LENGTH + 1, 1 << 61]);
                let length = either(self, Type::I64, bad, RUN.into());
                let shape = World::array_of(self.choices.element());
                let layout = &self.world.shape(shape).layout;
                let array = self.emit().new_object(layout, Some(length));
                return self.keep(Kind::Object(shape), array);
            }
            _ if self.choices.one_in(2) => return self.when(happens, |body| body.end_with(trap)),
            _ => return self.emit().trap_if(happens, trap),
        };
        // An unused result must not take its check away with it.
        if !self.choices.one_in(4) {
            self.keep(Kind::Scalar(ty), result);
        }
    }

    fn use_null(&mut self, happens: Value) {
        let (element, form) = (self.choices.element(), self.choices.below(10));
        if form == 9 {
            return self.when(happens, Self::use_null_struct);
        }
        let (mut row, kind) = (self.row(element, 1, false), Kind::held_by(element));
        row.base = self.null_if(happens, row.base);
        let access = |body: &mut Self, address: Address| match form % 2 {
            0 if body.choices.one_in(6) => _ = body.emit().load(element, address),
            0 => body.observe_at(element, address),
            _ => {
                let value = body.argument(kind);
                body.emit().store(element, address, value);
            }
        };
        match form {
            0..=3 => access(self, row.at(0)),
            // No object need be so large, where the pointer is sure to be null.
            4..=6 => {
                let address = Address::new(row.base, self.choices.pick(NULL_OFFSETS));
                self.when(happens, |body| access(body, address));
            }
            7 if self.choices.one_in(2) => _ = self.emit().address_of(row.at(0)),
            7 => self.emit().check_null(row.base),
            _ => self.when(happens, |body| {
                let object = body.value(Kind::Ref);
                let null = body.null_if(happens, object);
                body.emit().throw(null);
            }),
        }
    }
}
