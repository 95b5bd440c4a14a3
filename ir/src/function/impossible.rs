//! Instructions that a pass finds no run can get past.
//!
//! Once a pass has shown where an address leads, the validator may see that an access misuses a slot.
//! The front end has promised that no run gets there, so a trap takes its place.

use super::{Constant, Function};
use crate::analysis::Dominators;
use crate::validate::result_types;
use crate::{Block, Inst, Op, Trap, Type};

impl Function {
    /// Whether `op` misuses a slot or an object in a way that the validator can see.
    #[inline]
    pub(crate) fn is_impossible(&self, op: &Op) -> bool {
        let may_be = match *op {
            Op::Load(_, at)
            | Op::Store(_, at, _)
            | Op::Atomic { address: at, .. }
            | Op::AddressOf(at) => matches!(self.constant(at.base), Some(Constant::Slot(_))),
            Op::Call(call) | Op::TailCall(call) => !self[call.signature].is_flat(),
            Op::Return(_) => self.signature().struct_result().is_some(),
            Op::Copy(..) | Op::Clear(..) => true,
            _ => false,
        };
        may_be && result_types(self, op).is_err()
    }

    /// Ends each block at its first impossible instruction.
    pub(crate) fn trap_the_impossible(&mut self) {
        let scheduled = self.schedule.len();
        for index in 0..self.order.len() {
            let block = self.order[index];
            let is_impossible = |&at: &u32| self.is_impossible(self.op(self.schedule[at as usize]));
            if let Some(first) = self.blocks[block].insts.clone().find(is_impossible) {
                self.end_at_impossible(block, first);
            }
        }
        if self.schedule.len() > scheduled {
            self.drop_unreachable(&Dominators::new(self));
        }
    }

    /// Ends `block` at the impossible instruction that is at `index` in the schedule.
    pub(crate) fn end_at_impossible(&mut self, block: Block, index: u32) {
        let (kept, start) = (self.blocks[block].insts.start, self.schedule.len() as u32);
        self.schedule.extend_from_within(kept as usize..index as usize);
        self.schedule_trap(start, self.schedule[index as usize], Trap::Unreachable);
        self.blocks[block].insts = start..self.schedule.len() as u32;
    }

    /// Ends the block that is being written at the end of the schedule, from `start` on, with a trap
    /// in place of `inst`.
    pub(crate) fn schedule_trap(&mut self, start: u32, inst: Inst, trap: Trap) {
        let mut last = Vec::new();
        // A null byref to a struct would have trapped before anything undefined happened.
        if self.op(inst).address().is_none() && self.is_impossible(self.op(inst)) {
            self.for_each_operand(inst, |value| {
                last.extend((self.ty(value) == Type::Byref).then_some(Op::CheckNull(value)));
            });
        }
        for &earlier in &self.schedule[start as usize..] {
            match self.op(earlier) {
                Op::NoGcBegin => last.push(Op::NoGcEnd),
                Op::NoGcEnd => _ = last.pop(),
                _ => {}
            }
        }
        for op in last.into_iter().chain([Op::Trap(trap)]) {
            let added = self.add_inst(op, &[], self.insts[inst].position);
            self.schedule.push(added);
        }
    }
}
