//! Tail calls on x64.

use insta::assert_snapshot;
use rootwise_gcinfo::facts::{Convention, Fact};
use rootwise_gcinfo::{Kind, Reg};
use rootwise_verify::Error;

use crate::asm::x64::*;

/// Moves the `words` outgoing words, the return address and the caller's rbp to where the callee
/// wants them, lowest first if `upwards`, and takes the frame down.
pub(crate) fn move_arguments(f: &mut Function, words: u32, upwards: bool) {
    let (size, popped) = (f.map.frame.size as i32, f.map.frame.popped as i32);
    let rise = size + popped - (8 * words).next_multiple_of(16) as i32;
    asm!(f: mov rbp, qword_ptr(rsp + size - 8); push rbp;);
    asm!(f: mov rbp, qword_ptr(rsp + size - 8); push rbp;);
    let count = words as i32 + 2;
    for word in (0..count).map(|n| if upwards { n } else { count - 1 - n }) {
        asm!(f: mov rbp, qword_ptr(rsp + 8 * word); mov qword_ptr(rsp + 8 * word + rise), rbp;);
    }
    asm!(f: add rsp, rise; pop rbp;);
}

/// Passes `words` copies of a ref on the stack, from a frame with a slot and a saved register.
fn set_up(f: &mut Function, own_words: u32, words: u32) {
    let outgoing = (8 * words).next_multiple_of(16) as i32;
    asm!(f:
        pops own_words, SCALAR;
        prolog &[rbx], 24 + outgoing;
        slot -32, 2, Some(Tagged);
        untracked -32, 2, Tagged;
        mov qword_ptr(rbp - 32), 0;
        mov qword_ptr(rbp - 24), 0;
        invoke signature(&[], Some(Ref));
        root rax, Ref;
        mov rbx, rax;
    );
    (0..words).for_each(|word| asm!(f: mov qword_ptr(rsp + 8 * word), rbx;));
    asm!(f: mov rbx, qword_ptr(rbp - 8););
}

fn jump(f: &mut Function, callee: Convention) {
    asm!(f: tail_call callee; db &JUMP;);
}

#[test]
fn the_callee_may_take_any_number_of_stack_arguments() {
    for (own_words, words) in [0, 1, 4, 12].into_iter().flat_map(|a| (0..12).map(move |b| (a, b))) {
        passes(|f| {
            set_up(f, own_words, words);
            move_arguments(f, words, false);
            jump(f, f.popping(words, Some(Ref)));
        });
    }
}

#[test]
fn overlapping_moves_go_highest_first() {
    let build = |f: &mut Function, upwards| {
        set_up(f, 0, 10);
        move_arguments(f, 10, upwards);
        jump(f, f.popping(10, Some(Ref)));
    };
    passes(|f| build(f, false));
    let holes = assemble(|f| build(f, true)).verify().unwrap();
    assert!(holes.iter().any(|hole| hole.kind == HoleKind::JunkUsed), "{holes:?}");
}

#[test]
fn arguments_have_their_kinds_and_are_current() {
    catches(HoleKind::WrongKindUsed, |f, fault| {
        set_up(f, 0, 1);
        move_arguments(f, 1, false);
        jump(f, f.popping(1, Some(fault.pick(Ref, Tagged))));
    });
    catches(HoleKind::Unreported, |f, fault| {
        asm!(f: takes &[Some(Ref)]; root rdi, fault.pick(Some(Ref), UNREPORTED); allow_stops;);
        jump(f, signature(&[Some(Ref)], None));
    });
}

#[test]
fn an_indirect_target_is_a_scalar() {
    catches(HoleKind::WrongKindUsed, |f, fault| {
        asm!(f: takes &[fault.pick(SCALAR, Some(Ref))]; tail_call signature(&[], None); jmp rdi;);
    });
}

#[test]
fn no_argument_is_an_address_in_the_frame() {
    catches(HoleKind::FrameAddressPassed, |f, fault| {
        asm!(f: takes &[Some(Interior)]; prolog &[], 16; slot -8, 1, SCALAR;);
        asm!(f: lea rax, ptr(fault.pick(rdi, rbp) - 8); mov qword_ptr(rsp), rax;);
        move_arguments(f, 1, false);
        jump(f, f.popping(1, Some(Interior)));
    });
    assert_snapshot!(catches(HoleKind::FrameAddressPassed, |f, fault| {
        let [join] = f.labels();
        asm!(f:
            takes &[Some(Interior)];
            prolog &[], 16;
            slot -8, 1, SCALAR;
            test rdi, rdi;
            jne join;
            lea rdi, ptr(fault.pick(rdi, rbp) - 8);
            label join;
            add rdi, 4;
            drop_frame;
        );
        jump(f, signature(&[Some(Interior)], None));
    }));
}

#[test]
fn the_callers_values_are_back() {
    catches(HoleKind::SavedRegister, |f, fault| {
        set_up(f, 0, 2);
        asm!(f: xor fault.pick(eax, ebx), fault.pick(eax, ebx););
        move_arguments(f, 2, false);
        jump(f, f.popping(2, Some(Ref)));
    });
    for (hole, word) in [(HoleKind::SavedRegister, 0), (HoleKind::ReturnAddress, 8)] {
        catches(hole, |f, fault| {
            asm!(f: prolog &[], 16; mov qword_ptr(rbp + fault.pick(-8, word)), 0;);
            move_arguments(f, 0, false);
            jump(f, f.popping(0, SCALAR));
        });
    }
}

#[test]
fn the_caller_gets_its_stack_pointer_back() {
    catches(HoleKind::StackPointer, |f, fault| {
        asm!(f: pops 2, SCALAR;);
        let mut callee = f.popping(2, SCALAR);
        callee.popped = fault.pick(16, 0);
        jump(f, callee);
    });
}

#[test]
fn the_callee_gets_an_aligned_stack() {
    let hole = catches(HoleKind::StackPointer, |f, fault| {
        let mut callee = f.popping(0, SCALAR);
        callee.popped = fault.pick(16, 8);
        f.map.frame.size = 24;
        asm!(f: mov rax, qword_ptr(rsp); sub rsp, callee.popped as i32; mov qword_ptr(rsp), rax;);
        jump(f, callee);
    });
    assert!(hole.to_string().contains("not a multiple of 16"));
}

#[test]
fn stack_arguments_stay_within_the_incoming_ones() {
    catches(HoleKind::StrayAccess, |f, fault| {
        asm!(f: takes &[SCALAR; 7];);
        jump(f, signature(&vec![SCALAR; fault.pick(7, 8)], None));
    });
}

#[test]
fn the_callee_keeps_the_functions_promises() {
    type Change = fn(&mut Convention, &mut Convention);
    fn result(kind: Option<Kind>) -> Vec<(Reg, Option<Kind>)> {
        vec![(reg(rax), kind)]
    }
    let changes: [(_, Change); 7] = [
        (HoleKind::WrongKindUsed, |_, callee| callee.results = result(SCALAR)),
        (HoleKind::WrongKindUsed, |_, callee| callee.results = result(Some(Tagged))),
        (HoleKind::JunkUsed, |_, callee| callee.results.clear()),
        (HoleKind::SavedRegister, |_, callee| callee.clobbers.0 |= 1 << reg(rbx).number()),
        (HoleKind::SavedRegister, |_, callee| callee.clobbers.0 |= 1 << reg(r15).number()),
        (HoleKind::CollectsInNoGc, |ours, _| ours.collects = false),
        (HoleKind::ReturnAddress, |ours, _| ours.returns = false),
    ];
    for (hole, change) in changes {
        catches(hole, |f, fault| {
            let mut callee = signature(&[], Some(Ref));
            asm!(f: returns Interior;);
            if fault.0 {
                change(&mut f.facts.convention, &mut callee);
            }
            jump(f, callee);
        });
    }
}

#[test]
fn a_callee_that_never_returns_needs_no_results() {
    let mut callee = signature(&[], None);
    callee.returns = false;
    passes(|f| asm!(f: returns Ref; tail_call callee; db &JUMP;));
}

#[test]
fn a_thread_may_stop_only_until_the_frame_is_disturbed() {
    catches(HoleKind::StackPointer, |f, fault| {
        asm!(f: prolog &[], 16;);
        let start = f.here();
        move_arguments(f, 0, false);
        jump(f, f.popping(0, SCALAR));
        f.map.interruptible.push(start..start + fault.pick(1, 2));
    });
    catches(HoleKind::SavedRegister, |f, fault| {
        asm!(f: prolog &[rbx], 8; allow_stops; nop; forbid_stops; mov rbx, qword_ptr(rbp - 8););
        asm!(f: mov qword_ptr(rbp - 8), 0; nop;);
        f.map.interruptible[0].end += fault.pick(1, 3);
        move_arguments(f, 0, false);
        jump(f, f.popping(0, SCALAR));
    });
}

#[test]
fn only_the_run_to_the_jump_may_dip_below_the_frame() {
    catches(HoleKind::StackPointer, |f, fault| {
        let [next] = f.labels();
        asm!(f: push 0; pop rax;);
        if fault.0 {
            asm!(f: je next;);
        }
        asm!(f: label next; nop;);
        jump(f, signature(&[], None));
    });
    catches(HoleKind::StackPointer, |f, fault| {
        asm!(f: sub rsp, fault.pick(16, 24); add rsp, fault.pick(16, 24););
        jump(f, signature(&[], None));
    });
}

#[test]
fn a_slot_is_given_up_only_where_and_when_the_arguments_need_it() {
    let verdict = |words, between: fn(&mut Function)| {
        let function = assemble(|f| {
            set_up(f, 0, words);
            asm!(f: mov qword_ptr(rbp - 32), rax; mov qword_ptr(rbp - 32), 0;);
            between(f);
            move_arguments(f, words, false);
            jump(f, f.popping(words, Some(Ref)));
        });
        function.verify()
    };
    let is_refused = |verdict| matches!(verdict, Err(Error::MissingFact { .. }));
    assert_eq!(verdict(4, |_| {}), Ok(Vec::new()));
    assert!(is_refused(verdict(2, |_| {})));
    assert!(is_refused(verdict(4, |f| asm!(f: access SCALAR; mov rax, qword_ptr(r15);))));
    assert!(is_refused(verdict(4, |f| asm!(f: poll;))));
    // What the program left in a slot is not followed, so it cannot be read back as a spill.
    assert!(is_refused(verdict(4, |f| asm!(f: mov rax, qword_ptr(rbp - 24);))));
}

#[test]
fn the_fact_belongs_on_a_plain_jump() {
    let misplaced = Err(Error::MisplacedFact { offset: 0 });
    let verdict = |bytes| assemble(|f| asm!(f: tail_call signature(&[], None); db bytes; ret;));
    assert_eq!(verdict(&[0x90]).verify(), misplaced);
    assert_eq!(verdict(&[0x74, 0]).verify(), misplaced);
    let nameless = assemble(|f| asm!(f: fact Fact::TailCall(1); db &JUMP;));
    assert_eq!(nameless.verify(), Err(Error::MalformedFacts("a call names no callee")));
}
