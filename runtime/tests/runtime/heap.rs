//! Both collectors, driven from Rust.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};

use rootwise_runtime::reference::{
    Cause, GcStress, Header, Hole, PointerKind, Pointers, RunOptions, Runtime, ShapeTable, Tagging,
    Trap,
};
use rootwise_runtime::vm::CodeMap;

use crate::shapes::{shape, tail};

/// A scalar, a ref and a tagged word.
const NODE: Header = Header::of_index(0).unwrap();
/// A length, a scalar, then refs.
const REFS: Header = Header::of_index(1).unwrap();
/// A length, a scalar, then tagged words.
const TAGGED: Header = Header::of_index(2).unwrap();
/// A length, a scalar, then bytes.
const BYTES: Header = Header::of_index(3).unwrap();

const NAN_BOX: Tagging = Tagging::new(0xffff << 48, 0xfffc << 48).unwrap();

fn options(stress: Option<GcStress>, heap_limit: u64) -> RunOptions {
    let mut options = RunOptions::default();
    (options.stress, options.heap_limit) = (stress, heap_limit);
    options
}

/// Runs `test` on a runtime with eight ref roots.
fn with_heap(options: RunOptions, test: impl FnOnce(&mut Runtime<'_>, &[Cell<u64>])) {
    let mut node = shape(24, &[(8, 1)], None);
    node.pointers.push(Pointers { offset: 16, count: 1, kind: PointerKind::Tagged });
    let mut shapes = ShapeTable::new();
    shapes.add(node).unwrap();
    for (size, kind) in [(8, Some(PointerKind::Ref)), (8, Some(PointerKind::Tagged)), (1, None)] {
        shapes.add(shape(16, &[], tail(size, kind))).unwrap();
    }
    let (code, roots, mut output) = (CodeMap::new(), <[Cell<u64>; 8]>::default(), Vec::new());
    let mut runtime = Runtime::new(&code, &shapes, options, &mut output).unwrap();
    roots.iter().for_each(|root| runtime.add_root(root, PointerKind::Ref));
    test(&mut runtime, &roots);
}

fn with_stress(test: impl FnOnce(&mut Runtime<'_>, &[Cell<u64>])) {
    with_heap(options(Some(GcStress::Alloc), 1 << 30), test);
}

fn hole(runtime: &mut Runtime<'_>) -> Hole {
    match runtime.collect().unwrap_err().cause {
        Cause::Hole(hole) => hole,
        other => panic!("not a hole: {other}"),
    }
}

/// What the heap should hold. Each object carries its index here in its scalar field.
struct Mirror {
    objects: Vec<(Header, Vec<Option<usize>>)>,
    roots: [Option<usize>; 8],
    tagging: Tagging,
}

/// Where an object keeps its index, and the word and kind of its `n`th pointer.
fn layout(header: Header, n: usize) -> (usize, usize, PointerKind) {
    match header {
        NODE => (0, 1 + n, [PointerKind::Ref, PointerKind::Tagged][n]),
        TAGGED => (1, 2 + n, PointerKind::Tagged),
        _ => (1, 2 + n, PointerKind::Ref),
    }
}

impl Mirror {
    fn allocate(&mut self, runtime: &mut Runtime<'_>, rng: &mut fastrand::Rng) -> u64 {
        let header = rng.choice([NODE, NODE, REFS, TAGGED, BYTES]).unwrap();
        let length = if rng.u8(..) == 0 { rng.usize(..12_000) } else { rng.usize(..6) };
        let object = runtime.allocate(header, length as u64).unwrap();
        let fields = runtime.fields(object).unwrap();
        assert!(fields[1..].iter().all(|word| word.get() == 0));
        fields[layout(header, 0).0].set(self.objects.len() as u64);
        let pointers =
            [(NODE, 2), (BYTES, 0)].iter().find(|(h, _)| *h == header).map_or(length, |p| p.1);
        self.objects.push((header, vec![None; pointers]));
        object
    }

    fn check(&self, runtime: &Runtime<'_>, roots: &[Cell<u64>]) {
        let mut seen = HashMap::new();
        let mut pending: Vec<_> = self.roots.into_iter().zip(roots.iter().map(Cell::get)).collect();
        while let Some((index, object)) = pending.pop() {
            assert_eq!(index.is_none(), object == 0);
            let Some(index) = index else { continue };
            if let Some(before) = seen.insert(index, object) {
                assert_eq!(before, object, "an object was copied twice");
                continue;
            }
            let (fields, (header, targets)) =
                (runtime.fields(object).unwrap(), &self.objects[index]);
            assert_eq!(fields[layout(*header, 0).0].get(), index as u64);
            for (n, &target) in targets.iter().enumerate() {
                let (_, at, kind) = layout(*header, n);
                pending.push(match (kind, fields[at].get()) {
                    (PointerKind::Ref, word) => (target, word),
                    (PointerKind::Tagged, word) => {
                        (target, self.tagging.pointer(word).unwrap_or(0))
                    }
                });
            }
        }
    }
}

/// Builds and rewires a random graph, and compares it with its mirror.
fn mutate(options: RunOptions, steps: usize) {
    with_heap(options, |runtime, roots| {
        let mut rng = fastrand::Rng::with_seed(steps as u64);
        let mut mirror = Mirror { objects: Vec::new(), roots: [None; 8], tagging: options.tagging };
        for step in 0..steps {
            // Low roots change often and high ones seldom, so that old objects get young fields.
            let a = (rng.u32(..).trailing_zeros() as usize / 2).min(7);
            roots[a].set(mirror.allocate(runtime, &mut rng));
            mirror.roots[a] = Some(mirror.objects.len() - 1);

            let (from, to) = (rng.usize(..8), rng.usize(..8));
            let owner = mirror.roots[from].map(|index| &mut mirror.objects[index]);
            if let Some((header, targets)) = owner.filter(|(_, targets)| !targets.is_empty()) {
                let n = rng.usize(..targets.len());
                let (_, at, kind) = layout(*header, n);
                let tag = if kind == PointerKind::Tagged { options.tagging.tag() } else { 0 };
                let field = &runtime.fields(roots[from].get()).unwrap()[at];
                field.set(roots[to].get() | tag);
                runtime.write_barrier(field);
                targets[n] = mirror.roots[to];
            }
            if step % 200 == 0 {
                mirror.check(runtime, roots);
            }
        }
        assert!(runtime.stats().collections > 20, "{:?}", runtime.stats());
        let is_timed = cfg!(target_os = "linux") && options.stress.is_none();
        assert_eq!(!runtime.stats().collector_time.is_zero(), is_timed);
    });
}

#[test]
fn random_graphs_survive_both_collectors() {
    for tagging in [Tagging::LOW_BITS, NAN_BOX] {
        for (stress, steps) in [(None, 150_000), (Some(GcStress::Alloc), 4_000)] {
            let mut options = options(stress, 2 << 20);
            options.tagging = tagging;
            mutate(options, steps);
        }
    }
}

#[test]
fn an_immediate_that_looks_like_a_ref_is_left_alone() {
    for stress in [None, Some(GcStress::Alloc)] {
        with_heap(options(stress, 1 << 20), |runtime, roots| {
            let before = runtime.allocate(NODE, 0).unwrap();
            roots[0].set(before);
            runtime.fields(before).unwrap()[2].set(before);
            runtime.collect().unwrap();
            assert_ne!(roots[0].get(), before);
            assert_eq!(runtime.fields(roots[0].get()).unwrap()[2].get(), before);
        });
    }
}

#[test]
fn the_limit_counts_only_what_is_alive() {
    for (stress, length) in [(None, 100), (None, 20_000), (Some(GcStress::Alloc), 20_000)] {
        with_heap(options(stress, 2 << 20), |runtime, roots| {
            let fit = (2 << 20) / (8 * length + 24);
            (0..10 * fit).for_each(|_| roots[0].set(runtime.allocate(REFS, length).unwrap()));
            let mut alive = 1;
            let error = loop {
                match runtime.allocate(REFS, length) {
                    Ok(next) => runtime.fields(next).unwrap()[2].set(roots[0].replace(next)),
                    Err(error) => break error,
                }
                alive += 1;
            };
            assert_eq!(error.to_string(), "heap exhausted (the limit is 2097152 bytes)");
            assert!((fit..2 * fit).contains(&alive), "{alive} objects, where {fit} fit");
            roots[0].set(0);
            runtime.allocate(REFS, length).unwrap();
        });
    }
}

#[test]
fn absurd_requests_are_refused_at_once() {
    with_heap(RunOptions::default(), |runtime, _| {
        let mut cause = |header, length| runtime.allocate(header, length).unwrap_err().cause;
        assert!(matches!(cause(BYTES, 1 << 31), Cause::Trap(Trap::BadLength)));
        assert!(matches!(cause(REFS, (1 << 31) - 1), Cause::HeapExhausted(_)));
        assert!(matches!(cause(Header::of_index(4).unwrap(), 0), Cause::UnknownShape(9)));
        assert_eq!(runtime.stats().collections, 0);
    });
}

#[test]
fn stress_moves_everything_by_different_distances_to_fresh_addresses() {
    with_stress(|runtime, roots| {
        roots.iter().for_each(|root| root.set(runtime.allocate(NODE, 0).unwrap()));
        let mut used = HashSet::new();
        for _ in 0..1000 {
            let before: Vec<_> = roots.iter().map(Cell::get).collect();
            runtime.collect().unwrap();
            let distances =
                roots.iter().zip(before).map(|(root, old)| root.get().wrapping_sub(old));
            assert_eq!(distances.collect::<HashSet<_>>().len(), roots.len());
            assert!(roots.iter().all(|root| used.insert(root.get())));
        }
    });
}

#[test]
fn stress_poisons_the_old_copy_even_as_the_heap_grows() {
    with_stress(|runtime, roots| {
        roots[0].set(runtime.allocate(NODE, 0).unwrap());
        for length in [0, 8 << 20] {
            let stale = roots[0].get();
            runtime.allocate(BYTES, length).unwrap();
            // SAFETY: the runtime keeps the memory that the last collection left mapped.
            let old = unsafe { *(stale as *const [u64; 3]) };
            assert_eq!(old, [0xdead_dead_dead_dea9; 3]);
        }
    });
}

#[test]
fn stress_catches_a_missed_barrier() {
    with_stress(|runtime, roots| {
        roots[0].set(runtime.allocate(NODE, 0).unwrap());
        let young = runtime.allocate(NODE, 0).unwrap();
        // A barrier for the young object must not cover for its old neighbour.
        runtime.write_barrier(&runtime.fields(young).unwrap()[1]);
        runtime.fields(roots[0].get()).unwrap()[1].set(young);
        let message = "missed write barrier for the field at offset 8 of an object of shape 0";
        assert_eq!(hole(runtime).to_string(), message);
    });
}

#[test]
fn stress_wants_a_barrier_whatever_the_age_of_the_target() {
    with_stress(|runtime, roots| {
        roots[0].set(runtime.allocate(NODE, 0).unwrap());
        runtime.collect().unwrap();
        runtime.fields(roots[0].get()).unwrap()[1].set(roots[0].get());
        assert!(matches!(hole(runtime), Hole::MissedBarrier { .. }));
    });
}

#[test]
fn stress_catches_a_stale_root_and_a_stale_field() {
    for in_field in [false, true] {
        with_stress(|runtime, roots| {
            let stale = runtime.allocate(NODE, 0).unwrap();
            roots[0].set(runtime.allocate(NODE, 0).unwrap());
            if in_field { &runtime.fields(roots[0].get()).unwrap()[1] } else { &roots[1] }
                .set(stale);
            let Hole::Stale { place, word } = hole(runtime) else { panic!("not stale") };
            assert_eq!((place.contains("field"), word), (in_field, stale));
        });
    }
}

#[test]
fn stress_catches_junk_roots() {
    let junk: [fn(u64) -> u64; 5] = [|_| 42, |_| u64::MAX, |p| p + 8, |p| p - 1, |p| p + 1];
    for junk in junk {
        with_stress(|runtime, roots| {
            roots[0].set(junk(runtime.allocate(NODE, 0).unwrap()));
            assert!(matches!(hole(runtime), Hole::Junk { word, .. } if word == roots[0].get()));
        });
    }
}

#[test]
fn an_overwritten_length_is_an_error() {
    for stress in [None, Some(GcStress::Alloc)] {
        with_heap(options(stress, 1 << 20), |runtime, roots| {
            let address = runtime.allocate(REFS, 1).unwrap();
            roots[0].set(address);
            runtime.fields(address).unwrap()[0].set(1 << 20);
            assert_eq!(hole(runtime), Hole::Corrupt { address });
        });
    }
}
