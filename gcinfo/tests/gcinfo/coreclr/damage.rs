//! Bad bytes give errors, never panics or hangs.

use std::collections::BTreeSet;

use rootwise_gcinfo::coreclr::{Sample, decode};
use rootwise_gcinfo::{Activation, Arch, DecodeError};

use super::{bits, encode, lookup, sample};

/// Reads `bytes` in every way. If they decode, lookups must agree with the decoded map.
fn exercise(
    arch: Arch,
    bytes: &[u8],
    shape: &rootwise_gcinfo::GcMap,
    rng: &mut fastrand::Rng,
) -> bool {
    let Ok(decoded) = decode(arch, bytes) else {
        let _ = lookup(arch, bytes, 4 * rng.u32(..64), Activation::Caller);
        return false;
    };
    if let Ok(map) = decoded.in_shape_of(shape) {
        crate::encode(&map);
    }
    let (map, own) = (&decoded.map, crate::encode(&decoded.map));
    let calls = map.safepoints.iter().map(|safepoint| safepoint.offset);
    let stops: Vec<_> = calls.chain(map.changes.iter().map(|change| change.offset)).collect();
    for _ in 0..4 {
        for offset in rng.choice(&stops).copied().into_iter().chain([rng.u32(..map.code_len) & !3])
        {
            let expected = crate::lookup(&own, offset, Activation::Active).unwrap();
            let found = lookup(arch, bytes, offset, Activation::Active);
            assert_eq!(found, Ok(expected.map(BTreeSet::from_iter)), "at {offset} of {bytes:x?}");
        }
    }
    true
}

#[test]
fn truncated_bytes_give_the_right_answer_or_say_so() {
    let mut rng = fastrand::Rng::with_seed(1);
    for seed in 0..150 {
        let Sample { map, header, .. } = sample(seed);
        let bytes = encode(&map, &header);
        for cut in (0..bytes.len()).map(|len| &bytes[..len]) {
            assert_eq!(decode(map.arch, cut), Err(DecodeError::Truncated), "seed {seed}");
            let offset = rng.choice(&map.safepoints).map_or(0, |safepoint| safepoint.offset);
            let found = lookup(map.arch, cut, offset, Activation::Caller);
            if found != Err(DecodeError::Truncated) {
                assert_eq!(
                    found,
                    lookup(map.arch, &bytes, offset, Activation::Caller),
                    "seed {seed}"
                );
            }
        }
    }
}

#[test]
fn corrupt_and_arbitrary_bytes_are_refused_or_read_consistently() {
    let mut rng = fastrand::Rng::with_seed(2);
    let mut outcomes = [0; 2];
    for seed in 0..600 {
        let Sample { map, header, .. } = sample(seed);
        let bytes = encode(&map, &header);
        for _ in 0..20 {
            let mut damaged = bytes.clone();
            damaged[rng.usize(..bytes.len())] ^= 1 << rng.u32(..8);
            outcomes[usize::from(exercise(map.arch, &damaged, &map, &mut rng))] += 1;
            // Dense bytes make long numbers, and sparse ones small counts.
            let is_dense = rng.bool();
            for byte in &mut damaged[rng.usize(..bytes.len())..] {
                *byte = if is_dense { rng.u8(..) | rng.u8(..) } else { rng.u8(..) & rng.u8(..) };
            }
            outcomes[usize::from(exercise(map.arch, &damaged, &map, &mut rng))] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 1000), "{outcomes:?}");
}

#[test]
fn a_short_blob_that_stands_for_a_huge_map_is_refused() {
    // 4,096 safepoints, at which 4,096 stack words are in turn all live and all dead.
    let count = "001 001 001 001 001 001 100";
    let mut stream = format!("0 0 000000001 000010000 {count}");
    for offset in 0..4096 {
        stream.extend(format!("{offset:012b}").chars().rev());
    }
    stream += &format!("0 1 {count} 00  10 0000000 00 {}", "10 10000 ".repeat(4095));
    stream += &format!("1 0010 {}", "00000 00101 ".repeat(2048));
    let pool = "11 000 11111 11111 11110  10 00001 00001 00001 10000";
    let bytes = [bits(&stream), bits(pool)].concat();
    let live =
        |offset| lookup(Arch::X64, &bytes, offset, Activation::Caller).unwrap().unwrap().len();
    assert_eq!([live(0), live(4095)], [4096, 0]);
    assert_eq!(decode(Arch::X64, &bytes), Err(DecodeError::TooLarge));
}
