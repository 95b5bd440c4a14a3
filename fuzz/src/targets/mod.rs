//! The fuzz targets. Each takes any bytes, and panics if it finds a bug.

mod gcinfo;
mod ir_text;

use std::process::ExitCode;
use std::{env, fs};

use arbitrary::{Arbitrary, Unstructured};
pub use gcinfo::gcinfo;
pub use ir_text::ir_text;
use rootwise_lsra::Allocator;
use rootwise_lsra::testing::Case;

use crate::pipeline::Trial;
use crate::{Settings, chosen_targets};

/// A random program, under random settings, must verify on every target. Wherever it can run, it
/// must do what the interpreter does: once with a collection at every stopping place, and once with
/// the ordinary collector.
pub fn gc_liveness(input: &[u8]) {
    let mut input = Unstructured::new(input);
    let settings = Settings::arbitrary(&mut input).expect("any bytes will do");
    let module = settings.generator().module(input.take_rest());
    for &target in chosen_targets() {
        let mut trials = Trial::all_for(target).iter();
        if let Err(finding) = trials.try_for_each(|it| it.check(&module, settings.on(target))) {
            eprintln!("{target}: {}; reducing the program", finding.summary());
            panic!("\n{}", finding.report(&module));
        }
    }
}

/// The allocation of a program with random constraints must pass the allocator's checker.
pub fn lsra(input: &[u8]) {
    let case = Case::arbitrary(&mut Unstructured::new(input)).expect("any bytes will do");
    if let Err(failure) = case.run(&mut Allocator::default()) {
        panic!("{failure}");
    }
}

/// Gives `target` each file that the command line names.
pub fn replay(name: &str, target: fn(&[u8])) -> ExitCode {
    if env::args_os().len() < 2 {
        eprintln!("usage: {name} FILE...\nTo fuzz: cargo fuzz run --sanitizer none {name}");
        return ExitCode::from(2);
    }
    for path in env::args_os().skip(1) {
        match fs::read(&path) {
            Ok(input) => target(&input),
            Err(error) => {
                eprintln!("cannot read {}: {error}", path.display());
                return ExitCode::from(2);
            }
        }
    }
    ExitCode::SUCCESS
}
