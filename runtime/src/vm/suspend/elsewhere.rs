//! A system on which compiled code does not run, so that there is nothing to interrupt.

pub(super) struct Thread;

impl Thread {
    pub(super) fn current() -> Self {
        Self
    }

    pub(super) fn interrupt(&self) {}
}
