//! Each kind of relocation, in the terms of its processor's ELF supplement.
//!
//! None lets the linker change the length of any code, since that would move the offsets in the GC
//! info. So there is no `R_RISCV_RELAX`.

use object::elf::*;

use crate::{RelocationKind, Target};

/// One ELF relocation.
pub(super) struct Part {
    /// Where it is, from the place of the whole.
    pub(super) at: usize,
    pub(super) r_type: u32,
    pub(super) against: Against,
}

/// What a [`Part`] names.
#[derive(Clone, Copy)]
pub(super) enum Against {
    /// The relocation's symbol and addend, plus this.
    Symbol(i64),
    /// The place of the whole: the low half of a riscv64 address names its `auipc`.
    FirstPart,
    /// `__tls_get_addr`, plus this.
    TlsGetAddr(i64),
}

/// The parts of a relocation, whose place starts with `code`.
pub(super) fn parts(kind: RelocationKind, code: &[u8]) -> Vec<Part> {
    use Against::{FirstPart, Symbol, TlsGetAddr};
    use RelocationKind::*;
    let own = Symbol(0);
    let second = || u32::from_le_bytes(*code[4..].first_chunk().expect("the place is that long"));
    let parts: &[_] = match kind {
        Relative32 => &[(0, R_X86_64_PC32, own)],
        CellRelative32 => &[(0, R_X86_64_GOTPCREL, own)],
        X64Call => &[(0, R_X86_64_PLT32, own)],
        X64ThreadLocal => &[(4, R_X86_64_TLSGD, Symbol(-4)), (12, R_X86_64_PLT32, TlsGetAddr(-4))],
        Arm64Address => &[(0, R_AARCH64_ADR_PREL_PG_HI21, own), (4, arm64_low(second()), own)],
        Arm64Cell => &[(0, R_AARCH64_ADR_GOT_PAGE, own), (4, R_AARCH64_LD64_GOT_LO12_NC, own)],
        Arm64Call => &[(0, R_AARCH64_CALL26, own)],
        Arm64Jump => &[(0, R_AARCH64_JUMP26, own)],
        Arm64ThreadLocal => &[
            (4, R_AARCH64_TLSDESC_ADR_PAGE21, own),
            (8, R_AARCH64_TLSDESC_LD64_LO12, own),
            (12, R_AARCH64_TLSDESC_ADD_LO12, own),
            (16, R_AARCH64_TLSDESC_CALL, own),
        ],
        Riscv64Address => &[(0, R_RISCV_PCREL_HI20, own), (4, riscv64_low(second()), FirstPart)],
        Riscv64Cell => &[(0, R_RISCV_GOT_HI20, own), (4, R_RISCV_PCREL_LO12_I, FirstPart)],
        Riscv64Call => &[(0, R_RISCV_CALL_PLT, own)],
        Riscv64ThreadLocal => &[
            (0, R_RISCV_TLS_GD_HI20, own),
            (4, R_RISCV_PCREL_LO12_I, FirstPart),
            (8, R_RISCV_CALL_PLT, TlsGetAddr(0)),
        ],
        _ => unreachable!("the targets and the driver are released together"),
    };
    parts.iter().map(|&(at, r_type, against)| Part { at, r_type, against }).collect()
}

/// The relocation for four bytes of data that hold their own distance from a symbol.
pub(super) fn distance(target: Target) -> u32 {
    match target {
        Target::X64 => R_X86_64_PC32,
        Target::Arm64 => R_AARCH64_PREL32,
        Target::Riscv64 => R_RISCV_32_PCREL,
    }
}

/// An `add`, or an access, which counts its offset in units of its size.
fn arm64_low(instruction: u32) -> u32 {
    let bit = |n: u32| instruction >> n & 1 != 0;
    match instruction >> 30 {
        _ if !bit(27) => R_AARCH64_ADD_ABS_LO12_NC,
        0 if bit(26) && bit(23) => R_AARCH64_LDST128_ABS_LO12_NC,
        0 => R_AARCH64_LDST8_ABS_LO12_NC,
        1 => R_AARCH64_LDST16_ABS_LO12_NC,
        2 => R_AARCH64_LDST32_ABS_LO12_NC,
        _ => R_AARCH64_LDST64_ABS_LO12_NC,
    }
}

/// A store has its offset in two pieces.
fn riscv64_low(instruction: u32) -> u32 {
    if instruction & 0x7b == 0x23 { R_RISCV_PCREL_LO12_S } else { R_RISCV_PCREL_LO12_I }
}
