//! The rules of the model, one small case each.

use rootwise_gcinfo::Activation::{Active, Caller};
use rootwise_gcinfo::{
    Arch, Base, Change, Encoder, GcMap, Kind, MAX_UNTRACKED, Reg, RegSet, Root, Run, Safepoint,
};

use crate::{encode, lookup};

const RAX: Root = Root::reg(Reg::new(0), Kind::Ref);
const RBX: Root = Root::reg(Reg::new(3), Kind::Ref);
const RUN: Run = Run { base: Base::CallerSp, offset: 0, words: 2, kind: Kind::Ref, pinned: false };

/// Calls return to 8 and 16; the first returns its result in rax.
fn two_calls(changes: &[(u32, Root, bool)]) -> GcMap {
    let mut map = GcMap::new(Arch::X64);
    map.code_len = 24;
    map.safepoints.push(Safepoint { offset: 8, results: RegSet(1) });
    map.safepoints.push(Safepoint { offset: 16, results: RegSet::EMPTY });
    map.changes.extend(changes.iter().map(|&(offset, root, live)| Change { offset, root, live }));
    map
}

#[test]
fn an_empty_stopping_place_differs_from_none() {
    let bytes = encode(&two_calls(&[(0, RBX, true), (9, RBX, false)]));
    assert_eq!(lookup(&bytes, 8, Caller), Ok(Some(vec![RBX])));
    assert_eq!(lookup(&bytes, 15, Caller), Ok(None));
    assert_eq!(lookup(&bytes, 16, Caller), Ok(Some(vec![])));
}

#[test]
fn a_result_counts_once_its_call_has_returned_and_a_preserved_register_always() {
    let bytes = encode(&two_calls(&[(8, RAX, true)]));
    assert_eq!(lookup(&bytes, 8, Caller), Ok(Some(vec![])));
    assert_eq!(lookup(&bytes, 8, Active), Ok(Some(vec![RAX])));
    assert_eq!(lookup(&bytes, 16, Caller), Ok(Some(vec![RAX])));
}

#[test]
fn what_no_stopping_place_sees_costs_nothing() {
    let unseen = two_calls(&[(9, RBX, true), (16, RBX, false), (17, RAX, true)]);
    assert_eq!(encode(&unseen), encode(&two_calls(&[])));
}

#[test]
fn a_reset_map_is_new() {
    let mut map = crate::random_map(5);
    map.reset(Arch::Arm64);
    assert_eq!(map, GcMap::new(Arch::Arm64));
}

#[test]
fn malformed_maps_are_refused_with_their_cause() {
    #[track_caller]
    fn refused(damage: impl FnOnce(&mut GcMap), message: &str) {
        let sound = two_calls(&[(4, RBX, true), (12, RBX, false)]);
        let mut map = sound.clone();
        damage(&mut map);
        let (mut encoder, mut out) = (Encoder::new(), Vec::new());
        assert_eq!(encoder.encode(&map, &mut out).unwrap_err().to_string(), message);
        encoder.encode(&sound, &mut out).unwrap();
        assert_eq!(out, encode(&sound), "an error leaves nothing behind");
    }
    let slot = |base, offset| Root::stack(base, offset, Kind::Ref);

    refused(|m| m.safepoints[1].offset = 8, "the safepoint at offset 8 is out of order");
    refused(|m| m.changes.reverse(), "the change at offset 4 is out of order");
    refused(|m| m.interruptible = vec![0..9, 8..12], "the range edge at offset 8 is out of order");
    refused(|m| m.code_len = 15, "the safepoint at offset 16 is past the end of the code");
    refused(
        |m| (m.arch, m.changes[0].offset) = (Arch::Arm64, 6),
        "the change (6) is not a multiple of 4 bytes",
    );
    refused(|m| m.frame.size = 12, "the frame size (12) is not a multiple of 8 bytes");
    refused(
        |m| m.changes[0].root = slot(Base::CallerSp, -4),
        "the stack root offset (-4) is not a multiple of 8 bytes",
    );
    refused(
        |m| m.changes[0].root = slot(Base::FramePointer, -8),
        "the root at frame pointer offset -8 is in a frame with no frame pointer",
    );
    refused(
        |m| m.untracked.push(Run { words: u32::MAX, ..RUN }),
        "the untracked run at stack offset 0 ends more than 2 GiB from its base",
    );
    refused(
        |m| m.untracked.push(Run { words: MAX_UNTRACKED + 1, ..RUN }),
        "there are more than 16777216 untracked roots",
    );
    refused(
        |m| (m.untracked, m.changes[0].root) = (vec![RUN], slot(Base::CallerSp, 8)),
        "Root { location: Stack { base: CallerSp, offset: 8 }, kind: Ref, pinned: false } \
         is both tracked and untracked",
    );
}
