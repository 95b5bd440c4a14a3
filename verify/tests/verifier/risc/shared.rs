//! Roots, calls and the registers that the platform keeps.

use rootwise_gcinfo::RegSet;
use rootwise_gcinfo::facts::{Conversion, Passing};

use crate::asm::risc::*;

/// A call that may collect, and whose convention says that it preserves every register.
fn preserving_call(f: &mut Function) {
    let mut callee = f.signature(&[], None);
    callee.clobbers = RegSet::EMPTY;
    asm!(f: invoke callee;);
}

#[test]
fn a_root_in_a_saved_register_is_reported_as_what_it_is() {
    for (wrong, hole) in
        [(UNREPORTED, HoleKind::Unreported), (Some(Tagged), HoleKind::WrongKindReported)]
    {
        catches(hole, |f, fault| {
            asm!(f: takes &[Some(Ref)]; returns Ref; prolog 16; store Saved, Sp, 8;);
            let saved = f.reg(Saved);
            f.map.frame.saved.insert(saved, -24);
            asm!(f:
                mov Saved, A0;
                root Saved, fault.pick(Some(Ref), wrong);
                poll;
                mov A0, Saved;
                load Saved, Sp, 8;
                epilog;
            );
        });
    }
}

#[test]
fn an_address_temporary_into_an_object_is_an_interior_root() {
    for (wrong, hole) in [(UNREPORTED, HoleKind::Unreported), (Some(Ref), HoleKind::InteriorAsRef)]
    {
        catches(hole, |f, fault| {
            asm!(f:
                takes &[Some(Ref)];
                root A0, Ref;
                allow_stops;
                constant Scratch, 100_000;
                add Scratch, A0, Scratch;
                root Scratch, fault.pick(Some(Interior), wrong);
                access SCALAR;
                load A1, Scratch, 8;
                forbid_stops;
                ret;
            );
        });
    }
}

#[test]
fn a_veneer_destroys_its_registers_whatever_the_callee_preserves() {
    for lost in [Scratch, Veneer, Link] {
        catches(HoleKind::JunkReported, |f, fault| {
            let home = fault.pick(A1, lost);
            asm!(f: takes &[Some(Ref)]; prolog 0; mov home, A0; root home, Ref;);
            preserving_call(f);
            asm!(f: epilog;);
        });
    }
}

#[test]
fn an_argument_does_not_get_past_a_veneer() {
    catches(HoleKind::JunkUsed, |f, fault| {
        let (home, mut callee) = (fault.pick(A1, Veneer), f.signature(&[SCALAR], None));
        callee.params[0].0 = Passing::Reg(f.reg(home));
        asm!(f: prolog 0; constant home, 1; invoke callee; epilog;);
    });
}

#[test]
fn a_call_loses_the_link_register() {
    catches(HoleKind::ReturnAddress, |f, fault| {
        let mut callee = f.signature(&[], None);
        (callee.clobbers, callee.collects) = (RegSet::EMPTY, false);
        asm!(f: mov A1, Link; invoke callee; mov Link, fault.pick(A1, Link); ret;);
    });
}

#[test]
fn a_leaf_that_can_stop_keeps_its_return_address_in_the_link_register() {
    catches(HoleKind::ReturnAddress, |f, fault| {
        asm!(f: mov A1, Link; allow_stops; mov fault.pick(A0, Link), Zero; nop; forbid_stops;);
        asm!(f: mov Link, A1; ret;);
    });
}

#[test]
fn the_platforms_register_is_kept_whatever_the_facts_say() {
    catches(HoleKind::SavedRegister, |f, fault| {
        let platform = f.reg(Platform);
        f.facts.convention.clobbers = f.facts.convention.clobbers.with(platform);
        let callee = f.facts.convention.clone();
        asm!(f: prolog 0; invoke callee; mov fault.pick(A0, Platform), Zero; epilog;);
    });
}

#[test]
fn the_stack_pointer_is_always_aligned() {
    catches(HoleKind::StackPointer, |f, fault| {
        let bytes = fault.pick(16, 8);
        f.map.frame.size = 16;
        asm!(f: addi Sp, Sp, -bytes; store A0, Sp, 0; addi Sp, Sp, bytes; ret;);
    });
}

#[test]
fn a_function_pops_its_own_arguments() {
    catches(HoleKind::StackPointer, |f, fault| {
        (f.facts.convention.popped, f.map.frame.popped) = (32, 32);
        asm!(f: addi Sp, Sp, fault.pick(32, 16); ret;);
    });
}

#[test]
fn the_zero_register_is_null_and_discards_what_it_is_given() {
    catches(HoleKind::WrongKindUsed, |f, fault| {
        asm!(f: takes &[SCALAR]; returns Ref; mov Zero, A0; mov A0, fault.pick(Zero, A0); ret;);
    });
}

#[test]
fn a_load_into_the_zero_register_uses_only_its_address() {
    catches(HoleKind::StrayAccess, |f, fault| {
        asm!(f: takes &[Some(Ref)]; prolog 16; store A0, Sp, 0; poll;);
        asm!(f: load Zero, Sp, fault.pick(0, -8); epilog;);
    });
}

#[test]
fn the_zero_registers_number_is_no_root() {
    for arch in ARCHES {
        let function = assemble(arch, |f| asm!(f: root Zero, Ref; allow_stops; ret;));
        let reported = function.map.changes[0].root.location;
        assert_eq!(function.verify().unwrap()[0].location, Some(reported));
    }
}

#[test]
fn a_tag_comes_off_the_first_source() {
    catches(HoleKind::WrongKindUsed, |f, fault| {
        let [word, tag] = fault.pick([A0, A1], [A1, Zero]);
        asm!(f: takes &[Some(Tagged), SCALAR]; returns Ref;);
        asm!(f: xor A0, word, tag; convert A0, Conversion::UnwrapRef; ret;);
    });
}

#[test]
fn arithmetic_on_pointers_must_be_tested_before_a_stopping_place() {
    catches(HoleKind::DerivedAcrossStop, |f, fault| {
        asm!(f: takes &[Some(Ref), Some(Ref)]; xor Scratch, A0, A1;);
        if fault.0 {
            asm!(f: allow_stops; nop; forbid_stops;);
        }
        asm!(f: bnez_by Scratch, 4; ret;);
    });
}

#[test]
fn a_null_test_is_a_use() {
    catches(HoleKind::Unreported, |f, fault| {
        asm!(f: takes &[Some(Ref)]; root A0, fault.pick(Some(Ref), UNREPORTED););
        asm!(f: allow_stops; bnez_by A0, 4; forbid_stops; ret;);
    });
}

#[test]
fn every_entry_of_a_jump_table_is_followed() {
    catches(HoleKind::WrongKindUsed, |f, fault| {
        let past_the_cases = f.pick(20, 14);
        asm!(f: takes &[Some(Ref), SCALAR]; returns Ref; bnez_by A1, past_the_cases;);
        let first = f.label();
        asm!(f: ret;);
        let second = f.label();
        asm!(f: mov A0, fault.pick(A0, A1); nop; ret;);
        asm!(f: switch A1, &[first, second];);
    });
}
