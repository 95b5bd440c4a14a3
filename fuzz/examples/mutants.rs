//! `cargo run -p rootwise-fuzz --example mutants -- --seeds 0..100`

use std::ops::Range;
use std::process::ExitCode;

use clap::Parser;
use rootwise_fuzz::mutants::{self, Count, Tally};
use rootwise_fuzz::{can_execute, chosen_targets};

/// Damages correct GC maps, and puts each mutant to the verifier and to GC stress.
#[derive(Parser)]
#[command(after_help = "Every target is tested, unless ROOTWISE_TARGET names one. The last line \
                        totals those that were executed.\n\
                        Exit status: 1 if a mutant is missed, or survives for no known reason.")]
struct Arguments {
    /// The programs to damage
    #[arg(long, value_name = "A..B", default_value = "0..100", value_parser = rootwise_fuzz::parse_seeds)]
    seeds: Range<u64>,
    /// Stop once there are this many mutants for a target
    #[arg(long, value_name = "N")]
    enough: Option<u64>,
}

fn main() -> ExitCode {
    let Arguments { seeds, enough } = Arguments::parse();
    let (mut executed, mut failed) = (Count::default(), false);
    for &target in chosen_targets() {
        let mut tally = Tally::new(target);
        for seed in seeds.clone() {
            if let Err(failure) = mutants::run(seed, &mut tally) {
                println!("FAILS UNDAMAGED: {failure}");
                failed = true;
            }
            if enough.is_some_and(|enough| tally.total.mutants >= enough) {
                println!("The last seed on {target} was {seed}.\n");
                break;
            }
        }
        println!("{tally}\n");
        failed |= !tally.alarms.is_empty();
        if can_execute(target) {
            executed += tally.total;
        }
    }
    println!("{executed}");
    ExitCode::from(u8::from(failed))
}
