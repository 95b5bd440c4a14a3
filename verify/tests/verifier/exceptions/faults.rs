//! Accesses that are their own null checks, and their stubs.

use rootwise_gcinfo::facts::Fact;
use rootwise_verify::Error;

use super::*;

/// A protected load that may fault, and then `stub`.
fn checked_load(arch: Arch, stub: impl FnOnce(&mut Function)) -> Assembled {
    caught(assemble(arch, |f| {
        frame(f);
        asm!(f: guard 0; may_fault; access SCALAR; load A1, A0, 8; resume 0; epilog; stub;);
        stub(f);
    }))
}

fn plain_stub(f: &mut Function) {
    asm!(f: guard 0; throw; halt;);
}

#[test]
fn the_table_and_the_facts_have_the_same_null_checks() {
    let changes: [fn(&mut Assembled); 3] = [
        |function| function.map.faults.clear(),
        |function| {
            let stub = function.map.faults[0].stub;
            function.map.faults.insert(0, rootwise_gcinfo::Fault { offset: 0, stub });
        },
        |function| {
            let at = function.map.faults[0].offset;
            let is_kept = |&(offset, fact): &_| offset != at || matches!(fact, Fact::Access(_));
            function.facts.notes.retain(is_kept);
        },
    ];
    for change in changes {
        catches(HoleKind::WrongFault, |arch, fault| {
            let mut function = checked_load(arch, plain_stub);
            if fault.0 {
                change(&mut function);
            }
            function
        });
    }
}

#[test]
fn a_stub_runs_straight_to_a_call_that_throws() {
    let wrong: [fn(&mut Function); 5] = [
        |f| asm!(f: epilog;),
        |f| asm!(f: guard 0; poll;),
        |f| asm!(f: if_zero Context, |f| asm!(f: halt;);),
        |f| asm!(f: mov A0, Context;),
        |f| {
            let mut fatal = f.signature(&[], None);
            (fatal.collects, fatal.returns) = (false, false);
            asm!(f: invoke fatal;);
        },
    ];
    // One more instruction is one too many only for the longest stub.
    for (start, filler) in wrong.into_iter().zip([0, 0, 0, 15, 0]) {
        catches(HoleKind::WrongFault, |arch, fault| {
            checked_load(arch, |f| {
                if fault.0 {
                    start(f);
                }
                (0..filler).for_each(|_| asm!(f: mov A0, Context;));
                plain_stub(f);
            })
        });
    }
}

#[test]
fn a_stub_has_the_handler_of_its_access() {
    let holes = catches(HoleKind::WrongFault, |arch, fault| {
        checked_load(arch, |f| {
            if !fault.0 {
                asm!(f: guard 0;);
            }
            asm!(f: throw; halt;);
        })
    });
    assert!(holes[0].to_string().contains("its stub no handler, where the program has handler 0"));
}

#[test]
fn a_range_covers_the_access_too() {
    catches(HoleKind::WrongFault, |arch, fault| {
        let mut function = checked_load(arch, plain_stub);
        function.map.protected.drain(..fault.pick(0, 1));
        function
    });
}

#[test]
fn a_stub_finds_the_registers_as_they_were_before_the_access() {
    catches(HoleKind::ScalarReported, |arch, fault| {
        assemble(arch, |f| {
            frame(f);
            asm!(f: may_fault; access Ref; load A1, A0, 8; epilog; stub;);
            asm!(f: store_local fault.pick(A0, A1), Fp, SPILL; root SPILL, Ref; throw; halt;);
        })
    });
}

#[test]
fn nothing_faults_before_the_frame_is_whole() {
    catches(HoleKind::UnwrittenReported, |arch, fault| {
        assemble(arch, |f| {
            asm!(f: takes &[Some(Ref)]; prolog 16; slot -8, 1, Some(Ref); untracked -8, 1, Ref;);
            for is_store in [!fault.0, fault.0] {
                match is_store {
                    true => asm!(f: access Ref; store_local A0, Fp, -8;),
                    false => asm!(f: may_fault; access SCALAR; load A1, A0, 0;),
                }
            }
            asm!(f: epilog; stub; throw; halt;);
        })
    });
}

#[test]
fn a_stub_starts_at_an_instruction() {
    for arch in [Arch::X64, Arch::Riscv64] {
        let mut function = checked_load(arch, plain_stub);
        let fault = &mut function.map.faults[0];
        fault.stub += 2;
        let error = Error::BadJump { offset: fault.offset, target: fault.stub.into() };
        assert_eq!(function.verify(), Err(error));
    }
}
