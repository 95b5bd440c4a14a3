//! Each fuzz target, on inputs made from seeds.

use std::fs;

use fastrand::Rng;
use rootwise::ir::text;
use rootwise::runtime::vm::CAN_SINGLE_STEP;
use rootwise_fuzz::pipeline::Trial;
use rootwise_fuzz::{Settings, chosen_targets, targets};

/// Inputs of every length up to 4 KiB, the short ones more often.
fn feed(target: fn(&[u8]), count: u64, first: Option<u8>) {
    for seed in 0..count {
        let mut rng = Rng::with_seed(seed);
        let longest = 8 << rng.u32(..10);
        let mut input = vec![0; rng.usize(1..=longest)];
        rng.fill(&mut input);
        input[0] = first.unwrap_or(input[0]);
        println!("seed {seed}");
        target(&input);
    }
}

#[test]
fn generated_programs_verify() {
    for seed in 0..500 {
        let settings = Settings::seeded(seed);
        let module = settings.generator().seeded(seed);
        for &target in chosen_targets() {
            if let Err(finding) = Trial::Verify.check(&module, settings.on(target)) {
                panic!("seed {seed}\n{}", finding.report(&module));
            }
        }
    }
}

#[test]
fn gc_liveness() {
    feed(targets::gc_liveness, 200, None);
}

#[test]
fn lsra() {
    feed(targets::lsra, 1000, None);
}

#[test]
fn gcinfo() {
    feed(targets::gcinfo, 10_000, None);
}

#[test]
fn ir_text_of_generated_programs() {
    feed(targets::ir_text, 200, Some(0xff));
}

#[test]
fn ir_text_of_examples_with_a_word_replaced() {
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_none_or(|extension| extension != "rw") {
            continue;
        }
        let source = fs::read_to_string(&path).unwrap();
        let words: Vec<_> = source.split_inclusive([' ', '\n']).collect();
        let mut rng = Rng::with_seed(0);
        for _ in 0..200 {
            let mut edited = words.clone();
            edited[rng.usize(..words.len())] = words[rng.usize(..words.len())];
            targets::ir_text(edited.concat().as_bytes());
        }
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "runs compiled code")]
fn a_finding_is_a_reduced_program_with_its_command() {
    // The runtime's `collect` has the C convention, so this fails without any bug.
    let source = "
        extern func collect()
        func idle(n: i64) -> i64 { return (mul n, n) }
        func main() {
            x = call @idle(6)
            y = call @idle(x)
            call @collect()
            return
        }";
    let (module, settings) = (text::parse(source).unwrap(), Settings::seeded(0));
    let report = Trial::Stress.check(&module, settings).unwrap_err().report(&module);
    let (run, stress) = match (cfg!(feature = "emulator"), CAN_SINGLE_STEP) {
        (true, _) => ("--example emulate --", "instruction"),
        (false, true) => ("# rootwise run", "instruction"),
        (false, false) => ("# rootwise run", "safepoint"),
    };
    let command =
        format!("{run} reduced.rw --verify --gc-stress {stress} --check-passes {settings}\n");
    assert!(report.contains(&command) && !report.contains("@idle"), "{report}");
    assert!(Trial::Stress.check(&text::parse(&report).unwrap(), settings).is_err());
}
