//! Bad programs get an error that names the instruction and the cause.

use crate::machine::{Builder, MACHINE, R};
use rootwise_lsra::testing::Function;
use rootwise_lsra::{Allocator, Block, Cause, GcKind, Operand, Options, Reg, RegClass, Value};

#[track_caller]
fn assert_refused(f: &Builder, inst: u32, cause: Cause) {
    let error = f.try_allocate().expect_err("the program is bad");
    assert_eq!((error.inst.as_u32(), error.cause), (inst, cause));
}

/// Instruction 2 has the operands, given two values that are defined and two that are not.
#[track_caller]
fn assert_operands_refused(operands: fn([Value; 4]) -> Vec<Operand>, cause: Cause) {
    let mut f = Builder::new();
    let values = [f.define(), f.define(), f.value(), f.value()];
    f.call(&operands(values));
    f.read(&[]);
    assert_refused(&f, 2, cause);
}

#[test]
fn bad_values() {
    let [v0, _, v2, _, v4] = [0, 1, 2, 3, 4].map(Value::from_u32);
    assert_operands_refused(|_| vec![Operand::read(Value::from_u32(4))], Cause::UnknownValue(v4));
    assert_operands_refused(|[a, ..]| vec![Operand::write(a)], Cause::Redefined(v0));
    assert_operands_refused(
        |[_, _, x, _]| vec![Operand::write(x), Operand::read(x)],
        Cause::Undefined(v2),
    );
}

#[test]
fn bad_constraints() {
    let cases: [fn([Value; 4]) -> Vec<Operand>; 7] = [
        |[_, _, x, _]| vec![Operand::write(x).or_stack()],
        |[_, _, x, _]| vec![Operand::write(x).incoming(0)],
        |[_, _, x, _]| vec![Operand::write(x).tied(7)],
        |[a, _, x, _]| vec![Operand::write(x).tied(1), Operand::read(a).or_stack()],
        |[a, _, x, _]| vec![Operand::write_early(x).tied(1), Operand::read(a)],
        |[a, ..]| vec![Operand::read_late(a).outgoing(0)],
        |_| vec![Operand::temp(RegClass::Int).outgoing(0)],
    ];
    cases.into_iter().for_each(|case| assert_operands_refused(case, Cause::BadConstraint(0)));
    let reserved = Cause::NotAllocatable(Reg::int(9));
    assert_operands_refused(|[a, ..]| vec![Operand::read(a).fixed(Reg::int(9))], reserved);
}

#[test]
fn two_claims_on_one_location() {
    let cases: [fn([Value; 4]) -> Vec<Operand>; 6] = [
        |[a, b, ..]| vec![Operand::read(a).fixed(R[0]), Operand::read(b).fixed(R[0])],
        |[a, b, ..]| vec![Operand::read(a).outgoing(1), Operand::read(b).outgoing(1)],
        |[a, b, ..]| vec![Operand::read(a), Operand::read_late(b).fixed(R[0])],
        |[a, ..]| vec![Operand::read(a).fixed(R[4]), Operand::temp(RegClass::Int).fixed(R[4])],
        |[_, _, x, y]| vec![Operand::write(x).fixed(R[0]), Operand::write(y).fixed(R[0])],
        |[a, _, x, y]| vec![Operand::write(x).tied(2), Operand::write(y).tied(2), Operand::read(a)],
    ];
    cases.into_iter().for_each(|case| assert_operands_refused(case, Cause::Conflict(1)));
}

#[test]
fn too_few_registers() {
    let [int, float] = [RegClass::Int, RegClass::Float].map(Cause::OutOfRegisters);
    assert_operands_refused(|_| vec![Operand::temp(RegClass::Int); 3], int);
    assert_operands_refused(|_| vec![Operand::temp(RegClass::Float)], float);

    let mut f = Builder::new();
    let values: Vec<Value> = (0..7).map(|_| f.define()).collect();
    f.read(&values);
    assert_refused(&f, 7, int);
    let message = f.try_allocate().unwrap_err().to_string();
    assert_eq!(message, "inst7: it needs more Int registers than there are");
}

#[test]
fn bad_blocks() {
    let [entry, second] = [0, 1].map(Block::from_u32);
    assert_refused(&Builder(Function::default()), 0, Cause::BadBlock(entry));
    assert_refused(&Builder::new(), 0, Cause::BadBlock(entry));
    for to in [entry, second] {
        let mut f = Builder::new();
        f.jump(to.as_u32(), &[]);
        assert_refused(&f, 0, Cause::BadSuccessor(to));
    }

    let mut f = Builder::new();
    f.read(&[]);
    f.block(&[], 0);
    f.jump(1, &[]);
    assert_refused(&f, 1, Cause::Unreachable(second));

    let mut f = Builder::new();
    let value = f.define();
    assert_refused(&f, 0, Cause::DefinedByTerminator(value));
}

#[test]
fn arguments_must_match_parameters() {
    for count in [0, 1] {
        let mut f = Builder::new();
        let (scalar, pointer) = (f.define(), f.pointer(GcKind::Ref));
        f.jump(1, &[scalar][..count]);
        f.block(&[pointer], 0);
        f.read(&[]);
        assert_refused(&f, 1, Cause::BadArguments(Block::from_u32(1)));
    }
}

#[test]
fn a_definition_must_dominate_its_uses() {
    let mut f = Builder::new();
    f.branch(&[], &[(1, &[]), (2, &[])]);
    f.block(&[], 0);
    let value = f.define();
    f.jump(2, &[]);
    f.block(&[], 0);
    f.read(&[value]);
    assert_refused(&f, 3, Cause::Undefined(value));
}

#[test]
fn a_block_must_follow_the_definitions_that_live_through_it() {
    let mut f = Builder::new();
    f.jump(2, &[]);
    f.block(&[], 0);
    f.jump(3, &[]);
    f.block(&[], 0);
    let value = f.define();
    f.jump(1, &[]);
    f.block(&[], 0);
    f.read(&[value]);
    assert_refused(&f, 1, Cause::BeforeDominator(Block::from_u32(1)));
}

#[test]
fn an_allocator_is_as_good_as_new_after_an_error() {
    let program = |second: Reg| {
        let mut f = Builder::new();
        let (a, b) = (f.define(), f.define());
        f.call(&[
            Operand::read(a).outgoing(0),
            Operand::read(a).fixed(R[0]),
            Operand::read(b).fixed(second),
        ]);
        f
    };
    let (bad, good) = (program(R[0]), program(R[1]));
    let mut allocator = Allocator::default();
    assert!(allocator.run(&bad.0, &MACHINE, Options::default()).is_err());
    assert_eq!(allocator.run(&good.0, &MACHINE, Options::default()), Ok(&good.allocate()));
}
