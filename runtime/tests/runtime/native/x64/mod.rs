//! What the tests expect of x64. The reference runtime is tested here alone, since it can step.

mod programs;

use rootwise_gcinfo::Arch;

use super::{Machine, assemble};

assemble!(TRAMPOLINE_NOTES, "trampolines.s", junk = const 0xbad);

pub(super) const MACHINE: Machine = Machine {
    arch: Arch::X64,
    frame_pointer_depth: 16,
    notes,
    words: 16 + 16 * 2,
    arguments: &[7, 6, 2, 1, 8, 9],
    hidden: [11, 10],
    second_result: 2,
    float_arguments: [16, 30],
    kept: &[3, 4, 5, 12, 13, 14, 15],
};
