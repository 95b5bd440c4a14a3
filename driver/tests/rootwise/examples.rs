//! The programs in `examples/`: known results at a fair size, and agreement under every stress.

use crate::support::{EVERY_STRESS, NO_STRESS, agreed_output, example, read};

fn check(name: &str, size: i64, expected: &str, smallest: i64) {
    let module = read(&example(name));
    assert_eq!(agreed_output(&module, &[size], NO_STRESS), expected);
    agreed_output(&module, &[smallest], EVERY_STRESS);
}

fn check_without_arguments(name: &str, expected: &str) {
    assert_eq!(agreed_output(&read(&example(name)), &[], EVERY_STRESS), expected);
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
    check_without_arguments("interior", "385\n2870\n55\n140\n42\ninterior pointers\n");
}

#[test]
fn vectors() {
    let output = agreed_output(&read(&example("vectors")), &[], EVERY_STRESS);
    assert_eq!(
        output,
        "5.0 -55.0 385.0 55.0\nNO ROOT IS LOST, SIXTEEN BYTES AT A TIME, ALWAYS\n37\n"
    );
}

#[test]
fn exchange() {
    check_without_arguments("exchange", "91\n12345\n6\n126\n");
}

#[test]
fn structs() {
    let score = |n: i64| (100 + n) * (2 * n + 1) * 2 + n * 5 % 7;
    let by_falling_key = [4, 1, 5, 2, 3, 0];
    let total = by_falling_key.into_iter().fold(score(4), |total, n| 3 * total + score(n));
    check_without_arguments("structs", &format!("{}\nok\n", total + 1));
}

#[test]
fn return_buffer() {
    check_without_arguments("return-buffer", "111\n222\n333\n444\n555\n666\n");
}

#[test]
fn thread_local() {
    let values = (1..12).rev().map(|n| n * n).chain([1012, 0]);
    let total = values.fold(1012i64, |sum, value| 3 * sum + value);
    check_without_arguments("thread-local", &format!("{total}\n"));
}

#[test]
fn threads() {
    let worth = 1_000_000_000 + (1 + 10_000) * (1..=60).sum::<i64>();
    let expected = format!("121 links, worth {worth} in all\n0 steps round the ring were lost\n");
    check_without_arguments("threads", &expected);
}

#[test]
fn tail_calls() {
    let mix = |a: i64, b: i64| (31 * a + b) % 1_000_003;
    let (a, b) = (1..=8).rev().fold((1, 2), |(a, b), round| {
        let c = mix(a, b);
        let (left, right) = (mix(mix(c, a), mix(b, b)), mix(mix(c, c), mix(a, b)));
        (mix(left, mix(round, mix(c, a))), right)
    });
    check_without_arguments("tail-calls", &format!("{}\n", mix(b, a)));
}
