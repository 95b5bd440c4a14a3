//! Compiles for arm64 alone, on any machine, with neither the driver nor the other targets.
//!
//! Run it with `cargo run -p rootwise-codegen-arm64 --example one_target`.

use std::error::Error;

use rootwise_codegen::gcinfo::{Activation, GcInfo, GcMap};
use rootwise_codegen::ir::host::NoRuntime;
use rootwise_codegen::ir::{Morph, MorphOptions, text};
use rootwise_codegen::{Backend, Options};
use rootwise_codegen_arm64::Arm64;

const SOURCE: &str = "
extern func weigh(ref) -> i64
layout Pair { left: ref, right: ref }

func total(pair: ref) -> i64 {
    left = call @weigh((load.ref [pair + Pair.left]))
    return (add left, (call @weigh((load.ref [pair + Pair.right]))))
}";

fn main() -> Result<(), Box<dyn Error>> {
    let mut function = text::parse(SOURCE)?.functions.remove(0);
    Morph::default().run(
        &mut function,
        &NoRuntime,
        Backend::<Arm64>::PLATFORM,
        MorphOptions::default(),
    )?;

    let mut options = Options::default();
    options.listing = true;
    let code = Backend::<Arm64>::default().compile(&function, &NoRuntime, &options)?;
    println!("{}", code.listing.as_ref().ok_or("it was asked for")?);

    for relocation in &code.relocations {
        println!("{:#x} needs the address of `{}`", relocation.offset, relocation.symbol);
    }
    let info = GcInfo::parse(&code.gc_info)?;
    for safepoint in GcMap::decode(&code.gc_info)?.safepoints {
        let roots =
            info.lookup(safepoint.offset, Activation::Caller)?.ok_or("it is a safepoint")?;
        roots.for_each(|root| {
            println!("at {:#x}, {:?} is a root", safepoint.offset, root.location)
        })?;
    }
    Ok(())
}
