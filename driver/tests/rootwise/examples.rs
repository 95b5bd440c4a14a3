//! The programs in `examples/`: known results at a fair size, and agreement under every stress.

use crate::support::{EVERY_STRESS, NO_STRESS, agreed_output, example, read};

fn check(name: &str, size: i64, expected: &str, smallest: i64) {
    let module = read(&example(name));
    assert_eq!(agreed_output(&module, &[size], NO_STRESS), expected);
    agreed_output(&module, &[smallest], EVERY_STRESS);
}

#[test]
fn binary_trees() {
    let nodes = |depth: u32| (2 << depth) - 1;
    let mut expected = format!("stretch tree of depth 11\t check: {}\n", nodes(11));
    for depth in [4, 6, 8, 10] {
        let trees = 1 << (14 - depth);
        expected +=
            &format!("{trees}\t trees of depth {depth}\t check: {}\n", trees * nodes(depth));
    }
    expected += &format!("long lived tree of depth 10\t check: {}\n", nodes(10));
    check("binary-trees", 10, &expected, 0);
}

#[test]
fn fannkuch() {
    check("fannkuch", 7, "228\nPfannkuchen(7) = 16\n", 4);
}

#[test]
fn spectral_norm() {
    check("spectral-norm", 100, "1.274219991\n", 2);
}

#[test]
fn n_body() {
    check("n-body", 1000, "-0.169075164\n-0.169087605\n", 2);
}

#[test]
fn interior() {
    let output = agreed_output(&read(&example("interior")), &[], EVERY_STRESS);
    assert_eq!(output, "385\n2870\n55\n140\n42\ninterior pointers\n");
}

#[test]
fn exchange() {
    let output = agreed_output(&read(&example("exchange")), &[], EVERY_STRESS);
    assert_eq!(output, "91\n12345\n6\n126\n");
}
