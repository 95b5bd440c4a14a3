//! What the emulator knows of each architecture: Unicorn's names for its registers, and their
//! roles. These are written out afresh, so that a mistake in the compiler's own tables shows.

use std::ops::Range;

use rootwise::gcinfo::{Arch, RegSet};
use unicorn_engine::{self as unicorn, Mode, RegisterARM64, RegisterRISCV, RegisterX86};

/// Roles name registers by hardware number.
pub(super) struct Isa {
    pub(super) arch: Arch,
    pub(super) engine: (unicorn::Arch, Mode),
    /// A control register, and the value that turns floating point on.
    pub(super) float_switch: Option<(i32, u64)>,
    pub(super) pc: i32,
    pub(super) general: Vec<i32>,
    pub(super) floats: Range<i32>,
    /// The condition register, and its bits that arithmetic sets.
    pub(super) flags: Option<(i32, u64)>,

    pub(super) sp: usize,
    pub(super) context: usize,
    pub(super) arguments: &'static [usize],
    pub(super) results: [usize; 8],
    pub(super) hidden: [usize; 2],
    /// The first of eight, for arguments and results alike.
    pub(super) float_arguments: usize,
    /// What a function must leave as it was, but for the stack pointer.
    pub(super) kept: RegSet,
    /// Likewise, though only their low 64 bits.
    pub(super) kept_floats: RegSet,
    /// What a linker's veneer may destroy on the way to any function.
    pub(super) veneer_scratch: &'static [usize],
    /// The bytes below the stack pointer that a signal leaves alone.
    pub(super) red_zone: u64,
}

impl Isa {
    pub(super) fn of(arch: Arch) -> Self {
        match arch {
            Arch::X64 => x64(),
            Arch::Arm64 => arm64(),
            Arch::Riscv64 => riscv64(),
            _ => unimplemented!("the emulator does not know {arch:?}"),
        }
    }

    /// The register that a call leaves its return address in. Otherwise that is pushed.
    pub(super) fn link(&self) -> Option<usize> {
        self.arch.link_register().map(|reg| reg.index())
    }
}

fn x64() -> Isa {
    use RegisterX86 as X;
    let named = [X::RAX, X::RCX, X::RDX, X::RBX, X::RSP, X::RBP, X::RSI, X::RDI].map(i32::from);
    Isa {
        arch: Arch::X64,
        engine: (unicorn::Arch::X86, Mode::MODE_64),
        float_switch: None,
        pc: X::RIP.into(),
        general: named.into_iter().chain(run(X::R8, 8)).collect(),
        floats: run(X::XMM0, 16),
        flags: Some((X::RFLAGS.into(), 0x8d5)),
        sp: 4,
        context: 15,
        arguments: &[7, 6, 2, 1, 8, 9],
        results: [0, 2, 1, 6, 7, 8, 9, 10],
        hidden: [11, 10],
        float_arguments: 0,
        // rbx, rbp, r12 to r15.
        kept: RegSet(1 << 3 | 1 << 5 | 0xf << 12),
        kept_floats: RegSet::EMPTY,
        veneer_scratch: &[],
        red_zone: 128,
    }
}

fn arm64() -> Isa {
    use RegisterARM64 as A;
    Isa {
        arch: Arch::Arm64,
        engine: (unicorn::Arch::ARM64, Mode::LITTLE_ENDIAN),
        float_switch: Some((A::CPACR_EL1.into(), 0b11 << 20)),
        pc: A::PC.into(),
        general: run(A::X0, 29).chain([A::X29, A::X30, A::SP].map(i32::from)).collect(),
        floats: run(A::Q0, 32),
        flags: Some((A::NZCV.into(), 0xf << 28)),
        sp: 31,
        context: 28,
        arguments: &[0, 1, 2, 3, 4, 5, 6, 7],
        results: [0, 1, 2, 3, 4, 5, 6, 7],
        hidden: [11, 12],
        float_arguments: 0,
        // The platform's x18, and x19 to x29.
        kept: RegSet(0xfff << 18),
        kept_floats: RegSet(0xff << 8),
        veneer_scratch: &[16, 17],
        red_zone: 0,
    }
}

fn riscv64() -> Isa {
    use RegisterRISCV as R;
    // s0 to s11, and fs0 to fs11.
    let saved = 0b11 << 8 | 0x3ff << 18;
    Isa {
        arch: Arch::Riscv64,
        engine: (unicorn::Arch::RISCV, Mode::RISCV64),
        float_switch: Some((R::MSTATUS.into(), 0b11 << 13)),
        pc: R::PC.into(),
        general: run(R::X0, 32).collect(),
        floats: run(R::F0, 32),
        flags: None,
        sp: 2,
        context: 27,
        arguments: &[10, 11, 12, 13, 14, 15, 16, 17],
        results: [10, 11, 12, 13, 14, 15, 16, 17],
        hidden: [30, 31],
        float_arguments: 10,
        // Also zero, gp and tp.
        kept: RegSet(saved | 0b11001),
        kept_floats: RegSet(saved),
        veneer_scratch: &[6, 28],
        red_zone: 0,
    }
}

/// Registers that Unicorn numbers consecutively.
fn run(first: impl Into<i32>, count: i32) -> Range<i32> {
    let first = first.into();
    first..first + count
}
