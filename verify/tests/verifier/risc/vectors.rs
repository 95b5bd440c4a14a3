//! arm64's Advanced SIMD.

use rootwise_gcinfo::Arch::Arm64;

use super::{refusal, result_of};
use crate::asm::risc::*;

#[test]
fn what_vector_instructions_make_of_a_ref_in_x0_and_a_scalar_in_x1() {
    for (text, bits, result) in [
        ("add v0.4s, v0.4s, v0.4s", 0x4ea0_8400, "ref"),
        ("sub d0, d0, d0", 0x7ee0_8400, "ref"),
        ("neg v0.2d, v0.2d", 0x6ee0_b800, "ref"),
        ("mul v0.8h, v0.8h, v0.h[1]", 0x4f50_8000, "ref"),
        ("rev32 v0.16b, v0.16b", 0x6e20_0800, "ref"),
        ("bic v0.4s, #1", 0x6f00_1420, "ref"),
        ("movi v0.2d, #0", 0x6f00_e400, "ref"),
        ("tbl v0.16b, {v0.16b, v1.16b}, v2.16b", 0x4e02_2000, "ref"),
        ("uminv b0, v0.16b", 0x6e31_a800, "ref"),
        ("fcmgt v0.2d, v0.2d, v0.2d", 0x6ee0_e400, "ref"),
        ("sqxtun2 v0.16b, v0.8h", 0x6e21_2800, "ref"),
        ("dup v0.2d, v0.d[1]", 0x4e18_0400, "ref"),
        ("dup v0.2d, x1", 0x4e08_0c20, "ref"),
        ("dup v0.2d, xzr", 0x4e08_0fe0, "ref"),
        ("mov v0.d[1], x1", 0x4e18_1c20, "ref"),
        ("dup v0.2d, x0", 0x4e08_0c00, "nothing"),
        ("dup v0.16b, w0", 0x4e01_0c00, "nothing"),
        ("mov v0.d[1], x0", 0x4e18_1c00, "nothing"),
        ("fmov v0.d[1], x0", 0x9eaf_0000, "nothing"),
        ("ucvtf d0, x0, #3", 0x9e43_f400, "nothing"),
        ("mov x0, v0.d[1]", 0x4e18_3c00, "scalar"),
        ("smov w0, v0.b[3]", 0x0e07_2c00, "scalar"),
        ("umov w0, v0.h[3]", 0x0e0e_3c00, "scalar"),
        ("fmov x0, v0.d[1]", 0x9eae_0000, "scalar"),
    ] {
        assert_eq!(result_of(Arm64, &[bits]), result, "{text}");
    }
}

#[test]
fn extensions_are_refused() {
    for (text, bits) in [
        ("aese v0.16b, v1.16b", 0x4e28_4820),
        ("sdot v0.4s, v1.16b, v2.16b", 0x4e82_9420),
        ("fjcvtzs w0, d0", 0x1e7e_0000),
        ("add z0.d, z0.d, z0.d", 0x04e0_0000),
        ("incd x0", 0x04f0_e3e0),
    ] {
        assert!(refusal(Arm64, &[bits]).contains("does not know the instruction"), "{text}");
    }
}

/// Accesses at the stack pointer, with the words that each touches.
const LOADS: [(&str, u32, i32); 8] = [
    ("ldr q0, [sp]", 0x3dc0_03e0, 2),
    ("ldur q0, [sp, #1]", 0x3cc0_13e0, 3),
    ("ldp q0, q1, [sp]", 0xad40_07e0, 4),
    ("ld1 {v0.8b}, [sp]", 0x0c40_73e0, 1),
    ("ld4 {v0.4s-v3.4s}, [sp]", 0x4c40_0be0, 8),
    ("ld1 {v0.d}[1], [sp]", 0x4d40_87e0, 1),
    ("ld3 {v0.s-v2.s}[1], [sp]", 0x0d40_b3e0, 2),
    ("ld2r {v0.4s, v1.4s}, [sp]", 0x4d60_cbe0, 1),
];
const STORES: [(&str, u32, i32); 5] = [
    ("str q0, [sp]", 0x3d80_03e0, 2),
    ("stur q0, [sp, #7]", 0x3c80_73e0, 3),
    ("stp q0, q1, [sp]", 0xad00_07e0, 4),
    ("st1 {v0.2d-v2.2d}, [sp]", 0x4c00_6fe0, 6),
    ("st1 {v0.b}[9], [sp]", 0x4d00_07e0, 1),
];

/// A frame of ten words that are zero but for a ref in one.
fn frame_with_a_ref(f: &mut Function, word: i32) {
    asm!(f: takes &[Some(Ref)]; prolog 80;);
    (0..10).for_each(|n| asm!(f: store if n == word { A0 } else { Zero }, Sp, 8 * n;));
}

#[test]
fn a_reload_must_not_take_in_a_pointer() {
    for (_, bits, words) in LOADS {
        catches_on(Arm64, HoleKind::WrongKindUsed, |f, fault| {
            frame_with_a_ref(f, fault.pick(words, words - 1));
            asm!(f: inst bits; epilog;);
        });
    }
}

#[test]
fn a_spill_overwrites_every_word_that_it_touches() {
    for (_, bits, words) in STORES {
        catches_on(Arm64, HoleKind::ScalarReported, |f, fault| {
            let word = fault.pick(words, words - 1);
            frame_with_a_ref(f, word);
            asm!(f: root 8 * word - 80, Ref; inst bits; poll; epilog;);
        });
    }
}

#[test]
fn an_access_touches_no_pointer_of_a_slot() {
    for (_, bits, words) in LOADS.into_iter().chain(STORES) {
        for touched in 0..words {
            catches_on(Arm64, HoleKind::WrongKindUsed, |f, fault| {
                asm!(f: prolog 80; slot -80, 10, Some(Ref); access SCALAR; inst bits; epilog;);
                let pointers = &mut f.facts.slots[0].pointers[0];
                (pointers.offset, pointers.words) = (8 * fault.pick(words, touched) as u32, 1);
            });
        }
    }
}

#[test]
fn writing_back_makes_a_ref_interior() {
    for (_, advancing) in [
        ("ld1 {v0.16b}, [x0], #16", 0x4cdf_7000),
        ("ld1r {v0.4s}, [x0], x1", 0x4dc1_c800),
        ("st1 {v0.s}[1], [x0], x1", 0x0d81_9000),
        ("str q0, [x0, #16]!", 0x3c81_0c00),
    ] {
        catches_on(Arm64, HoleKind::InteriorAsRef, |f, fault| {
            asm!(f: takes &[Some(Ref), SCALAR]; root A0, Ref; allow_stops; access SCALAR;);
            // ld1 {v0.16b}, [x0]
            asm!(f: inst fault.pick(0x4c40_7000, advancing); ret;);
        });
    }
}
