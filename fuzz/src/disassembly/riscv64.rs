//! riscv64, as riscv-isa reads it.

use riscv_isa::{Compressed, Target, decode_compressed, decode_full};
use rootwise::gcinfo::Reg;

use super::{Flow, Instruction, Operand};

const RA: u32 = 1;

pub(super) fn decode(mut bytes: &[u8]) -> Vec<Instruction> {
    // The decoder has `rev8` only under Zbkb.
    let target: Target = "RV64IMAFDC_Zba_Zbb_Zbkb".parse().expect("it knows these extensions");
    let (mut instructions, mut offset, mut previous) =
        (Vec::new(), 0, riscv_isa::Instruction::UNIMP);
    while let Some(&half) = bytes.first_chunk() {
        let (raw, name, len) = match bytes.first_chunk() {
            Some(&word) if half[0] & 0b11 == 0b11 => {
                let raw = decode_full(u32::from_le_bytes(word), &target);
                (raw, format!("{raw:?}"), 4)
            }
            _ => {
                let (raw, name) = compressed(u16::from_le_bytes(half), &target);
                (raw.into(), name, 2)
            }
        };
        let form = name.split(' ').next().unwrap_or_default().to_lowercase().replace('_', ".");
        let mut it = Instruction::new(offset..offset + len, form, flow(raw, previous, offset));
        add_operands(&mut it, raw);
        instructions.push(it);
        (bytes, offset, previous) = (&bytes[len as usize..], offset + len, raw);
    }
    instructions
}

/// The decoder lacks `c.and` and shifts by 32 or more. Each gets a stand-in with the same registers.
fn compressed(half: u16, target: &Target) -> (Compressed, String) {
    let is_shift = half & 0xe003 == 0x0002 || half & 0xe803 == 0x8001;
    if half & 0xfc63 == 0x8c61 {
        return (decode_compressed(half ^ 1 << 5, target), "C_AND".into());
    }
    let raw = decode_compressed(if is_shift { half & !(1 << 12) | 1 << 2 } else { half }, target);
    (raw, format!("{raw:?}"))
}

fn flow(raw: riscv_isa::Instruction, previous: riscv_isa::Instruction, at: u32) -> Flow {
    use riscv_isa::Instruction::*;
    match (raw, previous) {
        (UNIMP | EBREAK, _) => Flow::Halt,
        (JAL { rd: 0, offset }, _) => Flow::Jump(at.wrapping_add_signed(offset)),
        (JALR { rd: 0, rs1, offset }, AUIPC { rd, imm }) if rd == rs1 => {
            Flow::Jump((at - 4).wrapping_add(imm << 12).wrapping_add_signed(offset))
        }
        (JALR { rd: 0, rs1: RA, .. }, _) => Flow::Return,
        (JALR { rd: 0, .. }, _) => Flow::Table,
        (JAL { .. } | JALR { .. }, _) => Flow::Call,
        (BEQ { offset, .. } | BNE { offset, .. } | BLT { offset, .. }, _)
        | (BGE { offset, .. } | BLTU { offset, .. } | BGEU { offset, .. }, _) => {
            Flow::Branch(at.wrapping_add_signed(offset))
        }
        _ => Flow::Next,
    }
}

fn add_operands(it: &mut Instruction, raw: riscv_isa::Instruction) {
    use riscv_isa::Instruction::{ADD, ADDI, LD, SD};
    // Each of the decoder's 300 variants names its fields alike, but only `Debug` reaches them all.
    let text = format!("{raw:?}");
    let field = |name: &str| -> Option<i32> {
        text.split_once(name)?.1.split([',', ' ']).next()?.parse().ok()
    };
    let register = |name| field(name).filter(|&n| n != 0).map(|n| Operand::Reg(Reg::new(n as u8)));
    let (rd, rs1, rs2) = (register(" rd: "), register(" rs1: "), register(" rs2: "));
    let memory = match rs1 {
        Some(Operand::Reg(base)) => Some(Operand::Memory { base, offset: field(" offset: ") }),
        _ => None,
    };

    let (from, to, other) = match raw {
        ADD { rs1: 0, .. } => (rs2, rd, None),
        _ if field(" aq: ").is_some() => (rs1, rd, rs2),
        _ if raw.load() => (memory, rd, rs1),
        _ if raw.store() => (rs2, memory, rs1),
        _ => (rs1, rd, rs2),
    };
    it.reads.extend(other);
    let is_copy = matches!(raw, LD { .. } | SD { .. } | ADD { rs1: 0, .. } | ADDI { imm: 0, .. });
    if let Some(copy) = from.zip(to).filter(|_| is_copy) {
        it.copies.push(copy);
    } else {
        it.reads.extend(from);
        it.writes.extend(to);
    }
}
