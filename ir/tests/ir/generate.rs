//! Generated programs keep their promises, and failing ones can be made small.

use rootwise_ir::generate::{Generator, Outcome};
use rootwise_ir::host::TagScheme;
use rootwise_ir::{Checked, Module, Op, Storage, VectorOp, text};

/// Runs a program that must be valid, end and not fault.
#[track_caller]
fn outcome(generator: Generator, module: &Module, origin: impl std::fmt::Debug) -> Outcome {
    let outcome = generator.evaluate(module).unwrap_or_else(|stop| panic!("{origin:?}: {stop}"));
    assert!(outcome.printed.len() >= 2, "{origin:?} prints no checksums");
    outcome
}

fn has(module: &Module, wanted: impl Fn(&Op) -> bool) -> bool {
    module.functions.iter().any(|function| {
        let mut insts = function.blocks().iter().flat_map(|&block| function.insts(block));
        insts.any(|&inst| wanted(function.op(inst)))
    })
}

#[test]
fn most_programs_take_a_few_thousand_steps_and_few_trap() {
    let generator = Generator::default();
    let outcomes: Vec<_> =
        (0..1000).map(|seed| outcome(generator, &generator.seeded(seed), seed)).collect();
    let typical = outcomes.iter().filter(|run| (500..=3000).contains(&run.steps)).count();
    assert!(typical >= 850, "only {typical} programs are typical");
    let trapped = outcomes.iter().filter(|run| run.uncaught.is_some()).count();
    assert!((20..=100).contains(&trapped), "{trapped} programs trap");

    let mut checksums: Vec<_> = outcomes.iter().map(|run| run.printed.last()).collect();
    checksums.sort();
    checksums.dedup();
    assert_eq!(checksums.len(), outcomes.len());
}

#[test]
fn programs_suit_any_tag_scheme() {
    let [zero_tag, one_bit] = [(3, 0), (1, 1)].map(|(mask, ref_tag)| TagScheme { mask, ref_tag });
    for tags in [TagScheme::NAN_BOX, zero_tag, one_bit] {
        let generator = Generator::new(tags);
        (0..100).for_each(|seed| _ = outcome(generator, &generator.seeded(seed), (tags, seed)));
    }
}

#[test]
fn short_and_monotonous_inputs_give_programs() {
    let generator = Generator::default();
    let check = |bytes: &[u8]| {
        outcome(generator, &generator.module(bytes), &bytes[..bytes.len().min(8)]).steps
    };
    assert!(check(&[]) < 300);
    for byte in 0..=u8::MAX {
        check(&[byte; 2000]);
        let ramp: Vec<_> = (0..4 * usize::from(byte)).map(|n| byte.wrapping_mul(n as u8)).collect();
        check(&ramp);
    }
}

#[test]
fn a_seed_always_gives_the_same_program() {
    let text = |seed| Generator::default().seeded(seed).to_string();
    assert_eq!(text(u64::MAX), text(u64::MAX));
    assert_ne!(text(0), text(1));
}

#[test]
fn programs_survive_the_text_form() {
    let generator = Generator::default();
    for seed in 0..200 {
        let module = generator.seeded(seed);
        let source = module.to_string();
        let parsed = text::parse(&source).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert!(parsed.to_string() == source, "seed {seed} prints differently the second time");
        assert_eq!(outcome(generator, &parsed, seed), outcome(generator, &module, seed));
    }
}

#[test]
fn reduction_keeps_the_failure_and_little_else() {
    let generator = Generator::default();
    let failures: [fn(&Op) -> bool; 9] = [
        |op| matches!(op, Op::Checked(Checked::UnsignedMul, ..)),
        |op| matches!(op, Op::Store(Storage::Tagged, address, _) if address.index().is_some()),
        |op| matches!(op, Op::Distance(..)),
        |op| matches!(op, Op::Copy(..)),
        |op| matches!(op, Op::TailCall(_)),
        |op| matches!(op, Op::Vector { op: VectorOp::Shuffle, .. }),
        |op| matches!(op, Op::Rethrow),
        |op| matches!(op, Op::EndFilter(_)),
        |op| matches!(op, Op::EndFinally),
    ];
    for (failure, first_seed) in failures.into_iter().zip((0..).step_by(100)) {
        let mut programs = (first_seed..).map(|seed| generator.seeded(seed));
        let module = programs.find(|module| has(module, failure)).unwrap();
        let reduced = generator.reduce(&module, |candidate| {
            assert_eq!(generator.evaluate(candidate).err(), None);
            has(candidate, failure)
        });
        assert!(has(&reduced, failure));
        assert!(reduced.to_string().lines().count() <= 25, "{reduced}");
    }
}

/// Stands in for a miscompilation, which shows only when the wrong value reaches the output.
#[test]
fn reduction_keeps_a_difference_in_output() {
    let generator = Generator::default();
    let differs = |module: &Module| {
        let miscompiled = text::parse(&module.to_string().replace("load.i16", "load.u16")).unwrap();
        generator.evaluate(&miscompiled).ok() != generator.evaluate(module).ok()
    };
    let module = (0..).map(|seed| generator.seeded(seed)).find(differs).unwrap();
    let reduced = generator.reduce(&module, differs);
    assert!(differs(&reduced));
    assert!(reduced.to_string().lines().count() <= 30, "{reduced}");
}

#[test]
fn what_cannot_shrink_is_left_alone() {
    let generator = Generator::default();
    let module = generator.module(&[]);
    assert_eq!(generator.reduce(&module, |_| false).to_string(), module.to_string());
}
