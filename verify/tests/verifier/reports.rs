//! What a person reads.

use insta::assert_snapshot;
use rootwise_gcinfo::facts::Conversion;
use rootwise_verify::MAX_HOLES;

use crate::asm::x64::*;

fn report(build: impl FnOnce(&mut Function)) -> String {
    let holes = assemble(build).verify().unwrap();
    holes.iter().map(|hole| format!("{:?}: {hole}\n", hole.kind)).collect()
}

#[test]
fn a_lost_pointer_is_followed_through_its_copies_and_reported_once() {
    assert_snapshot!(report(|f| {
        asm!(f: prolog &[], 16; access Ref; mov rax, qword_ptr(r15 + 8););
        asm!(f: mov qword_ptr(rbp - 8), rax;);
        (0..4).for_each(|_| asm!(f: nop;));
        asm!(f: poll; poll;);
        (0..4).for_each(|_| asm!(f: nop;));
        asm!(f:
            mov rcx, qword_ptr(rbp - 8);
            access SCALAR;
            mov eax, dword_ptr(rcx + 16);
            test rcx, rcx;
            epilog;
        );
    }));
}

#[test]
fn a_loss_in_a_loop_is_traced_round_the_back_edge() {
    assert_snapshot!(report(|f| {
        let [again] = f.labels();
        asm!(f:
            takes &[Some(Ref)];
            prolog &[rbx], 8;
            lea rbx, ptr(rdi + 16);
            label again;
            access SCALAR;
            mov qword_ptr(rbx), 0;
            poll;
            jmp again;
        );
    }));
}

#[test]
fn a_false_root_is_reported_once_with_its_definition() {
    assert_snapshot!(report(|f| {
        asm!(f: prolog &[rbx], 8; mov ebx, 42; root rbx, Ref; poll; poll; poll; epilog;);
    }));
}

#[test]
fn an_interrupted_allocation_names_the_cursor() {
    assert_snapshot!(report(|f| {
        asm!(f:
            allow_stops;
            access SCALAR;
            mov rax, qword_ptr(r15);
            access SCALAR;
            add qword_ptr(r15), 16;
            convert rax, Conversion::Allocated;
            ret;
        );
    }));
}

#[test]
fn swapped_saves_name_both_registers() {
    assert_snapshot!(report(|f| {
        asm!(f: prolog &[rbx, r12], 0; poll; epilog; describe_frame &[r12, rbx], 0;);
    }));
}

#[test]
fn separate_causes_are_separate_holes_up_to_a_limit() {
    let holes_in = |losses| {
        let function = assemble(|f| {
            asm!(f: prolog &[rbx], 8;);
            for _ in 0..losses {
                asm!(f: access Ref; mov rbx, qword_ptr(r15); poll; test rbx, rbx;);
            }
            asm!(f: epilog;);
        });
        function.verify().unwrap().len()
    };
    assert_eq!((holes_in(3), holes_in(1000)), (3, MAX_HOLES));
}
