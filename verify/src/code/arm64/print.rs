//! Disassembly, for reports.

use yaxpeax_arm::armv8::a64::Opcode;

use super::{Field, decode};

pub(super) fn instruction(text: &[u8], offset: u32, symbol: Option<&str>) -> String {
    let word = text[offset as usize..].first_chunk().expect("an instruction starts there");
    let word = u32::from_le_bytes(*word);
    let Some(inst) = decode(word) else { return format!(".inst {word:#010x}") };
    let line = inst.to_string();
    let relative = inst.operands.iter().find_map(|field| match *field {
        Field::PCOffset(distance) => Some((field.to_string(), i64::from(offset) + distance)),
        _ => None,
    });
    match (relative, symbol) {
        (Some((field, _)), Some(symbol)) => line.replace(&field, symbol),
        // The distance is not relocated yet, so it says nothing.
        (Some(_), None) if inst.opcode == Opcode::BL => "bl".to_owned(),
        (Some((field, target)), None) if inst.opcode != Opcode::ADRP && target >= 0 => {
            line.replace(&field, &format!("{target:#x}"))
        }
        (None, Some(symbol)) => format!("{line} ({symbol})"),
        _ => line,
    }
}
