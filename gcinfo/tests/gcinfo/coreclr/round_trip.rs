//! Random functions survive the format, and say what they say in our own.

use std::collections::BTreeSet;

use rootwise_gcinfo::Activation::{Active, Caller};
use rootwise_gcinfo::coreclr::{Encoder, Sample, decode};
use rootwise_gcinfo::{Arch, Base, Frame, GcInfo, GcMap, Location, Root};

use super::{encode, lookup, sample};

const SEEDS: u64 = 600;

/// Each root by its distance from the stack pointer of `frame`, however it was spelled.
fn resolved(roots: impl IntoIterator<Item = Root>, frame: &Frame) -> BTreeSet<Root> {
    let resolve = |root: Root| {
        let Location::Stack { base, offset } = root.location else { return root };
        let height = match base {
            Base::StackPointer => 0,
            Base::CallerSp => frame.size as i32,
            Base::FramePointer => frame.size as i32 - frame.frame_pointer.unwrap().to_caller_sp,
        };
        let (base, offset) = (Base::StackPointer, offset.wrapping_add(height));
        Root { location: Location::Stack { base, offset }, ..root }
    };
    roots.into_iter().map(resolve).collect()
}

/// Each part's start, its map, and its GC info in `bytes`, which are in our own format.
fn parts<'a>(map: &'a GcMap, bytes: &'a [u8]) -> Vec<(u32, &'a GcMap, GcInfo<'a>)> {
    let info = GcInfo::parse(bytes).unwrap();
    let funclets = map.funclets.iter().zip(0..);
    let funclets = funclets.map(|(it, n)| (it.offset, &it.map, info.funclet(n).unwrap().info));
    [(0, map, info)].into_iter().chain(funclets).collect()
}

/// Every offset that the format can name, as an active frame; and each safepoint as a caller.
fn queries(part: &GcMap) -> impl Iterator<Item = (u32, rootwise_gcinfo::Activation)> {
    let offsets = (0..part.code_len).step_by(if part.arch == Arch::X64 { 1 } else { 4 });
    offsets.map(|it| (it, Active)).chain(part.safepoints.iter().map(|it| (it.offset, Caller)))
}

#[test]
fn lookups_agree_with_our_own_formats() {
    for seed in 0..SEEDS {
        let Sample { map, header, .. } = sample(seed);
        let (ours, theirs) = (crate::encode(&map), encode(&map, &header));
        let words = |run: &rootwise_gcinfo::Run| {
            let run = *run;
            let word = move |n| Root::stack(run.base, run.offset + 8 * n, run.kind);
            (0..run.words as i32).map(move |n| Root { pinned: run.pinned, ..word(n) })
        };
        let untracked = resolved(map.untracked.iter().flat_map(words), &map.frame);
        for (index, (start, part, info)) in parts(&map, &ours).into_iter().enumerate() {
            for (offset, activation) in queries(part) {
                let expected = crate::lookup_in(&info, offset, activation).unwrap();
                let found = lookup(map.arch, &theirs, start + offset, activation).unwrap();
                let found = found.map(|mut roots| {
                    // In a funclet the frame register is the main part's, whose slots it reports.
                    let is_mains = |root: &Root| {
                        index > 0
                            && matches!(
                                root.location,
                                Location::Stack { base: Base::FramePointer, .. }
                            )
                    };
                    let mains = resolved(roots.extract_if(.., is_mains), &map.frame);
                    assert!(index == 0 || mains == untracked, "seed {seed}");
                    resolved(roots, &part.frame)
                });
                let expected = expected.map(|roots| resolved(roots, &part.frame));
                assert_eq!(found, expected, "seed {seed}, at {start} + {offset}");
            }
        }
    }
}

#[test]
fn a_blob_in_the_shape_of_its_map_answers_as_that_does() {
    for seed in 0..SEEDS {
        let Sample { map, header, .. } = sample(seed);
        let mut shape = map.clone();
        for part in shape.funclets.iter_mut().map(|funclet| &mut funclet.map) {
            (part.changes, part.interruptible) = Default::default();
        }
        (shape.changes, shape.interruptible, shape.untracked) = Default::default();
        let again = decode(map.arch, &encode(&map, &header)).unwrap().in_shape_of(&shape).unwrap();

        let (before, after) = (crate::encode(&map), crate::encode(&again));
        for (old, new) in parts(&map, &before).into_iter().zip(parts(&again, &after)) {
            let tables = |(start, it, _): (u32, &GcMap, _)| {
                let calls: Vec<_> = it.safepoints.iter().map(|call| call.offset).collect();
                let handlers = (it.handlers.clone(), it.protected.clone(), it.funclets.len());
                (start, it.code_len, it.frame, calls, handlers, it.faults.clone())
            };
            assert_eq!(tables(old), tables(new), "seed {seed}");
            for (offset, activation) in queries(old.1) {
                let [old, new] = [old, new].map(|(_, part, info)| {
                    let roots = crate::lookup_in(&info, offset, activation).unwrap();
                    roots.map(|roots| resolved(roots, &part.frame))
                });
                assert_eq!(old, new, "seed {seed}, at {offset}");
            }
        }
    }
}

#[test]
fn a_reused_encoder_writes_a_decoded_blob_as_it_was() {
    let (mut encoder, mut all, mut seen) = (Encoder::default(), Vec::new(), BTreeSet::new());
    for seed in 0..4 * SEEDS {
        let Sample { map, header, .. } = sample(seed);
        let bytes = encode(&map, &header);
        let decoded = decode(map.arch, &bytes).unwrap();
        assert_eq!((decoded.header, decoded.len), (header, bytes.len()), "seed {seed}");
        let start = all.len();
        encoder.encode(&decoded.map, &decoded.header, &mut all).unwrap();
        assert_eq!(all[start..], bytes, "seed {seed}");
        if decoded.tracked.len() > 64 {
            seen.insert((map.arch as u8, map.interruptible.is_empty(), map.funclets.is_empty()));
        }
    }
    assert_eq!(seen.len(), 9, "wide sets on each target: partial, full, with funclets: {seen:?}");
}
