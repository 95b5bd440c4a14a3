//! Tracked roots: missing, false, and of the wrong kind.

use rootwise_gcinfo::{Base, Kind, Location};

use crate::asm::x64::*;

/// Keeps the argument in rbx across a call, reported as `reported`, and returns it.
fn keep_across_call(f: &mut Function, kind: Kind, reported: Option<Kind>) {
    asm!(f:
        takes &[Some(kind)];
        returns kind;
        prolog &[rbx], 8;
        mov rbx, rdi;
        root rbx, reported;
        poll;
        mov rax, rbx;
        epilog;
    );
}

#[test]
fn every_kind_of_pointer_must_be_reported() {
    for kind in [Ref, Interior, Tagged] {
        let hole = catches(HoleKind::Unreported, |f, fault| {
            keep_across_call(f, kind, fault.pick(Some(kind), UNREPORTED));
        });
        assert_eq!((hole.offset, hole.location), (17, Some(Location::Reg(reg(rbx)))));
    }
}

#[test]
fn a_pointer_must_be_reported_as_what_it_is() {
    for (kind, wrong, hole) in [
        (Interior, Ref, HoleKind::InteriorAsRef),
        (Interior, Tagged, HoleKind::WrongKindReported),
        (Ref, Tagged, HoleKind::WrongKindReported),
        (Tagged, Ref, HoleKind::WrongKindReported),
        (Tagged, Interior, HoleKind::WrongKindReported),
    ] {
        catches(hole, |f, fault| keep_across_call(f, kind, Some(fault.pick(kind, wrong))));
    }
}

#[test]
fn a_ref_may_be_reported_as_interior() {
    passes(|f| keep_across_call(f, Ref, Some(Interior)));
}

#[test]
fn zero_may_be_reported_as_anything_or_not_at_all() {
    for reported in [Some(Ref), Some(Interior), Some(Tagged), UNREPORTED] {
        passes(|f| {
            asm!(f:
                returns Ref;
                prolog &[rbx], 8;
                xor ebx, ebx;
                root rbx, reported;
                poll;
                mov rax, rbx;
                epilog;
            );
        });
    }
}

#[test]
fn a_dead_pointer_may_go_stale_and_be_copied() {
    passes(|f| {
        asm!(f:
            takes &[Some(Ref)];
            prolog &[rbx], 8;
            mov rbx, rdi;
            poll;
            mov qword_ptr(rbp - 16), rbx;
            mov rax, qword_ptr(rbp - 16);
            cmove rcx, rax;
            epilog;
        );
    });
}

#[test]
fn every_use_of_a_stale_pointer_is_caught() {
    let uses: [fn(&mut Function); 9] = [
        |f| asm!(f: test rbx, rbx;),
        |f| asm!(f: mov qword_ptr(rbp - 16), rbx; cmp qword_ptr(rbp - 16), 0;),
        |f| asm!(f: lea rax, ptr(rbx + 8);),
        |f| asm!(f: mov rax, rbx; sub rax, rbx;),
        |f| asm!(f: access SCALAR; mov eax, dword_ptr(rbx + 8);),
        |f| asm!(f: access SCALAR; mov byte_ptr(r15 + rbx), 1;),
        |f| asm!(f: access Ref; mov qword_ptr(r15 + 8), rbx;),
        |f| asm!(f: xor eax, eax; cmove rax, rbx; test rax, rax;),
        |f| asm!(f: mov rdi, rbx; invoke signature(&[Some(Ref)], None);),
    ];
    for use_it in uses {
        catches(HoleKind::Unreported, |f, fault| {
            asm!(f:
                takes &[Some(Ref)];
                prolog &[rbx], 8;
                mov rbx, rdi;
                root rbx, fault.pick(Some(Ref), UNREPORTED);
                poll;
            );
            use_it(f);
            asm!(f: epilog;);
        });
    }
}

#[test]
fn a_scalar_is_no_root() {
    for kind in [Ref, Interior, Tagged] {
        catches(HoleKind::ScalarReported, |f, fault| {
            asm!(f:
                takes &[SCALAR];
                prolog &[rbx], 8;
                lea rbx, ptr(rdi + 8);
                root rbx, fault.pick(UNREPORTED, Some(kind));
                poll;
                epilog;
            );
        });
    }
}

#[test]
fn a_register_that_the_callee_clobbers_is_no_root() {
    catches(HoleKind::JunkReported, |f, fault| {
        let home = fault.pick(rbx, rsi);
        asm!(f:
            takes &[Some(Ref)];
            prolog &[rbx], 8;
            mov home, rdi;
            root home, Ref;
            poll;
            epilog;
        );
    });
}

#[test]
fn the_callers_value_is_no_root() {
    catches(HoleKind::JunkReported, |f, fault| {
        asm!(f:
            prolog &[rbx], 8;
            root rbx, fault.pick(UNREPORTED, Some(Ref));
            poll;
            epilog;
        );
    });
}

#[test]
fn a_root_must_be_in_the_frame() {
    for outside in [-24, 16] {
        catches(HoleKind::JunkReported, |f, fault| {
            asm!(f:
                prolog &[], 16;
                mov qword_ptr(rbp - 16), 0;
                root fault.pick(-16, outside), Ref;
                poll;
                epilog;
            );
        });
    }
}

#[test]
fn a_root_must_not_start_an_instruction_late() {
    catches(HoleKind::StaleReported, |f, fault| {
        asm!(f:
            allow_stops;
            access Ref;
            mov rax, qword_ptr(r15 + 8);
            root rax, fault.pick(Some(Ref), UNREPORTED);
            nop;
            root rax, Ref;
            ret;
        );
    });
}

#[test]
fn a_root_must_not_end_an_instruction_early() {
    catches(HoleKind::Unreported, |f, fault| {
        asm!(f:
            takes &[Some(Ref)];
            allow_stops;
            root rdi, Ref;
            nop;
            root rdi, fault.pick(Some(Ref), UNREPORTED);
            access SCALAR;
            mov rax, qword_ptr(rdi);
            root rdi, UNREPORTED;
            ret;
        );
    });
}

#[test]
fn a_root_must_end_when_it_is_overwritten() {
    catches(HoleKind::ScalarReported, |f, fault| {
        asm!(f:
            takes &[Some(Ref)];
            allow_stops;
            root rdi, Ref;
            access SCALAR;
            mov rdi, qword_ptr(rdi);
            root rdi, fault.pick(UNREPORTED, Some(Ref));
            ret;
        );
    });
}

#[test]
fn a_reported_word_must_be_written_on_every_path() {
    catches(HoleKind::UnwrittenReported, |f, fault| {
        let [join] = f.labels();
        asm!(f:
            takes &[Some(Ref)];
            prolog &[], 16;
            mov qword_ptr(rbp + fault.pick(-8, -16)), 0;
            test rdi, rdi;
            je join;
            mov qword_ptr(rbp - 8), rdi;
            label join;
            root -8, Ref;
            poll;
            epilog;
        );
    });
}

#[test]
fn half_a_pointer_is_no_pointer() {
    catches(HoleKind::ScalarReported, |f, fault| {
        asm!(f:
            takes &[Some(Ref)];
            prolog &[], 16;
            mov qword_ptr(rbp - 8), rdi;
            mov dword_ptr(rbp + fault.pick(-12, -4)), 0;
            root -8, Ref;
            poll;
            epilog;
        );
    });
}

#[test]
fn one_word_under_two_names_is_reported_twice() {
    catches(HoleKind::ReportedTwice, |f, fault| {
        let alias = Location::Stack { base: Base::CallerSp, offset: -24 };
        asm!(f:
            takes &[Some(Ref)];
            prolog &[], 16;
            mov qword_ptr(rbp - 8), rdi;
            root -8, Ref;
            root alias, fault.pick(UNREPORTED, Some(Interior));
            poll;
            epilog;
        );
    });
}

#[test]
fn a_pointer_needed_in_the_next_round_of_a_loop_is_live() {
    catches(HoleKind::Unreported, |f, fault| {
        let [again] = f.labels();
        asm!(f:
            takes &[Some(Ref)];
            prolog &[rbx], 8;
            mov rbx, rdi;
            label again;
            access SCALAR;
            add qword_ptr(rbx), 1;
            root rbx, fault.pick(Some(Ref), UNREPORTED);
            poll;
            jmp again;
        );
    });
}

#[test]
fn a_ref_and_a_field_address_meet_as_interior() {
    catches(HoleKind::InteriorAsRef, |f, fault| {
        asm!(f:
            takes &[Some(Ref)];
            prolog &[rbx], 8;
            lea rbx, ptr(rdi + 8);
            cmove rbx, rdi;
            root rbx, fault.pick(Interior, Ref);
            poll;
            epilog;
        );
    });
}

#[test]
fn a_ref_and_a_scalar_meet_as_junk() {
    catches(HoleKind::JunkReported, |f, fault| {
        let [join] = f.labels();
        asm!(f:
            takes &[Some(Ref)];
            prolog &[rbx], 8;
            mov ebx, fault.pick(0, 1);
            test rdi, rdi;
            je join;
            mov rbx, rdi;
            label join;
            root rbx, Ref;
            poll;
            epilog;
        );
    });
}

#[test]
fn a_field_of_null_is_interior_once_the_loop_has_gone_round() {
    passes(|f| {
        let [again, join] = f.labels();
        asm!(f:
            prolog &[rbx], 8;
            xor eax, eax;
            label again;
            lea rbx, ptr(rax + 8);
            jmp join;
            label join;
            root rbx, Interior;
            invoke signature(&[], Some(Ref));
            root rax, Ref;
            jmp again;
        );
    });
}

#[test]
fn every_entry_of_a_jump_table_is_followed() {
    catches(HoleKind::Unreported, |f, fault| {
        let [ignore, read] = f.labels();
        asm!(f:
            takes &[Some(Ref)];
            prolog &[rbx], 8;
            mov rbx, rdi;
            poll;
            mov rax, r15;
            switch rax, &[ignore, ignore, fault.pick(ignore, read)];
            label read;
            test rbx, rbx;
            label ignore;
            epilog;
        );
    });
}
