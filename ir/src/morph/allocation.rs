//! `new`, as an inline bump or a call.

use super::{Refusal, Rewriter, Routine};
use crate::host::Allocation;
use crate::{Binary, BumpPlan, BumpRef, Condition, Inst, LayoutRef, Op, Trap, Type, Value, limits};

/// The host's answer for one layout, once the function's tables know it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    header: Value,
    routine: Routine,
    /// The bump, and the size of an object without its tail.
    inline: Option<(BumpRef, i64)>,
}

impl Rewriter<'_> {
    pub(super) fn allocate(
        &mut self,
        inst: Inst,
        layout: LayoutRef,
        length: Option<Value>,
    ) -> Result<(), Refusal> {
        let Plan { header, routine, inline } = match self.buffers.allocations[layout] {
            Some(plan) => plan,
            None => self.plan(layout)?,
        };
        let refill = match length {
            Some(length) => {
                self.check_length(length);
                self.call(routine, &[header, length])
            }
            None => self.call(routine, &[header]),
        };
        let op = match inline {
            Some((plan, fixed)) => {
                Op::Bump { plan, size: self.size(layout, fixed, length), refill }
            }
            None => Op::Call(refill),
        };
        self.replace(inst, op);
        self.newest = self.function.result(inst).zip(Some(self.buffers.schedule.len()));
        Ok(())
    }

    fn plan(&mut self, layout: LayoutRef) -> Result<Plan, Refusal> {
        let Allocation { header, routine, inline } =
            self.host.allocation(&self.function[layout])?;
        let length_offset = self.function[layout].tail().map(|tail| tail.length_offset);
        let params = &[Type::I64; 2][..1 + usize::from(length_offset.is_some())];
        let routine = self.import(routine, params, &[Type::Ref])?;
        let inline = inline.map(|region| {
            let (cursor, limit, header_offset) =
                (region.cursor, region.limit, region.header_offset);
            let bump =
                self.function.bumps.push(BumpPlan { cursor, limit, header_offset, length_offset });
            (bump, i64::from(self.function[layout].padded_size()) + i64::from(region.overhead))
        });
        let plan = Plan { header: self.word(header), routine, inline };
        Ok(*self.buffers.allocations[layout].insert(plan))
    }

    /// Besides catching a mistake, this keeps the size computation from overflowing.
    fn check_length(&mut self, length: Value) {
        if !matches!(self.function.literal(length), Some(0..=limits::TAIL_LENGTH)) {
            let longest = self.int(Type::I64, limits::TAIL_LENGTH);
            self.trap_when(Condition::UnsignedGt, length, longest, Trap::BadLength);
        }
    }

    /// The bytes that the cursor advances by: `fixed` and the tail, rounded up to 8.
    fn size(&mut self, layout: LayoutRef, fixed: i64, length: Option<Value>) -> Value {
        let round = |bytes: i64| (bytes + 7) & !7;
        let (Some(tail), Some(length)) = (self.function[layout].tail(), length) else {
            return self.int(Type::I64, round(fixed));
        };
        let element = tail.element.bytes();
        if let Some(length @ 0..=limits::TAIL_LENGTH) = self.function.literal(length) {
            return self.int(Type::I64, round(fixed + length * i64::from(element)));
        }
        let tail_bytes = match element {
            1 => length,
            _ if element.is_power_of_two() => {
                self.with_int(Binary::Shl, length, element.ilog2().into())
            }
            _ => self.with_int(Binary::Mul, length, element.into()),
        };
        if element.is_multiple_of(8) {
            return self.with_int(Binary::Add, tail_bytes, round(fixed));
        }
        let padded = self.with_int(Binary::Add, tail_bytes, fixed + 7);
        self.with_int(Binary::And, padded, !7)
    }
}
