//! Assembly text for listings.

use rootwise_codegen::Disassembled;
use rootwise_codegen::lsra::{Reg, RegClass};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction, Opcode, Operand, ShiftStyle};

use crate::registers::NAMES;

const TARGET: &str = Disassembled::TARGET;

pub(crate) fn register_names(reg: Reg) -> Vec<String> {
    let number = reg.number();
    match reg.class() {
        RegClass::Int => vec![NAMES[usize::from(number)].to_owned(), format!("w{number}")],
        RegClass::Float => "vqdshb".chars().map(|size| format!("{size}{number}")).collect(),
    }
}

pub(crate) fn run(text: &[u8], thread_locals: &[u32]) -> Vec<Disassembled> {
    let insts: Vec<_> = text.as_chunks().0.iter().map(decode).collect();
    let mut listed: Vec<_> = (0..insts.len()).map(|index| describe(&insts, index)).collect();
    for &start in thread_locals {
        let index = start as usize / 4;
        let (result, resolver) = (insts[index + 1].operands[0], insts[index + 2].operands[0]);
        let texts = [
            format!("adrp {result}, :tlsdesc:{TARGET}"),
            format!("ldr {resolver}, [{result}, :tlsdesc_lo12:{TARGET}]"),
            format!("add {result}, {result}, :tlsdesc_lo12:{TARGET}"),
        ];
        for (inst, text) in listed[index + 1..].iter_mut().zip(texts) {
            (inst.text, inst.target) = (text, Some(start));
        }
    }
    listed
}

/// The decoder takes the `uxtw` of a sum for `lsl`.
pub(crate) fn decode(word: &[u8; 4]) -> Instruction {
    let decoded = InstDecoder::default().decode(&mut U8Reader::new(word));
    let mut inst = decoded.expect("we emit only instructions");
    if u32::from_le_bytes(*word) & 0x1fe0_e000 == 0x0b20_4000
        && let Operand::RegShift(style, ..) = &mut inst.operands[2]
    {
        *style = ShiftStyle::UXTW;
    }
    inst
}

fn describe(insts: &[Instruction], index: usize) -> Disassembled {
    let (inst, offset) = (&insts[index], 4 * index as u32);
    let mut text = inst.to_string();
    // The decoder gives a `dup` from a lane the alias that only its scalar form has.
    if inst.opcode == Opcode::DUP {
        text = text.replacen("mov", "dup", 1);
    }
    if index > 0 && insts[index - 1].opcode == Opcode::ADRP {
        let text = match text.strip_suffix(']') {
            Some(access) => format!("{access}, :lo12:{TARGET}]"),
            None => format!("add {0}, {0}, :lo12:{TARGET}", inst.operands[0]),
        };
        return Disassembled { offset, text, target: Some(offset - 4) };
    }

    let relative = inst.operands.iter().find_map(|operand| match *operand {
        Operand::PCOffset(distance) => Some((operand.to_string(), distance)),
        _ => None,
    });
    let Some((written, distance)) = relative else {
        return Disassembled { offset, text, target: None };
    };
    let (name, rest) = match rest_of_far_address(&insts[index..]) {
        0 => (TARGET.to_owned(), 0),
        rest => (format!("{TARGET}-{rest:#x}"), rest),
    };
    let target = Some((i64::from(offset) + distance + rest) as u32);
    Disassembled { offset, text: text.replace(&written, &name), target }
}

/// What the additions after an `adr` add to it.
fn rest_of_far_address(insts: &[Instruction]) -> i64 {
    let added = |inst: &Instruction| match (inst.opcode, inst.operands[2]) {
        (Opcode::ADD, Operand::ImmShift(pages, shift)) => Some(i64::from(pages) << shift),
        _ => None,
    };
    if insts[0].opcode == Opcode::ADR { insts[1..].iter().map_while(added).sum() } else { 0 }
}
