//! The emulator's own checks can fail: hand-written code that breaks a rule does not get by.

use rootwise::reference::GcStress;
use rootwise::{Features, Target};
use rootwise_fuzz::disassembly;

use crate::support::{Built, options, parse, runtime};

/// Runs a `main` whose first instructions are these, and then returns. The function that it
/// replaces is a leaf without roots, so the map still fits.
fn run(target: Target, features: Features, instructions: &[u8]) -> String {
    let body = "n = mul n, n\n".repeat(20);
    let module = parse(&format!("func main(n: i64) -> i64 {{\n{body}return n\n}}"));
    let mut built = Built::new(&module, options(target), runtime(Some(GcStress::Instruction)));
    let ret = disassembly::decode(&built.code[0]).pop().unwrap().offsets;
    let bytes = &mut built.code[0].bytes;
    bytes.copy_within(ret.start as usize..ret.end as usize, instructions.len());
    bytes[..instructions.len()].copy_from_slice(instructions);
    built.options.features = features;
    built.run(&[0x0ff0])
}

fn words(target: Target, words: &[u32]) -> String {
    let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    run(target, Features::NONE, &bytes)
}

fn x64(bytes: &[u8]) -> String {
    run(Target::X64, Features::NONE, bytes)
}

#[test]
fn a_misaligned_stack_is_seen() {
    let expected = "error: the stack pointer is misaligned in `main`\n";
    // sub sp, sp, #8
    assert_eq!(words(Target::Arm64, &[0xd100_23ff]), expected);
    // addi sp, sp, -8
    assert_eq!(words(Target::Riscv64, &[0xff81_0113]), expected);
}

#[test]
fn a_lost_callee_saved_register_is_seen() {
    let expected = "error: a callee-saved register is not restored in `main`\n";
    // mov rbx, rbp
    assert_eq!(x64(&[0x48, 0x89, 0xeb]), expected);
    // mov x18, x19, and then fmov d8, d9
    assert_eq!(words(Target::Arm64, &[0xaa13_03f2]), expected);
    assert_eq!(words(Target::Arm64, &[0x1e60_4128]), expected);
    // mv s1, s0
    assert_eq!(words(Target::Riscv64, &[0x0004_0493]), expected);
}

#[test]
fn only_x64_has_a_red_zone() {
    // mov [rsp-8], rdi; mov rax, [rsp-8]
    assert_eq!(x64(&[0x48, 0x89, 0x7c, 0x24, 0xf8, 0x48, 0x8b, 0x44, 0x24, 0xf8]), "4080\n");
    let junk = format!("{}\n", 0xbad0_bad0_bad0_bad1_u64 as i64);
    // stur x0, [sp, #-8]; ldur x0, [sp, #-8]
    assert_eq!(words(Target::Arm64, &[0xf81f_83e0, 0xf85f_83e0]), junk);
    // sd a0, -8(sp); ld a0, -8(sp)
    assert_eq!(words(Target::Riscv64, &[0xfea1_3c23, 0xff81_3503]), junk);
}

#[test]
fn a_halt_is_an_illegal_instruction() {
    let expected = "error: illegal instruction in `main`\n";
    // ud2, brk #1, ebreak, and two of c.unimp
    assert_eq!(x64(&[0x0f, 0x0b]), expected);
    assert_eq!(words(Target::Arm64, &[0xd420_0020]), expected);
    assert_eq!(words(Target::Riscv64, &[0x0010_0073]), expected);
    assert_eq!(words(Target::Riscv64, &[0]), expected);
}

#[test]
fn an_extension_runs_only_if_it_was_asked_for() {
    // cpop a0, a0
    let cpop = 0x6025_1513_u32;
    assert_eq!(run(Target::Riscv64, Features::ALL, &cpop.to_le_bytes()), "8\n");
    assert_eq!(words(Target::Riscv64, &[cpop]), "error: illegal instruction in `main`\n");
}
