//! Jumps to labels, in each of their sizes.

use std::ops::Not;

use rootwise_codegen::emit::Branch;
use rootwise_codegen::lsra::Reg;

use super::compress::{form, short};
use super::major::{BRANCH, JAL};
use super::{Opcode, fits, scatter, split};
use crate::registers::{RA, SCRATCH, ZERO};

/// A comparison of two registers, numbered as in its encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cond {
    Eq = 0,
    Ne = 1,
    Lt = 4,
    Ge = 5,
    Ltu = 6,
    Geu = 7,
}

impl Not for Cond {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        match self {
            Self::Eq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Lt => Self::Ge,
            Self::Ge => Self::Lt,
            Self::Ltu => Self::Geu,
            Self::Geu => Self::Ltu,
        }
    }
}

/// A jump past 1 MiB overwrites the scratch register, if it is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Jump {
    /// `c.j`, `jal`, or `auipc` and `jalr`.
    Always,
    /// `c.beqz` or `c.bnez`, a branch, or the opposite branch over one of the longer two above.
    If(Cond, Reg, Reg),
    /// `jal`, or `auipc` and `jalr`, which link ra.
    Call,
}

impl Opcode {
    /// The branch that reaches 4 KiB.
    pub(crate) fn branch(cond: Cond, a: Reg, b: Reg, distance: i64) -> Self {
        debug_assert!(fits(distance, 13));
        let high = scatter(distance, 31, &[(12, 12), (10, 5)]);
        let low = scatter(distance, 11, &[(4, 1), (11, 11)]);
        Self::new(BRANCH, cond as u32, 0).rs1(a).rs2(b).with(0, high | low)
    }
}

impl Jump {
    #[inline]
    fn compressed(self, distance: i64) -> Option<u16> {
        let half = match self {
            Self::Always if fits(distance, 12) => {
                let runs = [(11, 11), (4, 4), (9, 8), (10, 10), (6, 6), (7, 7), (3, 1), (5, 5)];
                form(1, 5) | scatter(distance, 12, &runs)
            }
            Self::If(cond @ (Cond::Eq | Cond::Ne), reg, ZERO) if fits(distance, 9) => {
                let high = scatter(distance, 12, &[(8, 8), (4, 3)]);
                let low = scatter(distance, 6, &[(7, 6), (2, 1), (5, 5)]);
                form(1, 6 + cond as u32) | short(reg.number().into())? << 7 | high | low
            }
            Self::Always | Self::If(..) | Self::Call => return None,
        };
        Some(half as u16)
    }
}

impl Branch for Jump {
    const ALWAYS: Self = Self::Always;

    #[inline]
    fn size(self, distance: i64) -> u8 {
        let unconditional = |distance| if fits(distance, 21) { 4 } else { 8 };
        match self {
            _ if self.compressed(distance).is_some() => 2,
            Self::Always | Self::Call => unconditional(distance),
            Self::If(..) if fits(distance, 13) => 4,
            Self::If(..) => 4 + unconditional(distance - 4),
        }
    }

    fn may_skip(self) -> bool {
        matches!(self, Self::If(..))
    }

    #[inline]
    fn encode(self, distance: i64, size: u8, out: &mut Vec<u8>) {
        let (upper, link) = if self == Self::Call { (RA, RA) } else { (SCRATCH, ZERO) };
        match (self, size) {
            (_, 2) => out.extend(self.compressed(distance).expect("it was sized").to_le_bytes()),
            (Self::If(cond, a, b), 4) => out.extend(Opcode::branch(cond, a, b, distance).bytes()),
            (Self::If(cond, a, b), _) => {
                out.extend(Opcode::branch(!cond, a, b, size.into()).bytes());
                Self::Always.encode(distance - 4, size - 4, out);
            }
            (Self::Always | Self::Call, 4) => {
                let offset = scatter(distance, 31, &[(20, 20), (10, 1), (11, 11), (19, 12)]);
                out.extend(Opcode(JAL | offset).rd(link).bytes());
            }
            (Self::Always | Self::Call, _) => {
                let (high, low) = split(distance);
                out.extend(Opcode::AUIPC.rd(upper).upper(high).bytes());
                out.extend(Opcode::JALR.rd(link).rs1(upper).immediate(low).bytes());
            }
        }
    }
}
