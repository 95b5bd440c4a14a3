//! Safepoints, arguments and results.

use rootwise_gcinfo::facts::Convention;
use rootwise_gcinfo::{Base, Location, RegSet};

use crate::asm::x64::*;

#[test]
fn a_collecting_call_needs_a_safepoint_even_inside_a_range() {
    catches(HoleKind::MissingSafepoint, |f, fault| {
        asm!(f: prolog &[], 0; allow_stops; poll; nop; forbid_stops; epilog;);
        f.map.safepoints.truncate(fault.pick(1, 0));
    });
}

#[test]
fn a_safepoint_must_be_a_return_address() {
    let correct = assemble(|f| asm!(f: prolog &[], 0; poll; nop; epilog;));
    for shift in [-5, -1, 1] {
        let mut function = correct.clone();
        let offset = &mut function.map.safepoints[0].offset;
        *offset = offset.wrapping_add_signed(shift);
        assert_eq!(function.verify().unwrap()[0].kind, HoleKind::StraySafepoint);
    }
}

#[test]
fn a_collecting_call_must_be_outside_no_gc_regions() {
    catches(HoleKind::CollectsInNoGc, |f, fault| {
        asm!(f: prolog &[], 0; allow_stops; nop; poll; nop; forbid_stops; epilog;);
        f.map.interruptible[0].end -= fault.pick(0, 2);
    });
}

#[test]
fn a_function_that_never_collects_has_no_stopping_place() {
    catches(HoleKind::CollectsInNoGc, |f, fault| {
        f.facts.convention.collects = fault.pick(true, false);
        asm!(f: prolog &[], 0; poll; epilog;);
    });
}

#[test]
fn a_call_that_cannot_collect_needs_no_map() {
    catches(HoleKind::Unreported, |f, fault| {
        let mut callee = signature(&[], None);
        callee.collects = fault.pick(false, true);
        asm!(f:
            takes &[Some(Ref)];
            prolog &[rbx], 8;
            mov rbx, rdi;
            invoke callee;
            test rbx, rbx;
            epilog;
        );
    });
}

#[test]
fn a_returned_ref_must_be_reported_at_the_return_address() {
    catches(HoleKind::UnreportedResult, |f, fault| {
        asm!(f:
            returns Ref;
            prolog &[], 0;
            invoke signature(&[], Some(Ref));
            root rax, fault.pick(Some(Ref), UNREPORTED);
            epilog;
        );
    });
}

#[test]
fn a_result_must_be_marked_so_that_it_does_not_count_during_the_call() {
    catches(HoleKind::JunkReported, |f, fault| {
        asm!(f: prolog &[], 0; invoke signature(&[], Some(Ref)); root rax, Ref; epilog;);
        let results = &mut f.map.safepoints[0].results;
        *results = fault.pick(*results, RegSet::EMPTY);
    });
}

#[test]
fn a_preserved_root_must_not_be_marked_as_a_result() {
    catches(HoleKind::StaleReported, |f, fault| {
        asm!(f: takes &[Some(Ref)]; prolog &[rbx], 8; mov rbx, rdi; root rbx, Ref; poll; epilog;);
        f.map.safepoints[0].results = fault.pick(RegSet::EMPTY, RegSet::EMPTY.with(reg(rbx)));
    });
}

/// The fault of a profiler's leave hook: the result waits in a register that the hook preserves.
#[test]
fn a_root_may_stay_in_a_scratch_register_that_the_routine_preserves() {
    catches(HoleKind::Unreported, |f, fault| {
        let mut hook = signature(&[], None);
        hook.clobbers = RegSet::EMPTY.with(reg(r11));
        asm!(f:
            takes &[Some(Ref)];
            returns Ref;
            prolog &[], 0;
            mov rax, rdi;
            root rax, fault.pick(Some(Ref), UNREPORTED);
            invoke hook;
            epilog;
        );
    });
}

#[test]
fn arguments_and_results_have_the_kinds_of_their_convention() {
    for wrong in [SCALAR, Some(Interior), Some(Tagged)] {
        catches(HoleKind::WrongKindUsed, |f, fault| {
            asm!(f:
                takes &[fault.pick(Some(Ref), wrong)];
                prolog &[], 0;
                invoke signature(&[Some(Ref)], None);
                epilog;
            );
        });
        catches(HoleKind::WrongKindUsed, |f, fault| {
            asm!(f: takes &[fault.pick(Some(Ref), wrong)]; returns Ref; mov rax, rdi; ret;);
        });
    }
}

#[test]
fn a_clobbered_register_cannot_be_used() {
    catches(HoleKind::JunkUsed, |f, fault| {
        let home = fault.pick(rbx, rcx);
        asm!(f: prolog &[rbx], 8; mov home, 7i64; poll; imul_2 home, home; epilog;);
    });
}

const SEVEN_PARAMS: [Option<rootwise_gcinfo::Kind>; 7] =
    [SCALAR, SCALAR, SCALAR, SCALAR, SCALAR, SCALAR, Some(Ref)];

fn popping_callee() -> Convention {
    let mut callee = signature(&SEVEN_PARAMS, None);
    callee.popped = 16;
    callee
}

#[test]
fn an_incoming_stack_argument_is_ours_to_report() {
    catches(HoleKind::Unreported, |f, fault| {
        asm!(f:
            takes &SEVEN_PARAMS;
            returns Ref;
            prolog &[], 0;
            root 16, fault.pick(Some(Ref), UNREPORTED);
            poll;
            mov rax, qword_ptr(rbp + 16);
            epilog;
        );
    });
}

#[test]
fn an_outgoing_stack_argument_is_the_callees_to_report() {
    catches(HoleKind::JunkReported, |f, fault| {
        asm!(f:
            takes &SEVEN_PARAMS;
            prolog &[], 16;
            mov rax, qword_ptr(rbp + 16);
            mov qword_ptr(rsp), rax;
            root -16, fault.pick(UNREPORTED, Some(Ref));
            invoke signature(&SEVEN_PARAMS, None);
            epilog;
        );
    });
}

#[test]
fn only_a_frame_with_a_pointer_may_have_its_arguments_popped() {
    catches(HoleKind::StackPointer, |f, fault| {
        asm!(f:
            takes &SEVEN_PARAMS;
            prolog &[], 16;
            mov qword_ptr(rsp), 0;
            invoke popping_callee();
            sub rsp, 16;
            epilog;
        );
        f.map.frame.frame_pointer = fault.pick(f.map.frame.frame_pointer, None);
    });
}

#[test]
fn a_stack_argument_must_be_written() {
    catches(HoleKind::JunkUsed, |f, fault| {
        asm!(f:
            takes &SEVEN_PARAMS;
            prolog &[], 16;
            mov qword_ptr(rsp + fault.pick(0, 8)), 0;
            invoke signature(&SEVEN_PARAMS, None);
            epilog;
        );
    });
}

#[test]
fn after_the_callee_pops_no_root_may_count_from_the_stack_pointer() {
    catches(HoleKind::StackPointer, |f, fault| {
        let from_fp = Location::Stack { base: Base::FramePointer, offset: -8 };
        let from_sp = Location::Stack { base: Base::StackPointer, offset: 24 };
        asm!(f:
            takes &SEVEN_PARAMS;
            prolog &[], 32;
            mov qword_ptr(rbp - 8), 0;
            mov qword_ptr(rsp), 0;
            root fault.pick(from_fp, from_sp), Ref;
            invoke popping_callee();
            sub rsp, 16;
            epilog;
        );
    });
}

#[test]
fn what_the_callee_pops_must_be_reserved_again() {
    catches(HoleKind::StackPointer, |f, fault| {
        asm!(f:
            takes &SEVEN_PARAMS;
            prolog &[], 16;
            mov qword_ptr(rsp), 0;
            invoke popping_callee();
            lea rsp, ptr(rsp + fault.pick(-16, 0));
            poll;
            epilog;
        );
    });
}

#[test]
fn nothing_follows_a_call_that_never_returns() {
    catches(HoleKind::JunkUsed, |f, fault| {
        let mut trap = signature(&[], None);
        trap.returns = fault.pick(false, true);
        asm!(f: prolog &[], 0; invoke trap; test rax, rax; ud2;);
    });
}

#[test]
fn a_return_buffer_is_passed_and_returned_as_an_interior_pointer() {
    catches(HoleKind::Unreported, |f, fault| {
        asm!(f:
            takes &[Some(Interior)];
            returns Interior;
            prolog &[rbx], 24;
            slot -24, 2, SCALAR;
            mov rbx, rdi;
            root rbx, fault.pick(Some(Interior), UNREPORTED);
            lea rdi, ptr(rbp - 24);
            invoke signature(&[Some(Interior)], Some(Interior));
            mov rax, rbx;
            epilog;
        );
    });
}
