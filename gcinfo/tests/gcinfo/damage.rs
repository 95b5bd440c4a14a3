//! Bad bytes give errors, never panics or hangs.

use rootwise_gcinfo::{Activation, DecodeError, GcInfo, GcMap};

use crate::naive::assert_agrees;
use crate::{encode, lookup, random_map};

/// Reads `bytes` in every way. If they decode, lookups must agree with the decoded map.
fn exercise(bytes: &[u8], rng: &mut fastrand::Rng) -> bool {
    let Ok(info) = GcInfo::parse(bytes) else { return false };
    let mut offsets = [(); 8].map(|()| rng.u32(0..=info.code_len()));
    offsets.sort();
    for offset in offsets {
        let _ = info.part_at(offset.saturating_mul(3));
        let funclet = info.funclet(rng.u32(..3)).map(|part| part.info);
        for part in [info].into_iter().chain(funclet) {
            if let Ok(Some(live)) = part.lookup(offset, Activation::Caller) {
                let _ = live.for_each(|_| ());
            }
            let _ = (part.first_handler(offset), part.fault_stub(offset), part.position(offset));
            let mut next = part.inlined_at(offset).ok().flatten();
            while let Some(Ok(call)) = next.map(|index| part.inlined_call(index)) {
                assert!(call.outer < next, "a cycle");
                let _ = part.callee_name(&call).map(Iterator::count);
                next = call.outer;
            }
        }
    }
    let (mut next, mut passed) = (Some(rng.u32(..4)), Vec::new());
    while let Some((index, Ok(handler))) = next.map(|index| (index, info.handler(index))) {
        assert!(!passed.contains(&index), "a cycle");
        passed.push(index);
        next = if rng.bool() { handler.next } else { handler.outer };
    }
    let Ok(map) = GcMap::decode(bytes) else { return false };
    assert_eq!(info.frame(), Ok(map.frame));
    let funclets = map.funclets.iter().flat_map(|funclet| &funclet.map.untracked);
    if map.untracked.iter().chain(funclets).all(|run| run.words < 1000) {
        assert_agrees(&map, bytes, offsets);
    }
    true
}

#[test]
fn truncated_bytes_give_the_right_answer_or_say_so() {
    let mut rng = fastrand::Rng::with_seed(1);
    for seed in 0..300 {
        let map = random_map(seed);
        let bytes = encode(&map);
        for len in 0..bytes.len() {
            let cut = &bytes[..len];
            assert_eq!(GcMap::decode(cut), Err(DecodeError::Truncated), "seed {seed}, {len} bytes");
            let offset = rng.u32(0..=map.code_len);
            let found = lookup(cut, offset, Activation::Caller);
            if found != Err(DecodeError::Truncated) {
                assert_eq!(found, lookup(&bytes, offset, Activation::Caller), "seed {seed}");
            }
        }
    }
}

#[test]
fn corrupt_bytes_are_refused_or_read_consistently() {
    let mut rng = fastrand::Rng::with_seed(2);
    let mut outcomes = [0; 2];
    for seed in 0..1000 {
        let bytes = encode(&random_map(seed));
        for _ in 0..30 {
            let mut damaged = bytes.clone();
            for _ in 0..rng.u32(1..=2) {
                damaged[rng.usize(..bytes.len())] ^= 1 << rng.u32(..8);
            }
            outcomes[usize::from(exercise(&damaged, &mut rng))] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 1000), "{outcomes:?}");
}

#[test]
fn arbitrary_bytes_are_refused_or_read_consistently() {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut decoded = 0;
    for _ in 0..200_000 {
        // Sparse bytes make large numbers, and dense ones long lists.
        let density = rng.u32(..4);
        let mut byte = || match density {
            0 => rng.u8(..) & rng.u8(..) & rng.u8(..) & rng.u8(..),
            1 => rng.u8(..) | rng.u8(..),
            _ => rng.u8(..),
        };
        let mut bytes: Vec<u8> = (0..=byte() % 64).map(|_| byte()).collect();
        // Version 1, for x64, with tables or without.
        bytes[0] = if rng.bool() { bytes[0] | 0b11 } else { bytes[0] & 0x80 | 0b100_1001 };
        decoded += u32::from(exercise(&bytes, &mut rng));
    }
    assert!(decoded > 1000);
}

#[test]
fn an_unknown_version_is_named() {
    let error = GcInfo::parse(&[0b010, 0xff, 0xff]).unwrap_err();
    assert_eq!(error.to_string(), "GC info has version 2, but this reader knows only version 1");
}
