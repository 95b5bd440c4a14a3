//! The names and contracts of what compiled code can call.

use super::Trap;

/// A routine of the reference runtime.
///
/// The allocators and the poll preserve every register but their result. Traps take no argument, and
/// neither they nor throws return. Each profiler hook takes the address of the function that calls it, and each in a
/// way of its own, so that together they test what a host may ask for. The rest is the library, in
/// the C convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Routine {
    /// Returns a zeroed object, given its header in hidden argument 0.
    Allocate,
    /// The same for a shape with a tail, given also its length, below 2³¹, in hidden argument 1.
    AllocateTail,
    /// Lets the collector run.
    Poll,
    /// Counts an entry to the function in hidden argument 0. It preserves every register.
    Enter,
    /// Counts a return from the function in the register of integer result 0. It destroys that
    /// register and hidden argument 0.
    Leave,
    /// Counts a tail call by the function in argument 0, as a plain C function.
    TailCall,
    /// Throws a new object, whose one field is the trap's [class](Trap::class).
    Trap(Trap),
    /// Throws the ref in argument 0, or traps if that is null.
    Throw,
    /// Throws again the exception of the catch handler that calls it.
    Rethrow,
    /// `print_i64(i64)`.
    PrintI64,
    /// `print_f64(f64, digits: i32)`.
    PrintF64,
    /// `print_char(i32)`.
    PrintChar,
    /// `print_str(address: i64, length: i64)`.
    PrintStr,
    /// `print_bytes(address: byref, length: i64)`.
    PrintBytes,
    /// `collect()`: a full collection.
    Collect,
    /// `call_back(code: i64, argument: ref) -> ref`: calls the function at `code` from Rust, and
    /// holds the argument as a root meanwhile.
    CallBack,
    /// `spawn(code: i64, argument: ref) -> i64`: starts a thread on the function at `code`, from a
    /// ref to a ref, and gives its number. The first is 1.
    Spawn,
    /// `join(thread: i64) -> ref`: waits for a thread's result, which only one call can have.
    Join,
    /// `sleep(microseconds: i64)`: blocks in native code. Given zero or less, it only yields.
    Sleep,
}

impl Routine {
    /// Every routine.
    pub const ALL: &'static [Self] = &[
        Self::Allocate,
        Self::AllocateTail,
        Self::Poll,
        Self::Enter,
        Self::Leave,
        Self::TailCall,
        Self::Trap(Trap::NullReference),
        Self::Trap(Trap::IndexOutOfRange),
        Self::Trap(Trap::DivisionByZero),
        Self::Trap(Trap::Overflow),
        Self::Trap(Trap::BadLength),
        Self::Trap(Trap::StackOverflow),
        Self::Trap(Trap::Unreachable),
        Self::Trap(Trap::Assertion),
        Self::Throw,
        Self::Rethrow,
        Self::PrintI64,
        Self::PrintF64,
        Self::PrintChar,
        Self::PrintStr,
        Self::PrintBytes,
        Self::Collect,
        Self::CallBack,
        Self::Spawn,
        Self::Join,
        Self::Sleep,
    ];

    /// The symbol by which compiled code refers to it.
    pub const fn symbol(self) -> &'static str {
        match self {
            Self::Allocate => "rootwise_allocate",
            Self::AllocateTail => "rootwise_allocate_tail",
            Self::Poll => "rootwise_poll",
            Self::Enter => "rootwise_enter",
            Self::Leave => "rootwise_leave",
            Self::TailCall => "rootwise_tail_call",
            Self::Trap(Trap::NullReference) => "rootwise_trap_null_reference",
            Self::Trap(Trap::IndexOutOfRange) => "rootwise_trap_index_out_of_range",
            Self::Trap(Trap::DivisionByZero) => "rootwise_trap_division_by_zero",
            Self::Trap(Trap::Overflow) => "rootwise_trap_overflow",
            Self::Trap(Trap::BadLength) => "rootwise_trap_bad_length",
            Self::Trap(Trap::StackOverflow) => "rootwise_trap_stack_overflow",
            Self::Trap(Trap::Unreachable) => "rootwise_trap_unreachable",
            Self::Trap(Trap::Assertion) => "rootwise_trap_assertion",
            Self::Throw => "rootwise_throw",
            Self::Rethrow => "rootwise_rethrow",
            Self::PrintI64 => "print_i64",
            Self::PrintF64 => "print_f64",
            Self::PrintChar => "print_char",
            Self::PrintStr => "print_str",
            Self::PrintBytes => "print_bytes",
            Self::Collect => "collect",
            Self::CallBack => "call_back",
            Self::Spawn => "spawn",
            Self::Join => "join",
            Self::Sleep => "sleep",
        }
    }

    /// The routine with this symbol.
    pub fn from_symbol(symbol: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|routine| routine.symbol() == symbol)
    }

    /// Whether a call to it must be a safepoint. Only such a routine can throw.
    pub const fn may_collect(self) -> bool {
        match self {
            Self::Allocate
            | Self::AllocateTail
            | Self::Poll
            | Self::Enter
            | Self::Leave
            | Self::TailCall
            | Self::Trap(_)
            | Self::Throw
            | Self::Rethrow
            | Self::Collect
            | Self::CallBack
            | Self::Spawn
            | Self::Join
            | Self::Sleep => true,
            Self::PrintI64
            | Self::PrintF64
            | Self::PrintChar
            | Self::PrintStr
            | Self::PrintBytes => false,
        }
    }
}
