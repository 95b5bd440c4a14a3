//! What only riscv64 has: compressed instructions, comparisons without flags, and long jumps.

use insta::assert_snapshot;
use rootwise_gcinfo::Arch::Riscv64;
use rootwise_gcinfo::facts::Fact;
use rootwise_verify::Error;

use super::{refusal, result_of};
use crate::asm::risc::*;

const AUIPC_T1: u32 = 0x0000_0317;

/// `jalr zero, low(t1)`
fn jump_by_t1(low: i32) -> u32 {
    0x0003_0067 | (low as u32) << 20
}

#[test]
fn what_arithmetic_makes_of_a_ref_in_a0_and_a_scalar_in_a1() {
    for (text, bits, result) in [
        ("mv a0, a0", 0x0005_0513, "ref"),
        ("c.mv a0, a0", 0x852a, "ref"),
        ("c.mv a0, a1", 0x852e, "scalar"),
        ("c.li a0, 0", 0x4501, "ref"),
        ("c.li a0, 8", 0x4521, "scalar"),
        ("c.addi a0, 8", 0x0521, "interior"),
        ("c.addiw a0, 0", 0x2501, "nothing"),
        ("c.add a0, a1", 0x952e, "interior"),
        ("c.addw a0, a1", 0x9d2d, "nothing"),
        ("c.sub a0, a0", 0x8d09, "scalar"),
        ("c.and a0, a1", 0x8d6d, "nothing"),
        ("c.and a1, a1", 0x8ded, "ref"),
        ("c.slli a0, 32", 0x1502, "nothing"),
        ("c.slli a1, 32", 0x1582, "ref"),
        ("c.srli a0, 33", 0x9105, "nothing"),
        ("c.srai a0, 63", 0x957d, "nothing"),
        ("neg a0, a1", 0x40b0_0533, "scalar"),
        ("sh3add a0, a1, a0", 0x20a5_e533, "interior"),
        ("sh3add a0, a0, a1", 0x20b5_6533, "nothing"),
        ("add.uw a0, a1, a0", 0x08a5_853b, "interior"),
        ("zext.w a0, a1", 0x0805_853b, "scalar"),
        ("rev8 a0, a1", 0x6b85_d513, "scalar"),
        ("sltu a0, a0, a1", 0x00b5_3533, "scalar"),
        ("sltu a0, a0, a2", 0x00c5_3533, "nothing"),
        ("seqz a0, a0", 0x0015_3513, "scalar"),
        ("fmv.d.x fa0, a1", 0xf205_8553, "ref"),
        ("fmv.d.x fa0, a0", 0xf205_0553, "nothing"),
        ("fmv.x.d a0, fa0", 0xe205_0553, "scalar"),
        ("c.li tp, 0", 0x4201, "nothing"),
    ] {
        assert_eq!(result_of(Riscv64, &[bits]), result, "{text}");
    }
}

#[test]
fn unlisted_and_reserved_instructions_are_refused() {
    for (bits, text) in [
        (0x0000_0073, "ecall"),
        (0x20b5_352f, "amoxor.d a0, a1, (a0)"),
        (0x0000_02ef, "jal t0, 0"),
        (0x0040_8067, "jalr zero, 4(ra)"),
        // Neither is `unimp`, and the decoder takes the second for `c.and`.
        (0x8000, ".insn 2, 0x8000"),
        (0x9d6d, ".insn 2, 0x9d6d"),
        (0xffff_ffff, ".insn 4, 0xffffffff"),
    ] {
        let expected = format!("the verifier does not know the instruction at 0x0: {text}");
        assert_eq!(refusal(Riscv64, &[bits]), expected);
    }
}

#[test]
fn a_compressed_spill_must_be_a_whole_word() {
    catches_on(Riscv64, HoleKind::ScalarReported, |f, fault| {
        // c.sdsp a0, 0(sp), or c.swsp
        asm!(f: takes &[Some(Ref)]; prolog 16; inst fault.pick(0xe02a, 0xc02a););
        asm!(f: root -16, Ref; poll; epilog;);
    });
}

#[test]
fn a_long_jump_is_followed() {
    catches_on(Riscv64, HoleKind::WrongKindUsed, |f, fault| {
        asm!(f: takes &[Some(Ref), SCALAR]; returns Ref;);
        asm!(f: inst AUIPC_T1; inst jump_by_t1(fault.pick(12, 8)); mov A0, A1; ret;);
    });
}

#[test]
fn a_long_jump_destroys_its_register() {
    catches_on(Riscv64, HoleKind::WrongKindUsed, |f, fault| {
        let home = fault.pick(A1, Scratch);
        asm!(f: takes &[Some(Ref)]; returns Ref; mov home, A0;);
        asm!(f: inst AUIPC_T1; inst jump_by_t1(8); mov A0, home; ret;);
    });
}

#[test]
fn nothing_may_enter_a_long_jump_in_the_middle() {
    let function = assemble(Riscv64, |f| {
        asm!(f: bnez_by Context, 8; inst AUIPC_T1; inst jump_by_t1(8); ret;);
    });
    assert_eq!(function.verify(), Err(Error::BadJump { offset: 0, target: 8 }));

    let function = assemble(Riscv64, |f| asm!(f: inst AUIPC_T1; nop; inst jump_by_t1(0);));
    assert_eq!(function.verify(), Err(Error::MissingFact { offset: 6, needs: "a `JumpTable`" }));
}

#[test]
fn a_call_in_two_halves_has_its_fact_on_the_second() {
    catches_on(Riscv64, HoleKind::MissingSafepoint, |f, fault| {
        let mut callee = f.signature(&[], None);
        callee.collects = fault.0;
        f.facts.callees.push(callee);
        // auipc ra, 0 and jalr ra, 0(ra)
        asm!(f: prolog 0; inst 0x0000_0097; fact Fact::Call(0); inst 0x0000_80e7; epilog;);
    });
}

#[test]
fn code_must_not_end_inside_an_instruction() {
    let mut function = assemble(Riscv64, |f| asm!(f: ret; mov A0, A0;));
    function.map.code_len = 4;
    assert_eq!(function.verify(), Err(Error::Truncated { offset: 4 }));
}

#[test]
fn a_report_shows_symbols_and_targets() {
    assert_snapshot!(catches_on(Riscv64, HoleKind::Unreported, |f, fault| {
        asm!(f: takes &[Some(Ref)]; prolog 16; store A0, Sp, 8;);
        asm!(f: root -8, fault.pick(Some(Ref), UNREPORTED); poll; load A1, Sp, 8;);
        asm!(f: bnez_by A1, 4; epilog;);
    }));
}
