//! Frames beyond the reach of an immediate.

use rootwise_verify::Error;

use crate::asm::risc::*;

const PAGE: i32 = 4096;
const LOCALS: i32 = 1000 * PAGE;

/// Points the scratch at a word, given from where the frame pointer is saved.
fn far(f: &mut Function, base: Role, word: i32) {
    let distance = word + if base == Sp { LOCALS } else { f.frame_record() };
    asm!(f: constant Scratch, distance; add Scratch, base, Scratch;);
}

#[test]
fn a_far_spill_is_followed_with_a_stop_at_every_instruction() {
    const WORD: i32 = -1_234_568;
    for (to, from) in [(Sp, Fp), (Fp, Sp)] {
        for (reported, hole) in
            [(UNREPORTED, HoleKind::Unreported), (Some(Tagged), HoleKind::WrongKindReported)]
        {
            catches(hole, |f, fault| {
                asm!(f: takes &[Some(Ref)]; returns Ref; prolog LOCALS; root A0, Ref; allow_stops;);
                far(f, to, WORD);
                asm!(f: store A0, Scratch, 0; root A0, UNREPORTED;);
                asm!(f: root WORD, fault.pick(Some(Ref), reported); poll;);
                far(f, from, WORD - 8);
                asm!(f: load A0, Scratch, 8; forbid_stops; epilog;);
            });
        }
    }
}

#[test]
fn a_far_spill_must_be_where_the_map_says() {
    for error in [8, 1 << 12, 1 << 16] {
        catches(HoleKind::UnwrittenReported, |f, fault| {
            asm!(f: takes &[Some(Ref)]; prolog LOCALS;);
            far(f, Fp, -1_000_000 + fault.pick(0, error));
            asm!(f: store A0, Scratch, 0; root -1_000_000, Ref; poll; epilog;);
        });
    }
}

#[test]
fn a_distance_is_forgotten_where_paths_meet_and_when_it_is_overwritten() {
    let paths_meet = |f: &mut Function| {
        asm!(f: bnez_by A0, 12; constant Scratch, 16;);
    };
    let overwritten = |f: &mut Function| asm!(f: mov Scratch, A0;);
    for arch in ARCHES {
        for spoil in [paths_meet, overwritten] {
            let function = assemble(arch, |f| {
                asm!(f: takes &[SCALAR]; prolog 32; constant Scratch, 8;);
                spoil(f);
                asm!(f: add Scratch, Sp, Scratch; store A0, Scratch, 0; epilog;);
            });
            assert!(matches!(function.verify(), Err(Error::MissingFact { .. })));
        }
    }
}

#[test]
fn a_far_access_by_name_is_held_to_the_layout() {
    for (word, hole) in [(-80_008, HoleKind::StrayAccess), (-79_992, HoleKind::WrongKindUsed)] {
        catches(hole, |f, fault| {
            asm!(f: takes &[Some(Ref)]; prolog LOCALS;);
            asm!(f: slot -80_000, 1, Some(Ref); slot -79_992, 1, SCALAR;);
            far(f, Sp, fault.pick(-80_000, word));
            asm!(f: access Ref; store A0, Scratch, 0; epilog;);
        });
    }
}

#[test]
fn the_programs_own_index_may_miss_its_slot_in_code_that_never_runs() {
    for arch in ARCHES {
        for (slot, index) in [(Sp, A1), (A1, Scratch)] {
            let function = assemble(arch, |f| {
                asm!(f: prolog 16; slot -16, 1, SCALAR; addi A1, Sp, 0; constant index, 1 << 20;);
                asm!(f: add Scratch, slot, index; access SCALAR; load A0, Scratch, 0; epilog;);
            });
            function.passes();
        }
    }
}

/// Reserves `pages` and zeroes `zeroed` words, in a frame that is one slot of 1,000 pages.
pub(crate) fn large_frame(f: &mut Function, pages: i32, zeroed: i32) {
    const WORDS: u32 = LOCALS as u32 / 8;
    asm!(f: prolog 0; slot -LOCALS, WORDS, Some(Ref); untracked -LOCALS, WORDS, Ref;);
    f.map.frame.size += LOCALS as u32;

    // sub sp, sp, #4096, or sub sp, sp, t3
    let reserve = f.pick(0xd140_07ff, 0x41c1_0133);
    asm!(f: constant Veneer, PAGE; constant Scratch, pages;);
    let probe = f.label();
    asm!(f: inst reserve; store Zero, Sp, 0; addi Scratch, Scratch, -1; bnez Scratch, probe;);

    far(f, Fp, -LOCALS);
    asm!(f: addi Veneer, Scratch, 0; constant Scratch, zeroed;);
    let zero = f.label();
    match f.pick(Some(0xf800_863f), None) {
        Some(store_and_advance) => asm!(f: inst store_and_advance;),
        None => asm!(f: store Zero, Veneer, 0; addi Veneer, Veneer, 8;),
    }
    asm!(f: addi Scratch, Scratch, -1; bnez Scratch, zero;);
}

#[test]
fn a_counted_loop_must_have_the_right_count() {
    for (pages, zeroed, hole) in [
        (999, 512_000, HoleKind::StrayAccess),
        (1001, 512_000, HoleKind::StackPointer),
        (0, 512_000, HoleKind::StrayAccess),
        (i32::MAX / 2, 512_000, HoleKind::StackPointer),
        (1000, 511_999, HoleKind::UnwrittenReported),
        (1000, 512_001, HoleKind::SavedRegister),
        (1000, 600_000, HoleKind::StrayAccess),
        (1000, -1, HoleKind::StrayAccess),
    ] {
        catches(hole, |f, fault| {
            large_frame(f, fault.pick(1000, pages), fault.pick(512_000, zeroed));
            asm!(f: poll; epilog;);
        });
    }
}

#[test]
fn a_zeroing_loop_cannot_stop() {
    catches(HoleKind::UnwrittenReported, |f, fault| {
        large_frame(f, 1000, 512_000);
        asm!(f: allow_stops; nop; forbid_stops; epilog;);
        f.map.interruptible[0].start -= fault.pick(0, 1);
    });
}

#[test]
fn a_jump_must_not_enter_a_counted_loop() {
    for arch in ARCHES {
        for bytes in [-4, -8, -12] {
            let function = assemble(arch, |f| {
                large_frame(f, 1000, 512_000);
                asm!(f: bnez_by Context, bytes; halt;);
            });
            assert!(matches!(function.verify(), Err(Error::BadJump { .. })));
        }
    }
}

#[test]
fn the_programs_own_zeroing_loop_is_an_ordinary_loop() {
    catches(HoleKind::Unreported, |f, fault| {
        asm!(f: takes &[Some(Interior), SCALAR]; root A0, fault.pick(Some(Interior), UNREPORTED););
        let again = f.label();
        asm!(f: access SCALAR; store Zero, A0, 0; addi A0, A0, 8; addi A1, A1, -1;);
        asm!(f: allow_stops; bnez A1, again; forbid_stops; ret;);
    });
}
