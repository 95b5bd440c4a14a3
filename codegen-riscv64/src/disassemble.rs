//! Assembly text for listings, with the ABI's register names and the usual aliases. A compressed
//! instruction reads as the one it stands for; the offsets show which are.

use riscv_isa::{Instruction, Target};
use rootwise_codegen::Disassembled;
use rootwise_codegen::lsra::{Reg, RegClass};

use crate::registers::{FLOAT_NAMES, NAMES};

const TARGET: &str = Disassembled::TARGET;

struct Decoded {
    offset: u32,
    word: u32,
    mnemonic: String,
    operands: Vec<String>,
}

pub(crate) fn register_names(reg: Reg) -> Vec<String> {
    let names = if reg.class() == RegClass::Int { NAMES } else { FLOAT_NAMES };
    vec![names[usize::from(reg.number())].to_owned()]
}

pub(crate) fn run(text: &[u8], thread_locals: &[u32]) -> Vec<Disassembled> {
    // The decoder knows `rev8` only as part of Zbkb.
    let isa = "RV64IMAFDCZicsr_Zifencei_Zba_Zbb_Zbkb".parse().expect("it names extensions");
    let (mut insts, mut offset) = (Vec::new(), 0);
    while let Some((inst, word, len)) = decode(&text[offset..], &isa) {
        let text = inst.to_string();
        let mut words = text.split([' ', ',']).filter(|word| !word.is_empty());
        let mnemonic = words.next().unwrap_or_default().to_owned();
        let operands = words.map(with_abi_name).collect();
        insts.push(Decoded { offset: offset as u32, word, mnemonic, operands });
        offset += len;
    }
    let mut listed: Vec<_> = (0..insts.len()).map(|index| describe(&insts, index)).collect();
    for &start in thread_locals {
        let index = listed.partition_point(|inst| inst.offset < start);
        listed[index].text = listed[index].text.replace("%hi", "%tls_gd_pcrel_hi");
        for call in &mut listed[index + 2..index + 4] {
            call.text = call.text.replace(TARGET, "__tls_get_addr");
        }
    }
    listed
}

/// An instruction, its bits and its length. The decoder misses `c.and`, and compressed shifts by 32
/// or more.
pub(crate) fn decode(bytes: &[u8], isa: &Target) -> Option<(Instruction, u32, usize)> {
    let (inst, len) = riscv_isa::decode_le_bytes(bytes, isa)?;
    let word = bytes[..len].iter().rfold(0, |word, &byte| word << 8 | u32::from(byte));
    let (rd, shamt) = ((word >> 7) % 32, 32 + (word >> 2) % 32);
    let (short, rs2) = (8 + rd % 8, 8 + shamt % 8);
    let inst = match word {
        _ if len == 4 => inst,
        _ if word & 0xfc63 == 0x8c61 => Instruction::AND { rd: short, rs1: short, rs2 },
        _ if word & 0xfc03 == 0x9001 => Instruction::SRLI { rd: short, rs1: short, shamt },
        _ if word & 0xfc03 == 0x9401 => Instruction::SRAI { rd: short, rs1: short, shamt },
        _ if word & 0xf003 == 0x1002 => Instruction::SLLI { rd, rs1: rd, shamt },
        _ => inst,
    };
    Some((inst, word, len))
}

fn with_abi_name(operand: &str) -> String {
    if let Some((offset, base)) = operand.split_once('(') {
        return format!("{offset}({})", with_abi_name(base.trim_end_matches(')')));
    }
    let named = |prefix, names: [&'static str; 32]| {
        names.get(operand.strip_prefix(prefix)?.parse::<usize>().ok()?).copied()
    };
    named('x', NAMES).or(named('f', FLOAT_NAMES)).unwrap_or(operand).to_owned()
}

fn describe(insts: &[Decoded], index: usize) -> Disassembled {
    let Decoded { offset, word, ref mnemonic, ref operands } = insts[index];
    let mut operands: Vec<&str> = operands.iter().map(String::as_str).collect();
    let (mut target, last) = (None, operands.last().copied().unwrap_or_default());
    let new_last = if mnemonic == "auipc" {
        target = Some(pair_target(&insts[index..]));
        format!("%hi({TARGET})")
    } else if index > 0 && insts[index - 1].mnemonic == "auipc" {
        target = Some(pair_target(&insts[index - 1..]));
        format!("%lo({TARGET}){}", last.trim_start_matches(is_in_number))
    } else if mnemonic == "jal" || mnemonic.starts_with('b') {
        target = Some(offset.wrapping_add_signed(number(last)));
        TARGET.to_owned()
    } else if mnemonic == "lui" {
        format!("{:#x}", number(last) & 0xf_ffff)
    } else if mnemonic.starts_with("fcvt.w") || mnemonic.starts_with("fcvt.l") {
        format!("{last}, {}", ["rne", "rtz", "rdn", "rup"][(word >> 12) as usize % 4])
    } else {
        last.to_owned()
    };
    if let Some(last) = operands.last_mut() {
        *last = &new_last;
    }
    let is_atomic = word % 0x80 == 0x2f;
    let order = if is_atomic { ["", ".rl", ".aq", ".aqrl"][(word >> 25) as usize % 4] } else { "" };
    Disassembled { offset, text: aliased(&format!("{mnemonic}{order}"), &operands), target }
}

/// The address that an `auipc` and the instruction after it make.
fn pair_target(pair: &[Decoded]) -> u32 {
    let low = pair[1].operands.last().map_or(0, |last| number(last));
    pair[0].offset.wrapping_add(pair[0].word & !0xfff).wrapping_add_signed(low)
}

fn is_in_number(c: char) -> bool {
    c == '-' || c.is_ascii_digit()
}

/// The number that an operand starts with.
fn number(operand: &str) -> i32 {
    let digits = operand.split(|c| !is_in_number(c)).next().unwrap_or_default();
    digits.parse::<i64>().expect("the decoder prints decimals") as i32
}

fn aliased(mnemonic: &str, operands: &[&str]) -> String {
    let (stem, format) = mnemonic.split_once('.').unwrap_or((mnemonic, ""));
    match (stem, format, operands) {
        ("addi", "", ["zero", "zero", "0"]) => "nop".to_owned(),
        ("addi", "", [rd, "zero", value]) => format!("li {rd}, {value}"),
        ("addi", "", [rd, rs, "0"]) | ("add", "", [rd, "zero", rs]) => format!("mv {rd}, {rs}"),
        ("addiw", "", [rd, rs, "0"]) => format!("sext.w {rd}, {rs}"),
        ("add", "uw", [rd, rs, "zero"]) => format!("zext.w {rd}, {rs}"),
        ("sub" | "subw", "", [rd, "zero", rs]) => format!("neg{} {rd}, {rs}", &stem[3..]),
        ("xori", "", [rd, rs, "-1"]) => format!("not {rd}, {rs}"),
        ("sltiu", "", [rd, rs, "1"]) => format!("seqz {rd}, {rs}"),
        ("sltu", "", [rd, "zero", rs]) => format!("snez {rd}, {rs}"),
        ("fsgnj", _, [rd, a, b]) if a == b => format!("fmv.{format} {rd}, {a}"),
        ("fsgnjn", _, [rd, a, b]) if a == b => format!("fneg.{format} {rd}, {a}"),
        ("fsgnjx", _, [rd, a, b]) if a == b => format!("fabs.{format} {rd}, {a}"),
        ("beq" | "bne" | "blt" | "bge", "", [rs, "zero", to]) => format!("{stem}z {rs}, {to}"),
        ("jal", "", ["zero", to]) => format!("j {to}"),
        ("jal", "", ["ra", to]) => format!("jal {to}"),
        ("jalr", "", ["zero", "0(ra)"]) => "ret".to_owned(),
        ("jalr", "", ["zero", to]) => format!("jr {to}"),
        ("jalr", "", ["ra", to]) => format!("jalr {to}"),
        (.., []) => mnemonic.to_owned(),
        _ => format!("{mnemonic} {}", operands.join(", ")),
    }
}
