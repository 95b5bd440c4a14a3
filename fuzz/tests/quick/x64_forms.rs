//! Generated programs produce every form of instruction that the x64 target can emit.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use rootwise::Compiler;
use rootwise::reference::ReferenceHost;
use rootwise_fuzz::Settings;
use rootwise_fuzz::disassembly::Disassembly;

const SEEDS: u64 = 3000;

#[derive(Default)]
struct Produced {
    /// The decoder's names.
    forms: BTreeSet<String>,
    /// Escape bytes and opcode.
    opcodes: BTreeSet<Vec<u8>>,
}

static PRODUCED: LazyLock<Produced> = LazyLock::new(|| {
    let mut produced = Produced::default();
    for seed in 0..SEEDS {
        let settings = Settings::seeded(seed);
        let module = settings.generator().seeded(seed);
        let host = ReferenceHost::new(&module, &settings.runtime(None)).unwrap();
        let mut options = settings.compiler();
        (options.verify, options.check_passes) = (false, false);
        for code in Compiler::new(options).compile_module(&module, &host).unwrap() {
            for instruction in Disassembly::decode(&code) {
                if produced.forms.insert(format!("{:?}", instruction.code())) {
                    produced.opcodes.insert(opcode(&code.bytes[instruction.ip() as usize..]));
                }
            }
        }
    }
    produced
});

fn opcode(instruction: &[u8]) -> Vec<u8> {
    match instruction {
        [0x40..=0x4f | 0x66 | 0xf0 | 0xf2 | 0xf3, rest @ ..] => opcode(rest),
        [0x0f, 0x38 | 0x3a, ..] => instruction[..3].to_vec(),
        [0x0f, ..] => instruction[..2].to_vec(),
        _ => instruction[..1].to_vec(),
    }
}

#[test]
fn the_forms_produced_are_exactly_those_listed() {
    let lines = include_str!("x64_forms.txt").lines().filter(|line| !line.starts_with('#'));
    let listed: BTreeSet<_> = lines.flat_map(str::split_whitespace).map(String::from).collect();
    let (missing, unlisted) = (&listed - &PRODUCED.forms, &PRODUCED.forms - &listed);
    assert!(
        missing.is_empty() && unlisted.is_empty(),
        "never produced, so extend the generator: {missing:?}\nnot in x64_forms.txt: {unlisted:?}"
    );
}

/// The list cannot know of an encoding that is neither listed nor produced, but the source does.
#[test]
fn each_opcode_that_the_encoder_spells_out_is_produced() {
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
                    family.any(|byte| PRODUCED.opcodes.contains(&[escape, &[byte]].concat())),
                    "no generated program reaches `{spelling}{byte:02x}` in {}",
                    path.display()
                );
                count += 1;
            }
        }
    }
    assert!(count > 40, "only {count} opcodes were found: has their spelling changed?");
}
