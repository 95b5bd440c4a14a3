//! Every vector operation passes the verifier on every target, and gives the interpreter's result
//! on this machine's processor.

use rootwise::Target;
use rootwise::ir::{Module, VectorOp};
use rootwise_fuzz::pipeline::Trial;
use rootwise_fuzz::{Settings, chosen_targets, vectors};

/// Tries a program with the first settings from `seed` on that stress the compiler, and the first
/// that do not.
fn check(name: &str, module: &Module, seed: u64, trial: Trial) {
    for &target in chosen_targets() {
        for is_stressed in [false, true] {
            let mut all = (seed..).map(|seed| Settings::seeded(seed).on(target));
            let settings = all.find(|it| it.compiler().stress.is_some() == is_stressed).unwrap();
            let trial = if Target::HOST == Some(target) { trial } else { Trial::Verify };
            if let Err(finding) = trial.check(module, settings) {
                panic!("{name}: {finding:?}");
            }
        }
    }
}

#[test]
fn every_operation_on_every_shape() {
    for &op in VectorOp::ALL {
        check(op.name(), &vectors::program(op), op as u64, Trial::Run);
    }
}

#[test]
fn more_vectors_than_registers() {
    let module = vectors::pressure();
    for (seed, trial) in [(0, Trial::Run), (10, Trial::Stress), (20, Trial::Run)] {
        check("pressure", &module, seed, trial);
    }
}
