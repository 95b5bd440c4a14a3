//! riscv-isa's decoder, corrected where it differs from the manual.

use riscv_isa::{Compressed, Instruction, Target, Xlen};

/// RV64GC with Zba and Zbb. The decoder files `rev8` under Zbkb.
const TARGET: Target = Target {
    xlen: Xlen::Rv64,
    privileged: false,
    supervisor_mode: false,
    m: true,
    a: true,
    f: true,
    d: true,
    q: false,
    c: true,
    zicsr: true,
    zifencei: true,
    zawrs: false,
    zfh: false,
    zba: true,
    zbb: true,
    zbc: false,
    zbkb: true,
    zbs: false,
};

/// The 32-bit `unimp`, a write to a read-only counter. The compressed one is all zeros.
const UNIMP: u32 = 0xc000_1073;

pub(super) struct Decoded {
    /// `None` if the bits are no instruction. A compressed instruction is expanded.
    pub(super) inst: Option<Instruction>,
    pub(super) bits: u32,
    pub(super) len: u32,
}

/// The instruction at the start of `bytes`, unless they end first.
#[inline]
pub(super) fn decode(bytes: &[u8]) -> Option<Decoded> {
    let half = u16::from_le_bytes(*bytes.first_chunk()?);
    let (inst, bits, len) = if half & 3 == 3 {
        let word = u32::from_le_bytes(*bytes.first_chunk()?);
        (riscv_isa::decode_full(word, &TARGET), word, 4)
    } else {
        (compressed(half).into(), half.into(), 2)
    };
    let inst = match bits {
        0 | UNIMP => Some(Instruction::UNIMP),
        _ => Some(inst).filter(|&inst| inst != Instruction::UNIMP),
    };
    Some(Decoded { inst, bits, len })
}

#[inline]
fn compressed(half: u16) -> Compressed {
    use Compressed::*;

    let field = |at: u32, bits: u32| u32::from(half) >> at & ((1 << bits) - 1);
    let (short_rd, shamt) = (8 + field(7, 3), 32 + field(2, 5));
    match riscv_isa::decode_compressed(half, &TARGET) {
        // The decoder misses long shifts and `c.and`, and takes a reserved encoding for that.
        UNIMP if half & 0xf003 == 0x1002 => C_SLLI { rd: field(7, 5), shamt },
        UNIMP if half & 0xfc03 == 0x9001 => C_SRLI { rd: short_rd, shamt },
        UNIMP if half & 0xfc03 == 0x9401 => C_SRAI { rd: short_rd, shamt },
        UNIMP if half & 0xfc63 == 0x8c61 => C_AND { rd: short_rd, rs2: 8 + field(2, 3) },
        C_AND { .. } => UNIMP,
        // These are reserved, and other extensions give some of them a meaning.
        C_ADDI4SPN { imm: 0, .. }
        | C_ADDI16SP { imm: 0 }
        | C_LUI { imm: 0, .. }
        | C_ADDIW { rd: 0, .. }
        | C_LWSP { rd: 0, .. }
        | C_LDSP { rd: 0, .. }
        | C_JR { rs1: 0 } => UNIMP,
        inst => inst,
    }
}
