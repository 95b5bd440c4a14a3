//! What the tests expect of arm64.

use rootwise_gcinfo::Arch;

use super::{Machine, assemble};

assemble!(TRAMPOLINE_NOTES, "trampolines.s", junk = const 0xbad);

pub(super) const MACHINE: Machine = Machine {
    arch: Arch::Arm64,
    frame_pointer_depth: 16,
    notes,
    words: 32 + 32 * 2,
    arguments: &[0, 1, 2, 3, 4, 5, 6, 7],
    hidden: [11, 12],
    second_result: 1,
    float_arguments: [32, 46],
    kept: &[
        16, 17, 18, 30, 31, // Not loaded.
        19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, // x19 to x29.
        48, 50, 52, 54, 56, 58, 60, 62, // d8 to d15.
    ],
};
