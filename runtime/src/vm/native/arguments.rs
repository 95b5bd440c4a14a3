//! Where arguments and results travel.

use super::trampolines::{FLOAT_ARGUMENTS, INTEGER_ARGUMENTS, INTEGER_RESULTS, Registers};

/// The arguments of a call. Push them in order, and each goes where both conventions put it: the
/// next register of its class, or else the next stack word.
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    integers: Vec<u64>,
    floats: Vec<u64>,
    stack: Vec<u64>,
}

impl Arguments {
    /// No arguments.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends an integer or a pointer.
    pub fn integer(&mut self, value: u64) -> &mut Self {
        let fits = self.integers.len() < INTEGER_ARGUMENTS.len();
        if fits { &mut self.integers } else { &mut self.stack }.push(value);
        self
    }

    /// Appends the bits of an `f64`, or of an `f32` in the low half.
    pub fn float(&mut self, bits: u64) -> &mut Self {
        let fits = self.floats.len() < FLOAT_ARGUMENTS;
        if fits { &mut self.floats } else { &mut self.stack }.push(bits);
        self
    }

    pub(super) fn load(&self, registers: &Registers) {
        for (&reg, &value) in INTEGER_ARGUMENTS.iter().zip(&self.integers) {
            registers.integer[reg].set(value);
        }
        for (xmm, &bits) in registers.xmm.iter().zip(&self.floats) {
            xmm.set(bits.into());
        }
    }

    pub(super) fn stack(&self) -> &[u64] {
        &self.stack
    }
}

/// Integer arguments.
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
            floats: std::array::from_fn(|n| registers.xmm[n].get() as u64),
        }
    }
}
