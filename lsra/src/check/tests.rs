//! The checker must reject each kind of planted fault.

use arbitrary::{Arbitrary, Unstructured};

use crate::testing::{Case, Function};
use crate::{
    Allocation, Allocator, GcKind, Location, Operand, Options, OutBlock, Reg, RegClass, RegSet,
    RegisterFile, Step, ValueInfo, check,
};

const REGS: [Reg; 3] = [Reg::int(0), Reg::int(1), Reg::int(2)];
const MACHINE: RegisterFile<'static> = RegisterFile {
    allocatable: RegSet::of(&REGS),
    callee_saved: RegSet::EMPTY,
    narrow: RegSet::EMPTY,
    preference: &REGS,
};

/// Damages the allocation of a ref that is defined, saved around a call, and used with a temporary.
#[track_caller]
fn assert_rejected(message: &str, damage: impl FnOnce(&mut Allocation)) {
    let mut f = Function::default();
    let object = f.add_value(ValueInfo { kind: Some(GcKind::Ref), ..ValueInfo::default() });
    f.add_block(&[], 0, false);
    f.add_inst(&[Operand::write(object).fixed(REGS[0])], RegSet::EMPTY);
    f.add_inst(&[], MACHINE.allocatable);
    f.add_inst(&[Operand::read(object), Operand::temp(RegClass::Int)], RegSet::EMPTY);
    f.add_inst(&[], RegSet::EMPTY);

    let mut allocation =
        Allocator::default().run(&f, &MACHINE, Options::default()).unwrap().clone();
    assert_eq!(check(&f, &MACHINE, &allocation), Ok(()));
    damage(&mut allocation);
    let error = check(&f, &MACHINE, &allocation).unwrap_err();
    assert!(error.message.contains(message), "{error}");
}

#[test]
fn misplaced_operands() {
    assert_rejected("is given r1", |a| a.locations[0] = Location::Reg(REGS[1]));
    assert_rejected("is given slot0", |a| a.locations[1] = Location::Slot(0));
    assert_rejected("wants v0 in r2", |a| a.locations[1] = Location::Reg(REGS[2]));
    assert_rejected("share", |a| a.locations[2] = a.locations[1]);
    assert_rejected("not an allocatable", |a| a.locations[2] = Location::Reg(Reg::int(7)));
}

#[test]
fn bad_schedules_and_frames() {
    let slot = Location::Slot(0);
    assert_rejected("memory to memory", |a| {
        a.steps[1] = Step::Move { from: slot, to: slot, class: RegClass::Int, is_wide: false }
    });
    assert_rejected("does not have the instructions", |a| a.steps.swap(0, 2));
    assert_rejected("outside the frame", |a| a.num_slots = 0);
    assert_rejected("missing from the written", |a| a.written = REGS[0].into());
}

#[test]
fn wrong_roots() {
    let in_slot = |a: &Allocation| {
        a.roots.keys().find(|&id| a.roots[id].location == Location::Slot(0)).unwrap()
    };
    assert_rejected("stale pointer", |a| {
        let root = in_slot(a);
        a.root_changes.retain(|change| change.root != root);
    });
    assert_rejected("reported as a Byref", |a| {
        a.roots.values_mut().for_each(|root| root.kind = GcKind::Byref)
    });
    // The register stays reported through the call that clobbers it.
    assert_rejected("r0 is reported as a Ref", |a| {
        let root = in_slot(a);
        a.root_changes.retain(|change| change.root == root || change.step == 1);
    });
}

/// A wide value and a scalar are saved around a call.
#[test]
fn wide_values() {
    let machine = RegisterFile { narrow: REGS[0].into(), ..MACHINE };
    let mut f = Function::default();
    let values =
        [true, false].map(|is_wide| f.add_value(ValueInfo { is_wide, ..ValueInfo::default() }));
    f.add_block(&[], 0, false);
    f.add_inst(&values.map(Operand::write), RegSet::EMPTY);
    f.add_inst(&[], machine.allocatable);
    f.add_inst(&values.map(Operand::read), RegSet::EMPTY);
    let good = Allocator::default().run(&f, &machine, Options::default()).unwrap().clone();
    assert_eq!((check(&f, &machine, &good), good.num_slots), (Ok(()), 3));

    let assert_rejected = |message: &str, damage: &dyn Fn(&mut Location, &mut bool)| {
        let mut allocation = good.clone();
        for step in &mut allocation.steps {
            if let Step::Move { from, to, is_wide, .. } = step {
                [from, to].into_iter().for_each(|end| damage(end, is_wide));
            }
        }
        let error = check(&f, &machine, &allocation).unwrap_err();
        assert!(error.message.contains(message), "{error}");
    };
    let renumber = |old, new| {
        move |end: &mut Location, _: &mut bool| {
            if *end == Location::Slot(old) {
                *end = Location::Slot(new);
            }
        }
    };
    assert_rejected("another width", &|_, is_wide| *is_wide = false);
    assert_rejected("slot1 holds two", &renumber(2, 1));
    assert_rejected("is odd", &renumber(0, 1));
    assert_rejected("outside the frame", &renumber(0, 2));
    assert_rejected("r0 is too narrow", &|end, _| *end = Location::Reg(REGS[0]));
}

/// Plants a fault in random allocations, wherever `damage` finds a place. None may pass.
fn assert_never_missed(damage: impl Fn(&mut Allocation, &mut fastrand::Rng) -> Option<()>) {
    let (mut allocator, mut planted) = (Allocator::default(), 0);
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let bytes: Vec<u8> = (0..2000).map(|_| rng.u8(..)).collect();
        let case = Case::arbitrary(&mut Unstructured::new(&bytes)).unwrap();
        let registers = case.registers();
        let mut allocation =
            allocator.run(&case.function, &registers, case.options).unwrap().clone();
        if damage(&mut allocation, &mut rng).is_some() {
            planted += 1;
            assert!(check(&case.function, &registers, &allocation).is_err(), "seed {seed}");
        }
    }
    assert!(planted > 100, "only {planted} faults were planted");
}

/// Moves a random birth (`true`) or death of a root by one step.
fn shift_change(
    allocation: &mut Allocation,
    rng: &mut fastrand::Rng,
    live: bool,
    by: i32,
) -> Option<()> {
    let changes = &mut allocation.root_changes;
    let candidates: Vec<usize> =
        (0..changes.len()).filter(|&index| changes[index].live == live).collect();
    let change = &mut changes[rng.choice(candidates)?];
    change.step = change.step.checked_add_signed(by)?;
    changes.sort_by_key(|change| (change.step, change.live));
    Some(())
}

#[test]
fn a_root_that_starts_one_step_late() {
    assert_never_missed(|allocation, rng| shift_change(allocation, rng, true, 1));
}

#[test]
fn a_root_that_ends_one_step_early() {
    assert_never_missed(|allocation, rng| shift_change(allocation, rng, false, -1));
}

#[test]
fn an_edge_that_leads_to_the_entry() {
    assert_never_missed(|allocation, rng| {
        *rng.choice(allocation.edge_targets.iter_mut())? = OutBlock::from_u32(0);
        Some(())
    });
}
