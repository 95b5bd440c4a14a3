//! Tests of the crate through its public interface.

mod coreclr;
mod damage;
mod handlers;
mod large;
mod naive;
mod round_trip;
mod rules;
mod stored;

use arbitrary::Unstructured;
use rootwise_gcinfo::{Activation, DecodeError, Encoder, GcInfo, GcMap, Root};

fn random_map(seed: u64) -> GcMap {
    let mut entropy = vec![0; 8192];
    fastrand::Rng::with_seed(seed).fill(&mut entropy);
    Unstructured::new(&entropy).arbitrary().unwrap()
}

fn encode(map: &GcMap) -> Vec<u8> {
    let mut bytes = Vec::new();
    Encoder::new().encode(map, &mut bytes).unwrap();
    bytes
}

/// The roots that a lookup visits, sorted.
fn lookup(
    bytes: &[u8],
    offset: u32,
    activation: Activation,
) -> Result<Option<Vec<Root>>, DecodeError> {
    lookup_in(&GcInfo::parse(bytes)?, offset, activation)
}

fn lookup_in(
    info: &GcInfo<'_>,
    offset: u32,
    activation: Activation,
) -> Result<Option<Vec<Root>>, DecodeError> {
    let Some(live) = info.lookup(offset, activation)? else { return Ok(None) };
    let mut roots = Vec::new();
    live.for_each(|root| roots.push(root))?;
    roots.sort();
    Ok(Some(roots))
}
