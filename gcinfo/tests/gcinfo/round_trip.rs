//! Random maps survive encoding.

use std::collections::BTreeSet;

use rootwise_gcinfo::{Encoder, GcInfo, GcMap, Location};

use crate::naive::assert_agrees;
use crate::{encode, random_map};

const SEEDS: u64 = 1500;

#[test]
fn lookups_agree_with_the_model_at_every_offset() {
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let map = random_map(seed);
        let bytes = encode(&map);
        let info = GcInfo::parse(&bytes).unwrap();
        assert_eq!((info.arch(), info.code_len()), (map.arch, map.code_len));
        assert_eq!(info.frame(), Ok(map.frame));
        let end = map.funclets.last().map_or(map.code_len, |it| it.offset + it.map.code_len);
        assert_agrees(&map, &bytes, (0..end + 9).chain([u32::MAX]));
    }
}

#[test]
fn decoding_gives_the_canonical_map() {
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let map = random_map(seed);
        let bytes = encode(&map);
        let decoded = GcMap::decode(&bytes).unwrap();
        assert_eq!(decoded.frame, map.frame);
        assert_eq!((&decoded.handlers, &decoded.protected), (&map.handlers, &map.protected));
        assert_eq!(encode(&decoded), bytes);

        let mut live = BTreeSet::new();
        for change in &decoded.changes {
            let flips =
                if change.live { live.insert(change.root) } else { live.remove(&change.root) };
            let at_stop = decoded.safepoints.iter().any(|s| s.offset == change.offset)
                || decoded.interruptible.iter().any(|range| range.contains(&change.offset));
            assert!(flips && at_stop, "{change:?}");
        }
        let edges = decoded.interruptible.iter().flat_map(|range| [range.start, range.end]);
        assert!(edges.is_sorted_by(|a, b| a < b));
    }
}

#[test]
fn a_reused_encoder_appends_the_same_bytes_and_readers_ignore_what_follows() {
    let (mut encoder, mut all) = (Encoder::new(), Vec::new());
    let mut starts = Vec::new();
    for seed in 0..SEEDS {
        starts.push(all.len());
        encoder.encode(&random_map(seed), &mut all).unwrap();
    }
    for (seed, start) in (0..).zip(starts) {
        let alone = encode(&random_map(seed));
        assert!(all[start..].starts_with(&alone), "seed {seed}");
        assert_eq!(GcMap::decode(&all[start..]), GcMap::decode(&alone), "seed {seed}");
    }
}

#[test]
fn the_generator_reaches_the_rare_layouts() {
    let mut seen = BTreeSet::new();
    for seed in 0..SEEDS {
        let map = GcMap::decode(&encode(&random_map(seed))).unwrap();
        let roots: BTreeSet<_> = map.changes.iter().map(|change| change.root).collect();
        let regs = roots.iter().filter(|root| matches!(root.location, Location::Reg(_))).count();
        let stops = (!map.safepoints.is_empty(), !map.interruptible.is_empty());
        if roots.len() > 64 {
            seen.insert((stops, regs > 64));
        }
    }
    assert_eq!(seen.len(), 6, "three mixes of stops, registers in one track or more: {seen:?}");
}
