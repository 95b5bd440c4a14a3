//! The end of each thread's stack, which is kept for the handlers of an overflow.
//!
//! Handlers run on top of the frame that has overflowed, so the stack limit is lowered until frames
//! are left.

use super::Runtime;

const RESERVE_BYTES: u64 = 128 << 10;

/// The state of the reserve, as the innermost funclet sees it, or else the thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reserve {
    Closed,
    /// An overflow has come from these frames. It is over when one of them resumes.
    Open,
    /// The overflow has come from frames beneath the funclet.
    Lent,
}

impl Reserve {
    fn withheld_bytes(self) -> u64 {
        if self == Self::Closed { RESERVE_BYTES } else { 0 }
    }
}

impl Runtime<'_> {
    /// Lets compiled code use the stack down to `lowest`, the last of it only to handle an overflow.
    pub(super) fn set_stack_limit(&mut self, lowest: u64) {
        self.reserve = Reserve::Closed;
        self.context().stack_limit.set(lowest + RESERVE_BYTES);
    }

    pub(super) fn set_reserve(&mut self, reserve: Reserve) {
        let limit = &self.context().stack_limit;
        limit.set(limit.get() - self.reserve.withheld_bytes() + reserve.withheld_bytes());
        self.reserve = reserve;
    }
}
