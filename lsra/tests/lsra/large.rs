//! Shapes too large for the random generator: many chunks of live values, deep nests, wide switches.

use crate::machine::{Builder, MACHINE};
use rootwise_lsra::{Allocator, GcKind, Operand, Options, Value, check};

fn assert_checks(f: &Builder) {
    for stress in [None, Some(1)] {
        let mut allocator = Allocator::default();
        let mut options = Options::default();
        options.stress = stress;
        let allocation = allocator.run(&f.0, &MACHINE, options);
        check(&f.0, &MACHINE, allocation.unwrap()).unwrap();
    }
}

fn define_ref(f: &mut Builder) -> Value {
    let value = f.pointer(GcKind::Ref);
    f.inst(&[Operand::write(value)]);
    value
}

#[test]
fn hundreds_of_refs_across_a_thousand_blocks() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut f = Builder::new();
    let mut values: Vec<Value> = (0..200).map(|_| define_ref(&mut f)).collect();
    for block in 1..1100 {
        // Each block dominates the next, whatever else it jumps back to.
        let back = rng.u32(block.max(21) - 20..=block.max(2) - 1);
        let edges: [(u32, &[Value]); 2] = [(block, &[]), (back, &[])];
        f.branch(&[values[rng.usize(..200)]], &edges[..1 + usize::from(block % 7 == 0)]);
        f.block(&[], rng.u32(0..3));
        values[rng.usize(..200)] = define_ref(&mut f);
    }
    values.iter().for_each(|&value| _ = f.read(&[value]));
    assert_checks(&f);
}

#[test]
fn a_deep_loop_nest() {
    const DEPTH: u32 = 70;
    let mut f = Builder::new();
    let mut counters = vec![f.define()];
    for depth in 1..=DEPTH {
        f.jump(depth, &counters[counters.len() - 1..]);
        counters.push(f.value());
        f.block(&counters[counters.len() - 1..], depth);
    }
    for depth in (1..=DEPTH).rev() {
        let next = f.add(counters[depth as usize], counters[0]);
        f.branch(&[next], &[(depth, &[next]), (2 * DEPTH + 1 - depth, &[])]);
        f.block(&[], depth - 1);
    }
    f.read(&[]);
    assert_checks(&f);
}

#[test]
fn a_switch_with_ten_thousand_cases() {
    let mut f = Builder::new();
    let values: Vec<Value> = (0..8).map(|_| define_ref(&mut f)).collect();
    let edges = (0..10_000).map(|case| (1 + case as u32 % 50, &values[case % 7..][..2]));
    f.branch(&values[..1], &edges.collect::<Vec<_>>());
    for _ in 0..50 {
        let parameters = [f.pointer(GcKind::Ref), f.pointer(GcKind::Ref)];
        f.block(&parameters, 0);
        f.read(&[parameters[0], parameters[1], values[3]]);
    }
    assert_checks(&f);
}

#[test]
fn a_function_so_large_that_each_phase_frees_its_tables() {
    let mut f = Builder::new();
    let mut values: Vec<Value> = (0..8).map(|_| define_ref(&mut f)).collect();
    for index in 0..30_000 {
        f.read(&[values[index % 8]]);
        values[index % 8] = define_ref(&mut f);
    }
    f.read(&[]);
    let mut allocator = Allocator::default();
    let first = allocator.run(&f.0, &MACHINE, Options::default()).unwrap().clone();
    check(&f.0, &MACHINE, &first).unwrap();
    assert!(allocator.run(&f.0, &MACHINE, Options::default()).unwrap() == &first);
}
