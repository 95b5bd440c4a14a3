//! What any VM needs, whatever its collector: finding code, walking stacks, and crossing between
//! Rust and compiled code.
//!
//! A [`CodeMap`] knows each function's GC info. A [`Stack`] is a stopped thread, and yields an
//! updatable [`Slot`] for every root; it can also [throw](Stack::throw), and give a [`Trace`]. Both
//! take the architecture and the registers as values, and a walk is safe code. On x64, arm64 and
//! riscv64 Linux, `enter` runs compiled code, and a `Native` is how that code calls back into Rust.
//! Threads that share a heap are each a [`Mutator`] of one [`World`], and any of them can stop the
//! rest.

mod address_table;
mod code_map;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]
mod native;
mod slot;
mod stack;
mod suspend;
mod trace;
mod unwind;
mod walk;

pub use code_map::{CodeMap, CodeMapError, Function};
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]
pub(crate) use native::trampoline;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]
pub use native::{Arguments, Call, Exit, Native, Results, Vm, enter, native_address, stack_limit};
pub use slot::{Owner, Slot};
pub use stack::Stack;
pub use suspend::{
    Halted, InNative, Mutator, STOP_REQUESTED, Stopped, StoppedThread, ThreadData, World,
};
pub(crate) use trace::Printable;
pub use trace::{Trace, TraceFrame};
pub use unwind::{FuncletCall, Handlers, Resumption, Thrown, Unwinding};
pub use walk::{Frames, Segment, StackFrame, WalkError};

/// Whether this host can stop compiled code before each instruction. That takes x64's trap flag;
/// arm64 and riscv64 give a process no way to step itself.
pub const CAN_SINGLE_STEP: bool = cfg!(all(target_arch = "x86_64", target_os = "linux"));

/// A hardware fault in compiled code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// `SIGSEGV` or `SIGBUS`. The address is zero when the processor does not give one.
    #[error("invalid memory access (address {0:#x})")]
    Memory(u64),
    /// `SIGILL`, or the `SIGTRAP` of arm64's `brk` or riscv64's `ebreak`.
    #[error("illegal instruction")]
    Instruction,
    /// `SIGFPE`.
    #[error("arithmetic fault")]
    Arithmetic,
}
