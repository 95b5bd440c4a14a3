//! The words that compiled code shares with the runtime.

use std::cell::Cell;
use std::mem::offset_of;
use std::sync::atomic::AtomicU32;

/// What the context register points at. Each thread has its own, and compiled code reaches the
/// fields by these offsets.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Context {
    pub(super) cursor: Cell<u64>,
    pub(super) limit: Cell<u64>,
    pub(super) stack_limit: Cell<u64>,
    pub(super) cards: Cell<u64>,
    pub(super) thread_locals: Cell<u64>,
    pub(super) poll: AtomicU32,
}

impl Context {
    /// The ref of the next object.
    pub const CURSOR: i32 = offset_of!(Self, cursor) as i32;
    /// The highest value that compiled code may give the cursor.
    pub const LIMIT: i32 = offset_of!(Self, limit) as i32;
    /// The lowest value that compiled code may give the stack pointer.
    pub const STACK_LIMIT: i32 = offset_of!(Self, stack_limit) as i32;
    /// The address of the card table.
    pub const CARDS: i32 = offset_of!(Self, cards) as i32;
    /// The address of the thread's block of thread-local variables.
    pub const THREAD_LOCALS: i32 = offset_of!(Self, thread_locals) as i32;
    /// A 32-bit flag: nonzero asks for a call to [`Routine::Poll`](super::Routine::Poll).
    pub const POLL: i32 = offset_of!(Self, poll) as i32;

    /// A card covers `1 << CARD_SHIFT` bytes.
    pub const CARD_SHIFT: u32 = 9;
}
