//! What pins cost, and what stress catches about them.

use rootwise_runtime::reference::{Cause, GcStress, Hole};

use super::{BYTES, NEXT, REFS, ROOTS, Stage, is_pinned, options, with_stage};

const LIMIT: u64 = 1 << 20;
const MODES: [Option<GcStress>; 2] = [None, Some(GcStress::Alloc)];

/// Roots of the frame.
const REF: usize = 0;
const BYREF: usize = 1;
const PIN: usize = 3;

fn with_stress(test: impl FnOnce(&mut Stage<'_>)) {
    with_stage(options(Some(GcStress::Alloc), 1 << 30), test);
}

fn pin_new(stage: &mut Stage<'_>, root: usize, bytes: usize) -> u64 {
    let object = stage.allocate(BYTES, bytes);
    stage.roots[root].set(object);
    object
}

fn hole(stage: &mut Stage<'_>) -> Hole {
    match stage.collect().unwrap_err().cause {
        Cause::Hole(hole) => hole,
        other => panic!("not a hole: {other}"),
    }
}

fn mapped(stage: &Stage<'_>) -> u64 {
    stage.runtime.memory().map(|addresses| addresses.end - addresses.start).sum()
}

#[test]
fn a_pin_for_the_whole_run_neither_moves_nor_grows_the_heap() {
    for (stress, length) in MODES.into_iter().flat_map(|mode| [(mode, 1), (mode, 10_000)]) {
        with_stage(options(stress, LIMIT), |stage| {
            let object = stage.allocate(REFS, length);
            stage.roots[PIN].set(object);
            for round in 0..1500 {
                let young = stage.allocate(BYTES, 5000);
                stage.fields(young)[1].set(round);
                stage.store(object, NEXT + length, young);
                stage.fill_nursery();
                assert_eq!(stage.roots[PIN].get(), object);
                let kept = stage.fields(object)[NEXT + length].get();
                assert_eq!((kept != young, stage.fields(kept)[1].get()), (true, round));
                // The card table takes 8 MiB.
                assert!(mapped(stage) < 16 << 20);
            }
        });
    }
}

#[test]
fn brief_pins_leave_nothing_behind() {
    with_stage(options(None, LIMIT), |stage| {
        let regions = stage.runtime.memory().count();
        for _ in 0..500 {
            pin_new(stage, PIN, 0);
            stage.fill_nursery();
            assert!(stage.runtime.memory().count() < 50);
        }
        stage.roots[PIN].set(0);
        stage.collect().unwrap();
        assert_eq!(stage.runtime.memory().count(), regions);
    });
}

#[test]
fn a_pinned_object_keeps_only_its_own_pages() {
    with_stage(options(None, 1 << 30), |stage| {
        let before = stage.allocate(BYTES, 0);
        (0..10).for_each(|_| _ = stage.allocate(BYTES, 60_000));
        let object = pin_new(stage, PIN, 10_000);
        stage.fields(object)[3..].iter().for_each(|word| word.set(7));
        let after = (0..10).map(|_| stage.allocate(BYTES, 60_000)).max().unwrap();
        stage.collect().unwrap();
        assert!(stage.fields(object)[3..].iter().all(|word| word.get() == 7));
        // SAFETY: the pinned object keeps their nursery mapped.
        let headers = [before, after].map(|dead| unsafe { *((dead - 8) as *const u64) });
        assert_eq!(headers, [0, 0]);
    });
}

#[test]
fn the_limit_counts_pinned_objects() {
    for stress in MODES {
        with_stage(options(stress, LIMIT), |stage| {
            (0..3).for_each(|n| _ = pin_new(stage, PIN + 6 * n, 300_000));
            let error = stage.try_allocate(BYTES, 300_000).unwrap_err();
            assert!(matches!(error.cause, Cause::HeapExhausted(LIMIT)), "{error}");
            stage.roots[PIN].set(0);
            stage.allocate(BYTES, 300_000);
        });
    }
}

#[test]
fn stress_moves_and_poisons_an_object_as_soon_as_it_is_unpinned() {
    for growth in [0, 8 << 20] {
        with_stress(|stage| {
            let object = pin_new(stage, PIN, 0);
            stage.roots[REF].set(object);
            stage.allocate(BYTES, growth);
            stage.allocate(BYTES, 5 * growth);
            assert_eq!(stage.roots[REF].get(), object);
            stage.roots[PIN].set(0);
            stage.collect().unwrap();
            assert_ne!(stage.roots[REF].get(), object);
            // SAFETY: the runtime keeps every ring mapped.
            assert_eq!(unsafe { *(object as *const [u64; 3]) }, [0xdead_dead_dead_dea9; 3]);
            stage.roots[BYREF].set(object + 8);
            assert!(matches!(hole(stage), Hole::Stale { word, .. } if word == object + 8));
        });
    }
}

#[test]
fn stress_catches_a_missed_barrier_in_a_pinned_object() {
    with_stress(|stage| {
        let object = pin_new(stage, PIN, 0);
        stage.collect().unwrap();
        // An earlier barrier must not cover for it.
        stage.store(object, NEXT, 0);
        stage.collect().unwrap();
        stage.fields(object)[NEXT].set(object);
        let message = "missed write barrier for the field at offset 16 of an object of shape 0";
        assert_eq!(hole(stage).to_string(), message);
    });
}

#[test]
fn stress_catches_a_ref_to_the_middle_of_a_pinned_object() {
    for in_field in [false, true] {
        with_stress(|stage| {
            let object = pin_new(stage, PIN, 0);
            stage.collect().unwrap();
            if in_field {
                stage.store(object, NEXT, object + 8)
            } else {
                stage.roots[REF].set(object + 8)
            }
            assert!(matches!(hole(stage), Hole::Junk { word, .. } if word == object + 8));
        });
    }
}

#[test]
fn stress_outgrows_a_ring_that_pins_have_cut_up() {
    with_stress(|stage| {
        let before = mapped(stage);
        let pins = (0..ROOTS).filter(|&root| is_pinned(root) && root % 3 != 2);
        let objects: Vec<_> = pins.map(|root| pin_new(stage, root, 300_000)).collect();
        (0..100).for_each(|_| stage.fill_nursery());
        assert!(mapped(stage) > before);
        assert!(objects.iter().all(|&object| stage.fields(object)[0].get() == 300_000));
    });
}

#[test]
fn an_overwritten_length_of_a_pinned_object_is_an_error() {
    for (stress, collections) in MODES.into_iter().flat_map(|mode| [(mode, 0), (mode, 1)]) {
        with_stage(options(stress, LIMIT), |stage| {
            let address = pin_new(stage, PIN, 0);
            (0..collections).for_each(|_| stage.collect().unwrap());
            stage.fields(address)[0].set(1000);
            assert_eq!(hole(stage), Hole::Corrupt { address });
        });
    }
}
