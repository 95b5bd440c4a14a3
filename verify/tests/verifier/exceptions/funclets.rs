//! A funclet's own frame, and what it may do to the main part's.

use rootwise_gcinfo::facts::Convention;

use super::*;

#[test]
fn the_exception_is_a_root_of_the_funclet() {
    let holes = catches(HoleKind::Unreported, |arch, fault| {
        catching(arch, |f| {
            asm!(f:
                store_local A0, Saved, -8;
                root -8, fault.pick(Some(Ref), UNREPORTED);
                poll;
                load_local A0, Saved, -8;
                access Ref;
                store_local A0, Fp, REF_SLOT;
            );
        })
    });
    assert!(holes.iter().all(|hole| hole.funclet == Some(0)));
    insta::assert_snapshot!(holes[2]);
}

#[test]
fn an_interruptible_filter_reports_the_exception() {
    catches(HoleKind::Unreported, |arch, fault| {
        let mut function = everything(arch);
        if fault.0 {
            function.map.funclets[0].map.changes.clear();
        }
        function
    });
}

#[test]
fn a_filter_returns_a_scalar() {
    catches(HoleKind::WrongKindUsed, |arch, fault| {
        let main = one_try(arch).handler(HandlerKind::Filter { filter: 1 }, 0, None, None);
        let resume = main.resume(0);
        main.catch_to(resume).catch(|f| {
            let result = f.result();
            asm!(f: mov result, fault.pick(Context, A0); ret;);
        })
    });
}

#[test]
fn the_main_parts_frame_pointer_is_never_written() {
    catches(HoleKind::SavedRegister, |arch, fault| {
        catching(arch, |f| asm!(f: mov fault.pick(A1, Fp), Context;))
    });
    catches(HoleKind::SavedRegister, |arch, fault| {
        catching(arch, |f| {
            let mut callee = f.signature(&[], None);
            callee.clobbers = callee.clobbers.with(f.reg(fault.pick(A0, Fp)));
            asm!(f: invoke callee;);
        })
    });
}

#[test]
fn a_store_to_a_slot_is_held_to_its_layout() {
    for (value, kind, offset, hole) in [
        (Context, SCALAR, REF_SLOT, HoleKind::WrongKindUsed),
        (Context, Some(Ref), REF_SLOT, HoleKind::WrongKindUsed),
        (A0, Some(Ref), SCALAR_SLOT, HoleKind::WrongKindUsed),
        (A0, Some(Ref), SPILL, HoleKind::StrayAccess),
    ] {
        catches(hole, |arch, fault| {
            let (value, kind, offset) =
                fault.pick((A0, Some(Ref), REF_SLOT), (value, kind, offset));
            catching(arch, |f| asm!(f: access kind; store_local value, Fp, offset;))
        });
    }
}

#[test]
fn a_far_slot_is_held_to_its_layout_too() {
    for arch in [Arch::Arm64, Arch::Riscv64] {
        catches_on(arch, HoleKind::WrongKindUsed, |arch, fault| {
            catching(arch, |f| {
                let distance = f.frame_record() + fault.pick(SCALAR_SLOT, REF_SLOT);
                f.risc.constant(Scratch, distance).unwrap();
                f.risc.add(Scratch, Fp, Scratch).unwrap();
                asm!(f: access SCALAR; store Context, Scratch, 0;);
            })
        });
    }
}

#[test]
fn the_main_parts_spills_and_saves_are_out_of_reach() {
    for offset in [SPILL, 0] {
        catches(HoleKind::StrayAccess, |arch, fault| {
            let (base, offset) = fault.pick((Saved, -8), (Fp, offset));
            catching(arch, |f| asm!(f: store_local A0, base, offset;))
        });
    }
}

#[test]
fn an_access_to_a_slot_needs_its_fact() {
    for arch in ARCHES {
        let function = catching(arch, |f| asm!(f: store_local Context, Fp, REF_SLOT;));
        let error = function.verify().unwrap_err().to_string();
        assert!(error.starts_with("in funclet 0") && error.ends_with("`Access` fact"), "{error}");
    }
}

#[test]
fn a_slots_address_is_an_interior_pointer() {
    catches(HoleKind::WrongKindUsed, |arch, fault| {
        catching(arch, |f| {
            let callee = f.signature(&[Some(fault.pick(Interior, Ref))], None);
            let slot = f.frame_record() + REF_SLOT;
            asm!(f: addi A0, Fp, slot; invoke callee;);
        })
    });
}

#[test]
fn a_funclet_reports_only_its_own_frame() {
    catches(HoleKind::JunkReported, |arch, fault| {
        catching(arch, |f| asm!(f: store_local A0, Saved, -8; root fault.pick(-8, 48), Ref; poll;))
    });
    catches(HoleKind::BadFunclet, |arch, fault| {
        catching(arch, |f| {
            asm!(f: store_local A0, Saved, -8;);
            match fault.0 {
                false => asm!(f: root -8, Ref; poll;),
                true => asm!(f: untracked -8, 1, Ref; poll;),
            }
        })
    });
}

#[test]
fn a_funclet_has_the_convention_that_the_unwinder_calls_it_by() {
    type Change = fn(&mut Convention);
    let changes: [(usize, Change); 5] = [
        (0, |filter| filter.params[0].1 = SCALAR),
        (1, |catch| catch.results.clear()),
        (1, |catch| catch.results[0].1 = Some(Ref)),
        (2, |fault| fault.clobbers.0 = u32::MAX),
        (3, |catch| catch.popped = 16),
    ];
    for (funclet, change) in changes {
        let holes = catches(HoleKind::BadFunclet, |arch, fault| {
            let mut function = everything(arch);
            if fault.0 {
                change(&mut function.facts.funclets[funclet].convention);
            }
            function
        });
        assert!(holes.iter().all(|hole| hole.funclet == Some(funclet as u32)));
    }
}

#[test]
fn a_funclet_makes_no_tail_call() {
    catches(HoleKind::BadFunclet, |arch, fault| {
        let main = assemble(arch, |f| asm!(f: prolog 0; guard 0; poll; epilog;));
        main.handler(HandlerKind::Fault, 0, None, None).funclet(|f| match fault.0 {
            false => asm!(f: ret;),
            true => {
                let callee = f.signature(&[], None);
                asm!(f: tail_call callee; jump;);
            }
        })
    });
}

#[test]
fn a_function_with_funclets_has_the_platforms_frame_pointer() {
    catches(HoleKind::StackPointer, |arch, fault| {
        let mut main = assemble(arch, |f| asm!(f: prolog 0; guard 0; poll; resume 0; epilog;));
        main.map.frame.frame_pointer.take_if(|_| fault.0);
        caught(main)
    });
}
