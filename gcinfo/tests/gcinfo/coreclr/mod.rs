//! CoreCLR's format.

mod damage;
mod layout;
mod round_trip;
mod rules;

use std::collections::BTreeSet;

use arbitrary::Unstructured;
use rootwise_gcinfo::coreclr::{Blob, Encoder, Header, Sample};
use rootwise_gcinfo::{Activation, Arch, Change, DecodeError, GcMap, Root};

fn sample(seed: u64) -> Sample {
    let mut entropy = vec![0; 8192];
    fastrand::Rng::with_seed(seed).fill(&mut entropy);
    Unstructured::new(&entropy).arbitrary().unwrap()
}

#[track_caller]
fn encode(map: &GcMap, header: &Header) -> Vec<u8> {
    let mut bytes = Vec::new();
    Encoder::default().encode(map, header, &mut bytes).unwrap();
    bytes
}

fn lookup(
    arch: Arch,
    bytes: &[u8],
    offset: u32,
    activation: Activation,
) -> Result<Option<BTreeSet<Root>>, DecodeError> {
    let mut roots = BTreeSet::new();
    let is_stop =
        Blob::parse(arch, bytes)?.lookup(offset, activation, |it| _ = roots.insert(it))?;
    Ok(is_stop.then_some(roots))
}

fn birth(offset: u32, root: Root) -> Change {
    Change { offset, root, live: true }
}

/// The bytes of a stream of `0`s and `1`s, in the order in which they are read.
fn bits(stream: &str) -> Vec<u8> {
    let digits: Vec<u8> = stream.bytes().filter(|it| !it.is_ascii_whitespace()).collect();
    digits.chunks(8).map(|byte| byte.iter().rfold(0, |all, bit| all << 1 | bit & 1)).collect()
}
