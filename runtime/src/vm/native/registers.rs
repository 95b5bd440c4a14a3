//! What the trampolines of every architecture leave in memory.

use std::cell::Cell;

use super::arch::{FLOAT_ARGUMENTS, FLOAT_WORDS, FLOATS, INTEGERS, KEPT_FLOATS, SCRATCH};

/// Neither null nor an address, so that using it or reporting it as a root fails.
const JUNK: u64 = 0xbad0_bad0_bad0_bad1;

/// A register file in memory, by hardware number. The assembly relies on `integer` being first.
#[derive(Debug)]
#[repr(C, align(16))]
pub(super) struct Registers {
    pub integer: [Cell<u64>; INTEGERS],
    pub float: [[Cell<u64>; FLOAT_WORDS]; FLOATS],
    pub pc: Cell<u64>,
    pub single_step: Cell<bool>,
}

impl Registers {
    pub(super) fn junk() -> Self {
        Self {
            integer: [const { Cell::new(JUNK) }; INTEGERS],
            float: [const { [const { Cell::new(JUNK) }; FLOAT_WORDS] }; FLOATS],
            pc: Cell::new(0),
            single_step: Cell::new(false),
        }
    }

    /// The low word of the register that holds float argument or result `n`.
    pub(super) fn float_argument(&self, n: usize) -> &Cell<u64> {
        &self.float[FLOAT_ARGUMENTS][n][0]
    }

    /// Fills all that a C function may destroy with junk.
    pub(super) fn clobber_scratch(&self) {
        SCRATCH.iter().for_each(|&reg| self.integer[reg].set(JUNK));
        for (reg, words) in self.float.iter().enumerate() {
            let kept = usize::from(KEPT_FLOATS.contains(&reg));
            words[kept..].iter().for_each(|word| word.set(JUNK));
        }
    }
}

/// What the entry trampoline tells about itself.
#[derive(Debug, Default)]
#[repr(C)]
pub(super) struct Landing {
    /// The address by which `leave` finds its frame. Every compiled frame and stack argument lies
    /// below.
    pub frame: Cell<u64>,
    /// Where the compiled code returns to.
    pub return_address: Cell<u64>,
}

/// An `i32` in a register or a stack word. Only riscv64 looks at the upper half.
pub(super) fn sign_extended(value: i32) -> u64 {
    i64::from(value).cast_unsigned()
}

/// An `f32` in a register or a stack word. Only riscv64 looks at the upper half.
pub(super) fn nan_boxed(value: f32) -> u64 {
    u64::MAX << 32 | u64::from(value.to_bits())
}
