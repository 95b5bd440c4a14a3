//! What the format expects of each architecture. A map that differs is longer, never wrong.

use super::Stops;
use crate::arch::ones;
use crate::{Arch, Reg, RegSet};

#[derive(Debug)]
pub(crate) struct Tuning {
    /// The registers, from the likeliest to hold a root.
    regs: Ranking,
    /// The callee-saved registers of the C convention, without the frame pointer.
    pub(crate) preserved: RegSet,
    /// The distance from the frame pointer to the caller's stack pointer in the usual frame.
    pub(crate) frame_pointer_depth: i32,
    event_gaps: GapCode,
    snapshot_gaps: GapCode,
}

static X64: Tuning = Tuning {
    regs: Ranking::new(&[0, 3, 7, 15, 6, 14, 2, 13, 12, 1, 8, 9, 10, 11]),
    preserved: RegSet(1 << 3 | 0xf << 12),
    frame_pointer_depth: 16,
    // Nothing, or the lengths of the commonest moves, loads and calls.
    event_gaps: GapCode { ranking: Ranking::new(&[0, 3, 4, 6, 7, 10, 5, 8, 9, 12]), order: 1 },
    // A call and the moves that set up its arguments.
    snapshot_gaps: GapCode {
        ranking: Ranking::new(&[9, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 8]),
        order: 4,
    },
};

static ARM64: Tuning = Tuning {
    regs: Ranking::new(&[0, 19, 1, 20, 2, 21, 22, 3, 23, 24, 25, 26, 27, 28]),
    preserved: RegSet(0x3ff << 19),
    frame_pointer_depth: 16,
    event_gaps: GapCode { ranking: Ranking::new(&[]), order: 1 },
    snapshot_gaps: GapCode { ranking: Ranking::new(&[]), order: 3 },
};

static RISCV64: Tuning = Tuning {
    regs: Ranking::new(&[10, 9, 11, 18, 12, 19, 20, 13, 21, 22, 23, 24, 25, 26, 27, 14, 15, 16]),
    preserved: RegSet(1 << 9 | 0x3ff << 18),
    frame_pointer_depth: 0,
    event_gaps: GapCode { ranking: Ranking::new(&[0, 2, 4]), order: 1 },
    snapshot_gaps: GapCode { ranking: Ranking::new(&[]), order: 4 },
};

impl Tuning {
    #[inline]
    pub(crate) fn of(arch: Arch) -> &'static Self {
        match arch {
            Arch::X64 => &X64,
            Arch::Arm64 => &ARM64,
            Arch::Riscv64 => &RISCV64,
        }
    }

    /// The code for the gaps between the entries of a track.
    #[inline]
    pub(crate) fn gaps(&self, stops: Stops) -> &GapCode {
        if stops.ranges { &self.event_gaps } else { &self.snapshot_gaps }
    }

    #[inline]
    pub(crate) fn reg(&self, rank: u32) -> Reg {
        Reg::new(self.regs.value(rank.into()) as u8 % Reg::COUNT as u8)
    }

    #[cfg(feature = "alloc")]
    pub(crate) fn rank(&self, reg: Reg) -> u32 {
        self.regs.rank(reg.number().into()) as u32
    }

    /// The registers in a mask of ranks.
    pub(crate) fn regs(&self, ranks: u32) -> RegSet {
        ones(ranks.into()).map(|rank| self.reg(rank)).collect()
    }

    /// The mask of the ranks of `regs`.
    #[cfg(feature = "alloc")]
    pub(crate) fn ranks(&self, regs: RegSet) -> u32 {
        regs.iter().fold(0, |ranks, reg| ranks | 1 << self.rank(reg))
    }
}

/// A distance in code units is stored as its rank, in the Exp-Golomb code of this order.
#[derive(Debug)]
pub(crate) struct GapCode {
    pub(crate) ranking: Ranking,
    pub(crate) order: u32,
}

/// A reordering of the numbers below 32 that puts the likely ones first, where codes are short. A
/// number's place in it is its *rank*; larger numbers are their own ranks.
#[derive(Debug)]
pub(crate) struct Ranking {
    values: [u8; Self::LEN],
    #[cfg_attr(not(feature = "alloc"), expect(dead_code))]
    ranks: [u8; Self::LEN],
}

impl Ranking {
    const LEN: usize = 32;

    /// Ranks the `likely` numbers first, and then the rest in ascending order.
    const fn new(likely: &[u8]) -> Self {
        const UNRANKED: u8 = u8::MAX;
        let (mut values, mut ranks) = ([0; Self::LEN], [UNRANKED; Self::LEN]);
        let (mut rank, mut lowest_unranked) = (0, 0);
        while rank < Self::LEN {
            while ranks[lowest_unranked] != UNRANKED {
                lowest_unranked += 1;
            }
            values[rank] = if rank < likely.len() { likely[rank] } else { lowest_unranked as u8 };
            ranks[values[rank] as usize] = rank as u8;
            rank += 1;
        }
        Self { values, ranks }
    }

    #[inline]
    pub(crate) fn value(&self, rank: u64) -> u64 {
        permute(&self.values, rank)
    }

    #[cfg(feature = "alloc")]
    #[inline]
    pub(crate) fn rank(&self, value: u64) -> u64 {
        permute(&self.ranks, value)
    }
}

#[inline]
fn permute(table: &[u8; Ranking::LEN], number: u64) -> u64 {
    let small = table[number as usize % Ranking::LEN].into();
    core::hint::select_unpredictable(number < Ranking::LEN as u64, small, number)
}
