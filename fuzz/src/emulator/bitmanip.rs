//! RISC-V's Zba and Zbb instructions, which Unicorn lacks.

use riscv_isa::{Instruction, Target, Xlen, decode_full};
use rootwise::{Feature, Features};

/// The register that an instruction writes and its new value, if `features` has that instruction.
pub(super) fn execute(word: u32, features: Features, x: impl Fn(u32) -> u64) -> Option<(u32, u64)> {
    use Instruction::*;
    let (zba, zbb) = (features.has(Feature::Zba), features.has(Feature::Zbb));
    // The decoder has `rev8` only under Zbkb, whose own instructions are refused below.
    let target = Target { xlen: Xlen::Rv64, zba, zbb, zbkb: zbb, ..Target::default() };
    let low = |reg| x(reg) as u32;
    let unsigned = |reg| u64::from(low(reg));
    let extend = |value: u32| value as i32 as u64;
    Some(match decode_full(word, &target) {
        SH1ADD { rd, rs1, rs2 } => (rd, (x(rs1) << 1).wrapping_add(x(rs2))),
        SH2ADD { rd, rs1, rs2 } => (rd, (x(rs1) << 2).wrapping_add(x(rs2))),
        SH3ADD { rd, rs1, rs2 } => (rd, (x(rs1) << 3).wrapping_add(x(rs2))),
        ADD_UW { rd, rs1, rs2 } => (rd, unsigned(rs1).wrapping_add(x(rs2))),
        SH1ADD_UW { rd, rs1, rs2 } => (rd, (unsigned(rs1) << 1).wrapping_add(x(rs2))),
        SH2ADD_UW { rd, rs1, rs2 } => (rd, (unsigned(rs1) << 2).wrapping_add(x(rs2))),
        SH3ADD_UW { rd, rs1, rs2 } => (rd, (unsigned(rs1) << 3).wrapping_add(x(rs2))),
        SLLI_UW { rd, rs1, shamt } => (rd, unsigned(rs1) << shamt),

        ANDN { rd, rs1, rs2 } => (rd, x(rs1) & !x(rs2)),
        ORN { rd, rs1, rs2 } => (rd, x(rs1) | !x(rs2)),
        XNOR { rd, rs1, rs2 } => (rd, !(x(rs1) ^ x(rs2))),
        CLZ { rd, rs1 } => (rd, x(rs1).leading_zeros().into()),
        CLZW { rd, rs1 } => (rd, low(rs1).leading_zeros().into()),
        CTZ { rd, rs1 } => (rd, x(rs1).trailing_zeros().into()),
        CTZW { rd, rs1 } => (rd, low(rs1).trailing_zeros().into()),
        CPOP { rd, rs1 } => (rd, x(rs1).count_ones().into()),
        CPOPW { rd, rs1 } => (rd, low(rs1).count_ones().into()),
        MAX { rd, rs1, rs2 } => (rd, (x(rs1) as i64).max(x(rs2) as i64) as u64),
        MIN { rd, rs1, rs2 } => (rd, (x(rs1) as i64).min(x(rs2) as i64) as u64),
        MAXU { rd, rs1, rs2 } => (rd, x(rs1).max(x(rs2))),
        MINU { rd, rs1, rs2 } => (rd, x(rs1).min(x(rs2))),
        SEXT_B { rd, rs1 } => (rd, x(rs1) as i8 as u64),
        SEXT_H { rd, rs1 } => (rd, x(rs1) as i16 as u64),
        ZEXT_H { rd, rs1 } => (rd, x(rs1) & 0xffff),
        ROL { rd, rs1, rs2 } => (rd, x(rs1).rotate_left(low(rs2))),
        ROR { rd, rs1, rs2 } => (rd, x(rs1).rotate_right(low(rs2))),
        RORI { rd, rs1, shamt } => (rd, x(rs1).rotate_right(shamt)),
        ROLW { rd, rs1, rs2 } => (rd, extend(low(rs1).rotate_left(low(rs2)))),
        RORW { rd, rs1, rs2 } => (rd, extend(low(rs1).rotate_right(low(rs2)))),
        RORIW { rd, rs1, shamt } => (rd, extend(low(rs1).rotate_right(shamt))),
        REV8 { rd, rs1 } => (rd, x(rs1).swap_bytes()),
        ORC_B { rd, rs1 } => {
            let bytes = x(rs1).to_le_bytes().map(|byte| if byte == 0 { 0 } else { 0xff });
            (rd, u64::from_le_bytes(bytes))
        }
        _ => return None,
    })
}
