//! Architectures and their general registers.

use core::fmt;

/// The architecture that a map describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Arch {
    /// x86-64: 0 is rax, 1 rcx, 2 rdx, 3 rbx, 4 rsp, 5 rbp, 6 rsi, 7 rdi, then r8 to r15.
    X64,
    /// AArch64: *n* is x*n*, and 31 is sp.
    Arm64,
    /// RV64: *n* is x*n*.
    Riscv64,
}

impl Arch {
    /// The alignment of instructions, in bytes. Every code offset is a multiple of it.
    pub const fn code_unit(self) -> u32 {
        match self {
            Self::X64 => 1,
            Self::Arm64 => 4,
            Self::Riscv64 => 2,
        }
    }

    /// The frame pointer of the platform ABI.
    pub const fn frame_pointer(self) -> Reg {
        match self {
            Self::X64 => Reg(5),
            Self::Arm64 => Reg(29),
            Self::Riscv64 => Reg(8),
        }
    }

    /// The register in which a call leaves the return address, unless it pushes it.
    pub const fn link_register(self) -> Option<Reg> {
        match self {
            Self::X64 => None,
            Self::Arm64 => Some(Reg(30)),
            Self::Riscv64 => Some(Reg(1)),
        }
    }
}

/// A general register, by its hardware number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(u8);

impl Reg {
    /// Register numbers are below this.
    pub const COUNT: usize = 32;

    /// The register with this hardware number.
    ///
    /// # Panics
    /// If `number` is 32 or more.
    pub const fn new(number: u8) -> Self {
        assert!((number as usize) < Self::COUNT, "register numbers are below 32");
        Self(number)
    }

    /// The hardware number.
    pub const fn number(self) -> u8 {
        self.0
    }

    /// The hardware number, to index a register file.
    pub const fn index(self) -> usize {
        self.0 as usize % Self::COUNT
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "r{}", self.0)
    }
}

/// A set of registers: bit *n* stands for register *n*.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct RegSet(pub u32);

impl RegSet {
    /// The set of no registers.
    pub const EMPTY: Self = Self(0);

    /// This set and `reg`.
    #[must_use]
    pub const fn with(self, reg: Reg) -> Self {
        Self(self.0 | 1 << reg.index())
    }

    /// Whether `reg` is a member.
    pub const fn contains(self, reg: Reg) -> bool {
        self.0 >> reg.index() & 1 != 0
    }

    /// The members, ascending.
    pub fn iter(self) -> impl Iterator<Item = Reg> {
        ones(self.0.into()).map(|number| Reg(number as u8))
    }
}

/// The positions of the set bits of `mask`, ascending.
pub(crate) fn ones(mut mask: u64) -> impl Iterator<Item = u32> {
    core::iter::from_fn(move || {
        let position = (mask != 0).then(|| mask.trailing_zeros());
        mask &= mask.wrapping_sub(1);
        position
    })
}

impl FromIterator<Reg> for RegSet {
    fn from_iter<I: IntoIterator<Item = Reg>>(regs: I) -> Self {
        regs.into_iter().fold(Self::EMPTY, Self::with)
    }
}

impl fmt::Debug for RegSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
