//! The frame description, and what belongs to the caller.

use rootwise_gcinfo::{Base, Location, ReturnAddress};

use crate::asm::x64::*;

fn save_two(f: &mut Function) {
    asm!(f: prolog &[rbx, r12], 0; xor ebx, ebx; poll; epilog;);
}

#[test]
fn a_saved_register_must_be_described() {
    catches(HoleKind::SavedRegister, |f, fault| {
        save_two(f);
        let saved = &mut f.map.frame.saved;
        *saved = saved.iter().filter(|&(saved, _)| !fault.0 || saved != reg(rbx)).collect();
    });
}

/// The collector would update the register, and the epilog would restore the old copy.
#[test]
fn a_save_must_be_described_even_if_the_register_is_untouched() {
    catches(HoleKind::SavedRegister, |f, fault| {
        save_two(f);
        let saved = &mut f.map.frame.saved;
        *saved = saved.iter().filter(|&(saved, _)| !fault.0 || saved != reg(r12)).collect();
    });
}

#[test]
fn a_described_save_must_exist() {
    catches(HoleKind::SavedRegister, |f, fault| {
        asm!(f: prolog &[], 16; mov qword_ptr(rbp - 8), fault.pick(rbx, r15); poll;);
        asm!(f: mov rbx, qword_ptr(rbp - 8); epilog;);
        f.map.frame.saved.insert(reg(rbx), -24);
    });
}

#[test]
fn a_callee_saved_register_must_be_restored() {
    catches(HoleKind::SavedRegister, |f, fault| asm!(f: mov fault.pick(ecx, ebx), 1; ret;));
}

#[test]
fn a_reserved_register_is_never_written() {
    catches(HoleKind::SavedRegister, |f, fault| asm!(f: mov fault.pick(rax, r15), r15; ret;));
}

#[test]
fn the_return_address_must_be_where_it_is_described() {
    catches(HoleKind::ReturnAddress, |f, fault| {
        asm!(f: prolog &[], 16; poll; epilog;);
        f.map.frame.return_address = ReturnAddress::Stack(fault.pick(-8, -24));
    });
}

#[test]
fn the_return_address_must_not_be_overwritten() {
    catches(HoleKind::ReturnAddress, |f, fault| {
        asm!(f: prolog &[], 16; mov qword_ptr(rbp + fault.pick(-8, 8)), 0; epilog;);
    });
}

#[test]
fn the_frame_has_its_described_size() {
    for wrong in [16, 48] {
        catches(HoleKind::StackPointer, |f, fault| {
            asm!(f: prolog &[], 16; poll; epilog;);
            f.map.frame.size = fault.pick(32, wrong);
        });
    }
}

#[test]
fn the_frame_pointer_is_at_its_described_distance() {
    catches(HoleKind::StackPointer, |f, fault| {
        asm!(f: prolog &[], 16; poll; epilog;);
        f.map.frame.frame_pointer.as_mut().unwrap().to_caller_sp = fault.pick(16, 24);
    });
}

#[test]
fn a_frame_may_be_based_on_the_stack_pointer() {
    catches(HoleKind::UnwrittenReported, |f, fault| {
        f.map.frame.size = 32;
        asm!(f:
            takes &[Some(Ref)];
            sub rsp, 24;
            mov qword_ptr(rsp + 8), rdi;
            root Location::Stack { base: Base::StackPointer, offset: fault.pick(8, 0) }, Ref;
            poll;
            add rsp, 24;
            ret;
        );
    });
}

#[test]
fn the_stack_is_aligned_at_a_call() {
    catches(
        HoleKind::StackPointer,
        |f, fault| asm!(f: prolog &[], fault.pick(16, 8); poll; epilog;),
    );
}

#[test]
fn a_return_pops_what_the_convention_says() {
    catches(HoleKind::StackPointer, |f, fault| {
        f.facts.convention.popped = 16;
        asm!(f: ret_1 fault.pick(16, 8););
    });
}

#[test]
fn paths_agree_on_the_stack_pointer() {
    catches(HoleKind::StackPointer, |f, fault| {
        let [join] = f.labels();
        f.map.frame.size = 16;
        asm!(f: je join; lea rsp, ptr(rsp + fault.pick(0, -8)); label join; ret;);
    });
}

#[test]
fn nothing_is_kept_below_the_stack_pointer() {
    catches(HoleKind::StrayAccess, |f, fault| {
        asm!(f: prolog &[], 16; mov qword_ptr(rsp + fault.pick(0, -8)), 0; epilog;);
    });
}

#[test]
fn a_prolog_or_epilog_can_stop_only_while_the_saves_are_in_place() {
    let can_stop_at = |&inst: &u32| {
        let function = assemble(|f| {
            asm!(f: prolog &[rbx], 8; nop; epilog;);
            f.map.interruptible.push(inst..inst + 1);
        });
        function.verify().unwrap().is_empty()
    };
    // The instructions are push, mov, push, sub, nop, add, pop, pop and ret.
    let safe: Vec<_> = (0..9).filter(can_stop_at).collect();
    assert_eq!(safe, [3, 4, 5, 6]);
}
