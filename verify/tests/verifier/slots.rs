//! Declared slots, and the loops that reserve and zero large frames.

use rootwise_gcinfo::Kind;

use crate::asm::x64::*;

fn two_word_slot(f: &mut Function, declared: Option<Kind>) {
    asm!(f:
        takes &[Some(Ref)];
        prolog &[], 16;
        slot -16, 2, declared;
        mov qword_ptr(rbp - 16), 0;
        mov qword_ptr(rbp - 8), 0;
    );
}

#[test]
fn untracked_roots_cover_a_slots_pointers_exactly() {
    for (declared, words, kind, hole) in [
        (Ref, 1, Ref, HoleKind::Unreported),
        (Ref, 2, Tagged, HoleKind::WrongKindReported),
        (Interior, 2, Ref, HoleKind::InteriorAsRef),
    ] {
        catches(hole, |f, fault| {
            two_word_slot(f, Some(declared));
            asm!(f: untracked -16, fault.pick(2, words), fault.pick(declared, kind); poll; epilog;);
        });
    }
}

#[test]
fn a_slots_scalars_are_no_roots_even_when_zeroed() {
    catches(HoleKind::ScalarReported, |f, fault| {
        two_word_slot(f, fault.pick(Some(Ref), SCALAR));
        asm!(f: untracked -16, 2, Ref; poll; epilog;);
    });
    catches(HoleKind::ScalarReported, |f, fault| {
        two_word_slot(f, SCALAR);
        asm!(f: root -8, fault.pick(UNREPORTED, Some(Ref)); poll; epilog;);
    });
}

#[test]
fn a_slots_pointer_is_written_before_the_first_stop() {
    catches(HoleKind::UnwrittenReported, |f, fault| {
        asm!(f: takes &[Some(Ref)]; prolog &[], 16; slot -8, 1, Some(Ref); untracked -8, 1, Ref;);
        if !fault.0 {
            asm!(f: access Ref; mov qword_ptr(rbp - 8), rdi;);
        }
        asm!(f: poll; epilog;);
    });
}

#[test]
fn an_access_by_name_is_held_to_the_layout() {
    for (offset, kind, hole) in [
        (-16, SCALAR, HoleKind::WrongKindUsed),
        (-16, Some(Tagged), HoleKind::WrongKindUsed),
        (-12, Some(Ref), HoleKind::StrayAccess),
        (0, Some(Ref), HoleKind::StrayAccess),
    ] {
        catches(hole, |f, fault| {
            two_word_slot(f, Some(Ref));
            asm!(f:
                access fault.pick(Some(Ref), kind);
                mov rax, qword_ptr(rbp + fault.pick(-16, offset));
                epilog;
            );
        });
    }
}

#[test]
fn a_frame_address_needs_no_report_but_is_not_a_ref() {
    for right in [UNREPORTED, Some(Interior)] {
        catches(HoleKind::InteriorAsRef, |f, fault| {
            asm!(f:
                prolog &[rbx], 8;
                slot -16, 1, SCALAR;
                lea rbx, ptr(rbp - 16);
                root rbx, fault.pick(right, Some(Ref));
                poll;
                access SCALAR;
                mov qword_ptr(rbx + r15 * 8), 1;
                epilog;
            );
        });
    }
}

/// Reserves `pages` and zeroes `zeroed` words, in a frame that is one slot of 1,000 pages.
pub(crate) fn large_frame(f: &mut Function, pages: i32, zeroed: i32) {
    const BYTES: i32 = 1000 * 4096;
    let [probe, zero] = f.labels();
    asm!(f:
        prolog &[], 0;
        describe_frame &[], BYTES;
        slot -BYTES, BYTES as u32 / 8, Some(Ref);
        untracked -BYTES, BYTES as u32 / 8, Ref;
        mov eax, pages;
        label probe;
        sub rsp, 4096;
        mov dword_ptr(rsp), eax;
        sub eax, 1;
        jne probe;
        mov eax, zeroed;
        label zero;
        mov qword_ptr(rbp + rax * 8 - (8 * zeroed + 8)), 0;
        sub eax, 1;
        jne zero;
    );
}

#[test]
fn a_zeroing_loop_must_reach_the_last_word() {
    catches(HoleKind::UnwrittenReported, |f, fault| {
        large_frame(f, 1000, fault.pick(512_000, 511_999));
        asm!(f: poll; epilog;);
    });
}

#[test]
fn a_probe_loop_must_reserve_the_whole_frame() {
    catches(HoleKind::StrayAccess, |f, fault| {
        large_frame(f, fault.pick(1000, 999), 512_000);
        asm!(f: poll; epilog;);
    });
}

#[test]
fn a_zeroing_loop_cannot_stop() {
    catches(HoleKind::UnwrittenReported, |f, fault| {
        large_frame(f, 1000, 512_000);
        asm!(f: allow_stops; nop; forbid_stops; epilog;);
        f.map.interruptible[0].start -= fault.pick(0, 1);
    });
}
