//! The call in a large frame's prolog that finds the stack too small.

use super::*;

/// A prolog that runs `overflow` before it has made the rest of its frame.
fn large(arch: Arch, overflow: impl FnOnce(&mut Function)) -> Assembled {
    assemble(arch, |f| {
        asm!(f: takes &[Some(Ref)]; prolog 16; slot -8, 1, Some(Ref); untracked -8, 1, Ref;);
        f.map.frame.size += 1024;
        asm!(f: if_zero Context, overflow; addi Sp, Sp, -1024; access Ref; store_local A0, Fp, -8;);
        asm!(f: allow_stops; poll; resume 0; forbid_stops; epilog;);
    })
}

fn overflow(f: &mut Function) {
    asm!(f: throw;);
    f.map.unfinished = Some(f.here());
    asm!(f: halt;);
}

#[test]
fn only_the_unfinished_safepoint_may_lack_the_frame() {
    for arch in ARCHES {
        let mut function = caught(large(arch, overflow));
        function.passes();
        function.map.unfinished = None;
        let kinds: Vec<_> = function.verify().unwrap().iter().map(|hole| hole.kind).collect();
        assert_eq!(kinds, [HoleKind::CollectsInNoGc, HoleKind::StackPointer]);
    }
}

#[test]
fn an_unfinished_frame_has_no_roots_and_never_runs_again() {
    type Code = fn(&mut Function);
    let wrong: [(&str, Code); 5] = [
        ("has been written", |f| {
            asm!(f: access Ref; store_local A0, Fp, -8;);
            overflow(f);
        }),
        ("has roots", |f| {
            asm!(f: store_local A0, Fp, -16; root -16, Ref;);
            overflow(f);
            asm!(f: root -16, UNREPORTED;);
        }),
        ("has a handler", |f| {
            asm!(f: guard 0;);
            overflow(f);
        }),
        ("no call that always throws", |f| {
            asm!(f: poll;);
            f.map.unfinished = Some(f.here());
        }),
        ("other code goes on", |f| {
            asm!(f: throw;);
            f.map.unfinished = Some(f.here());
        }),
    ];
    for (why, wrong) in wrong {
        let holes = catches(HoleKind::Unfinished, |arch, fault| {
            caught(large(arch, fault.pick(overflow as Code, wrong)))
        });
        assert!(holes.iter().all(|hole| hole.to_string().contains(why)), "{}", holes[0]);
    }
}

#[test]
fn an_unfinished_frame_can_still_be_walked() {
    catches(HoleKind::SavedRegister, |arch, fault| {
        caught(large(arch, |f| {
            asm!(f: mov fault.pick(A1, Saved), Context;);
            overflow(f);
        }))
    });
}
