//! Rootwise's fuzzers. `docs/testing.md` says how to run them.
//!
//! Each of the [`targets`] is a function of bytes, which come from libFuzzer or from a seed. The
//! chief one puts a random program through the whole [`pipeline`]. [`mutants`] tests the checks
//! themselves, with maps that are wrong on purpose.
//!
//! Every target is compiled and verified. With the `emulator` feature every target is executed too;
//! without it, only this machine's.

#![deny(unsafe_code)]

pub mod disassembly;
#[cfg(feature = "emulator")]
pub mod emulator;
mod execute;
mod guard;
mod maps;
pub mod mutants;
pub mod pipeline;
mod settings;
pub mod targets;
pub mod vectors;

use std::ops::Range;

pub use execute::can_execute;
pub use settings::{Settings, chosen_targets};

/// Reads `A..B`, for a command line.
pub fn parse_seeds(text: &str) -> Result<Range<u64>, String> {
    let ends = text.split_once("..").and_then(|(a, b)| Some(a.parse().ok()?..b.parse().ok()?));
    ends.filter(|seeds| !seeds.is_empty()).ok_or("expected a range of seeds, such as 0..100".into())
}

/// Defines the binary for one of the [`targets`]. Built by cargo-fuzz it is a fuzzer; otherwise it
/// replays the files that it is given.
#[macro_export]
macro_rules! target {
    ($name:ident) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|input: &[u8]| $crate::targets::$name(input));

        #[cfg(not(fuzzing))]
        fn main() -> std::process::ExitCode {
            $crate::targets::replay(stringify!($name), $crate::targets::$name)
        }
    };
}
