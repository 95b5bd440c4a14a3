//! Random programs against the checker. `LSRA_CASES` sets how many.

use arbitrary::{Arbitrary, Unstructured};
use rootwise_lsra::Allocator;
use rootwise_lsra::testing::Case;

fn case(seed: u64) -> Case {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut bytes = vec![0; 64 << rng.u32(0..8)];
    rng.fill(&mut bytes);
    Case::arbitrary(&mut Unstructured::new(&bytes)).expect("any bytes make a case")
}

#[test]
fn random_programs_pass_the_checker() {
    let cases = std::env::var("LSRA_CASES").map_or(4000, |text| text.parse().expect("a number"));
    let mut allocator = Allocator::default();
    for seed in 0..cases {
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
