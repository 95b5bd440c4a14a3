//! Wrong maps do not get past the verifier, and stress notices every kind.

use rootwise_fuzz::mutants::{self, Damage, Tally};
use rootwise_fuzz::{can_execute, chosen_targets};

#[test]
#[cfg_attr(not(any(target_arch = "x86_64", feature = "emulator")), ignore = "single-steps")]
fn no_mutant_is_missed() {
    for &target in chosen_targets() {
        let mut tally = Tally::new(target);
        (0..30).try_for_each(|seed| mutants::run(seed, &mut tally)).unwrap();
        assert!(tally.alarms.is_empty(), "{tally}");
        assert!(tally.in_funclets.verifier > 0, "{tally}");
        for damage in Damage::ALL {
            let count = tally.counts[damage];
            assert!(count.verifier > 0, "{damage:?}: {tally}");
            assert_eq!(count.stress > 0, can_execute(target), "{damage:?}: {tally}");
        }
    }
}
