//! Runs code compiled by Rootwise, and finds its roots.
//!
//! - [`vm`] is for any VM: a code map, a stack walker that gives an updatable slot for every root,
//!   an unwinder, trampolines between Rust and compiled code, and thread suspension. It knows no
//!   object model.
//! - [`mod@reference`] is one such VM: a small moving collector, its stress modes and a library.
//!   It is also a static library, which runs the object of `rootwise build` that it is linked with.
//!
//! # The contract
//!
//! | | x64 | arm64 | riscv64 |
//! |---|---|---|---|
//! | Context, which compiled code never writes | r15 | x28 | s11 |
//! | Callee-saved | rbx, rbp, r12–r15 | x19–x29, d8–d15 | s0–s11, fs0–fs11 |
//! | Integer arguments | rdi, rsi, rdx, rcx, r8, r9 | x0–x7 | a0–a7 |
//! | Integer results | rax, rdx, rcx, rsi, rdi, r8–r10 | x0–x7 | a0–a7 |
//! | Float arguments and results | xmm0–xmm7 | v0–v7 | fa0–fa7 |
//! | Hidden arguments | r11, r10 | x11, x12 | t5, t6 |
//! | Destroyed by any call | flags | x16, x17, x30, flags | t1, t3, ra |
//! | Never touched | | x18 | gp, tp |
//!
//! Further arguments take an 8-byte stack word each, but on riscv64 a float first takes an integer
//! register if one is free. The upper half of a 32-bit value is junk, except that riscv64
//! sign-extends an `i32` and NaN-boxes an `f32` in a float register.
//!
//! In Rootwise's own convention the callee pops its stack arguments, rounded up to 16 bytes; in
//! the C convention the caller does. In both, the callee reports those that are roots.

#[doc(hidden)]
pub mod linked;
pub mod reference;
pub mod vm;
