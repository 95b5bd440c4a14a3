//! Raw addresses, allocation and tagged words.

use rootwise_gcinfo::facts::Conversion::{self, *};

use crate::asm::x64::*;

/// A pointer store and its card mark, with stopping places at the first `stops` instructions.
fn store_with_barrier(f: &mut Function, stops: u32) {
    asm!(f:
        takes &[Some(Interior), Some(Ref)];
        root rdi, Interior;
        root rsi, Ref;
        access Ref;
        mov qword_ptr(rdi), rsi;
        mov rax, rdi;
        convert rax, ToRaw;
        shr eax, 9;
        access SCALAR;
        mov byte_ptr(r15 + rax), 1;
        ret;
    );
    f.map.interruptible.extend([0..stops, 4..5]);
}

#[test]
fn a_raw_address_must_not_cross_a_stop() {
    for stops in [3, 4] {
        catches(HoleKind::DerivedAcrossStop, |f, fault| {
            store_with_barrier(f, fault.pick(1, stops))
        });
    }
}

#[test]
fn a_region_that_the_program_asked_for_has_no_stop() {
    catches(HoleKind::CollectsInNoGc, |f, fault| {
        store_with_barrier(f, fault.pick(1, 2));
        f.facts.no_gc.push(1..4);
    });
}

#[test]
fn a_raw_address_goes_only_to_a_callee_that_cannot_collect() {
    catches(HoleKind::DerivedAcrossStop, |f, fault| {
        let mut callee = signature(&[SCALAR], None);
        callee.collects = fault.pick(false, true);
        asm!(f: takes &[Some(Ref)]; prolog &[], 0; convert rdi, ToRaw; invoke callee; epilog;);
    });
}

#[test]
fn a_pointer_cannot_hide_where_it_is_not_followed() {
    let hiding_places: [fn(&mut Function); 4] = [
        |f| asm!(f: movq xmm0, rdi;),
        |f| asm!(f: mov qword_ptr(rbp - 8), rdi; movsd_2 xmm0, qword_ptr(rbp - 8);),
        |f| asm!(f: access SCALAR; mov qword_ptr(r15), rdi;),
        |f| asm!(f: not rdi; access SCALAR; mov qword_ptr(r15), rdi;),
    ];
    for hide in hiding_places {
        catches(HoleKind::WrongKindUsed, |f, fault| {
            asm!(f: takes &[fault.pick(SCALAR, Some(Ref))]; prolog &[], 16;);
            hide(f);
            asm!(f: epilog;);
        });
    }
}

#[test]
fn a_difference_of_pointers_is_a_scalar_but_their_sum_is_not() {
    catches(HoleKind::DerivedAcrossStop, |f, fault| {
        asm!(f: takes &[Some(Interior), Some(Interior)]; prolog &[rbx], 8; mov rbx, rdi;);
        if fault.0 {
            asm!(f: add rbx, rsi;)
        } else {
            asm!(f: sub rbx, rsi;)
        }
        asm!(f: poll; test rbx, rbx; epilog;);
    });
}

#[test]
fn the_allocation_cursor_must_not_cross_a_stop() {
    for stop in 1..=3 {
        catches(HoleKind::DerivedAcrossStop, |f, fault| {
            asm!(f:
                returns Ref;
                access SCALAR;
                mov rax, qword_ptr(r15);
                lea rcx, ptr(rax + 16);
                access SCALAR;
                mov qword_ptr(r15), rcx;
                access SCALAR;
                mov qword_ptr(rax - 8), 5;
                convert rax, Allocated;
                root rax, Ref;
                ret;
            );
            let stop = fault.pick(0, stop);
            f.map.interruptible.extend([stop..stop + 1, 4..5]);
        });
    }
}

#[test]
fn each_conversion_takes_only_its_own_source() {
    let kinds = [SCALAR, Some(Ref), Some(Interior), Some(Tagged)];
    let sources: [(Conversion, &[_]); 6] = [
        (ToRaw, &[Some(Ref), Some(Interior)]),
        (FromRaw, &[SCALAR]),
        (WrapRef, &[Some(Ref)]),
        (UnwrapRef, &[Some(Tagged)]),
        (WrapBits, &[SCALAR]),
        (UnwrapBits, &[Some(Tagged)]),
    ];
    for (conversion, allowed) in sources {
        for wrong in kinds.into_iter().filter(|kind| !allowed.contains(kind)) {
            catches(HoleKind::WrongKindUsed, |f, fault| {
                asm!(f: takes &[fault.pick(allowed[0], wrong)]; nop; convert rdi, conversion; ret;);
            });
        }
    }
}

#[test]
fn tag_arithmetic_is_checked_by_the_word_that_goes_in() {
    let wraps: [fn(&mut Function); 3] = [
        |f| asm!(f: lea rax, ptr(rdi + 1);),
        |f| asm!(f: mov rax, rdi; add rax, 1;),
        |f| asm!(f: mov rax, rdi; access SCALAR; or rax, qword_ptr(r15);),
    ];
    for wrap in wraps {
        catches(HoleKind::WrongKindUsed, |f, fault| {
            asm!(f: takes &[Some(fault.pick(Ref, Interior))]; returns Tagged;);
            wrap(f);
            asm!(f: convert rax, WrapRef; ret;);
        });
    }
}

#[test]
fn a_conversion_does_not_launder_a_stale_word() {
    catches(HoleKind::Unreported, |f, fault| {
        asm!(f:
            takes &[Some(Tagged)];
            prolog &[rbx], 8;
            mov rbx, rdi;
            root rbx, fault.pick(Some(Tagged), UNREPORTED);
            poll;
            and rbx, 7;
            convert rbx, UnwrapBits;
            epilog;
        );
    });
}

#[test]
fn a_jump_converts_nothing() {
    catches(HoleKind::JunkUsed, |f, fault| {
        let [join] = f.labels();
        asm!(f:
            takes &[Some(fault.pick(Tagged, Ref)), Some(Ref)];
            returns Tagged;
            mov rax, rdi;
            je join;
            lea rax, ptr(rsi + 1);
            convert rax, WrapRef;
            label join;
            ret;
        );
    });
}
