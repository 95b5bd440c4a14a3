//! What the tests expect of riscv64.

use rootwise_gcinfo::Arch;

use super::{Machine, assemble};

assemble!(TRAMPOLINE_NOTES, "trampolines.s", junk = const 0xbad);

pub(super) const MACHINE: Machine = Machine {
    arch: Arch::Riscv64,
    frame_pointer_depth: 0,
    notes,
    words: 32 + 32,
    arguments: &[10, 11, 12, 13, 14, 15, 16, 17],
    hidden: [30, 31],
    second_result: 11,
    float_arguments: [42, 49],
    kept: &[
        0, 1, 2, 3, 4, 6, 28, // Not loaded.
        8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, // s0 to s11.
        40, 41, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, // fs0 to fs11.
    ],
};
