//! Input that cannot be checked.

use rootwise_gcinfo::facts::Fact;
use rootwise_verify::{Error, Verifier};

use crate::asm::x64::*;
use crate::slots::large_frame;

#[track_caller]
fn refusal(build: impl FnOnce(&mut Function)) -> String {
    assemble(build).verify().unwrap_err().to_string()
}

#[test]
fn an_unknown_instruction_is_named() {
    assert_eq!(
        refusal(|f| asm!(f: nop; cpuid; ret;)),
        "the verifier does not know the instruction at 0x1: cpuid"
    );
    // It shares its name with a float move, but writes rsi and rdi.
    assert_eq!(
        refusal(|f| asm!(f: movsd; ret;)),
        "the verifier does not know the instruction at 0x0: movsd [rdi], [rsi]"
    );
}

#[test]
fn code_must_not_end_early() {
    assert_eq!(refusal(|f| asm!(f: nop;)), "the code is cut short at 0x1");
    assert_eq!(refusal(|f| asm!(f: ret; db &[0x48, 0x8b];)), "the code is cut short at 0x3");

    let mut function = assemble(|f| asm!(f: nop; ret;));
    function.code.pop();
    assert_eq!(function.verify(), Err(Error::Truncated { offset: 1 }));
}

#[test]
fn a_jump_must_land_on_an_instruction() {
    for (distance, target) in [(-4, -1), (-1, 2), (1, 4)] {
        let function = assemble(|f| asm!(f: nop; db &[0xeb, distance as u8]; ret;));
        assert_eq!(function.verify(), Err(Error::BadJump { offset: 1, target }));
    }
}

#[test]
fn a_jump_must_not_enter_a_counted_loop() {
    let function = assemble(|f| {
        large_frame(f, 1000, 512_000);
        asm!(f: db &[0xeb, -7i8 as u8];);
    });
    assert!(matches!(function.verify(), Err(Error::BadJump { .. })));
}

#[test]
fn each_missing_fact_is_named() {
    let needs = |fact| format!("the instruction at 0x0 needs {fact} fact");
    assert_eq!(refusal(|f| asm!(f: mov rax, qword_ptr(r15); ret;)), needs("an `Access`"));
    assert_eq!(refusal(|f| asm!(f: call r15; ret;)), needs("a `Call`"));
    assert_eq!(refusal(|f| asm!(f: jmp r15;)), needs("a `JumpTable`"));
}

#[test]
fn a_spill_must_not_land_in_a_slot() {
    let function = assemble(|f| {
        asm!(f: takes &[Some(Ref)]; prolog &[], 16; slot -8, 1, SCALAR;);
        asm!(f: mov qword_ptr(rbp - 8), rdi; epilog;);
    });
    assert!(matches!(function.verify(), Err(Error::MissingFact { offset: 8, .. })));
}

#[test]
fn a_fact_must_suit_its_instruction() {
    let misplaced = "the fact at 0x0 fits no instruction there";
    assert_eq!(refusal(|f| asm!(f: access Ref; ret;)), misplaced);
    assert_eq!(refusal(|f| asm!(f: fact Fact::Call(0); ret;)), misplaced);
    assert_eq!(refusal(|f| asm!(f: access Ref; mov eax, dword_ptr(r15); ret;)), misplaced);

    let mut function = assemble(|f| asm!(f: access Ref; mov rax, qword_ptr(r15); ret;));
    function.facts.notes[0].0 = 1;
    assert_eq!(function.verify(), Err(Error::MisplacedFact { offset: 1 }));
}

#[test]
fn facts_must_agree_with_each_other() {
    assert_eq!(
        refusal(|f| asm!(f: slot -16, 2, SCALAR; slot -8, 1, SCALAR; ret;)),
        "the facts are malformed: slots overlap or are out of order"
    );
    assert_eq!(
        refusal(|f| asm!(f: fact Fact::Call(3); call r15; ret;)),
        "the facts are malformed: a call names no callee"
    );
}

#[test]
fn gc_info_must_decode() {
    let function = assemble(|f| asm!(f: ret;));
    let result = Verifier::new().verify(&function.code, &[], &function.facts);
    assert!(matches!(result, Err(Error::GcInfo(_))));
}
