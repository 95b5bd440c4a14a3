//! Calls in both directions, with the machine's C compiler as the judge of the C convention.
//!
//! Each seed gives a signature, and a caller and a callee for it in C and in the IR. A caller makes
//! the arguments and records the results; a callee does the reverse. Nothing here knows where a
//! value should travel: the two sides have only to agree.
//!
//! `ROOTWISE_SEEDS=A..B` chooses the seeds.

#![cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]

mod load;
mod scalars;
mod structs;

use std::env;
use std::ops::Range;

use rootwise::{Features, Interruptible, Opt, Options};

fn seeds() -> Range<u64> {
    let Ok(text) = env::var("ROOTWISE_SEEDS") else { return 0..120 };
    let range = text.split_once("..").and_then(|(a, b)| Some(a.parse().ok()?..b.parse().ok()?));
    let range = range.filter(|range: &Range<u64>| !range.is_empty());
    range.unwrap_or_else(|| panic!("ROOTWISE_SEEDS is `{text}`, not a range such as 0..1000"))
}

fn options(seed: u64) -> Options {
    let (mut rng, mut options) = (fastrand::Rng::with_seed(!seed), Options::default());
    options.verify = true;
    options.opt = if rng.bool() { Opt::Min } else { Opt::Full };
    options.interruptible = if rng.bool() { Interruptible::Partial } else { Interruptible::Full };
    options.features = if rng.bool() { Features::NONE } else { Features::ALL };
    options.stress = (rng.u8(..4) == 0).then_some(seed);
    options
}
