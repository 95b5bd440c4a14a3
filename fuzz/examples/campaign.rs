//! `cargo run -p rootwise-fuzz --example campaign -- execute --seeds 0..100`

use std::ops::Range;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use rootwise::Target;
use rootwise_fuzz::pipeline::Trial;
use rootwise_fuzz::{Settings, can_execute, chosen_targets};

/// Tests generated programs, each with the options that its seed chooses.
#[derive(Parser)]
#[command(after_help = "Every target is tested, unless ROOTWISE_TARGET names one.\n\
                        Exit status: 1 if a program fails.")]
struct Arguments {
    part: Part,
    /// The programs to test
    #[arg(long, value_name = "A..B", default_value = "0..100", value_parser = rootwise_fuzz::parse_seeds)]
    seeds: Range<u64>,
    /// How many failures to reduce and print in full
    #[arg(long, value_name = "N", default_value_t = 3)]
    reduce: u64,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// Compile with every check, and verify
    Verify,
    /// Also run, with and without a collection at every instruction, against the interpreter
    Execute,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let failures: u64 = chosen_targets().iter().map(|&target| test(&arguments, target)).sum();
    ExitCode::from(u8::from(failures > 0))
}

/// Gives the number of failures.
fn test(Arguments { part, seeds, reduce }: &Arguments, target: Target) -> u64 {
    let mut failures = 0;
    for seed in seeds.clone() {
        let settings = Settings::seeded(seed).on(target);
        let module = settings.generator().seeded(seed);
        let result = match part {
            Part::Verify => Trial::Verify.check(&module, settings),
            Part::Execute => {
                Trial::all_for(target).iter().try_for_each(|it| it.check_apart(&module, settings))
            }
        };
        if let Err(finding) = result {
            println!("# `{}`, {settings}: {}", settings.gen_command(seed), finding.summary());
            failures += 1;
            if failures <= *reduce {
                println!("{}", finding.report(&module));
            }
        }
    }
    let done = match part {
        Part::Verify => "verified",
        Part::Execute if can_execute(target) => "executed",
        Part::Execute => "only verified (executing them needs `--features emulator`)",
    };
    println!("{target}: {} programs {done}, {failures} failed", seeds.end - seeds.start);
    failures
}
