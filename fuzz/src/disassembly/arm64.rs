//! arm64, as yaxpeax reads it.

use rootwise::gcinfo::Reg;
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{self, InstDecoder, Opcode, SIMDSizeCode, SizeCode};

use super::{Flow, Instruction, Operand};

pub(super) fn decode(bytes: &[u8]) -> Vec<Instruction> {
    let words = bytes.as_chunks::<4>().0.iter().zip((0..).step_by(4));
    let decoded = words.map(|(word, offset)| {
        let raw = InstDecoder::default().decode(&mut U8Reader::new(word));
        describe(&raw.expect("the verifier has read this code"), offset)
    });
    decoded.collect()
}

fn describe(raw: &a64::Instruction, offset: u32) -> Instruction {
    use Opcode::*;
    let target = raw.operands.iter().find_map(|operand| match *operand {
        a64::Operand::PCOffset(distance) => Some(offset.wrapping_add(distance as u32)),
        _ => None,
    });
    let flow = match (raw.opcode, target) {
        (RET, _) => Flow::Return,
        (BRK | UDF, _) => Flow::Halt,
        (BL | BLR, _) => Flow::Call,
        (BR, _) => Flow::Table,
        (B, Some(target)) => Flow::Jump(target),
        (Bcc(_) | CBZ | CBNZ | TBZ | TBNZ, Some(target)) => Flow::Branch(target),
        _ => Flow::Next,
    };
    let mut it = Instruction::new(offset..offset + 4, form(raw), flow);

    if let STXR | STLXR | SWP(_) | LDADD(_) | LDCLR(_) | LDSET(_) | CAS(_) = raw.opcode {
        let [first, second] = [0, 1].map(|index| register(&raw.operands[index]));
        let (reads, writes) = match raw.opcode {
            STXR | STLXR => ([second, None], first),
            CAS(_) => ([first, second], first),
            _ => ([first, None], second),
        };
        it.reads.extend(address(&raw.operands[2]).map(|(base, _)| Operand::Reg(base)));
        it.reads.extend(reads.into_iter().flatten());
        it.writes.extend(writes);
        return it;
    }
    if let Some(at) = raw.operands.iter().position(|operand| address(operand).is_some()) {
        let is_store = matches!(
            raw.opcode,
            STR | STRB | STRH | STUR | STURB | STURH | STP | STLR | STLRB | STLRH
        );
        let is_word = matches!(raw.opcode, STR | STUR | STP | LDR | LDUR | LDP);
        transfer(&mut it, &raw.operands[..at], &raw.operands[at], is_store, is_word);
        return it;
    }
    let [first, second, third, _] = &raw.operands;
    if raw.opcode == ORR
        && matches!(second, a64::Operand::Register(SizeCode::X, 31))
        && matches!(third, a64::Operand::Register(..) | a64::Operand::RegShift(_, 0, ..))
        && let (Some(to), Some(from)) = (register(first), register(third))
    {
        it.copies.push((from, to));
        return it;
    }
    let has_result = flow == Flow::Next && !matches!(raw.opcode, CCMP | CCMN);
    // These keep some of the result's bits.
    let first_read = usize::from(has_result && !matches!(raw.opcode, MOVK | BFM));
    it.writes.extend(register(first).filter(|_| has_result));
    it.reads.extend(raw.operands[first_read..].iter().filter_map(register));
    it
}

/// A load or a store of one register or two.
fn transfer(
    it: &mut Instruction,
    registers: &[a64::Operand],
    memory: &a64::Operand,
    is_store: bool,
    is_word: bool,
) {
    let (base, start) = address(memory).expect("it is an address");
    it.reads.push(Operand::Reg(base));
    if let a64::Operand::RegRegOffset(_, index, ..) = *memory {
        it.reads.extend(general(index));
    }
    for (n, operand) in (0..).zip(registers) {
        let stride = match operand {
            a64::Operand::Register(SizeCode::W, _)
            | a64::Operand::SIMDRegister(SIMDSizeCode::S, _) => 4,
            a64::Operand::SIMDRegister(SIMDSizeCode::Q, _) => 16,
            _ => 8,
        };
        let word = Operand::Memory { base, offset: start.map(|start| start + stride * n) };
        let (from, to) = match is_store {
            true => (register(operand), Some(word)),
            false => (Some(word), register(operand)),
        };
        if let Some(copy) = from.zip(to).filter(|_| is_word && stride == 8) {
            it.copies.push(copy);
        } else {
            it.reads.extend(from);
            it.writes.extend(to);
        }
        let words = if is_store { &mut it.writes } else { &mut it.reads };
        words.extend(word.next_word().filter(|_| stride == 16));
    }
}

fn address(operand: &a64::Operand) -> Option<(Reg, Option<i32>)> {
    let (base, offset) = match *operand {
        a64::Operand::RegPreIndex(base, offset, _) => (base, Some(offset)),
        a64::Operand::RegPostIndex(base, _) => (base, Some(0)),
        a64::Operand::RegRegOffset(base, ..) => (base, None),
        _ => return None,
    };
    Some((Reg::new(base as u8), offset))
}

fn register(operand: &a64::Operand) -> Option<Operand> {
    match *operand {
        a64::Operand::Register(_, number) | a64::Operand::RegShift(.., number) => general(number),
        a64::Operand::RegisterOrSP(_, number) => Some(Operand::Reg(Reg::new(number as u8))),
        _ => None,
    }
}

/// Where the stack pointer cannot be named, its number means zero.
fn general(number: u16) -> Option<Operand> {
    (number != 31).then(|| Operand::Reg(Reg::new(number as u8)))
}

/// The opcode, before any alias.
fn form(raw: &a64::Instruction) -> String {
    match raw.opcode {
        Opcode::Bcc(_) => "b.cond".to_owned(),
        // An order follows some in parentheses.
        opcode => format!("{opcode:?}").to_lowercase().split('(').take(1).collect(),
    }
}
