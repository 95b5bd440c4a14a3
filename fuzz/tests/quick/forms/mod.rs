//! Generated programs produce every form of instruction that each target can emit. The forms that
//! only vectors need have lists of their own, which the programs for each vector operation produce.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use rootwise::ir::{Module, VectorOp};
use rootwise::reference::ReferenceHost;
use rootwise::{Compiler, Target};
use rootwise_fuzz::disassembly::{self, Instruction};
use rootwise_fuzz::{Settings, vectors};

/// How many programs are tried: the least, and the most while a listed form is still missing.
const SEEDS: Range<u64> = 500..3000;

/// Each form, by the decoder's name for it, with the bytes of one such instruction.
type Produced = BTreeMap<String, Vec<u8>>;

static X64: LazyLock<Produced> = LazyLock::new(|| {
    produce(Target::X64, include_str!("x64.txt"), include_str!("x64-vectors.txt"))
});

fn forms(list: &str) -> BTreeSet<&str> {
    list.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace).collect()
}

fn compile(module: &Module, settings: Settings, produced: &mut Produced) {
    let host = ReferenceHost::new(module, &settings.runtime(None)).unwrap();
    let host = if settings.is_linked() { host.linked() } else { host };
    let mut options = settings.compiler();
    (options.verify, options.check_passes) = (false, false);
    for code in Compiler::new(options).compile_module(module, &host).unwrap() {
        for Instruction { offsets, form, .. } in disassembly::decode(&code) {
            let bytes = &code.bytes[offsets.start as usize..offsets.end as usize];
            produced.entry(form).or_insert_with(|| bytes.to_vec());
        }
    }
}

/// Compiles programs, and checks that the forms produced are exactly those in the two lists.
fn produce(target: Target, list: &str, vector_list: &str) -> Produced {
    let (mut listed, mut produced) = (forms(list), Produced::new());
    let mut missing = listed.clone();
    for seed in 0..SEEDS.end {
        if seed >= SEEDS.start && missing.is_empty() {
            break;
        }
        let settings = Settings::seeded(seed).on(target);
        compile(&settings.generator().seeded(seed), settings, &mut produced);
        missing.retain(|&form| !produced.contains_key(form));
    }

    for module in VectorOp::ALL.iter().map(|&op| vectors::program(op)) {
        compile(&module, Settings::seeded(0).on(target), &mut produced);
    }
    listed.extend(forms(vector_list));
    let found: BTreeSet<_> = produced.keys().map(String::as_str).collect();
    missing.extend(&listed - &found);
    let unlisted = &found - &listed;
    assert!(
        missing.is_empty() && unlisted.is_empty(),
        "never produced, so extend the generator: {missing:?}\nin no list of {target}: {unlisted:?}"
    );
    produced
}

#[test]
fn x64() {
    LazyLock::force(&X64);
}

#[test]
fn arm64() {
    produce(Target::Arm64, include_str!("arm64.txt"), include_str!("arm64-vectors.txt"));
}

#[test]
fn riscv64() {
    produce(Target::Riscv64, include_str!("riscv64.txt"), "");
}

/// The escape bytes and the opcode of an x64 instruction.
fn opcode(instruction: &[u8]) -> Vec<u8> {
    match instruction {
        [0x40..=0x4f | 0x66 | 0xf0 | 0xf2 | 0xf3, rest @ ..] => opcode(rest),
        [0x0f, 0x38 | 0x3a, ..] => instruction[..3].to_vec(),
        [0x0f, ..] => instruction[..2].to_vec(),
        _ => instruction[..1].to_vec(),
    }
}

/// The list cannot know of an encoding that is neither listed nor produced, but the source does.
#[test]
fn each_opcode_that_the_x64_encoder_spells_out_is_produced() {
    let spellings: [(&str, &[u8]); 7] = [
        ("Opcode::new(0x", &[]),
        ("Opcode::two(0x", &[0x0f]),
        ("Opcode::scalar(0x", &[0x0f]),
        ("Opcode::three(0x", &[0x0f, 0x3a]),
        ("short_or_long(0x", &[]),
        (".byte(0x", &[]),
        // The SSE operations are numbered by their opcodes.
        (" = 0x", &[0x0f]),
    ];
    let opcodes: BTreeSet<_> = X64.values().map(|bytes| opcode(bytes)).collect();
    let mut count = 0;
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../codegen-x64/src");
    let encoders = fs::read_dir(root.join("emit")).unwrap().map(|entry| entry.unwrap().path());
    // `encoding.rs` has the prefixes and the addressing bytes.
    let encoders = encoders.filter(|path| !path.ends_with("encoding.rs"));
    for path in encoders.chain([root.join("inst/mod.rs")]) {
        let source = fs::read_to_string(&path).unwrap();
        for (spelling, escape) in spellings {
            // A byte that is joined to something is the base of a family, which the list covers.
            for rest in source.split(spelling).skip(1).filter(|rest| !rest[2..].starts_with(" |")) {
                let byte = u8::from_str_radix(&rest[..2], 16).unwrap();
                // The low three bits of these name a register.
                let has_register = matches!((escape, byte), ([], 0x50 | 0x58 | 0xb8) | ([_], 0xc8));
                let mut family = byte..=byte + if has_register { 7 } else { 0 };
                assert!(
                    family.any(|byte| opcodes.contains(&[escape, &[byte]].concat())),
                    "no generated program reaches `{spelling}{byte:02x}` in {}",
                    path.display()
                );
                count += 1;
            }
        }
    }
    assert!(count > 40, "only {count} opcodes were found: has their spelling changed?");
}
