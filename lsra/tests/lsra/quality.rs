//! What good code looks like, on programs small enough to have an obvious best answer.

use crate::machine::{Builder, CALLEE_SAVED, R};
use rootwise_lsra::{
    Allocation, Block, GcKind, Inst, Location, Operand, Origin, RegClass, RegSet, Root, Step, Value,
};

/// The steps that the allocator added to the output blocks that `select` accepts.
fn added(allocation: &Allocation, select: impl Fn(Origin) -> bool) -> Vec<Step> {
    let blocks = allocation.blocks().filter(|&block| select(allocation.origin(block)));
    let steps = blocks.flat_map(|block| &allocation.steps()[allocation.block_steps(block)]);
    steps.copied().filter(|step| !matches!(step, Step::Inst(_))).collect()
}

/// Those in a block, or on its edges to itself.
fn added_to(allocation: &Allocation, block: u32) -> Vec<Step> {
    let block = Block::from_u32(block);
    added(allocation, |origin| {
        [Origin::Block(block), Origin::Edge { from: block, to: block }].contains(&origin)
    })
}

fn added_anywhere(allocation: &Allocation) -> Vec<Step> {
    added(allocation, |_| true)
}

fn stores(steps: &[Step]) -> usize {
    steps.iter().filter(|step| matches!(step, Step::Move { to: Location::Slot(_), .. })).count()
}

/// The roots just before (`0`) or after (`1`) an instruction.
fn roots_at(allocation: &Allocation, inst: Inst, offset: usize) -> Vec<Root> {
    let step =
        allocation.steps().iter().position(|&step| step == Step::Inst(inst)).unwrap() + offset;
    let mut roots = Vec::new();
    for change in allocation.root_changes().iter().filter(|change| change.step as usize <= step) {
        let root = allocation.root(change.root);
        if change.live { roots.push(root) } else { roots.retain(|&other| other != root) }
    }
    roots
}

/// `before`, then a loop in block 1 that counts up around `body`, then the start of block 2.
fn counted_loop(f: &mut Builder, body: impl FnOnce(&mut Builder)) {
    let (start, i) = (f.define(), f.value());
    f.jump(1, &[start]);
    f.block(&[i], 1);
    body(f);
    let next = f.add(i, i);
    f.branch(&[next], &[(1, &[next]), (2, &[])]);
    f.block(&[], 0);
}

fn define_many(f: &mut Builder, count: usize) -> Vec<Value> {
    (0..count).map(|_| f.define()).collect()
}

fn read_each(f: &mut Builder, values: &[Value]) {
    values.iter().for_each(|&value| _ = f.read(&[value]));
}

#[test]
fn a_counted_loop_needs_no_move() {
    let mut f = Builder::new();
    let (start, zero, limit) = (f.define(), f.define(), f.define());
    let (i, sum, total, next) = (f.value(), f.value(), f.value(), f.value());
    f.jump(1, &[start, zero]);
    f.block(&[i, sum], 1);
    f.inst(&[Operand::read(sum), Operand::read(i), Operand::write(total)]);
    f.inst(&[Operand::read(i), Operand::write(next)]);
    f.branch(&[next, limit], &[(1, &[next, total]), (2, &[])]);
    f.block(&[], 0);
    f.inst(&[Operand::read(total).fixed(R[2])]);
    assert_eq!(added_anywhere(&f.allocate()), []);
}

#[test]
fn a_back_edge_has_its_moves_before_the_branch_unless_the_exit_needs_what_they_overwrite() {
    for (exit_reads_old, blocks) in [(false, 3), (true, 4)] {
        let mut f = Builder::new();
        let (start, i, next) = (f.define(), f.value(), f.value());
        f.jump(1, &[start]);
        f.block(&[i], 1);
        f.inst(&[Operand::read(i), Operand::write(next)]);
        f.read(&[i]);
        f.branch(&[next], &[(1, &[next]), (2, &[])]);
        f.block(&[], 0);
        f.read(&[if exit_reads_old { i } else { next }]);
        assert_eq!(f.allocate().blocks().len(), blocks);
    }
}

#[test]
fn values_that_a_loop_does_not_use_are_spilled_outside_it() {
    let mut f = Builder::new();
    let outside = define_many(&mut f, 5);
    counted_loop(&mut f, |f| {
        let inside = define_many(f, 5);
        f.read(&inside);
    });
    read_each(&mut f, &outside);
    let allocation = f.allocate();
    assert_eq!(added_to(&allocation, 1), []);
    assert_eq!(stores(&added_to(&allocation, 0)), 5);
}

#[test]
fn a_loop_with_a_call_takes_the_callee_saved_registers_from_idle_values() {
    let mut f = Builder::new();
    let (outside, invariant) = (define_many(&mut f, 3), f.define());
    counted_loop(&mut f, |f| {
        f.call(&[]);
        f.read(&[invariant]);
    });
    read_each(&mut f, &outside);
    assert_eq!(added_to(&f.allocate(), 1), []);
}

#[test]
fn what_a_loop_reads_is_loaded_ahead_of_it() {
    let mut f = Builder::new();
    let (constant, argument) = (f.constant(), f.value());
    f.inst(&[Operand::write(argument).incoming(0)]);
    counted_loop(&mut f, |f| _ = f.read(&[constant, argument]));
    f.read(&[]);
    let allocation = f.allocate();
    assert_eq!((added_to(&allocation, 0).len(), added_to(&allocation, 1)), (2, vec![]));
}

#[test]
fn a_ref_crosses_a_call_in_a_callee_saved_register_and_is_a_root_only_while_needed() {
    let mut f = Builder::new();
    let [kept, passed, result] = [(); 3].map(|()| f.pointer(GcKind::Ref));
    f.inst(&[Operand::write(kept)]);
    f.inst(&[Operand::write(passed)]);
    let call = f.call(&[Operand::read(passed).fixed(R[1]), Operand::write(result).fixed(R[0])]);
    let last_use = f.read(&[kept]);
    f.read(&[]);
    let allocation = f.allocate();
    assert_eq!(added_anywhere(&allocation), []);
    let location = allocation.locations(last_use)[0];
    assert!(CALLEE_SAVED.contains(location.reg().unwrap()));
    assert_eq!(roots_at(&allocation, call, 1), [Root { location, kind: GcKind::Ref }]);
    assert_eq!(roots_at(&allocation, last_use, 1), []);
}

#[test]
fn a_register_that_passes_and_returns_a_ref_stays_a_root() {
    let mut f = Builder::new();
    let [passed, result] = [(); 2].map(|()| f.pointer(GcKind::Ref));
    f.inst(&[Operand::write(passed)]);
    f.call(&[Operand::read(passed).fixed(R[0]), Operand::write(result).fixed(R[0])]);
    f.read(&[result]);
    assert_eq!(f.allocate().root_changes().len(), 1);
}

#[test]
fn a_stack_argument_is_a_root_from_its_store_to_the_call() {
    let mut f = Builder::new();
    let pointer = f.pointer(GcKind::Byref);
    f.inst(&[Operand::write(pointer)]);
    let call = f.call(&[Operand::read(pointer).outgoing(3)]);
    f.read(&[]);
    let allocation = f.allocate();
    let root = Root { location: Location::Outgoing(3), kind: GcKind::Byref };
    assert_eq!(roots_at(&allocation, call, 0), [root]);
    assert_eq!(roots_at(&allocation, call, 1), []);
}

#[test]
fn a_parameter_on_the_stack_is_its_own_home() {
    let mut f = Builder::new();
    let argument = f.value();
    f.inst(&[Operand::write(argument).incoming(2)]);
    f.call(&[]);
    let read = f.inst(&[Operand::read(argument).or_stack()]);
    let allocation = f.allocate();
    assert_eq!(allocation.locations(read), [Location::Incoming(2)]);
    assert_eq!((allocation.num_slots(), added_anywhere(&allocation)), (0, vec![]));
}

#[test]
fn a_copy_costs_a_move_only_if_its_source_lives_on() {
    for (lives_on, moves) in [(false, 0), (true, 1)] {
        let mut f = Builder::new();
        let (object, interior) = (f.pointer(GcKind::Ref), f.pointer(GcKind::Byref));
        f.inst(&[Operand::write(object)]);
        f.inst(&[Operand::read(object), Operand::write(interior).tied(0)]);
        f.read(&[interior, if lives_on { object } else { interior }]);
        assert_eq!(added_anywhere(&f.allocate()).len(), moves);
    }
}

#[test]
fn short_values_leave_callee_saved_registers_alone() {
    let mut f = Builder::new();
    for _ in 0..3 {
        let values = define_many(&mut f, 4);
        f.read(&values);
        f.call(&[]);
    }
    assert_eq!(f.allocate().written() & CALLEE_SAVED, RegSet::EMPTY);
}

#[test]
fn slots_are_reused_but_only_within_a_kind() {
    let mut f = Builder::new();
    for kind in [None, Some(GcKind::Ref), None, Some(GcKind::Ref)] {
        let value = match kind {
            Some(kind) => f.pointer(kind),
            None => f.value(),
        };
        f.inst(&[Operand::write(value)]);
        f.0.add_inst(&[], RegSet::of(&R));
        f.read(&[value]);
    }
    assert_eq!(f.allocate().num_slots(), 2);
}

#[test]
fn parameters_in_memory_share_slots_with_their_arguments() {
    let mut f = Builder::new();
    let starts = define_many(&mut f, 12);
    let parameters: Vec<Value> = starts.iter().map(|_| f.value()).collect();
    f.jump(1, &starts);
    f.block(&parameters, 1);
    let nexts: Vec<Value> = parameters.iter().map(|&value| f.add(value, value)).collect();
    f.jump(1, &nexts);
    let allocation = f.allocate();
    assert!(allocation.num_slots() <= 12);
    assert!(stores(&added_to(&allocation, 1)) <= 12);
}

#[test]
fn parameters_in_memory_that_shift_along_are_each_copied_once() {
    let mut f = Builder::new();
    let starts = define_many(&mut f, 24);
    let parameters: Vec<Value> = starts.iter().map(|_| f.value()).collect();
    f.jump(1, &starts);
    f.block(&parameters, 1);
    f.0.add_inst(&[], RegSet::of(&R));
    let mut nexts = parameters[1..].to_vec();
    nexts.push(f.add(parameters[0], parameters[0]));
    f.jump(1, &nexts);
    // One store for each, and for each register one at the clobber and one to save its source.
    assert!(stores(&added_to(&f.allocate(), 1)) <= 24 + 2 * R.len());
}

#[test]
fn two_counters_that_start_from_one_value_each_keep_their_register() {
    let mut f = Builder::new();
    let (start, counters, nexts) = (f.define(), [f.value(), f.value()], [f.value(), f.value()]);
    f.jump(1, &[start, start]);
    f.block(&counters, 1);
    for (counter, next) in counters.into_iter().zip(nexts) {
        f.inst(&[Operand::read(counter), Operand::write(next)]);
    }
    f.jump(1, &nexts);
    assert_eq!(added_to(&f.allocate(), 1), []);
}

#[test]
fn a_constant_is_made_again_and_never_spilled() {
    let mut f = Builder::new();
    let value = f.constant();
    f.call(&[Operand::read(value).fixed(R[2])]);
    f.call(&[Operand::read(value).fixed(R[3])]);
    let expected = [R[2], R[3]].map(|to| Step::Constant { value, to });
    assert_eq!(added_anywhere(&f.allocate()), expected);
}

#[test]
fn a_cold_call_costs_the_hot_path_nothing() {
    let mut f = Builder::new();
    let values = define_many(&mut f, 3);
    f.branch(&[], &[(1, &[]), (2, &[])]);
    f.block(&[], 0);
    f.read(&values);
    f.0.add_block(&[], 0, true);
    f.call(&[]);
    f.jump(1, &[]);
    let allocation = f.allocate();
    assert_eq!(added_anywhere(&allocation), added_to(&allocation, 2));
    assert_eq!(allocation.written() & CALLEE_SAVED, RegSet::EMPTY);
}

#[test]
fn a_value_that_two_paths_evict_is_stored_once() {
    let mut f = Builder::new();
    let value = f.define();
    f.branch(&[], &[(1, &[]), (2, &[])]);
    for _ in 0..2 {
        f.block(&[], 0);
        f.0.add_inst(&[], RegSet::of(&R));
        f.read(&[value]);
    }
    assert_eq!(stores(&added_anywhere(&f.allocate())), 1);
}

#[test]
fn equal_edges_share_one_block_and_only_if_they_need_moves() {
    let mut f = Builder::new();
    let (a, b, x, y) = (f.define(), f.define(), f.value(), f.value());
    f.jump(1, &[a, b]);
    f.block(&[x, y], 1);
    f.branch(&[x, y], &[(1, &[y, x]), (1, &[y, x]), (1, &[x, y])]);
    let allocation = f.allocate();
    let [swap, same_swap, straight] = *allocation.successors(Block::from_u32(1)) else { panic!() };
    assert_eq!((allocation.blocks().len(), swap), (3, same_swap));
    assert_eq!(allocation.origin(straight), Origin::Block(Block::from_u32(1)));
    let is_copy = |step: &&Step| matches!(step, Step::Move { class: RegClass::Int, .. });
    assert_eq!(added_anywhere(&allocation).iter().filter(is_copy).count(), 3);
}
