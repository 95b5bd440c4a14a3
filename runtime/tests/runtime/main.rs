//! Tests of the runtime alone: the code, frames and GC info are all made by hand.

mod format;
mod heap;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]
mod native;
mod shapes;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]
mod staged;
mod unwinder;
mod walker;

use rootwise_gcinfo::{Encoder, GcMap};

fn encode(map: &GcMap) -> Vec<u8> {
    let mut bytes = Vec::new();
    Encoder::new().encode(map, &mut bytes).unwrap();
    bytes
}
