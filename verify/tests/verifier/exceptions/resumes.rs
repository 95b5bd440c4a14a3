//! What a catch returns, and what the code finds there.

use super::*;

#[test]
fn a_ref_crosses_a_resume_in_a_slot_and_not_in_a_register() {
    let holes = catches(HoleKind::JunkUsed, |arch, fault| {
        caught(assemble(arch, |f| {
            frame(f);
            f.map.frame.saved.insert(f.reg(Saved), SPILL - 16);
            asm!(f: store_local Saved, Fp, SPILL; mov Saved, A0; root Saved, Ref; guard 0; poll;);
            asm!(f: mov A0, Saved; root Saved, UNREPORTED; resume 0;);
            if !fault.0 {
                asm!(f: access Ref; load_local Saved, Fp, REF_SLOT;);
            }
            asm!(f: access SCALAR; load A1, Saved, 0; load_local Saved, Fp, SPILL; epilog;);
        }))
    });
    insta::assert_snapshot!(holes[1]);
}

#[test]
fn no_spill_crosses_a_resume() {
    for (spilled, kind) in [(A0, Some(Ref)), (A1, SCALAR)] {
        catches(HoleKind::JunkUsed, |arch, fault| {
            caught(assemble(arch, |f| {
                frame(f);
                asm!(f: store_local spilled, Fp, SPILL; root SPILL, kind; guard 0; poll;);
                asm!(f: mov A0, Context; root SPILL, UNREPORTED;);
                if fault.0 {
                    asm!(f: resume 0;);
                }
                asm!(f: load_local A0, Fp, SPILL; access kind; store A0, Context, 0;);
                asm!(f: resume 0; epilog;);
            }))
        });
    }
}

#[test]
fn no_tracked_root_is_live_at_a_resume() {
    catches(HoleKind::JunkReported, |arch, fault| {
        caught(assemble(arch, |f| {
            frame(f);
            asm!(f: store_local A0, Fp, SPILL; root SPILL, Ref; allow_stops; guard 0; poll;);
            asm!(f: mov A0, Context; root SPILL, fault.pick(UNREPORTED, Some(Ref)); resume 0;);
            asm!(f: mov A0, Context; forbid_stops; epilog;);
        }))
    });
}

#[test]
fn code_that_only_a_catch_reaches_is_checked() {
    catches(HoleKind::Unreported, |arch, fault| {
        caught(assemble(arch, |f| {
            frame(f);
            asm!(f:
                guard 0;
                throw;
                halt;
                resume 0;
                access Ref;
                load_local A0, Fp, REF_SLOT;
                store_local A0, Fp, SPILL;
                root SPILL, fault.pick(Some(Ref), UNREPORTED);
                poll;
                load_local A0, Fp, SPILL;
                access SCALAR;
                load A0, A0, 0;
                epilog;
            );
        }))
    });
}

#[test]
fn a_saved_register_is_restored_after_a_resume_too() {
    catches(HoleKind::SavedRegister, |arch, fault| {
        caught(assemble(arch, |f| {
            frame(f);
            f.map.frame.saved.insert(f.reg(Saved), SPILL - 16);
            asm!(f: store_local Saved, Fp, SPILL; mov Saved, A1; guard 0; poll;);
            asm!(f: load_local Saved, Fp, SPILL; epilog; resume 0;);
            if !fault.0 {
                asm!(f: load_local Saved, Fp, SPILL;);
            }
            asm!(f: epilog;);
        }))
    });
}

#[test]
fn a_catch_returns_exactly_the_address_of_a_resume() {
    // The greater distances need the far forms.
    for (padding, error) in [(0, 4), (0, -4), (5000, 4), (3 << 20, 4096)] {
        catches(HoleKind::WrongResume, |arch, fault| {
            let mut main = one_try(arch).handler(CATCH_ALL, 0, None, None);
            main.code.resize(main.code.len() + padding, 0);
            let resume = main.resume(0).wrapping_add_signed(fault.pick(0, error));
            main.catch_to(resume)
        });
    }
}

/// Handler 0 has the first two resumes, and handler 1 the third.
fn three_resumes(arch: Arch, body: impl FnOnce(&mut Function, [u32; 3])) -> Assembled {
    let main = assemble(arch, |f| {
        asm!(f: prolog 0; guard 0; poll; resume 0; poll; resume 0; poll; resume 1; epilog;);
    });
    let resumes = [0, 1, 2].map(|index| main.resume(index));
    main.handler(HandlerKind::Catch { class: Some(7) }, 0, Some(1), None)
        .handler(CATCH_ALL, 1, None, None)
        .catch(|f| body(f, resumes))
        .catch_to(resumes[2])
}

#[test]
fn every_path_returns_one_of_the_catchs_own_resumes() {
    let holes = catches(HoleKind::WrongResume, |arch, fault| {
        three_resumes(arch, |f, [first, second, other]| {
            asm!(f: resume_at first;);
            asm!(f: if_zero Context, |f| asm!(f: resume_at fault.pick(second, other);); ret;);
        })
    });
    insta::assert_snapshot!(holes[0]);
}

#[test]
fn a_resumes_address_may_be_spilled_but_not_changed() {
    catches(HoleKind::WrongResume, |arch, fault| {
        three_resumes(arch, |f, [first, ..]| {
            let result = f.result();
            asm!(f: prolog 16; resume_at first; store_local result, Saved, -8; poll;);
            asm!(f: load_local A1, Saved, -8; addi result, A1, fault.pick(0, 4); epilog;);
        })
    });
}

#[test]
fn a_catch_that_returns_needs_a_resume_in_the_facts() {
    catches(HoleKind::WrongResume, |arch, fault| {
        let mut function = caught(one_try(arch));
        function.facts.resumes.truncate(fault.pick(1, 0));
        function
    });
    for arch in ARCHES {
        let main = assemble(arch, |f| asm!(f: prolog 0; guard 0; poll; epilog;));
        main.handler(CATCH_ALL, 0, None, None).catch(|f| asm!(f: prolog 0; throw; halt;)).passes();
    }
}
