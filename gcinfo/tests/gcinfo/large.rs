//! Maps far beyond the usual size.

use rootwise_gcinfo::{Arch, Base, Change, GcMap, Kind, Reg, RegSet, Root, Run, Safepoint};

use crate::encode;
use crate::naive::assert_agrees;

/// A function that changes a root at each instruction and makes a call at every tenth.
fn function(instructions: u32, slots: i32, interruptible: bool) -> GcMap {
    let mut rng = fastrand::Rng::with_seed(4);
    let mut map = GcMap::new(Arch::X64);
    map.code_len = 4 * instructions;
    for offset in (0..map.code_len).step_by(4) {
        let root = if rng.bool() {
            Root::reg(Reg::new(rng.u8(..16)), Kind::Ref)
        } else {
            Root::stack(Base::StackPointer, 8 * rng.i32(0..slots), Kind::Ref)
        };
        map.changes.push(Change { offset, root, live: rng.bool() });
        if offset % 40 == 0 {
            map.safepoints.push(Safepoint { offset, results: RegSet(rng.u32(..2)) });
        }
    }
    map.interruptible.extend(interruptible.then_some(4..map.code_len));
    map
}

#[test]
fn a_huge_function_with_thousands_of_roots_round_trips() {
    for interruptible in [false, true] {
        let map = function(100_000, 10_000, interruptible);
        let bytes = encode(&map);
        assert_agrees(&map, &bytes, (0..map.code_len).step_by(2020));
        assert_eq!(encode(&GcMap::decode(&bytes).unwrap()), bytes);
    }
}

#[test]
fn size_follows_the_changes_however_many_roots_are_live() {
    for interruptible in [false, true] {
        for (instructions, slots) in [(1_000, 100), (100_000, 100), (100_000, 10_000)] {
            let map = function(instructions, slots, interruptible);
            assert!(encode(&map).len() < 2 * map.changes.len(), "{instructions}, {slots}");
        }
    }
}

#[test]
fn every_count_of_roots_around_a_full_track_works() {
    for count in (60..=68).chain(126..=130) {
        let mut map = GcMap::new(Arch::X64);
        map.code_len = count;
        for offset in 0..count {
            let root = Root::stack(Base::CallerSp, -8 * offset as i32, Kind::Ref);
            map.changes.push(Change { offset, root, live: true });
            map.safepoints.push(Safepoint { offset, results: RegSet::EMPTY });
        }
        assert_agrees(&map, &encode(&map), 0..=count);
    }
}

#[test]
fn a_long_run_of_untracked_roots_takes_a_few_bytes() {
    let mut map = GcMap::new(Arch::X64);
    map.code_len = 10;
    map.safepoints.push(Safepoint { offset: 5, results: RegSet::EMPTY });
    let word =
        Run { base: Base::StackPointer, offset: 0, words: 1, kind: Kind::Ref, pinned: false };
    map.untracked.extend((0..100_000).map(|index| Run { offset: 8 * index, ..word }));
    let bytes = encode(&map);
    assert!(bytes.len() <= 12);
    assert_agrees(&map, &bytes, [4, 5]);
    assert_eq!(GcMap::decode(&bytes).unwrap().untracked, [Run { words: 100_000, ..word }]);
}

#[test]
fn offsets_reach_the_end_of_their_type() {
    let mut map = GcMap::new(Arch::X64);
    map.code_len = u32::MAX;
    let root = Root::reg(Reg::new(31), Kind::Tagged).pin();
    map.changes.push(Change { offset: u32::MAX, root, live: true });
    map.safepoints.push(Safepoint { offset: u32::MAX, results: RegSet(1 << 31) });
    for ranges in [None, Some(0..u32::MAX)] {
        map.interruptible.extend(ranges);
        assert_agrees(&map, &encode(&map), [0, u32::MAX - 1, u32::MAX]);
        assert_eq!(GcMap::decode(&encode(&map)).as_ref(), Ok(&map));
    }
}
