//! Objects, linked by the C compiler and run.
//!
//! They are for this machine, unless `scripts/cross` names another target in `ROOTWISE_CROSS`, and
//! the folder of its runtime in `ROOTWISE_CROSS_DEPS`. Then GCC's cross compiler links them and
//! qemu-user runs them.

#![cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]

mod command;
mod embedding;
mod programs;
mod support;
mod thread_locals;
mod unwinding;
