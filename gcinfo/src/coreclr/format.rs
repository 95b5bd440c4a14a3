//! What the reader and the writer of CoreCLR's format agree on.

use super::ContextKind;
use crate::format::WORD;
use crate::{Arch, Base, Kind, Location, Reg, RegSet, Root};

/// What differs between architectures.
#[derive(Debug)]
pub(super) struct Target {
    pub(super) arch: Arch,
    /// Code offsets are stored in units of this many bytes, a power of two.
    pub(super) code_unit: u32,
    pub(super) frame_register_group: u32,
    pub(super) safepoint_count_group: u32,
    pub(super) register_count_group: u32,
    /// The registers that may hold a root.
    pub(super) slots: RegSet,
    /// The registers that a call preserves, on Unix. The runtime ignores the rest in a caller.
    pub(super) preserved: RegSet,
}

static X64: Target = Target {
    arch: Arch::X64,
    code_unit: 1,
    frame_register_group: 3,
    safepoint_count_group: 2,
    register_count_group: 2,
    slots: RegSet(0xffff & !(1 << 4)),
    preserved: RegSet(1 << 3 | 1 << 5 | 0xf << 12),
};

static ARM64: Target = Target {
    arch: Arch::Arm64,
    code_unit: 4,
    frame_register_group: 2,
    safepoint_count_group: 3,
    register_count_group: 3,
    slots: RegSet(!(1 << 18 | 1 << 31)),
    preserved: RegSet(0x3ff << 19),
};

static RISCV64: Target = Target {
    arch: Arch::Riscv64,
    // Not `Arch::code_unit`: this version cannot describe compressed instructions.
    code_unit: 4,
    frame_register_group: 2,
    safepoint_count_group: 3,
    register_count_group: 3,
    slots: RegSet(!0b1_1101),
    preserved: RegSet(0b11 << 8 | 0x3ff << 18),
};

/// The only registers that a frame may be based on in riscv64, by their codes.
const RISCV64_FRAME_REGISTERS: [u8; 2] = [8, 2];

impl Target {
    #[inline]
    pub(super) fn of(arch: Arch) -> &'static Self {
        match arch {
            Arch::X64 => &X64,
            Arch::Arm64 => &ARM64,
            Arch::Riscv64 => &RISCV64,
        }
    }

    /// The frame register with this code. The platform's frame pointer has code 0.
    pub(super) fn frame_register(&self, code: u64) -> Option<Reg> {
        let code = u8::try_from(code).ok()?;
        let count = if self.arch == Arch::X64 { 16 } else { 32 };
        let number = match self.arch {
            Arch::X64 | Arch::Arm64 => code ^ self.arch.frame_pointer().number(),
            Arch::Riscv64 => *RISCV64_FRAME_REGISTERS.get(usize::from(code))?,
        };
        (number < count).then(|| Reg::new(number))
    }
}

/// The value bits in each group of a number, for the fields that all targets store alike.
pub(super) mod group {
    pub(crate) const CODE_LEN: u32 = 8;
    pub(crate) const PROLOG: u32 = 5;
    pub(crate) const EPILOG: u32 = 3;
    pub(crate) const STACK_WORD: u32 = 6;
    pub(crate) const EDIT_AND_CONTINUE: u32 = 4;
    pub(crate) const OUTGOING_AREA: u32 = 3;
    pub(crate) const RANGE_COUNT: u32 = 1;
    pub(crate) const RANGE: u32 = 6;
    pub(crate) const TRACKED_STACK_COUNT: u32 = 2;
    pub(crate) const UNTRACKED_COUNT: u32 = 1;
    pub(crate) const REGISTER: u32 = 3;
    pub(crate) const REGISTER_STEP: u32 = 2;
    pub(crate) const STACK_STEP: u32 = 4;
    pub(crate) const POINTER_WIDTH: u32 = 3;
    /// For the absent runs and the present runs of a set, in each of its two run-length forms.
    pub(crate) const RUNS: [[u32; 2]; 2] = [[4, 2], [2, 4]];
}

/// The flags of a fat header.
pub(super) mod flag {
    pub(crate) const WIDTH: u32 = 10;
    pub(crate) const VARARGS: u64 = 1;
    pub(crate) const GS_COOKIE: u64 = 1 << 2;
    /// Where the two bits of the context's kind are.
    pub(crate) const CONTEXT_SHIFT: u32 = 4;
    pub(crate) const FRAME_REGISTER: u64 = 1 << 6;
    /// Funclets on x64, and tail calls elsewhere.
    pub(crate) const FUNCLETS_OR_TAIL_CALLS: u64 = 1 << 7;
    pub(crate) const EDIT_AND_CONTINUE: u64 = 1 << 8;
    pub(crate) const REVERSE_PINVOKE: u64 = 1 << 9;
    /// Earlier versions had fields behind these.
    pub(crate) const RETIRED: u64 = 1 << 1 | 1 << 3;
}

/// The kinds of context, by their number in the flags less one.
pub(super) const CONTEXT_KINDS: [ContextKind; 3] =
    [ContextKind::MethodTable, ContextKind::MethodDesc, ContextKind::This];

/// The interruptible code, end to end, is cut into chunks of this many units.
pub(super) const CHUNK: u32 = 64;

/// The bits of a position within a chunk.
pub(super) const POSITION_WIDTH: u32 = CHUNK.ilog2();

/// The bits of a safepoint's offset, in code of this nonzero length.
#[inline]
pub(super) fn safepoint_width(code_units: u32) -> u32 {
    u32::BITS - (code_units - 1).leading_zeros()
}

/// A root as the slot table has it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Slot {
    /// A register's number, or a stack offset in words.
    pub(super) position: i32,
    /// An index into [`Self::BASES`], or [`Self::REGISTER`].
    pub(super) base: u8,
    /// 1 if interior, plus 2 if pinned.
    pub(super) kind: u8,
}

impl Slot {
    pub(super) const BASES: [Base; 3] = [Base::CallerSp, Base::StackPointer, Base::FramePointer];
    pub(super) const REGISTER: u8 = 3;

    /// The root of a slot whose position is in range.
    #[inline]
    pub(super) fn root(self) -> Root {
        let location = match Self::BASES.get(usize::from(self.base)) {
            Some(&base) => Location::Stack { base, offset: self.position * WORD },
            None => Location::Reg(Reg::new(self.position as u8 % Reg::COUNT as u8)),
        };
        let kind = if self.kind & 1 == 0 { Kind::Ref } else { Kind::Interior };
        Root { location, kind, pinned: self.kind & 2 != 0 }
    }
}

/// Whether the runtime ignores a tracked root in a frame that has a call in progress.
///
/// The runtime finds the outgoing area by address. With no frame to look at, only the roots that
/// count from the stack pointer can be seen to lie in it.
#[inline]
pub(super) fn is_callees(location: Location, target: &Target, outgoing_area_size: u32) -> bool {
    match location {
        Location::Reg(reg) => !target.preserved.contains(reg),
        Location::Stack { base, offset } => {
            base == Base::StackPointer && i64::from(offset) < outgoing_area_size.into()
        }
    }
}
