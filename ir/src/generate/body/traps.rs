//! Checks that pass, and the one at the end of `main` that may not.

use super::Body;
use crate::generate::kinds::{INTEGERS, Kind, RUN};
use crate::generate::world::{LENGTH, NEXT, World};
use crate::{
    Address, Binary, Checked, Condition, Conversion, Division, Storage, Trap, Type, limits,
};

impl Body<'_, '_, '_> {
    pub(super) fn check(&mut self) {
        match self.choices.below(5) {
            0 => {
                let never_null =
                    |kind| matches!(kind, Kind::Object(_) | Kind::Span(_) | Kind::Record { .. });
                if let Some(local) = self.local(never_null) {
                    let pointer = self.read(local);
                    self.emit().check_null(pointer);
                }
            }
            1 | 2 => self.check_bounds(),
            _ => self.untaken_trap(),
        }
    }

    fn check_bounds(&mut self) {
        let ty = self.choices.pick(INTEGERS);
        let (index, length) = if self.choices.one_in(2) {
            // Only an unsigned comparison passes this.
            (self.fitted(ty, Binary::Shr, 1), self.fitted(ty, Binary::Or, 1 << (ty.bits() - 1)))
        } else {
            let shape = World::array_of(self.choices.element());
            let array = self.value(Kind::Object(shape));
            let index = self.fitted(ty, Binary::And, (RUN - 1).into());
            (index, self.emit().load(ty.into(), Address::new(array, LENGTH)))
        };
        self.emit().check_bounds(index, length);
    }

    /// Traps on any comparison, but only where the same one has just failed.
    fn untaken_trap(&mut self) {
        let (comparison, trap) = (self.comparison(), self.choices.pick(Trap::ALL));
        let holds = self.compare(comparison);
        self.either(holds, |body, holds| {
            if holds {
                return;
            }
            let never = body.compare(comparison);
            match body.choices.one_in(2) {
                true => body.when(never, |body| body.end_with(trap)),
                false => body.emit().trap_if(never, trap),
            }
        });
    }

    fn end_with(&mut self, trap: Trap) {
        if !self.is_leaf && self.choices.one_in(3) {
            let fail = &self.world.fail;
            self.emit().call(fail, &[]);
            self.steps += self.repeats;
        }
        self.emit().trap(trap);
    }

    /// An instruction that traps, on operands that the compiler cannot see.
    pub(super) fn final_trap(&mut self) {
        if self.choices.one_in(4) {
            let zero = self.builder.i64(0);
            let zero = self.hide(zero);
            return self.use_null_struct(zero);
        }
        let (ty, trap) = (self.choices.pick(INTEGERS), self.choices.pick(Trap::ALL));
        let mut hidden = |number: i64| {
            let number = self.builder.i64(number);
            let number = self.hide(number);
            if ty == Type::I64 {
                number
            } else {
                self.emit().convert(Conversion::Narrow, ty, number)
            }
        };
        let [zero, minus_one, least] = [0, -1, 1 << (ty.bits() - 1)].map(&mut hidden);
        let array = &self.world.shape(World::array_of(self.choices.element())).layout;
        match trap {
            Trap::NullReference => {
                let length = self.builder.i64(0);
                let object = self.emit().new_object(array, Some(length));
                let null = self.emit().load(Storage::Ref, Address::new(object, NEXT));
                match self.choices.below(4) {
                    0 => self.emit().check_null(null),
                    1 => _ = self.emit().load(Storage::Ref, Address::new(null, NEXT)),
                    2 => _ = self.emit().address_of(Address::new(null, NEXT)),
                    _ => self.emit().store(Storage::Ref, Address::new(null, NEXT), object),
                }
            }
            Trap::IndexOutOfRange => {
                let index = self.choices.pick(&[minus_one, least]);
                self.emit().check_bounds(index, least);
            }
            Trap::DivisionByZero => {
                let op = self.choices.pick(Division::ALL);
                self.emit().divide(op, least, zero);
            }
            Trap::Overflow if self.choices.one_in(6) => {
                self.emit().divide(Division::Div, least, minus_one);
            }
            Trap::Overflow => {
                let op = self.choices.pick(Checked::ALL);
                let (a, b) = if op == Checked::Sub { (zero, least) } else { (least, minus_one) };
                self.emit().checked(op, a, b);
            }
            Trap::BadLength => {
                let length =
                    self.builder.i64(self.choices.pick(&[-1, limits::TAIL_LENGTH + 1, 1 << 61]));
                let length = self.hide(length);
                self.emit().new_object(array, Some(length));
            }
            Trap::Assertion => {
                let holds = self.emit().compare(Condition::Ne, least, zero);
                self.emit().trap_if(holds, trap);
            }
            Trap::StackOverflow | Trap::Unreachable => self.end_with(trap),
        }
    }
}
