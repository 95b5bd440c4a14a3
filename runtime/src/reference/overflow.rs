//! The end of each thread's stack, which is kept for handlers.
//!
//! Handlers run on top of the frame that has thrown, however near the limit that is. So the limit is
//! lowered by a *margin* while any runs, and by a *reserve* too from an overflow until frames are left.

use super::Runtime;

const MARGIN_BYTES: u64 = 64 << 10;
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
    /// Lets compiled code use the stack down to `lowest`, the last of it only in handlers.
    pub(super) fn set_stack_limit(&mut self, lowest: u64) {
        (self.reserve, self.is_in_handler) = (Reserve::Closed, false);
        self.context().stack_limit.set(lowest + RESERVE_BYTES + MARGIN_BYTES);
    }

    /// Runs a funclet with the margin.
    pub(super) fn with_margin<T>(&mut self, call: impl FnOnce(&mut Self) -> T) -> T {
        let is_nested = std::mem::replace(&mut self.is_in_handler, true);
        let bytes = if is_nested { 0 } else { MARGIN_BYTES };
        self.context().stack_limit.update(|limit| limit - bytes);
        let result = call(self);
        self.context().stack_limit.update(|limit| limit + bytes);
        self.is_in_handler = is_nested;
        result
    }

    pub(super) fn set_reserve(&mut self, reserve: Reserve) {
        let limit = &self.context().stack_limit;
        limit.set(limit.get() - self.reserve.withheld_bytes() + reserve.withheld_bytes());
        self.reserve = reserve;
    }
}
