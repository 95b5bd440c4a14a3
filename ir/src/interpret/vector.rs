//! Running instructions on vectors.
//!
//! A vector's lower half is where any value is. Its upper half is at the same index of a second
//! table, which only the frames of functions with vectors fill. So scalars pay nothing for them.

use cranelift_entity::EntityRef;

use super::stack::Frame;
use super::{Cause, Interpreter, lanes};
use crate::{Inst, Lanes, Storage, Value, VectorOp};

/// The vector with these halves.
pub(super) fn joined(lower: u64, upper: u64) -> u128 {
    u128::from(upper) << 64 | u128::from(lower)
}

impl<'m> Interpreter<'m> {
    /// The bits of a vector, or those of a scalar, under an upper half that means nothing.
    pub(super) fn get_wide(&self, frame: &Frame<'m>, value: Value) -> u128 {
        joined(self.get(frame, value), self.stack.uppers[frame.base + value.index()])
    }

    /// Sets the upper half of an instruction's result, and gives the lower.
    pub(super) fn split(&mut self, frame: &Frame<'m>, inst: Inst, bits: u128) -> u64 {
        let result = frame.function.results(inst).get(0);
        self.stack.uppers[frame.base + result.index()] = (bits >> 64) as u64;
        bits as u64
    }

    #[inline(never)]
    pub(super) fn vector(
        &self,
        frame: &Frame<'m>,
        op: VectorOp,
        lanes: Lanes,
        operands: &[Value],
    ) -> u128 {
        let get = |at| operands.get(at).map_or(0, |&value| self.get_wide(frame, value));
        lanes::evaluate(op, lanes, std::array::from_fn(get))
    }

    #[inline(never)]
    pub(super) fn load_vector(&self, address: u64) -> Result<u128, Cause> {
        self.memory.check_access(address, Storage::V128)?;
        let half = |offset| self.memory.load(address + offset, Storage::I64);
        Ok(joined(half(0)?, half(8)?))
    }

    #[inline(never)]
    pub(super) fn store_vector(&mut self, address: u64, bits: u128) -> Result<(), Cause> {
        self.memory.check_access(address, Storage::V128)?;
        self.memory.store(address, Storage::I64, bits as u64)?;
        self.memory.store(address + 8, Storage::I64, (bits >> 64) as u64)
    }
}
