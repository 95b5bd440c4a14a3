//! The instructions that name a label, each in its near and far forms.

use std::ops::Not;

use rootwise_codegen::emit::Branch;
use rootwise_codegen::lsra::Reg;

use super::{Opcode, Size, Sum, fits};

/// A condition of the flags. Each is next to its opposite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cond {
    Eq,
    Ne,
    Hs,
    Lo,
    Mi,
    Pl,
    Vs,
    Vc,
    Hi,
    Ls,
    Ge,
    Lt,
    Gt,
    Le,
}

impl Not for Cond {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        use Cond::*;
        [Ne, Eq, Lo, Hs, Pl, Mi, Vc, Vs, Ls, Hi, Lt, Ge, Le, Gt][self as usize]
    }
}

/// A far conditional jump is its opposite, over a `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Jump {
    /// `b`
    Always,
    /// `b.cond`
    If(Cond),
    /// `cbz`, or `cbnz` unless `zero`.
    IfWord { reg: Reg, size: Size, zero: bool },
    /// `tbz`, or `tbnz` unless `zero`.
    IfBit { reg: Reg, bit: u8, zero: bool },
    /// No jump, but `adr` of data after the code. When that is far, additions make up the rest,
    /// since `adrp` would tie the code to its place in a page.
    Address(Reg),
}

/// The most that one `add` contributes to a far address.
const STRIDE: i64 = 0xff_f000;

impl Jump {
    /// The instruction, if it reaches.
    #[inline]
    pub(crate) fn near(self, distance: i64) -> Option<Opcode> {
        let (op, low_bit, width) = match self {
            Self::Always => (Opcode(0x1400_0000), 0, 26),
            Self::If(cond) => (Opcode(0x5400_0000).with(0, cond as u32), 5, 19),
            Self::IfWord { reg, size, zero } => {
                (Opcode(0x3400_0000).sized(size).with(24, (!zero).into()).d(reg), 5, 19)
            }
            Self::IfBit { reg, bit, zero } => {
                let op =
                    Opcode(0x3600_0000).with(31, (bit / 32).into()).with(19, (bit % 32).into());
                (op.with(24, (!zero).into()).d(reg), 5, 14)
            }
            Self::Address(reg) => (Opcode(0x1000_0000).with(29, distance as u32 % 4).d(reg), 5, 19),
        };
        fits(distance >> 2, width).then(|| op.with_signed(low_bit, width, distance >> 2))
    }
}

impl Branch for Jump {
    const ALWAYS: Self = Self::Always;

    /// As far as `b` goes.
    const LIMIT: u32 = 1 << 27;

    #[inline]
    fn size(self, distance: i64) -> u8 {
        match (self.near(distance), self) {
            (Some(_), _) => 4,
            (None, Self::Address(_)) => 4 + 4 * (distance.abs() / STRIDE + 1) as u8,
            (None, _) => 8,
        }
    }

    fn may_skip(self) -> bool {
        matches!(self, Self::If(_) | Self::IfWord { .. } | Self::IfBit { .. })
    }

    #[inline]
    fn encode(self, distance: i64, size: u8, out: &mut Vec<u8>) {
        let near = |jump: Self, distance| jump.near(distance).expect("it was sized").bytes();
        let opposite = match self {
            _ if size == 4 => return out.extend(near(self, distance)),
            Self::Always => unreachable!("`b` reaches across any function"),
            Self::If(cond) => Self::If(!cond),
            Self::IfWord { reg, size, zero } => Self::IfWord { reg, size, zero: !zero },
            Self::IfBit { reg, bit, zero } => Self::IfBit { reg, bit, zero: !zero },
            Self::Address(reg) => {
                out.extend(near(self, distance % 0x1000));
                let mut rest = distance - distance % 0x1000;
                for _ in 1..size / 4 {
                    let step = rest.clamp(-STRIDE, STRIDE);
                    let add = Opcode::sum_immediate(Sum::Add, Size::S64, step);
                    out.extend(add.expect("it is whole pages").d(reg).n(reg).bytes());
                    rest -= step;
                }
                return;
            }
        };
        out.extend([near(opposite, 8), near(Self::Always, distance - 4)].as_flattened());
    }
}
