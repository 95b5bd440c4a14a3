//! SSE, and accesses of every width to slots that hold structs.

use iced_x86::{CpuidFeature, Decoder, InstructionInfoFactory, OpAccess, Register};
use rootwise_verify::Error;

use crate::asm::x64::*;

/// Every encoding in the opcode maps that SSE uses, on registers 1 and 2 or on `[rbp-32]`.
fn encodings() -> impl Iterator<Item = (Vec<u8>, iced_x86::Instruction)> {
    let prefixes: [&[u8]; 4] = [&[], &[0x66], &[0xf2], &[0xf3]];
    let maps: [&[u8]; 6] =
        [b"\x0f", b"\x0f\x38", b"\x0f\x3a", b"\x48\x0f", b"\x48\x0f\x38", b"\x48\x0f\x3a"];
    let operands: [&[u8]; 4] = [&[0xca], &[0xd2], &[0xf2], &[0x4d, -32i8 as u8]];
    let starts =
        prefixes.into_iter().flat_map(move |prefix| maps.map(|map| [prefix, map].concat()));
    starts.flat_map(move |start| {
        let rests = (0..=255).flat_map(move |opcode| operands.map(|operand| (opcode, operand)));
        rests.map(move |(opcode, operand)| {
            let mut bytes = [&start, &[opcode][..], operand, &[1; 8]].concat();
            let inst = Decoder::new(64, &bytes, 0).decode();
            bytes.truncate(inst.len());
            (bytes, inst)
        })
    })
}

/// Runs `bytes` with a ref in each of `refs` and scalars in the other argument registers, and a ref
/// in one word of the frame. It then returns those in `kept`, and the word if that is to be kept.
fn run(
    bytes: &[u8],
    refs: &[AsmRegister64],
    kept: &[AsmRegister64],
    (word, keeps_word): (i32, bool),
) -> Result<Vec<HoleKind>, Error> {
    let function = assemble(|f| {
        let kind = |register| refs.contains(&register).then_some(Ref);
        asm!(f: takes &[Some(Ref), kind(rsi), kind(rdx), kind(rcx)]; prolog &[], 32;);
        asm!(f: mov qword_ptr(rbp - 32), 0; mov qword_ptr(rbp - 24), 0;);
        asm!(f: mov qword_ptr(rbp - 32 + 8 * word), rdi; db bytes;);
        if keeps_word {
            asm!(f: mov rdi, qword_ptr(rbp - 32 + 8 * word););
        }
        let results = kept.iter().chain([&rdi]).map(|&register| (reg(register), Some(Ref)));
        f.facts.convention.results = results.collect();
        asm!(f: epilog;);
    });
    Ok(function.verify()?.iter().map(|hole| hole.kind).collect())
}

#[test]
fn sse_reads_and_writes_what_the_decoder_says() {
    use CpuidFeature::{SSE, SSE2, SSE3, SSE4_1, SSSE3};

    let (mut factory, mut accepted) = (InstructionInfoFactory::new(), 0);
    let wrong = Ok(vec![HoleKind::WrongKindUsed]);
    for (bytes, inst) in encodings() {
        let info = factory.info(&inst);
        let registers = || info.used_registers().iter();
        let is_conversion = inst.to_string().starts_with("cvt");
        if !is_conversion
            && !registers().any(|used| used.register().is_xmm() || used.register().is_mm())
        {
            continue;
        }
        let is_known = matches!(inst.cpuid_features(), [SSE | SSE2 | SSE3 | SSSE3 | SSE4_1])
            && registers().all(|used| !used.register().is_mm() && used.register() != Register::RDI);
        if !is_known {
            let verdict = run(&bytes, &[], &[], (2, false));
            assert!(matches!(verdict, Err(Error::UnknownInstruction { .. })), "{inst}");
            continue;
        }
        accepted += 1;

        let access = |general: AsmRegister64| {
            let used = registers().find(|used| used.register().full_register() == general.into());
            used.map(|used| used.access())
        };
        for general in [rcx, rdx, rsi] {
            let [used, kept] =
                [&[][..], &[general]].map(|kept| run(&bytes, &[general], kept, (2, true)));
            let expected = match access(general) {
                None => [Ok(vec![]), Ok(vec![])],
                Some(OpAccess::Write) => [Ok(vec![]), wrong.clone()],
                Some(OpAccess::Read) => [wrong.clone(), wrong.clone()],
                Some(other) => panic!("{inst} has {other:?}"),
            };
            assert_eq!([used, kept], expected, "{inst}");
        }
        for memory in info.used_memory() {
            let last = (memory.memory_size().size() as i32 - 1) / 8;
            let is_write = memory.access() == OpAccess::Write;
            assert_eq!(run(&bytes, &[], &[], (last + 1, true)), Ok(vec![]), "{inst}");
            assert_eq!(run(&bytes, &[], &[], (last, true)), wrong, "{inst}");
            assert_eq!(run(&bytes, &[], &[], (last, false)) != wrong, is_write, "{inst}");
        }
    }
    assert!(accepted > 1000, "{accepted}");
}

#[test]
fn avx_is_refused() {
    let function = assemble(|f| asm!(f: vpaddd xmm0, xmm1, xmm2; ret;));
    assert!(matches!(function.verify(), Err(Error::UnknownInstruction { .. })));
}

/// A slot of five words, of which the middle one holds a ref.
fn struct_slot(f: &mut Function) {
    asm!(f: prolog &[], 48; slot -40, 5, Some(Ref););
    let pointers = &mut f.facts.slots[0].pointers[0];
    (pointers.offset, pointers.words) = (16, 1);
}

#[test]
fn a_scalar_access_of_any_width_and_alignment_may_touch_all_but_the_pointers() {
    type Access = fn(&mut Function, i32);
    let accesses: [(i32, Access); 7] = [
        (1, |f, at| asm!(f: mov byte_ptr(rbp + at), 1;)),
        (2, |f, at| asm!(f: movzx eax, word_ptr(rbp + at);)),
        (4, |f, at| asm!(f: pextrd dword_ptr(rbp + at), xmm0, 1;)),
        (8, |f, at| asm!(f: mov rax, qword_ptr(rbp + at);)),
        (8, |f, at| asm!(f: pmovzxbw xmm0, qword_ptr(rbp + at);)),
        (16, |f, at| asm!(f: movups xmm0, xmmword_ptr(rbp + at);)),
        (16, |f, at| asm!(f: movdqu xmmword_ptr(rbp + at), xmm0;)),
    ];
    for (bytes, access) in accesses {
        for at in -41..=1 - bytes {
            let function = assemble(|f| {
                struct_slot(f);
                asm!(f: access SCALAR;);
                access(f, at);
                asm!(f: epilog;);
            });
            let hole = function.verify().unwrap().first().map(|hole| hole.kind);
            let is_outside = at < -40 || at + bytes > 0;
            let touches_pointer = at < -16 && at + bytes > -24;
            let expected = (touches_pointer.then_some(HoleKind::WrongKindUsed))
                .or(is_outside.then_some(HoleKind::StrayAccess));
            assert_eq!(hole, expected, "{bytes} bytes at {at}");
        }
    }
}

#[test]
fn an_unaligned_spill_overwrites_three_words() {
    for word in [-32, -24, -16] {
        catches(HoleKind::ScalarReported, |f, fault| {
            let word = fault.pick(-8, word);
            asm!(f: takes &[Some(Ref)]; prolog &[], 32; mov qword_ptr(rbp + word), rdi;);
            asm!(f: root word, Ref; movups xmmword_ptr(rbp - 28), xmm0; poll; epilog;);
        });
    }
}

#[test]
fn a_spill_neither_lands_in_a_slot_nor_comes_from_one() {
    let spills: [fn(&mut Function); 2] = [
        |f| asm!(f: movups xmmword_ptr(rbp - 28), xmm0;),
        |f| asm!(f: movups xmm0, xmmword_ptr(rbp - 28);),
    ];
    for spill in spills {
        let function = assemble(|f| {
            asm!(f: prolog &[], 32; slot -24, 1, SCALAR;);
            spill(f);
            asm!(f: epilog;);
        });
        assert!(matches!(function.verify(), Err(Error::MissingFact { .. })));
    }
}

#[test]
fn a_vector_access_moves_no_pointers() {
    let function = assemble(|f| asm!(f: access Ref; movups xmm0, xmmword_ptr(r15); ret;));
    assert_eq!(function.verify(), Err(Error::MisplacedFact { offset: 0 }));
    catches(HoleKind::WrongKindUsed, |f, fault| {
        asm!(f: takes &[Some(Ref)]; access fault.pick(SCALAR, Some(Ref)););
        asm!(f: pinsrq xmm0, qword_ptr(rdi), 1; ret;);
    });
}
