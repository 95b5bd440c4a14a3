//! Checks that pass.

use super::Body;
use crate::generate::kinds::{INTEGERS, Kind, RUN};
use crate::generate::world::{LENGTH, World};
use crate::{Address, Binary, Trap};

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
        let trap = self.choices.pick(Trap::ALL);
        let trap = self.choices.pick(&[trap, Trap::Assertion]);
        let comparison = self.comparison();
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

    pub(super) fn end_with(&mut self, trap: Trap) {
        if trap == Trap::Assertion && !self.is_leaf && !self.choices.one_in(4) {
            let fail = &self.world.fail;
            self.emit().call(fail, &[]);
            self.steps += self.repeats;
        }
        self.emit().trap(trap);
    }
}
