//! The programs of `driver/tests/exceptions` behave on every target as in the interpreter.

use std::path::Path;

use rootwise::ir::Module;
use rootwise::reference::GcStress;
use rootwise_fuzz::chosen_targets;

use crate::support::{Built, EVERY_STRESS, agreed_output, interpret, options, parse, runtime};

fn program(name: &str) -> Module {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../driver/tests/exceptions");
    parse(&std::fs::read_to_string(folder.join(format!("{name}.rw"))).unwrap())
}

#[test]
fn exceptions_are_caught() {
    for name in ["order", "roots", "checks", "native"] {
        let output = agreed_output(&program(name), &[], EVERY_STRESS);
        assert!(!output.contains("error"), "{name}: {output}");
    }
}

#[test]
fn a_stack_overflow_is_caught_again_and_again() {
    let module = program("overflow");
    for (way, stress) in [(0, Some(GcStress::Safepoint)), (1, None), (2, Some(GcStress::Alloc))] {
        let expected = interpret(&module, &[way]);
        assert!(!expected.contains("error"), "{expected}");
        for &target in chosen_targets() {
            let output = Built::new(&module, options(target), runtime(stress)).run(&[way]);
            assert_eq!(output, expected, "{target}, way {way}");
        }
    }
}

#[test]
fn an_uncaught_exception_has_its_trace() {
    // The fifth way starts a thread.
    for way in [0, 1, 2, 3, 4, 100] {
        let output = agreed_output(&program("uncaught"), &[way], &[Some(GcStress::Safepoint)]);
        assert!(output.contains("error"), "{output}");
    }
}
