//! Code that a linker rewrites: thread-local sequences, and loads of addresses.

use rootwise_gcinfo::facts::{Fact, Passing};
use rootwise_gcinfo::{Arch, Location, Reg};
use rootwise_verify::Error;

use crate::asm::risc::{self, Assembled, HoleKind, Interior, Ref, SCALAR};
use crate::asm::x64::{self, Assembler, Listing, rax, rdi};

pub(crate) const X64: [&[u8]; 3] = [
    // lea rdi, [rip+N]; call __tls_get_addr
    b"\x66\x48\x8d\x3d\0\0\0\0\x66\x66\x48\xe8\0\0\0\0",
    // mov rax, fs:[0]; add rax, [rip+N]
    b"\x64\x48\x8b\x04\x25\0\0\0\0\x48\x03\x05\x10\x2e\0\0",
    // mov rax, fs:[0]; lea rax, [rax-8]
    b"\x64\x48\x8b\x04\x25\0\0\0\0\x48\x8d\x80\xf8\xff\xff\xff",
];

const ARM64: [[u32; 6]; 4] = [
    // mrs x1, tpidr_el0; adrp x0; ldr x2, [x0]; add x0, x0, 0; blr x2; add x0, x1, x0
    [0xd53b_d041, 0x9000_0000, 0xf940_0002, 0x9100_0000, 0xd63f_0040, 0x8b00_0020],
    // The same, relocated.
    [0xd53b_d041, 0xf000_00e0, 0xf940_0c02, 0x9100_6000, 0xd63f_0040, 0x8b00_0020],
    // adrp x0; ldr x0, [x0, N]; nop; nop
    [0xd53b_d041, 0xf000_00e0, 0xf947_e800, 0xd503_201f, 0xd503_201f, 0x8b00_0020],
    // movz x0, 0, lsl 16; movk x0, 0x18; nop; nop
    [0xd53b_d041, 0xd2a0_0000, 0xf280_0300, 0xd503_201f, 0xd503_201f, 0x8b00_0020],
];

const RISCV64: [[u32; 4]; 2] = [
    // auipc a0; addi a0, a0; auipc ra; jalr ra
    [0x0000_0517, 0x0005_0513, 0x0000_0097, 0x0000_80e7],
    // The same, relocated.
    [0x0000_2517, 0xa545_0513, 0xffff_f097, 0x7c00_80e7],
];

/// Every form of the sequence on every architecture.
fn forms() -> Vec<(Arch, Vec<u8>)> {
    let bytes = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect();
    (X64.into_iter().map(|form| (Arch::X64, form.to_vec())))
        .chain(ARM64.map(|form| (Arch::Arm64, bytes(&form))))
        .chain(RISCV64.map(|form| (Arch::Riscv64, bytes(&form))))
        .collect()
}

/// A function with the sequence and a stopping place on each side of it. `kept` holds a ref
/// throughout. The function returns the variable's address.
fn around(arch: Arch, form: &[u8], kept: Option<Reg>) -> Assembled {
    fn declare<A: Assembler>(f: &mut Listing<A>, kept: Option<Reg>) {
        let result = f.signature(&[], Some(Ref)).results[0].0;
        let convention = &mut f.facts.convention;
        convention.results = vec![(result, SCALAR)];
        if let Some(reg) = kept {
            convention.params.push((Passing::Reg(reg), Some(Ref)));
            convention.clobbers = convention.clobbers.with(reg);
            asm!(f: root Location::Reg(reg), Ref;);
        }
        asm!(f: allow_stops; fact Fact::ThreadLocal;);
    }

    let mut function = match arch {
        Arch::X64 => x64::assemble(|f| {
            asm!(f: prolog &[], 0;);
            declare(f, kept);
            asm!(f: db form; nop; forbid_stops; epilog;);
        }),
        _ => risc::assemble(arch, |f| {
            asm!(f: prolog 0;);
            declare(f, kept);
            form.as_chunks().0.iter().for_each(|&word| asm!(f: inst u32::from_le_bytes(word);));
            asm!(f: nop; forbid_stops; epilog;);
        }),
    };
    let whole = function.map.interruptible[0].clone();
    function.map.interruptible = vec![
        whole.start..whole.start + arch.code_unit(),
        whole.start + form.len() as u32..whole.end,
    ];
    function
}

fn kinds(function: &Assembled) -> Vec<HoleKind> {
    function.verify().unwrap().iter().map(|hole| hole.kind).collect()
}

#[test]
fn every_form_destroys_what_any_form_does() {
    for (arch, form) in forms() {
        around(arch, &form, None).passes();
        let (destroyed, preserved): (&[u8], &[u8]) = match arch {
            Arch::X64 => (&[1, 2, 6, 7, 8, 9, 10, 11], &[3, 12, 13, 14]),
            Arch::Arm64 => (&[1, 2, 16, 17], &[3, 8, 15, 19, 27]),
            _ => (&[5, 6, 7, 11, 14, 17, 28, 31], &[9, 18, 26]),
        };
        let keeping = |&number: &u8| kinds(&around(arch, &form, Some(Reg::new(number))));
        destroyed.iter().for_each(|reg| assert_eq!(keeping(reg), [HoleKind::JunkReported]));
        preserved.iter().for_each(|reg| assert_eq!(keeping(reg), []));
    }
}

#[test]
fn no_thread_stops_inside_any_form() {
    for (arch, form) in forms() {
        let second = if arch == Arch::X64 { 8 } else { 4 };
        for inside in (second..form.len() as u32).step_by(arch.code_unit() as usize) {
            let mut function = around(arch, &form, None);
            let stop = function.map.interruptible[0].start + inside;
            function.map.interruptible.insert(1, stop..stop + arch.code_unit());
            assert_eq!(kinds(&function), [HoleKind::CollectsInNoGc], "{arch:?} at {inside}");
        }
    }
}

#[test]
fn a_sequence_needs_the_frame_that_a_call_would() {
    x64::catches(HoleKind::StackPointer, |f, fault| {
        asm!(f: prolog &[], fault.pick(16, 8); fact Fact::ThreadLocal; db X64[2]; epilog;);
    });
    risc::catches(HoleKind::ReturnAddress, |f, fault| {
        asm!(f: prolog 0;);
        if fault.0 {
            asm!(f: drop_frame;);
        }
        asm!(f: fact Fact::ThreadLocal;);
        f.pick(&ARM64[3][..], &RISCV64[0]).iter().for_each(|&word| asm!(f: inst word;));
        if !fault.0 {
            asm!(f: drop_frame;);
        }
        asm!(f: ret;);
    });
}

#[test]
fn no_jump_enters_a_sequence() {
    for (form, second) in X64.into_iter().zip([8, 9, 9]) {
        let function =
            x64::assemble(|f| asm!(f: db &[0xeb, second]; fact Fact::ThreadLocal; db form; ret;));
        assert!(matches!(function.verify(), Err(Error::BadJump { .. })));
    }
    for arch in risc::ARCHES {
        let function = risc::assemble(arch, |f| {
            asm!(f: bnez_by risc::Context, 12; fact Fact::ThreadLocal;);
            f.pick(&ARM64[0][..], &RISCV64[0]).iter().for_each(|&word| asm!(f: inst word;));
            asm!(f: ret;);
        });
        assert!(matches!(function.verify(), Err(Error::BadJump { .. })));
    }
}

#[test]
fn a_sequence_with_another_register_or_opcode_is_refused() {
    for (arch, form) in forms() {
        // Bits of each instruction that no relocation covers.
        let bits: Vec<usize> = match arch {
            Arch::X64 if form[0] == 0x66 => vec![8 * 2 + 1, 8 * 3 + 3, 8 * 11],
            Arch::X64 => {
                vec![0, 8 * 2 + 1, 8 * 3 + 3, 8 * 5 + 3, 8 * 9 + 2, 8 * 10 + 1, 8 * 11 + 3]
            }
            Arch::Arm64 => (0..6).map(|n| 32 * n).chain([5, 32 * 2 + 30, 32 * 5 + 16]).collect(),
            _ => (0..4).map(|n| 32 * n + 8).chain([5, 32 + 15, 32 * 3 + 16]).collect(),
        };
        for bit in bits {
            let mut form = form.clone();
            form[bit / 8] ^= 1 << (bit % 8);
            let verdict = around(arch, &form, None).verify();
            assert!(matches!(verdict, Err(Error::MisplacedFact { .. })), "{form:x?}: {verdict:?}");
        }
        let mut cut = around(arch, &form, None);
        cut.map.code_len = cut.map.interruptible.pop().unwrap().start - 4;
        assert!(matches!(cut.verify(), Err(Error::MisplacedFact { .. })));
    }
}

#[test]
fn a_sequence_needs_its_fact() {
    for (arch, form) in forms() {
        let mut function = around(arch, &form, None);
        function.facts.notes.clear();
        assert!(function.verify().is_err());
    }
}

#[test]
fn a_scalar_load_may_have_become_an_address() {
    let is_accepted = |function: Assembled| match function.verify() {
        Err(Error::MisplacedFact { .. }) => false,
        verdict => verdict.unwrap().is_empty(),
    };
    for (bytes, accepted) in [
        (b"\x48\x8b\x05\x10\0\0\0", true),  // mov rax, [rip+16]
        (b"\x48\x8d\x05\x10\0\0\0", true),  // lea rax, [rip+16]
        (b"\x48\xc7\xc0\x10\0\0\0", true),  // mov rax, 16
        (b"\x49\x8d\x87\x10\0\0\0", false), // lea rax, [r15+16]
    ] {
        let load = |kind| x64::assemble(|f| asm!(f: access kind; db bytes; ret;));
        assert_eq!(is_accepted(load(SCALAR)), accepted, "{bytes:x?}");
        assert_eq!(is_accepted(load(Some(Ref))), bytes[1] == 0x8b, "{bytes:x?}");
    }
    let copy =
        x64::assemble(|f| asm!(f: takes &[Some(Interior)]; access SCALAR; mov rax, rdi; ret;));
    assert!(!is_accepted(copy));

    for ([first, second], accepted) in [
        ([0x9000_0000, 0x9100_4000], true),  // adrp x0; add x0, x0, 16
        ([0xd503_201f, 0x1000_0080], true),  // nop; adr x0
        ([0x9000_0001, 0x9100_4000], false), // adrp x1; add x0, x0, 16
    ] {
        let load = |kind| {
            risc::assemble(Arch::Arm64, |f| asm!(f: inst first; access kind; inst second; ret;))
        };
        assert_eq!(is_accepted(load(SCALAR)), accepted, "{second:x}");
        assert!(!is_accepted(load(Some(Ref))));
    }
}

#[test]
fn a_call_through_a_cell_may_have_become_direct() {
    x64::passes(|f| {
        let callee = x64::signature(&[], None);
        asm!(f: prolog &[], 0; access SCALAR; invoke callee.clone(); drop_frame;);
        asm!(f: access SCALAR; tail_call callee; db &x64::JUMP; nop;);
    });
}
