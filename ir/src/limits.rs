//! The limits past which IR is refused.

/// The most instructions in a function as it is built. The same bounds each of its blocks, block
/// parameters, slots, variables and assignments, and each list in text but
/// one of data.
pub const FUNCTION_PARTS: usize = 1 << 20;

/// The most arguments and cases in a function as it is built, over all its calls, edges, returns and
/// switches.
pub const ARGUMENTS: usize = 1 << 22;

/// The most words in a signature's parameters. A struct or a vector counts two more than it has.
pub const PARAMS: usize = 4096;

/// The most results of a signature in Rootwise's own convention. All travel in registers, and a
/// vector counts as two.
pub const RESULTS: usize = 8;

/// The most results of a signature in the C convention.
pub const C_RESULTS: usize = 2;

/// The most bytes in a layout.
pub const LAYOUT_BYTES: u32 = 1 << 28;

/// The most runs of adjacent pointers in a layout. Each element of an array of structs counts.
pub const POINTER_RUNS: u32 = 1 << 16;

/// The most bytes in all the stack slots of one function.
pub const SLOT_BYTES: u32 = 1 << 27;

/// The most values that one function's copies move without a loop, beside [`FREE_MOVES`] for each.
pub(crate) const MOVES: usize = 1 << 17;

/// What each copy adds to [`MOVES`].
pub(crate) const FREE_MOVES: usize = 64;

/// The most elements in an object's tail. A longer allocation traps with `bad_length`.
pub const TAIL_LENGTH: i64 = i32::MAX as i64;

/// The most instructions in a no-GC region, which bounds how long it can hold up a collection.
pub const NO_GC_INSTS: usize = 1024;

/// The most protected regions and handlers one within another.
pub const SCOPES: usize = 256;

/// The most instructions that the copies of one function's `finally` handlers may add.
pub(crate) const FINALLY_COPIES: usize = 1 << 20;

/// The most values that are live into one function's handlers and out of them, counting each for
/// each handler.
pub(crate) const HANDLER_VALUES: usize = 1 << 19;

/// The most instructions in a body that a host is ever asked to give for inlining.
pub const INLINED_INSTS: usize = 500;

/// The most arguments that one function's variables may need: for each variable, the edges into the
/// blocks where its assignments meet.
pub(crate) const JOIN_ARGUMENTS: usize = 1 << 23;

/// The most bytes of `.rw` text.
pub const SOURCE_BYTES: usize = 1 << 27;

/// The most operations in parentheses around one operand, in `.rw` text, and the most layouts one
/// within another.
pub const NESTING: usize = 32;
