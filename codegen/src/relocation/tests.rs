//! Each kind of place, at the limits of its reach, as an outside decoder reads it.

use riscv_isa::Instruction::{ADDI, AUIPC, FLD, FSD, FSW, JALR, LB, LD, SB, SD};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Operand};

use super::OutOfReach;
use super::RelocationKind::{self, *};

/// Where the code runs: at the start of a page, at the end of one, and high in the address space.
const PLACES: [u64; 3] = [0x7f00_0000_0000, 0x7f00_0000_0ffc, 0xffff_8000_0000_0800];

const GIB: i64 = 1 << 30;

/// The words once they name `target`, whatever address they named before.
fn applied(kind: RelocationKind, words: &[u32], at: u64, target: u64) -> Option<Vec<[u8; 4]>> {
    let blank: Vec<_> = words.iter().map(|word| word.to_le_bytes()).collect();
    assert_eq!(kind.bytes() as usize, 4 * words.len());
    let (mut fresh, mut reused) = (blank.clone(), blank.clone());
    if kind.apply(fresh.as_flattened_mut(), at, target) == Err(OutOfReach) {
        assert_eq!(fresh, blank, "a refusal writes nothing");
        return None;
    }
    for target in [(at & !0xfff) - 8, target] {
        kind.apply(reused.as_flattened_mut(), at, target).unwrap();
    }
    assert_eq!(reused, fresh);
    Some(fresh)
}

fn arm64(word: &[u8; 4]) -> yaxpeax_arm::armv8::a64::Instruction {
    InstDecoder::default().decode(&mut U8Reader::new(word)).unwrap()
}

#[test]
fn x64_reaches_2_gib() {
    for (kind, at) in [Relative32, CellRelative32, X64Call].into_iter().zip(PLACES) {
        let field = |distance| applied(kind, &[0], at, at.wrapping_add_signed(distance));
        for distance in [i32::MIN, -1, 0, 1, i32::MAX] {
            assert_eq!(i32::from_le_bytes(field(distance.into()).unwrap()[0]), distance);
        }
        assert_eq!([-2 * GIB - 1, 2 * GIB, i64::MIN].map(field), [None, None, None]);
    }
}

#[test]
fn an_arm64_call_reaches_128_mib() {
    const REACH: i64 = 128 << 20;
    for at in PLACES {
        let bl =
            |distance| applied(Arm64Call, &[0x9400_0000], at, at.wrapping_add_signed(distance));
        for distance in [-REACH, -4, 0, 4, REACH - 4] {
            let inst = arm64(&bl(distance).unwrap()[0]);
            assert_eq!(inst.to_string(), format!("bl {}", Operand::PCOffset(distance)));
        }
        for distance in [-REACH - 4, REACH, 1, 2, -2] {
            assert_eq!(bl(distance), None, "{distance}");
        }
    }
}

#[test]
fn an_arm64_address_is_a_page_and_an_aligned_offset() {
    const ADRP_X16: u32 = 0x9000_0010;
    // Each with the alignment that it needs, and its text around the offset.
    let seconds = [
        (Arm64Address, 0x9100_0201, 1, "add x1, x16, #_"),
        (Arm64Address, 0x39c0_0201, 1, "ldrsb w1, [x16, #_]"),
        (Arm64Address, 0x7900_0201, 2, "strh w1, [x16, #_]"),
        (Arm64Address, 0xb980_0201, 4, "ldrsw x1, [x16, #_]"),
        (Arm64Address, 0xbd40_0201, 4, "ldr s1, [x16, #_]"),
        (Arm64Address, 0xfd00_0201, 8, "str d1, [x16, #_]"),
        (Arm64Cell, 0xf940_0201, 8, "ldr x1, [x16, #_]"),
    ];
    for (kind, second, alignment, text) in seconds {
        for at in PLACES {
            let pair = |pages: i64, offset: u64| {
                let page = (at - at % 4096).wrapping_add_signed(4096 * pages);
                applied(kind, &[ADRP_X16, second], at, page + offset)
            };
            for pages in [-1 << 20, -1, 0, 1, 2, 4, (1 << 20) - 1] {
                for offset in [alignment, 2048, 4096 - alignment] {
                    let words = pair(pages, offset).unwrap();
                    let adrp = format!("adrp x16, {}", Operand::PCOffset(4096 * pages));
                    assert_eq!(arm64(&words[0]).to_string(), adrp);
                    let text = text.replace('_', &format!("{offset:#x}"));
                    assert_eq!(arm64(&words[1]).to_string(), text);
                }
            }
            assert_eq!(pair(1, 0).unwrap()[1], second.to_le_bytes());
            assert_eq!([pair((-1 << 20) - 1, 4096 - 8), pair(1 << 20, 0)], [None, None]);
            for offset in [1, 2, 4] {
                assert_eq!(pair(0, offset).is_some(), offset >= alignment, "{text} at {offset}");
            }
        }
    }
}

#[test]
fn a_riscv64_address_is_a_rounded_high_part_and_a_signed_low_part() {
    const AUIPC_T1: u32 = 0x0000_0317;
    let isa = "RV64IMAFD".parse().unwrap();
    let decode = |word: [u8; 4]| riscv_isa::decode_full(u32::from_le_bytes(word), &isa);
    let seconds: [(_, _, fn(i32) -> _); 9] = [
        (Riscv64Address, 0x0003_0f93, |imm| ADDI { rd: 31, rs1: 6, imm }),
        (Riscv64Address, 0x0003_0f83, |offset| LB { rd: 31, rs1: 6, offset }),
        (Riscv64Address, 0x0003_3f87, |offset| FLD { frd: 31, rs1: 6, offset }),
        (Riscv64Address, 0x01f3_0023, |offset| SB { rs2: 31, rs1: 6, offset }),
        (Riscv64Address, 0x01f3_3023, |offset| SD { rs2: 31, rs1: 6, offset }),
        (Riscv64Address, 0x01f3_2027, |offset| FSW { frs2: 31, rs1: 6, offset }),
        (Riscv64Address, 0x01f3_3027, |offset| FSD { frs2: 31, rs1: 6, offset }),
        (Riscv64Cell, 0x0003_3f83, |offset| LD { rd: 31, rs1: 6, offset }),
        (Riscv64Call, 0x0003_00e7, |offset| JALR { rd: 1, rs1: 6, offset }),
    ];
    for (kind, second, expected) in seconds {
        for at in PLACES {
            let pair =
                |distance| applied(kind, &[AUIPC_T1, second], at, at.wrapping_add_signed(distance));
            for high in [i32::MIN, -4096, 0, 4096, i32::MAX - 4095] {
                for low in [-2048, -33, -1, 0, 31, 32, 2047] {
                    let words = pair(i64::from(high) + i64::from(low)).unwrap();
                    assert_eq!(decode(words[0]), AUIPC { rd: 6, imm: high as u32 >> 12 });
                    assert_eq!(decode(words[1]), expected(low));
                }
            }
            for distance in [i64::MIN, -2 * GIB - 2049, 2 * GIB - 2048, i64::MAX] {
                assert_eq!(pair(distance), None, "{distance}");
            }
        }
    }
}
