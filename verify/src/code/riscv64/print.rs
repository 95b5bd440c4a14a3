//! Disassembly, for reports.

use riscv_isa::Instruction::*;

use super::ISA;
use super::decode::{Decoded, decode};

pub(super) fn instruction(text: &[u8], offset: u32, symbol: Option<&str>) -> String {
    let Decoded { inst, bits, len } =
        decode(&text[offset as usize..]).expect("an instruction starts there");
    let Some(inst) = inst else { return format!(".insn {len}, {bits:#x}") };
    let target = |distance| match offset.checked_add_signed(distance) {
        Some(target) => format!("{target:#x}"),
        None => format!(".{distance}"),
    };
    let line = match inst {
        ADDI { rd: 0, rs1: 0, imm: 0 } => "nop".to_owned(),
        ADDI { rd, rs1: 0, imm } => format!("li x{rd}, {imm}"),
        // With a symbol, the immediate is not relocated yet.
        ADDI { rd, rs1: src, imm: 0 } | ADD { rd, rs1: 0, rs2: src } if symbol.is_none() => {
            format!("mv x{rd}, x{src}")
        }
        JALR { rd: 0, rs1: 1, offset: 0 } => "ret".to_owned(),
        JAL { rd: 0, offset } => format!("j {}", target(offset)),
        // The distance is not relocated yet, so it says nothing.
        JAL { rd: 1, .. } => return symbol.map_or("jal".to_owned(), |name| format!("jal {name}")),
        BEQ { offset, .. }
        | BNE { offset, .. }
        | BLT { offset, .. }
        | BGE { offset, .. }
        | BLTU { offset, .. }
        | BGEU { offset, .. } => {
            inst.to_string().replace(&format!(", {offset}"), &format!(", {}", target(offset)))
        }
        _ => inst.to_string(),
    };
    let line: String = line.split_inclusive([' ', ',', '(', ')']).map(with_abi_name).collect();
    match symbol {
        Some(symbol) => format!("{line} ({symbol})"),
        None => line,
    }
}

/// Renames a general register, which may have punctuation after it.
fn with_abi_name(piece: &str) -> String {
    let word = piece.trim_end_matches([',', ')']);
    let number = word.strip_prefix('x').and_then(|number| number.parse::<usize>().ok());
    piece.replace(word, number.map_or(word, |number| ISA.names[number]))
}
