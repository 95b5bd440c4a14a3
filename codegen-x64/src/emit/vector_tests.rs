//! Every packed instruction, as an outside decoder reads it.

use iced_x86::{CpuidFeature, Decoder, DecoderOptions};

use super::tests::{linked, name, text};
use super::*;
use crate::inst::Packed;

#[test]
fn each_instruction_is_the_one_of_its_name_and_no_later_than_sse4_1() {
    for &op in Packed::ALL {
        let lower = format!("{op:?}").to_lowercase();
        let mnemonic = lower.trim_end_matches("by");
        let is = |starts: &[&str]| starts.iter().any(|start| mnemonic.starts_with(start));
        let is_shift = mnemonic != lower;
        let has_immediate = is_shift
            || is(&[
                "round", "cmp", "pshufl", "pshufd", "shuf", "palign", "pins", "pextr", "insert",
            ]);
        for (dst, src) in [(0, 7), (7, 8), (8, 0), (15, 15)] {
            let operand = |number, is_general| match is_general {
                true => name(Reg::int(number), if mnemonic.ends_with('q') { 64 } else { 32 }),
                false => format!("xmm{number}"),
            };
            let mut operands = vec![operand(dst, is(&["pextr", "pmovmsk", "movmsk"]))];
            operands.extend((!is_shift).then(|| operand(src, is(&["pins"]))));
            // No comparison has this predicate, so the decoder gives it no name of its own.
            operands.extend(has_immediate.then(|| "9".to_owned()));

            let (dst, src) = (Reg::float(dst), Reg::float(src));
            let bytes = linked(0, |asm| asm.packed(op, dst, src, has_immediate.then_some(9)));
            assert_eq!(text(&bytes), format!("{mnemonic} {}", operands.join(", ")));
            use CpuidFeature::{SSE, SSE2, SSE4_1, SSSE3};
            let needs = Decoder::new(64, &bytes, DecoderOptions::NONE).decode().cpuid_features();
            assert!(matches!(needs, [SSE | SSE2 | SSSE3 | SSE4_1]), "{mnemonic}: {needs:?}");
        }
    }
}

#[test]
fn accesses_need_no_alignment() {
    let (reg, place) = (Reg::float(9), Place::at(Reg::int(0), 1));
    let load = linked(0, |asm| asm.load(Storage::V128, Size::S64, reg, place));
    assert_eq!(text(&load), "movups xmm9, xmmword [rax+1]");
    let store = linked(0, |asm| asm.store(Storage::V128, place, reg));
    assert_eq!(text(&store), "movups xmmword [rax+1], xmm9");
}

#[test]
fn constants() {
    let constant = |bits| linked(0, |asm| asm.vector_constant(Reg::float(1), bits));
    assert_eq!(text(&constant(0)), "xorps xmm1, xmm1");
    assert_eq!(text(&constant(u128::MAX)), "pcmpeqd xmm1, xmm1");
    let bits = 3 << 120 | 5;
    let bytes = constant(bits);
    let load = Decoder::new(64, &bytes, DecoderOptions::NONE).decode();
    assert_eq!(load.memory_size().size(), 16);
    assert_eq!(bytes[load.ip_rel_memory_address() as usize..], bits.to_le_bytes());
}
