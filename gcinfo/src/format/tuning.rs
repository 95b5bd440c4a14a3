//! What the format expects of each architecture. A map that differs is longer, never wrong.

use super::Stops;
use crate::arch::ones;
use crate::{Arch, Reg, RegSet};

#[derive(Debug)]
pub(crate) struct Tuning {
    /// The registers, from the likeliest to hold a root. A register's place here is its *rank*.
    by_rank: [u8; Reg::COUNT],
    /// The inverse of `by_rank`.
    #[cfg_attr(not(feature = "alloc"), expect(dead_code))]
    ranks: [u8; Reg::COUNT],
    /// The callee-saved registers of the C convention, without the frame pointer.
    pub(crate) preserved: RegSet,
    /// The distance from the frame pointer to the caller's stack pointer in the usual frame.
    pub(crate) frame_pointer_depth: i32,
    /// The Exp-Golomb order of the gaps between events.
    event_gap: u32,
    /// The Exp-Golomb order of the gaps between snapshots.
    snapshot_gap: u32,
}

static X64: Tuning = Tuning {
    preserved: RegSet(1 << 3 | 0xf << 12),
    frame_pointer_depth: 16,
    event_gap: 2,
    snapshot_gap: 4,
    ..Tuning::ranking(&[0, 3, 7, 15, 6, 14, 2, 13, 12, 1, 8, 9, 10, 11])
};

static ARM64: Tuning = Tuning {
    preserved: RegSet(0x3ff << 19),
    frame_pointer_depth: 16,
    event_gap: 1,
    snapshot_gap: 3,
    ..Tuning::ranking(&[0, 19, 1, 20, 2, 21, 22, 3, 23, 24, 25, 26, 27, 28])
};

static RISCV64: Tuning = Tuning {
    preserved: RegSet(1 << 9 | 0x3ff << 18),
    frame_pointer_depth: 0,
    event_gap: 2,
    snapshot_gap: 4,
    ..Tuning::ranking(&[10, 9, 11, 18, 12, 19, 20, 13, 21, 22, 23, 24, 25, 26, 27, 14, 15, 16, 17])
};

impl Tuning {
    pub(crate) fn of(arch: Arch) -> &'static Self {
        match arch {
            Arch::X64 => &X64,
            Arch::Arm64 => &ARM64,
            Arch::Riscv64 => &RISCV64,
        }
    }

    /// Ranks the `likely` registers first and the rest by number. The other fields are blank.
    const fn ranking(likely: &[u8]) -> Self {
        const UNRANKED: u8 = u8::MAX;
        let (mut by_rank, mut ranks) = ([0; Reg::COUNT], [UNRANKED; Reg::COUNT]);
        let (mut rank, mut rest) = (0, 0);
        while rank < Reg::COUNT {
            while ranks[rest] != UNRANKED {
                rest += 1;
            }
            by_rank[rank] = if rank < likely.len() { likely[rank] } else { rest as u8 };
            ranks[by_rank[rank] as usize] = rank as u8;
            rank += 1;
        }
        let preserved = RegSet::EMPTY;
        Self { by_rank, ranks, preserved, frame_pointer_depth: 0, event_gap: 0, snapshot_gap: 0 }
    }

    /// The Exp-Golomb order of the gaps between the entries of a track.
    pub(crate) fn gap_order(&self, stops: Stops) -> u32 {
        if stops.ranges { self.event_gap } else { self.snapshot_gap }
    }

    pub(crate) fn reg(&self, rank: u32) -> Reg {
        Reg::new(self.by_rank[rank as usize % Reg::COUNT])
    }

    #[cfg(feature = "alloc")]
    pub(crate) fn rank(&self, reg: Reg) -> u32 {
        self.ranks[reg.index()].into()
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
