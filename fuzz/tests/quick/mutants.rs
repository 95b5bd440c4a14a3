//! Wrong maps do not get past the verifier, and stress notices every kind.

use rootwise_fuzz::mutants::{self, Damage, Tally};

#[test]
#[cfg_attr(not(all(target_arch = "x86_64", target_os = "linux")), ignore = "runs x64 code")]
fn no_mutant_is_missed() {
    let mut tally = Tally::default();
    (0..30).try_for_each(|seed| mutants::run(seed, &mut tally)).unwrap();
    assert!(tally.alarms.is_empty(), "{tally}");
    for damage in Damage::ALL {
        let count = tally.counts[damage];
        assert!(count.verifier > 0 && count.stress > 0, "{tally}");
    }
}
