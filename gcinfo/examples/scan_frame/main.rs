//! Writes the GC info of a function from another compiler, and then reads it as a collector would.
//!
//! Run it with `cargo run -p rootwise-gcinfo --example scan_frame`.

#![no_std]

mod collector;
mod compiler;

use rootwise_gcinfo::Activation::{Active, Caller};
use rootwise_gcinfo::Encoder;

fn main() {
    // Only this function sees it.
    extern crate std;
    use std::println;

    let mut bytes = std::vec::Vec::new();
    Encoder::new().encode(&compiler::describe(), &mut bytes).expect("the map is well formed");
    println!("{} bytes: {bytes:02x?}", bytes.len());

    for stop in [(4, Active), (7, Active), (20, Caller), (20, Active)] {
        println!("at {stop:?}:");
        let mut machine = collector::Machine { registers: [0x1000; 16], stack: [0x2000; 4] };
        let scanned = collector::scan(&bytes, stop, &mut machine, |root, word| {
            *word += 0x100;
            println!("  {:?} in {:?} has moved to {word:#x}", root.kind, root.location);
        });
        if !scanned.expect("the bytes are whole") {
            println!("  not a stopping place");
        }
    }
}
