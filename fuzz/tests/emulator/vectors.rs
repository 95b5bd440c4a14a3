//! Every vector operation gives the interpreter's result on every target, in every mode.

use rootwise::ir::VectorOp;
use rootwise_fuzz::vectors;

use crate::support::{EVERY_STRESS, NO_STRESS, agreed_output};

#[test]
fn every_operation_on_every_shape() {
    for &op in VectorOp::ALL {
        println!("{op}");
        let output = agreed_output(&vectors::program(op), &[], NO_STRESS);
        assert_eq!(output.lines().count(), op.lanes().len(), "{output}");
        assert!(!output.contains("error"), "{output}");
    }
}

#[test]
fn more_vectors_than_registers() {
    let output = agreed_output(&vectors::pressure(), &[], EVERY_STRESS);
    assert!(output.lines().count() == 2 && !output.contains("error"), "{output}");
}
