//! The symbols that join an object to the static library.

use crate::reference::{Routine, Trap};

/// The C function that runs the program.
pub const ENTRY: &str = "rootwise_main";

/// The object's [`Program`](super::Program). Two programs do not link, since each defines this.
pub const PROGRAM: &str = "rootwise_program";

/// Defines the symbol `$name` as a jump to a Rust function, which overwrites only what any call may.
/// That function is hidden, so that the jump is direct and stays within this copy of the runtime.
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]
macro_rules! forward {
    ($name:expr, $visibility:literal, $function:path) => {
        std::arch::global_asm!(
            concat!(".pushsection .text.", $name, ",\"ax\""),
            // A Rust program may hold two versions of this crate.
            concat!(".weak ", $name),
            concat!($visibility, " ", $name),
            concat!(".type ", $name, ", %function"),
            ".hidden {function}",
            ".balign 4",
            concat!($name, ": .cfi_startproc"),
            #[cfg(target_arch = "x86_64")]
            "jmp {function}",
            #[cfg(target_arch = "aarch64")]
            "b {function}",
            #[cfg(target_arch = "riscv64")]
            "tail {function}",
            ".cfi_endproc",
            concat!(".size ", $name, ", . - ", $name),
            ".popsection",
            function = sym $function,
        );
    };
}

#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]
forward!("rootwise_main", ".protected", super::entry::main);

macro_rules! routines {
    ($($name:ident = $variant:ident $(($trap:ident))?,)*) => {
        /// The symbol of a routine in the static library. Each starts with `rootwise_`, so that none
        /// collides with a C program's.
        pub const fn link_name(routine: Routine) -> &'static str {
            match routine {
                $(Routine::$variant $((Trap::$trap))? => concat!("rootwise_", stringify!($name)),)*
            }
        }

        $(#[cfg(all(
            target_os = "linux",
            any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
        ))]
        mod $name {
            use crate::reference::{self, RunError, Runtime};
            use crate::vm::{Exit, Native, trampoline};

            struct Routine;

            impl Native<Runtime<'_>> for Routine {
                fn call(runtime: &mut Runtime<'_>, exit: &Exit<'_>) -> Result<(), RunError> {
                    let routine = reference::Routine::$variant $((reference::Trap::$trap))?;
                    // SAFETY: natives run only under `Runtime::call`, whose caller vouches for the
                    // code.
                    unsafe { runtime.serve(routine, exit) }
                }
            }

            forward!(
                concat!("rootwise_", stringify!($name)),
                ".hidden",
                trampoline::<Runtime<'static>, Routine>
            );
        })*
    };
}

routines! {
    allocate = Allocate,
    allocate_tail = AllocateTail,
    poll = Poll,
    enter = Enter,
    leave = Leave,
    tail_call = TailCall,
    trap_null_reference = Trap(NullReference),
    trap_index_out_of_range = Trap(IndexOutOfRange),
    trap_division_by_zero = Trap(DivisionByZero),
    trap_overflow = Trap(Overflow),
    trap_bad_length = Trap(BadLength),
    trap_stack_overflow = Trap(StackOverflow),
    trap_unreachable = Trap(Unreachable),
    trap_assertion = Trap(Assertion),
    throw = Throw,
    rethrow = Rethrow,
    print_i64 = PrintI64,
    print_f64 = PrintF64,
    print_char = PrintChar,
    print_str = PrintStr,
    print_bytes = PrintBytes,
    collect = Collect,
    call_back = CallBack,
    spawn = Spawn,
    join = Join,
    sleep = Sleep,
}
