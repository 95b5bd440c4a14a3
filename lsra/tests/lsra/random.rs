//! Random programs against the checker. `LSRA_CASES` sets how many.

use std::collections::HashSet;

use arbitrary::{Arbitrary, Unstructured};
use rootwise_lsra::testing::Case;
use rootwise_lsra::{
    Allocator, Block, Inst, Operand, Program, RegSet, Root, Step, Value, check, intervals,
};

fn num_cases() -> u64 {
    std::env::var("LSRA_CASES").map_or(4000, |text| text.parse().expect("a number"))
}

fn case(seed: u64) -> Case {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut bytes = vec![0; 64 << rng.u32(0..8)];
    rng.fill(&mut bytes);
    Case::arbitrary(&mut Unstructured::new(&bytes)).expect("any bytes make a case")
}

#[test]
fn random_programs_pass_the_checker() {
    let mut allocator = Allocator::default();
    for seed in 0..num_cases() {
        if let Err(failure) = case(seed).run(&mut allocator) {
            panic!("seed {seed}: {failure}");
        }
    }
}

#[test]
fn a_reused_allocator_gives_the_result_of_a_fresh_one() {
    let mut reused = Allocator::default();
    for case in (0..500).map(case) {
        let (function, registers) = (&case.function, case.registers());
        let fresh = Allocator::default().run(function, &registers, case.options).cloned();
        assert_eq!(reused.run(function, &registers, case.options).cloned(), fresh);
    }
}

#[test]
fn the_intervals_of_pointers_are_the_roots() {
    let (mut allocator, mut exact_cases) = (Allocator::default(), 0);
    for seed in 0..300 {
        let case = case(seed);
        let allocation = allocator.run(&case.function, &case.registers(), case.options).unwrap();
        let mut held = vec![HashSet::new(); allocation.steps().len()];
        let mut arrivals = HashSet::new();
        for interval in intervals(&case.function, allocation) {
            arrivals.insert((interval.location, interval.steps.start));
            let kind = case.function.value(interval.value).kind;
            let root = kind.map(|kind| Root { location: interval.location, kind });
            interval.steps.for_each(|step| held[step as usize].extend(root));
        }
        // An idle move reads a root, but has no value.
        let is_exact = (1..).zip(allocation.steps()).all(|(next, step)| match *step {
            Step::Move { to, .. } => arrivals.contains(&(to, next)),
            _ => true,
        });
        exact_cases += usize::from(is_exact);
        let (mut changes, mut live) = (allocation.root_changes().iter().peekable(), HashSet::new());
        for (step, held) in (0..).zip(&held) {
            while let Some(change) = changes.next_if(|change| change.step == step) {
                let root = allocation.root(change.root);
                _ = if change.live { live.insert(root) } else { live.remove(&root) };
            }
            assert!(held.is_subset(&live), "seed {seed}, step {step}");
            assert!(!is_exact || *held == live, "seed {seed}, step {step}");
        }
    }
    assert!(exact_cases > 100, "{exact_cases}");
}

/// Changes one edge, clobber set or operand, with no regard for the rules.
fn damage(case: &mut Case, rng: &mut fastrand::Rng) -> Option<()> {
    let function = &mut case.function;
    let [block, other] = [(); 2].map(|()| Block::from_u32(rng.u32(..function.num_blocks() as u32)));
    let inst = Inst::from_u32(rng.u32(function.insts(block)));
    let value = Value::from_u32(rng.u32(..=function.num_values() as u32));
    let (operands, clobbers) = function.inst_mut(inst);
    match rng.u32(0..8) {
        0 => *clobbers = RegSet::from_bits(rng.u64(..)),
        1 => operands.push(*rng.choice(operands.iter())?),
        2 | 3 => *rng.choice(function.successors_mut(block).iter_mut())? = other,
        _ => {
            let operand = rng.choice(operands.iter_mut())?;
            let (own, small) = (operand.value().unwrap_or(value), rng.u16(0..3));
            let reg = *rng.choice(&case.preference)?;
            *operand = rng.choice([
                operand.with_value(value),
                operand.fixed(reg),
                operand.or_stack(),
                operand.tied(small),
                operand.outgoing(small),
                operand.incoming(small),
                Operand::read_late(own),
                Operand::write_early(own),
            ])?;
        }
    }
    Some(())
}

#[test]
fn a_damaged_program_is_refused_or_allocated_correctly() {
    let (mut allocator, mut refused) = (Allocator::default(), 0);
    for seed in 0..num_cases() {
        let mut case = case(seed);
        damage(&mut case, &mut fastrand::Rng::with_seed(!seed));
        let registers = case.registers();
        match allocator.run(&case.function, &registers, case.options) {
            Ok(allocation) => {
                assert_eq!(check(&case.function, &registers, allocation), Ok(()), "seed {seed}")
            }
            Err(_) => refused += 1,
        }
    }
    assert!(refused > num_cases() / 10, "only {refused} programs were refused");
}
