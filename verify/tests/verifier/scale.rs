//! Functions of sizes at which anything quadratic would exhaust the verifier's budget of steps.

use crate::asm::x64::*;
use crate::slots::large_frame;
use crate::tail_calls::move_arguments;

const SPILLS: i32 = 4000;

fn spill(n: i32) -> i32 {
    -8 * (n % SPILLS + 1)
}

/// Makes a frame of reported spill slots that hold the argument, or else null.
fn many_roots(f: &mut Function, null: bool) {
    asm!(f: takes &[Some(Ref)]; prolog &[], 8 * SPILLS;);
    if null {
        asm!(f: xor edi, edi;);
    }
    for n in 0..SPILLS {
        asm!(f: mov qword_ptr(rbp + spill(n)), rdi; root spill(n), Ref;);
    }
}

#[test]
fn ten_thousand_blocks_with_thousands_of_roots_and_one_hole() {
    catches(HoleKind::StaleReported, |f, fault| {
        many_roots(f, false);
        let [again, trap] = f.labels();
        asm!(f: label again; allow_stops;);
        for n in 0..10_000 {
            let (word, [join]) = (spill(7 * n), f.labels());
            asm!(f:
                cmp qword_ptr(rbp + word), 0;
                je trap;
                js join;
                root word, UNREPORTED;
                mov qword_ptr(rbp + word), 1;
                invoke signature(&[], Some(Ref));
                root rax, Ref;
                mov qword_ptr(rbp + word), rax;
                root rax, UNREPORTED;
                root word, (n != 9000 || !fault.0).then_some(Ref);
                nop;
                root word, Ref;
                label join;
                nop;
            );
        }
        asm!(f: jmp again; forbid_stops; label trap; ud2;);
    });
}

#[test]
fn an_interpreter_loop_with_ten_thousand_cases() {
    passes(|f| {
        many_roots(f, true);
        let [dispatch] = f.labels();
        let cases: Vec<_> = (0..10_000).map(|_| f.create_label()).collect();
        asm!(f: label dispatch; switch r15, &cases;);
        for (n, &case) in (0..).zip(&cases) {
            asm!(f:
                label case;
                access Ref;
                mov rax, qword_ptr(r15);
                mov qword_ptr(rbp + spill(n)), rax;
                poll;
                jmp dispatch;
            );
        }
    });
}

#[test]
fn a_loop_that_shifts_thousands_of_nulls_along() {
    passes(|f| {
        many_roots(f, true);
        let [again] = f.labels();
        asm!(f: label again;);
        for n in 1..SPILLS {
            asm!(f: mov rax, qword_ptr(rbp + spill(n)); mov qword_ptr(rbp + spill(n - 1)), rax;);
        }
        asm!(f:
            invoke signature(&[], Some(Ref));
            root rax, Ref;
            mov qword_ptr(rbp + spill(SPILLS - 1)), rax;
            jmp again;
        );
    });
}

#[test]
fn half_a_million_untracked_words_at_ten_thousand_stops() {
    passes(|f| {
        large_frame(f, 1000, 512_000);
        for n in 1..=10_000 {
            asm!(f: access Ref; mov qword_ptr(rbp - 400 * n), 0; poll;);
        }
        asm!(f: epilog;);
    });
}

#[test]
fn calls_and_tail_calls_with_thousands_of_stack_arguments() {
    const WORDS: u32 = 4096;
    let offsets = || (0..WORDS as i32).map(|word| 8 * word);
    let forward = |f: &mut Function| {
        for at in offsets() {
            asm!(f: mov rax, qword_ptr(rbp + 16 + at); mov qword_ptr(rsp + at), rax;);
        }
    };
    passes(|f| {
        let callee = f.popping(WORDS, Some(Ref));
        asm!(f: pops WORDS, Some(Ref); prolog &[], callee.popped as i32;);
        offsets().for_each(|at| asm!(f: root 16 + at, Ref;));
        for _ in 0..8 {
            let [next] = f.labels();
            forward(f);
            asm!(f: invoke callee.clone(); sub rsp, callee.popped as i32; je next;);
            forward(f);
            move_arguments(f, WORDS, false);
            asm!(f: tail_call callee.clone(); db &JUMP; label next;);
        }
        asm!(f: ud2;);
    });
}
