//! Null, bounds and division checks, throws and polls.

use cranelift_entity::EntityRef;

use super::{Job, Refusal, Rewriter, Routine};
use crate::analysis::Origin;
use crate::host::{ContextField, Polls, Throwing};
use crate::{Address, Binary, Block, Condition, Division, Inst, Op, Storage, Trap, Type, Value};

/// Where a value is known not to be null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NonNull {
    Unknown,
    /// In the rest of this block, after a check.
    In(Block),
    Everywhere,
}

/// The host's poll, whose routine is imported when first needed.
pub(super) enum PollState {
    None,
    Unused(Polls),
    Imported(ContextField, Routine),
}

impl PollState {
    pub(super) fn new(polls: Option<Polls>) -> Self {
        polls.map_or(Self::None, Self::Unused)
    }
}

impl Rewriter<'_> {
    /// Checks an address's base if it asks for that, and gives the address unchecked.
    pub(super) fn guard(&mut self, address: Address) -> Address {
        if address.is_checked() && self.function.ty(address.base()) != Type::I64 {
            self.check_null(address.base());
        }
        address.unchecked()
    }

    pub(super) fn never_null(&mut self, inst: Inst) {
        self.buffers.non_null[self.function.results(inst).get(0).index()] = NonNull::Everywhere;
    }

    pub(super) fn check_null(&mut self, pointer: Value) {
        if Origin::of(self.function, pointer).slot().is_some() {
            return;
        }
        let known = &mut self.buffers.non_null[pointer.index()];
        if [NonNull::Everywhere, NonNull::In(self.block)].contains(known) {
            return;
        }
        *known = NonNull::In(self.block);
        if self.job == Job::Promotion {
            return self.effect(Op::CheckNull(pointer));
        }
        let null = self.zero(self.function.ty(pointer));
        self.trap_when(Condition::Eq, pointer, null, Trap::NullReference);
    }

    pub(super) fn check_bounds(&mut self, index: Value, length: Value) {
        self.trap_when(Condition::UnsignedGe, index, length, Trap::IndexOutOfRange);
    }

    pub(super) fn divide(&mut self, inst: Inst, op: Division, [dividend, mut divisor]: [Value; 2]) {
        let ty = self.function.ty(dividend);
        let known = self.function.literal(divisor);
        if known.is_none_or(|divisor| divisor == 0) {
            let zero = self.zero(ty);
            self.trap_when(Condition::Eq, divisor, zero, Trap::DivisionByZero);
        }
        let may_be_minus_one = known.is_none_or(|divisor| divisor == -1);
        match op {
            Division::Div if may_be_minus_one => {
                // One test for both: each term is zero only for its half of MIN / -1.
                let not_least = self.with_int(Binary::Xor, dividend, -1 << (ty.bits() - 1));
                let not_minus_one = self.with_int(Binary::Add, divisor, 1);
                let either = self.emit(Op::Binary(Binary::Or, not_least, not_minus_one), ty);
                let zero = self.zero(ty);
                self.trap_when(Condition::Eq, either, zero, Trap::Overflow);
            }
            Division::Rem if may_be_minus_one => {
                // The remainder by 1 is the same 0, and cannot overflow.
                let (minus_one, one) = (self.int(ty, -1), self.int(ty, 1));
                let is_minus_one = self.compare(Condition::Eq, divisor, minus_one);
                divisor = self.emit(Op::Select(is_minus_one, one, divisor), ty);
            }
            Division::Div | Division::Rem | Division::UnsignedDiv | Division::UnsignedRem => {}
        }
        self.replace(inst, Op::Divide { op, args: [dividend, divisor], checked: false });
    }

    pub(super) fn trap_when(&mut self, condition: Condition, a: Value, b: Value, trap: Trap) {
        let holds = self.compare(condition, a, b);
        self.effect(Op::TrapIf(holds, trap));
    }

    /// Throws an exception, or else the one that is being caught.
    pub(super) fn throw(&mut self, exception: Option<Value>) -> Result<(), Refusal> {
        let Throwing { throw, rethrow } =
            self.host.throwing().ok_or("the host describes no way to throw")?;
        let (callee, params) =
            if exception.is_some() { (throw, &[Type::Ref][..]) } else { (rethrow, &[][..]) };
        if callee.signature.returns || !callee.signature.collects {
            return Err(format!(
                "the host's `{}` must be able to collect, and never return",
                callee.symbol
            ));
        }
        let routine = self.import_any(callee, params, &[])?;
        exception.into_iter().for_each(|exception| self.check_null(exception));
        let call = self.call(routine, exception.as_slice());
        self.effect(Op::Call(call));
        self.effect(Op::Trap(Trap::Unreachable));
        Ok(())
    }

    pub(super) fn poll(&mut self) -> Result<(), Refusal> {
        let (flag, routine) = match &self.polls {
            PollState::None => return Ok(()),
            PollState::Imported(flag, routine) => (*flag, *routine),
            PollState::Unused(polls) => (polls.flag, self.import(polls.routine.clone(), &[], &[])?),
        };
        self.polls = PollState::Imported(flag, routine);
        let waiting = self.load_context(Storage::I32, flag);
        let call = self.call(routine, &[]);
        self.effect(Op::CallIf(waiting, call));
        Ok(())
    }
}
