//! The loop of exclusive accesses.

use super::Assembler;
use crate::encoding::{Cond, Jump, Opcode, Size, Sum};
use crate::inst::{Attempt, Exclusive};
use crate::registers::{SCRATCH, ZR};

impl Assembler<'_, '_> {
    /// Its branches are near even under stress, since more between the two accesses could make every
    /// attempt fail.
    pub(super) fn exclusive(
        &mut self,
        Exclusive { storage, order, dst, src, at, attempt }: Exclusive,
    ) {
        let (holds, old, at, mut new) = (storage.ty(), dst.reg(), at.reg(), src.reg());
        let near = |jump: Jump, insts: i64| jump.near(4 * insts).expect("the loop is short");

        self.0.begin_attempt();
        self.access(holds, Opcode::load_exclusive(storage, order).d(old).n(at));
        let between = match attempt {
            Attempt::Always => 0,
            Attempt::Combined(op, temp) => {
                self.put(op.d(temp.reg()).n(old).m(new));
                new = temp.reg();
                1
            }
            Attempt::IfEqual(expected) => {
                self.put(Opcode::sum(Sum::Subs, holds.into()).d(ZR).n(old).m(expected.reg()));
                self.put(near(Jump::If(Cond::Ne), 3));
                2
            }
        };
        self.access(holds, Opcode::store_exclusive(storage, order).m(SCRATCH).d(new).n(at));
        self.put(near(Jump::IfWord { reg: SCRATCH, size: Size::S32, zero: false }, -2 - between));
        self.0.end_attempt(matches!(attempt, Attempt::IfEqual(_)));
    }
}
