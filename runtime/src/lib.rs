//! Runs code compiled by Rootwise, and finds its roots.
//!
//! - [`vm`] is for any VM: a code map, a stack walker that gives an updatable slot for every root,
//!   and trampolines between Rust and compiled code. It knows no object model.
//! - [`mod@reference`] is one such VM: a small moving collector, its stress modes and a library.
//!
//! # The x64 contract
//!
//! | | |
//! |---|---|
//! | Context | r15, which compiled code never writes |
//! | Callee-saved | rbx, rbp, r12 to r15 |
//! | Arguments | rdi, rsi, rdx, rcx, r8, r9 and xmm0 to xmm7, then 8-byte stack words |
//! | Hidden arguments | r11, r10 |
//! | Results | rax, rdx, rcx, rsi, rdi, r8, r9, r10 and xmm0 to xmm7 |
//!
//! In Rootwise's own convention the callee pops its stack arguments, rounded up to 16 bytes; in
//! System V the caller does. In both, the callee reports those that are roots.

pub mod reference;
pub mod vm;
