//! Where arguments and results travel.

use super::arch::{
    FLOAT_ARGUMENTS, FLOATS_OVERFLOW_TO_INTEGERS, INTEGER_ARGUMENTS, INTEGER_RESULTS,
};
use super::registers::{Registers, nan_boxed, sign_extended};

/// The arguments of a call. Push them in order, and each goes where both conventions put it: the
/// next register of its class, or else the next stack word. On riscv64, a float that finds no float
/// register goes where an integer would.
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    integers: Vec<u64>,
    floats: Vec<u64>,
    stack: Vec<u64>,
}

impl Arguments {
    /// No arguments.
    pub const fn new() -> Self {
        Self { integers: Vec::new(), floats: Vec::new(), stack: Vec::new() }
    }

    /// Appends an `i64` or a pointer.
    pub fn integer(&mut self, value: u64) -> &mut Self {
        let fits = self.integers.len() < INTEGER_ARGUMENTS.len();
        if fits { &mut self.integers } else { &mut self.stack }.push(value);
        self
    }

    /// Appends the bits of an `f64`.
    pub fn float(&mut self, bits: u64) -> &mut Self {
        if self.floats.len() < FLOAT_ARGUMENTS.len() {
            self.floats.push(bits);
        } else if FLOATS_OVERFLOW_TO_INTEGERS {
            self.integer(bits);
        } else {
            self.stack.push(bits);
        }
        self
    }

    /// Appends an `i32`.
    pub fn i32(&mut self, value: i32) -> &mut Self {
        self.integer(sign_extended(value))
    }

    /// Appends an `f32`.
    pub fn f32(&mut self, value: f32) -> &mut Self {
        self.float(nan_boxed(value))
    }

    pub(super) fn load(&self, registers: &Registers) {
        for (&reg, &value) in INTEGER_ARGUMENTS.iter().zip(&self.integers) {
            registers.integer[reg].set(value);
        }
        for (n, &bits) in self.floats.iter().enumerate() {
            registers.float_argument(n).set(bits);
        }
    }

    pub(super) fn stack(&self) -> &[u64] {
        &self.stack
    }
}

/// `i64` and pointer arguments.
impl FromIterator<u64> for Arguments {
    fn from_iter<I: IntoIterator<Item = u64>>(values: I) -> Self {
        let mut arguments = Self::new();
        for value in values {
            arguments.integer(value);
        }
        arguments
    }
}

/// The result registers after a call. Those that the function does not set hold junk, as do the
/// upper halves of 32-bit results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Results {
    /// The integer and pointer results, in order.
    pub integers: [u64; 8],
    /// The bits of the float results, in order.
    pub floats: [u64; 8],
}

impl Results {
    pub(super) fn read(registers: &Registers) -> Self {
        Self {
            integers: INTEGER_RESULTS.map(|reg| registers.integer[reg].get()),
            floats: std::array::from_fn(|n| registers.float_argument(n).get()),
        }
    }
}
