//! Objects that must stay alive, or stay in place.

use rootwise_gcinfo::facts::Conversion;
use rootwise_gcinfo::{Base, Location, Reg};
use rootwise_verify::Error;

use crate::asm::risc;
use crate::asm::x64::*;

/// The word below the saved frame pointer.
const SPILL: Location = Location::Stack { base: Base::CallerSp, offset: -24 };

#[test]
fn a_pointer_is_reported_until_it_is_kept_alive() {
    for kind in [Ref, Interior, Tagged] {
        catches(HoleKind::Unreported, |f, fault| {
            asm!(f: takes &[Some(kind)]; prolog &[rbx], 8; mov rbx, rdi;);
            asm!(f: root rbx, fault.pick(Some(kind), UNREPORTED); poll; keep_alive rbx; nop; epilog;);
        });
    }
    catches(HoleKind::Unreported, |f, fault| {
        asm!(f: takes &[Some(Ref)]; prolog &[], 16; mov qword_ptr(rbp - 8), rdi;);
        asm!(f: root -8, fault.pick(Some(Ref), UNREPORTED); poll; keep_alive SPILL; nop; epilog;);
    });
    risc::catches(HoleKind::Unreported, |f, fault| {
        asm!(f: takes &[Some(Ref)]; prolog 16; store risc::A0, risc::Sp, 8;);
        asm!(f: root -8, fault.pick(Some(Ref), UNREPORTED); poll; keep_alive SPILL; nop; epilog;);
    });
}

#[test]
fn only_a_pointer_is_kept_alive() {
    catches(HoleKind::WrongKindUsed, |f, fault| {
        asm!(f: takes &[fault.pick(Some(Ref), SCALAR)]; keep_alive rdi; nop; ret;);
    });
    catches(HoleKind::StrayAccess, |f, fault| {
        asm!(f: prolog &[], 16; mov qword_ptr(rbp - 8), 0; add rsp, fault.pick(8, 16););
        asm!(f: keep_alive SPILL; nop; leave; ret;);
    });
}

#[test]
fn a_use_names_a_place_at_a_nop() {
    let function = assemble(|f| asm!(f: takes &[Some(Ref)]; keep_alive rdi; ret;));
    assert_eq!(function.verify(), Err(Error::MisplacedFact { offset: 0 }));
    let word = |base, offset| Location::Stack { base, offset };
    for place in
        [Location::Reg(Reg::new(20)), word(Base::StackPointer, 0), word(Base::CallerSp, -4)]
    {
        let function = assemble(|f| asm!(f: keep_alive place; nop; ret;));
        assert!(matches!(function.verify(), Err(Error::MalformedFacts(_))), "{place:?}");
    }
}

#[test]
fn only_a_pinned_address_outlasts_a_collection() {
    for source in [rdi, rbp] {
        catches(HoleKind::DerivedAcrossStop, |f, fault| {
            asm!(f:
                takes &[Some(Ref)];
                prolog &[rbx], 8;
                mov rbx, source;
                convert rbx, fault.pick(Conversion::ToPinned, Conversion::ToRaw);
                poll;
                access SCALAR;
                mov eax, dword_ptr(rbx);
                epilog;
            );
        });
    }
}

#[test]
fn a_pinned_address_is_made_of_a_current_pointer() {
    catches(HoleKind::WrongKindUsed, |f, fault| {
        asm!(f: takes &[Some(fault.pick(Interior, Tagged))]; mov rax, rdi;);
        asm!(f: convert rax, Conversion::ToPinned; ret;);
    });
    catches(HoleKind::Unreported, |f, fault| {
        asm!(f: takes &[Some(Ref)]; root rdi, fault.pick(Some(Ref), UNREPORTED); allow_stops;);
        asm!(f: mov rax, rdi; convert rax, Conversion::ToPinned; ret;);
    });
}

#[test]
fn every_pointer_of_a_pinned_slot_is_reported_pinned() {
    let hole = catches(HoleKind::Unpinned, |f, fault| {
        asm!(f: prolog &[], 32; slot -24, 1, Some(Ref); slot -16, 2, Some(Ref););
        for word in [-24, -16, -8] {
            asm!(f: untracked word, 1, Ref; mov qword_ptr(rbp + word), 0;);
        }
        f.facts.slots[1].pinned = true;
        f.map.untracked[1].pinned = true;
        f.map.untracked[2].pinned = !fault.0;
        asm!(f: poll; epilog;);
    });
    assert!(hole.to_string().starts_with("[rbp-8] is in a pinned slot, but its root is not"));
}
