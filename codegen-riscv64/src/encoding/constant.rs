//! Building a constant in a register.

use rootwise_codegen::lsra::Reg;

use super::{Opcode, Size, fits, is_immediate};

/// `value` as an upper part, for `lui` or `auipc`, plus an immediate.
#[inline]
pub(crate) const fn split(value: i64) -> (i64, i64) {
    let low = value << 52 >> 52;
    (value.wrapping_sub(low), low)
}

/// A first instruction that reads no register, then others that each change its result.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Recipe {
    steps: [Opcode; Self::LONGEST],
    len: u8,
}

impl Recipe {
    /// Past this, loading a literal is no larger and no slower.
    const LONGEST: usize = 4;

    /// A short recipe for `value`. Any 32-bit value has one.
    #[inline]
    pub(crate) fn find(value: i64) -> Option<Self> {
        let plain = Self::by_parts(value);
        if value <= 0 || plain.is_some_and(|plain| plain.len <= 2) {
            return plain;
        }
        // A mask of low bits is cheaper as ones that are shifted down.
        let zeros = value.leading_zeros();
        let shifted = Self::by_parts(!(!value << zeros));
        let shifted = shifted.and_then(|ones| ones.then(Opcode::SRL.by(zeros.into())));
        plain.into_iter().chain(shifted).min_by_key(|recipe| recipe.len)
    }

    pub(crate) fn len(self) -> u8 {
        self.len
    }

    /// The instructions, which write only `dst`.
    #[inline]
    pub(crate) fn steps(self, dst: Reg) -> impl Iterator<Item = Opcode> {
        let steps = self.steps.into_iter().take(self.len.into()).enumerate();
        steps.map(move |(index, op)| if index == 0 { op.rd(dst) } else { op.rd(dst).rs1(dst) })
    }

    /// Recurses at most three times, since each round takes twelve bits.
    fn by_parts(value: i64) -> Option<Self> {
        let start = |op| Self { steps: [op; Self::LONGEST], len: 1 };
        let (high, low) = split(value);
        let (recipe, add) = if high == 0 {
            return Some(start(Opcode::ADD.by(low)));
        } else if fits(value, 32) {
            // Just under 2^31 the upper part wraps, and the addition must wrap back.
            let size = if fits(high, 32) { Size::S64 } else { Size::S32 };
            (start(Opcode::LUI.upper(high)), Opcode::ADD.sized(size))
        } else {
            let mut zeros = high.trailing_zeros();
            // `lui` gives twelve of the zeros for nothing.
            if !is_immediate(high >> zeros) && fits(high >> zeros, 20) {
                zeros -= 12;
            }
            let shift = Opcode::SLL.by(zeros.into());
            match zeros {
                0 => (start(Opcode::LUI.upper(high)), Opcode::ADD),
                _ => (Self::by_parts(high >> zeros)?.then(shift)?, Opcode::ADD),
            }
        };
        if low == 0 { Some(recipe) } else { recipe.then(add.by(low)) }
    }

    fn then(mut self, op: Opcode) -> Option<Self> {
        *self.steps.get_mut(usize::from(self.len))? = op;
        self.len += 1;
        Some(self)
    }
}
