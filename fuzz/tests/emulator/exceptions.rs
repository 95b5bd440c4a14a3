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
    // Every way prints the same, and this one is the quickest to interpret.
    let expected = interpret(&module, &[2]);
    assert!(!expected.contains("error"), "{expected}");
    let stresses = [Some(GcStress::Safepoint), None, Some(GcStress::Alloc), None];
    for (way, stress) in (0..).zip(stresses) {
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

#[test]
fn a_wild_access_is_not_taken_for_a_null_check() {
    let module = program("wild");
    for &target in chosen_targets() {
        let built = Built::new(&module, options(target), runtime(None));
        assert_eq!(built.run(&[0]), "-1\n");
        for address in [4096, -0x2153 << 48] {
            assert!(built.run(&[address]).starts_with("error: invalid memory access"), "{target}");
        }
    }
}
