//! Atomic accesses. One thread runs at a time, so they differ from others only in needing alignment.

use super::memory::{Memory, offset_of};
use super::stop::fault;
use super::{Cause, arithmetic};
use crate::{Atomic, Binary, Storage};

impl Memory<'_> {
    /// Gives what the memory held, if `op` reads it. It stores, or works with, `value`.
    pub(super) fn atomic(
        &mut self,
        op: Atomic,
        storage: Storage,
        address: u64,
        [expected, value]: [u64; 2],
    ) -> Result<Option<u64>, Cause> {
        if !offset_of(address).is_multiple_of(storage.bytes().into()) {
            return fault!("`{op}.{storage}` at offset {} is not aligned", offset_of(address));
        }
        let old = op.reads().then(|| self.load(address, storage)).transpose()?;
        let combined = |op| old.map(|old| arithmetic::binary(op, storage.ty(), old, value));
        let new = match op {
            Atomic::Load => None,
            Atomic::Store | Atomic::Exchange => Some(value),
            // The processor may write the old value back, so the memory must be writable anyway.
            Atomic::CompareExchange => old.map(|old| if old == expected { value } else { old }),
            Atomic::Add => combined(Binary::Add),
            Atomic::And => combined(Binary::And),
            Atomic::Or => combined(Binary::Or),
        };
        new.map_or(Ok(()), |new| self.store(address, storage, new)).map(|()| old)
    }
}
