//! Tests of the runtime alone: the code, frames and GC info are all made by hand.

mod format;
mod heap;
mod shapes;
mod walker;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod x64;

use rootwise_gcinfo::{Encoder, GcMap};

fn encode(map: &GcMap) -> Vec<u8> {
    let mut bytes = Vec::new();
    Encoder::new().encode(map, &mut bytes).unwrap();
    bytes
}
