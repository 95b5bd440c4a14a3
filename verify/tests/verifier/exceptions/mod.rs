//! Exceptional edges, on all three architectures.

mod faults;
mod floats;
mod funclets;
mod handlers;
mod resumes;
mod unfinished;

use rootwise_gcinfo::{Arch, HandlerKind};

use crate::asm::portable::*;

const CATCH_ALL: HandlerKind = HandlerKind::Catch { class: None };

/// The words of a [`frame`].
const REF_SLOT: i32 = -16;
const SCALAR_SLOT: i32 = -8;
const SPILL: i32 = -24;

/// Takes a ref and a scalar, and leaves the ref in its slot.
fn frame(f: &mut Function) {
    asm!(f:
        takes &[Some(Ref), SCALAR];
        prolog 48;
        slot REF_SLOT, 1, Some(Ref);
        slot SCALAR_SLOT, 1, SCALAR;
        untracked REF_SLOT, 1, Ref;
        access Ref;
        store_local A0, Fp, REF_SLOT;
    );
}

/// A main part with one protected call, and a resume of its own.
fn one_try(arch: Arch) -> Assembled {
    assemble(arch, |f| {
        frame(f);
        asm!(f: guard 0; poll; epilog; resume 0; epilog;);
    })
}

/// Adds handler 0, which catches everything and goes to the first resume.
fn caught(main: Assembled) -> Assembled {
    let resume = main.resume(0);
    main.handler(CATCH_ALL, 0, None, None).catch_to(resume)
}

/// [`one_try`], with a catch that has a frame and runs `body`.
fn catching(arch: Arch, body: impl FnOnce(&mut Function)) -> Assembled {
    let main = one_try(arch).handler(CATCH_ALL, 0, None, None);
    let resume = main.resume(0);
    main.catch(|f| {
        asm!(f: prolog 16;);
        body(f);
        asm!(f: resume_at resume; epilog;);
    })
}

/// A filtered catch inside a fault handler's `try`, with a `try` of its own. All of it is fully
/// interruptible, and there is a null check in each `try`.
pub(crate) fn everything(arch: Arch) -> Assembled {
    let checked_load = |f: &mut Function, handler| {
        asm!(f:
            access Ref;
            load_local A0, Fp, REF_SLOT;
            root A0, Ref;
            guard handler;
            may_fault;
            access SCALAR;
            load A0, A0, 8;
            root A0, UNREPORTED;
        );
    };
    let stub = |f: &mut Function, handler| {
        asm!(f: stub; allow_stops; guard handler; throw; halt;);
    };
    let main = assemble(arch, |f| {
        frame(f);
        asm!(f: allow_stops;);
        checked_load(f, 0);
        asm!(f: guard 0; poll; resume 0; guard 1; poll; forbid_stops; epilog;);
        stub(f, 0);
    });
    let resume = main.resume(0);
    let function = main
        .handler(HandlerKind::Filter { filter: 0 }, 1, Some(1), Some(1))
        .handler(HandlerKind::Fault, 2, None, None)
        .handler(HandlerKind::Catch { class: Some(-1) }, 3, None, None)
        .catch(|f| {
            let result = f.result();
            asm!(f: allow_stops; root A0, Ref; access SCALAR; load result, A0, 0;);
            asm!(f: forbid_stops; ret;);
        })
        .catch(|f| {
            asm!(f: prolog 16; allow_stops; root A0, Ref; access Ref; store_local A0, Fp, REF_SLOT;);
            checked_load(f, 2);
            asm!(f: resume 2; resume_at resume; forbid_stops; epilog;);
            stub(f, 2);
        })
        .funclet(|f| asm!(f: prolog 0; poll; epilog;));
    let inner = function.map.funclets[1].offset + function.facts.funclets[1].resumes[0].offset;
    function.catch_to(inner)
}

#[test]
fn nested_handlers_of_every_kind_pass() {
    for arch in ARCHES {
        everything(arch).passes();
    }
}

#[test]
fn thousands_of_calls_that_each_reach_thousands_of_catches() {
    const TRIES: u32 = 3000;
    for arch in ARCHES {
        let mut function = assemble(arch, |f| {
            frame(f);
            for handler in 0..TRIES {
                asm!(f: guard handler; poll; resume handler; access Ref; load_local A0, Fp, REF_SLOT;);
            }
            asm!(f: epilog;);
        });
        for n in 0..TRIES {
            let (outer, resume) = ((n + 1 < TRIES).then_some(n + 1), function.resume(n as usize));
            let kind = HandlerKind::Catch { class: Some(n.into()) };
            function = function.handler(kind, n, outer, outer).catch_to(resume);
        }
        function.passes();
    }
}
