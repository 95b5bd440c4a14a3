//! The project's own programs give the interpreter's output on every target, in every mode.

use std::fs;
use std::path::Path;

use rootwise::ir::Module;

use crate::support::{
    Built, EVERY_STRESS, NO_STRESS, agreed_output, compile_modes, parse, runtime,
};

/// The name and contents of each `.rw` file in a directory of the project.
fn programs(directory: &str) -> Vec<(String, Module)> {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(directory);
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let programs = paths.filter(|path| path.extension().is_some_and(|it| it == "rw")).map(|path| {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        (name, parse(&fs::read_to_string(path).unwrap()))
    });
    let programs: Vec<_> = programs.collect();
    assert!(!programs.is_empty());
    programs
}

fn refuses_to_spawn(module: &Module) {
    for options in compile_modes() {
        let output = Built::new(module, options, runtime(None)).run(&[]);
        assert!(output.contains("the emulator runs only one thread"), "{options:?}: {output}");
    }
}

#[test]
fn examples() {
    for (name, module) in programs("examples") {
        let (fair, smallest): (&[i64], &[i64]) = match name.as_str() {
            // Large enough to fill the nursery and the old space.
            "binary-trees" => (&[12], &[0]),
            "fannkuch" => (&[7], &[4]),
            "n-body" => (&[1000], &[2]),
            "spectral-norm" => (&[50], &[2]),
            // The driver's tests and `scripts/threads` run it on real threads.
            "threads" => {
                refuses_to_spawn(&module);
                continue;
            }
            _ => (&[], &[]),
        };
        println!("{name}");
        for (args, stresses) in [(fair, NO_STRESS), (smallest, EVERY_STRESS)] {
            let output = agreed_output(&module, args, stresses);
            assert!(!output.is_empty() && !output.contains("error"), "{output}");
        }
    }
}

#[test]
fn snapshot_cases_kinds_of_hole_and_regressions() {
    for (name, module) in
        ["cases", "kinds", "regressions"].map(|it| programs(&format!("driver/tests/{it}"))).concat()
    {
        println!("{name}");
        agreed_output(&module, &[], EVERY_STRESS);
    }
}

#[test]
fn main_takes_arguments_on_the_stack_and_returns_several_results() {
    let module = parse(
        "func main(a: i32, b: i64, c: i64, d: i64, e: i64, f: i64, g: i64, h: i32, i: i32, j: i64, k: i32) \
             -> i64, f64, i32, i64 {
             return (add (sext a), (zext h)), 0.5, (add i, k), (add j, (zext k))
         }",
    );
    let output = agreed_output(&module, &[-1, 0, 0, 0, 0, 0, 0, -2, -3, 4, -5], EVERY_STRESS);
    assert_eq!(output, "4294967293\n0.5\n-8\n4294967295\n");
}
