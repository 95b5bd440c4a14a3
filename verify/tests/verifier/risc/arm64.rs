//! What only arm64 has: halves of registers, extended operands, pairs and write-back.

use insta::assert_snapshot;
use rootwise_gcinfo::Arch::Arm64;
use rootwise_gcinfo::Reg;
use rootwise_gcinfo::facts::{Conversion, Passing};

use super::{refusal, result_of};
use crate::asm::risc::*;

const PUSH_FRAME_RECORD: u32 = 0xa9bf_7bfd; // stp x29, x30, [sp, #-16]!
const POP_FRAME_RECORD: u32 = 0xa8c1_7bfd; // ldp x29, x30, [sp], #16

#[test]
fn what_arithmetic_makes_of_a_ref_in_x0_and_a_scalar_in_x1() {
    for (text, bits, result) in [
        ("mov x0, x0", 0xaa00_03e0, "ref"),
        ("mov w0, w0", 0x2a00_03e0, "nothing"),
        ("mov x0, x1", 0xaa01_03e0, "scalar"),
        ("mov w0, wzr", 0x2a1f_03e0, "ref"),
        ("orr x0, xzr, x0, lsl #1", 0xaa00_07e0, "nothing"),
        ("add x0, x0, #8", 0x9100_2000, "interior"),
        ("add w0, w0, #8", 0x1100_2000, "nothing"),
        ("add x0, x1, x0", 0x8b00_0020, "interior"),
        ("add x0, x0, w1, sxtw #3", 0x8b21_cc00, "interior"),
        ("add x0, x1, w0, uxtw", 0x8b20_4020, "nothing"),
        ("add x0, x1, x0, lsl #1", 0x8b00_0420, "nothing"),
        ("sub x0, x0, x1, lsl #3", 0xcb01_0c00, "interior"),
        ("sub x0, x0, x0", 0xcb00_0000, "scalar"),
        ("neg x0, x1", 0xcb01_03e0, "scalar"),
        ("madd x0, x1, x1, x0", 0x9b01_0020, "interior"),
        ("madd x0, x0, x1, x1", 0x9b01_0400, "nothing"),
        ("madd w0, w1, w1, w0", 0x1b01_0020, "nothing"),
        ("csel x0, x0, xzr, eq", 0x9a9f_0000, "ref"),
        ("csel w0, w0, wzr, eq", 0x1a9f_0000, "nothing"),
        ("csel x0, x0, x1, eq", 0x9a81_0000, "nothing"),
        ("csinc x0, x0, xzr, eq", 0x9a9f_0400, "nothing"),
        ("cset w0, eq", 0x1a9f_17e0, "scalar"),
        ("movk x0, #0xfffc, lsl #48", 0xf2ff_ff80, "nothing"),
        ("bfxil x0, x1, #0, #8", 0xb340_1c20, "nothing"),
        ("cmp x0, x1", 0xeb01_001f, "ref"),
        ("cmp x0, x2", 0xeb02_001f, "nothing"),
        ("ccmp x0, x2, #0, eq", 0xfa42_0000, "nothing"),
        ("fmov d0, x1", 0x9e67_0020, "ref"),
        ("fmov d0, x0", 0x9e67_0000, "nothing"),
        ("fmov x0, d0", 0x9e66_0000, "scalar"),
        ("mov v0.16b, v1.16b", 0x4ea1_1c20, "ref"),
        ("adrp x0, 0", 0x9000_0000, "scalar"),
    ] {
        assert_eq!(result_of(Arm64, &[bits]), result, "{text}");
    }
}

#[test]
fn unlisted_and_unpredictable_instructions_are_refused() {
    for (bits, text) in [
        (0xd400_0001, "svc #0x0"),
        (0xd503_233f, "paciasp"),
        (0xc87f_0440, "ldxp x0, x1, [x2]"),
        (0xc800_7c20, "stxr w0, x0, [x1]"),
        (0xf840_8400, "ldr x0, [x0], #0x8"),
        (0xa940_0020, "ldp x0, x0, [x1]"),
        (0x0001_0000, ".inst 0x00010000"),
        (0xffff_ffff, ".inst 0xffffffff"),
    ] {
        let expected = format!("the verifier does not know the instruction at 0x0: {text}");
        assert_eq!(refusal(Arm64, &[bits]), expected);
    }
}

#[test]
fn a_pair_is_saved_in_order() {
    let hole = |fault: Fault| {
        assemble(Arm64, |f| {
            asm!(f: prolog 0;);
            f.map.frame.size += 16;
            f.map.frame.saved.insert(Reg::new(19), -24);
            f.map.frame.saved.insert(Reg::new(20), -32);
            // stp x20, x19, [sp, #-16]! and ldp x20, x19, [sp], #16, or both the other way round
            let [save, restore] =
                fault.pick([0xa9bf_4ff4, 0xa8c1_4ff4], [0xa9bf_53f3, 0xa8c1_53f3]);
            asm!(f: inst save; poll; inst restore; epilog;);
        })
    };
    hole(Fault(false)).passes();
    let holes = hole(Fault(true)).verify().unwrap();
    assert_eq!(
        holes.iter().map(|hole| hole.kind).collect::<Vec<_>>(),
        [HoleKind::SavedRegister; 2]
    );
    assert_snapshot!(holes[0]);
}

#[test]
fn write_back_comes_before_a_push_and_after_a_pop() {
    catches_on(Arm64, HoleKind::StrayAccess, |f, fault| {
        f.map.frame.size = 16;
        // ldp x29, x30, [sp, #16]!
        asm!(f: inst PUSH_FRAME_RECORD; inst fault.pick(POP_FRAME_RECORD, 0xa9c1_7bfd); ret;);
    });
}

#[test]
fn write_back_makes_a_ref_interior() {
    // ldr x1, [x0], #8 and ldr x1, [x0, #8]!
    for advancing in [0xf840_8401, 0xf840_8c01] {
        catches_on(Arm64, HoleKind::InteriorAsRef, |f, fault| {
            asm!(f: takes &[Some(Ref)]; root A0, Ref; allow_stops; access SCALAR;);
            asm!(f: inst fault.pick(0xf940_0401, advancing); ret;);
        });
    }
}

#[test]
fn a_pair_may_overwrite_its_base() {
    catches_on(Arm64, HoleKind::WrongKindUsed, |f, fault| {
        asm!(f: takes &[Some(Ref)]; returns Ref; prolog 16; store A0, Sp, 0; store Context, Sp, 8;);
        // ldp x0, x1, [x0], or ldp x1, x0, [x0]
        asm!(f: addi A0, Sp, 0; inst fault.pick(0xa940_0400, 0xa940_0001); epilog;);
    });
}

#[test]
fn a_wide_float_store_overwrites_two_words() {
    catches_on(Arm64, HoleKind::ScalarReported, |f, fault| {
        asm!(f: takes &[Some(Ref)]; prolog 16; store A0, Sp, 8; root -8, Ref;);
        // str d0, [sp], or str q0, [sp]
        asm!(f: inst fault.pick(0xfd00_03e0, 0x3d80_03e0); poll; epilog;);
    });
}

#[test]
fn a_far_word_is_reached_by_a_shifted_immediate_or_an_index() {
    catches_on(Arm64, HoleKind::JunkUsed, |f, fault| {
        asm!(f: takes &[Some(Ref)]; returns Ref; prolog 1 << 20;);
        // sub x16, x29, #16, lsl #12, or #15; and then ldr x0, [sp, x16]
        asm!(f: inst fault.pick(0xd140_43b0, 0xd140_3fb0); store A0, Scratch, 0;);
        asm!(f: constant Scratch, (1 << 20) - (16 << 12); inst 0xf870_6be0; epilog;);
    });
}

#[test]
fn an_extended_index_is_a_use() {
    catches_on(Arm64, HoleKind::JunkUsed, |f, fault| {
        // ldr x0, [x0, w1, uxtw #3]
        asm!(f: takes fault.pick(&[Some(Ref), SCALAR], &[Some(Ref)]););
        asm!(f: access SCALAR; inst 0xf861_5800; ret;);
    });
}

#[test]
fn a_tag_may_be_inserted_in_place() {
    catches_on(Arm64, HoleKind::WrongKindUsed, |f, fault| {
        asm!(f: takes &[Some(fault.pick(Ref, Interior))]; returns Tagged;);
        // movk x0, #0xfffc, lsl #48
        asm!(f: inst 0xf2ff_ff80; convert A0, Conversion::WrapRef; ret;);
    });
}

#[test]
fn a_report_shows_symbols_and_targets() {
    assert_snapshot!(catches_on(Arm64, HoleKind::Unreported, |f, fault| {
        asm!(f: takes &[Some(Ref)]; prolog 16; store A0, Sp, 8;);
        asm!(f: root -8, fault.pick(Some(Ref), UNREPORTED); poll; load A1, Sp, 8;);
        asm!(f: bnez_by A1, 4; epilog;);
    }));
}

#[test]
fn a_return_buffer_arrives_and_is_passed_in_x8() {
    catches_on(Arm64, HoleKind::JunkUsed, |f, fault| {
        let mut callee = f.signature(&[], None);
        callee.params.push((Passing::Reg(Reg::new(8)), Some(Interior)));
        f.facts.convention = callee.clone();
        // mov x8, sp, or mov x9, sp
        asm!(f: prolog 16; slot -16, 2, SCALAR; invoke callee.clone(););
        asm!(f: inst fault.pick(0x9100_03e8, 0x9100_03e9); invoke callee; epilog;);
    });
}
