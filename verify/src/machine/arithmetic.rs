//! Arithmetic, and the short sequences that stand for one instruction where immediates are small.
//!
//! A far word of the frame is reached by building its distance in a register, and a far resume by
//! adding to the program counter. Following those needs more than a [`Value`], but not for long, so
//! it is kept as [`Recent`] and forgotten wherever paths meet. It is therefore true of every path,
//! and the fixed point never sees it. A collection leaves it true as well: no integer, frame or code
//! moves.

use std::ops::ControlFlow::Continue;

use rootwise_gcinfo::Reg;

use super::{Machine, Step};
use crate::HoleKind;
use crate::code::effect::{Address, Op, Operand, Round};
use crate::report::Role;
use crate::subject::Place;
use crate::value::Value;

/// What the running block has put in a register.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Recent {
    Nothing,
    Constant(i32),
    /// The stack pointer or a frame pointer, plus constants.
    FixedPlace,
    /// The address of the code at this offset.
    Code(i32),
}

impl Machine<'_> {
    pub(super) fn constant(&mut self, dst: Reg, constant: i32) -> Step {
        let value = if constant == 0 { Value::Zero } else { Value::Scalar };
        self.define(dst, value, Recent::Constant(constant))
    }

    pub(super) fn code_address(&mut self, dst: Reg, offset: i64) -> Step {
        let is_resume = self.subject.parent.is_some_and(|parent| parent.resumes_at(offset));
        let value = if is_resume { Value::Resume } else { Value::Scalar };
        self.define(dst, value, offset.try_into().map_or(Recent::Nothing, Recent::Code))
    }

    #[inline]
    pub(super) fn offset(&mut self, dst: Reg, address: Address) -> Step {
        let value = self.address(address, Role::Operand);
        let recent = match address {
            _ if value.is_known_place() && self.names_the_frame(address) => Recent::FixedPlace,
            Address { base: Some(base), index: None, offset, .. } => {
                if let Recent::Code(start) = self.recent[base.index()] {
                    return self.code_address(dst, i64::from(start) + i64::from(offset));
                }
                self.fold(Operand::Reg(base), |constant| constant + i64::from(offset))
            }
            _ => Recent::Nothing,
        };
        self.define(dst, value, recent)
    }

    #[inline]
    pub(super) fn compute(&mut self, op: Op, dst: Reg, a: Operand, b: Operand) -> Step {
        let (x, y) = (self.operand(a, Role::Operand)?, self.operand(b, Role::Operand)?);
        let value = match op {
            Op::Add => self.displace(x, b, 1).or(self.displace(y, a, 1)).unwrap_or(x.sum(y)),
            Op::Subtract => self.displace(x, b, -1).unwrap_or(x.difference(y)),
            Op::Mix | Op::AddLow(_) | Op::Insert { .. } => x.mix(y),
        };
        let is_fixed = |operand| matches!(operand, Operand::Reg(reg) if self.is_fixed(reg));
        let recent = match op {
            _ if value.is_known_place() && is_fixed(a) && is_fixed(b) => Recent::FixedPlace,
            Op::AddLow(low) => self.fold(a, |old| (old as i32).wrapping_add(low.into()).into()),
            Op::Insert { bits, shift, is_whole } => self.fold(a, |old| {
                let new = old & !(0xffff << shift) | i64::from(bits) << shift;
                if is_whole { new } else { new & 0xffff_ffff }
            }),
            Op::Add | Op::Subtract | Op::Mix => Recent::Nothing,
        };
        self.define(dst, value, recent)
    }

    /// Runs all of a prolog's counted loop.
    pub(super) fn repeat(&mut self, counter: Reg, round: Round) -> Step {
        let count = self.loop_constant(counter)?;
        match round {
            Round::Reserve(page) => self.reserve(page, count)?,
            Round::ReserveBy(page) => {
                let page = self.loop_constant(page)?;
                self.reserve(page, count)?;
            }
            Round::Zero(cursor) => {
                self.zero_words(cursor, 0, count as u32)?;
                let end = self.advanced(cursor, 8, count);
                self.write(cursor, end.into())?;
            }
        }
        self.constant(counter, 0)
    }

    /// The first round is taken alone: if it leaves the stack pointer aligned, so do the rest.
    fn reserve(&mut self, page: i32, count: i32) -> Step {
        [1, count - 1].into_iter().try_for_each(|rounds| {
            self.move_stack_pointer(self.advanced(self.subject.isa.stack_pointer, -page, rounds))
        })
    }

    fn advanced(&self, reg: Reg, step: i32, rounds: i32) -> Value {
        step.checked_mul(rounds).map_or(Value::InFrame, |bytes| self.reg(reg).value.offset(bytes))
    }

    fn loop_constant(&mut self, reg: Reg) -> Step<i32> {
        match self.recent[reg.index()] {
            Recent::Constant(constant @ 1..) => Continue(constant),
            _ => {
                let place = Place::Reg(reg);
                let name = self.subject.name(place);
                let sentence =
                    format!("the loop may leave the frame: {name} is no positive constant");
                self.give_up(HoleKind::StrayAccess, Some(place), sentence)
            }
        }
    }

    /// A known frame address plus `sign` times an operand, if that is a constant.
    #[inline]
    pub(super) fn displace(&self, address: Value, by: Operand, sign: i64) -> Option<Value> {
        if !address.is_known_place() {
            return None;
        }
        let Recent::Constant(bytes) = self.fold(by, |bytes| sign * bytes) else { return None };
        Some(address.offset(bytes))
    }

    /// Whether the compiler, and no arithmetic of the program's, chose this place in the frame.
    pub(super) fn names_the_frame(&self, address: Address) -> bool {
        address.base.is_some_and(|base| self.is_fixed(base))
            && address.index.is_none_or(|index| self.is_fixed(index))
    }

    /// Only the scratch counts. A constant elsewhere may be an index in code that never runs.
    fn is_fixed(&self, reg: Reg) -> bool {
        self.subject.is_frame_base(reg)
            || self.subject.isa.scratch == Some(reg)
                && matches!(self.recent[reg.index()], Recent::Constant(_) | Recent::FixedPlace)
    }

    /// What `change` makes of an operand, if that is a constant.
    #[inline]
    fn fold(&self, operand: Operand, change: impl FnOnce(i64) -> i64) -> Recent {
        let Operand::Reg(reg) = operand else { return Recent::Nothing };
        let Recent::Constant(old) = self.recent[reg.index()] else { return Recent::Nothing };
        change(old.into()).try_into().map_or(Recent::Nothing, Recent::Constant)
    }

    #[inline]
    fn define(&mut self, dst: Reg, value: Value, recent: Recent) -> Step {
        self.write(dst, value.into())?;
        self.recent[dst.index()] = recent;
        Continue(())
    }
}
